"""The packages that a Flower app, or the superlink engine, needs on a board."""

from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel

from fltui_core.deploy.board_facts import Hardware, Trial, ask, is_managed
from fltui_core.deploy.installer import Installer
from fltui_core.remote.board import Board
from fltui_core.remote.device_commands import Problem

_OLDEST_FOR_FLOWER = (3, 11)
_VENDORS = ("torch", "torchvision", "numpy")


class _Installed(BaseModel):
    versions: dict[str, str]


def missing(board: Board, trial: Trial, requirements: Sequence[str]) -> list[str]:
    """Those that the trial's interpreter does not meet."""
    if not (requirements and trial.platform):
        return []
    found = ask(board, _Installed, "installed", python=trial.python).versions
    versions = {canonicalize_name(name): version for name, version in found.items()}
    python, machine = trial.platform.python, trial.platform.machine
    there = {"python_full_version": python, "python_version": python.rpartition(".")[0], "platform_machine": machine}

    def is_met(wanted: Requirement) -> bool:
        if wanted.marker and not wanted.marker.evaluate(there):
            return True
        version = versions.get(canonicalize_name(wanted.name))
        return version is not None and wanted.specifier.contains(version, prereleases=True)

    return [own for own in requirements if not is_met(Requirement(own))]


def problems(board: Board, trial: Trial, lacking: Sequence[str]) -> list[Problem]:
    if not (lacking and trial.platform):
        return []
    if _is_too_old(trial):
        return [
            Problem(f"Flower needs Python 3.11, and it has {trial.platform.python}.", "Install a later Python there.")
        ]
    fix = (
        "Run `fltui deploy` with the same option." if is_managed(board) else "Install them with the pip of its python."
    )
    return [Problem(f"It lacks {', '.join(lacking)}.", fix)]


def supply(
    board: Board, trial: Trial, hardware: Hardware, requirements: Sequence[str], wheels: Path | None
) -> tuple[Trial, list[Problem]]:
    """Install what is missing, where fltui may. Returns the training step as it is afterwards, and what still lacks."""
    lacking = missing(board, trial, requirements)
    kept = [own for own in lacking if hardware.jetson and Requirement(own).name.lower() in _VENDORS]
    if (wanted := [own for own in lacking if own not in kept]) and is_managed(board) and not _is_too_old(trial):
        board.call("unlock")
        board.call("lock")
        trial = Installer(board, trial, wheels, hardware.jetson).add(wanted)
        if trial.passed:
            board.call("commit", pin=board.device.torch, python=trial.python)
        lacking = missing(board, trial, requirements)
    vendors = [
        Problem(f"fltui never installs {own} on a Jetson.", "Install NVIDIA's build of it.", "warning") for own in kept
    ]
    return trial, problems(board, trial, [own for own in lacking if own not in kept]) + vendors


def _is_too_old(trial: Trial) -> bool:
    return bool(trial.platform and tuple(map(int, trial.platform.python.split(".")[:2])) < _OLDEST_FOR_FLOWER)
