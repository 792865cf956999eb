"""Gives a board an interpreter that can train: its existing one if that works, or else a new virtual environment."""

from contextlib import suppress
from pathlib import Path

from fltui_core.common.errors import DeviceError
from fltui_core.deploy import diagnosis
from fltui_core.deploy.board_facts import (
    OLDEST_TORCH,
    Hardware,
    Platform,
    Survey,
    Trial,
    deployed_runtime,
    try_training,
)
from fltui_core.deploy.installer import Installer
from fltui_core.deploy.wheels import NoWheelError
from fltui_core.remote.board import Board
from fltui_core.remote.device_commands import Problem

_TORCH_ATTEMPTS = 4
# From 2.11 on, PyPI's torch for aarch64 is a CUDA build of about 2 GB.
_ARM_LIMIT = "<2.11"
# Reported to die of an illegal instruction on a Pi 4, whose instruction set a Pi 3 shares.
_CRASH_ON_OLD_PI = "!=1.13.0,!=2.4.*,!=2.6.*,!=2.10.*"


def provision(board: Board, survey: Survey, wheels: Path | None = None) -> Trial:
    """Makes sure that the board has an interpreter that can train, and returns its trial.

    An environment that is in use is not changed until its replacement has passed the training step.
    """
    board.call("lock")
    deployed = deployed_runtime(board).python
    trial = None
    if deployed:
        board.call("unlock")  # boards that share a home folder need not take turns at this
        trial = try_training(board, deployed)
        _raise_if(diagnosis.starved(trial))
        board.call("lock")
    if not trial or _first_error(board, survey, trial):
        try:
            trial = _choose(board, survey, wheels)
            _raise_if(_first_error(board, survey, trial))
        except DeviceError:
            with suppress(DeviceError):
                board.call("sweep")
            raise
    board.call("commit", pin=board.device.torch, python=trial.python)
    return trial


def torch_versions(hardware: Hardware, platform: Platform) -> str:
    """Returns a version specifier for the torch releases that are worth downloading for this board."""
    limits = [f">={OLDEST_TORCH}"]
    if (platform.system, platform.machine) == ("Linux", "aarch64") and not platform.nvidia_gpu:
        limits.append(_ARM_LIMIT)
    if hardware.type in ("pi3", "pi4"):
        limits.append(_CRASH_ON_OLD_PI)
    return ",".join(limits)


def _choose(board: Board, survey: Survey, wheels: Path | None) -> Trial:
    device, hardware = board.device, survey.hardware
    trials = [trial for python in survey.interpreters if (trial := try_training(board, python)).platform]
    if not trials:
        raise DeviceError("Its Python cannot run fltui's training step.", "Run `fltui doctor` to see why.")
    for trial in trials:
        _raise_if(diagnosis.starved(trial))
        is_nvidia_build = hardware.jetson and trial.cuda_build
        if is_nvidia_build and not diagnosis.meets_pin(device, trial):
            message = f"It has NVIDIA's torch {trial.torch}, which fltui never replaces."
            raise DeviceError(message, "Remove torch from its entry in the inventory.")
        fits = trial.trains and not trial.too_old and diagnosis.meets_pin(device, trial)
        usable = is_nvidia_build or (fits and (device.torch or not hardware.jetson))
        if usable and trial.trains and trial.missing:
            trial = Installer(board, trial, wheels, hardware.jetson).complete()
        if is_nvidia_build or (usable and trial.passed):
            return trial
    base = next((trial for trial in trials if trial.has_torch), trials[-1])
    assert base.platform
    if hardware.jetson and not (device.torch or wheels):
        return base  # an index would give it a torch that cannot use its GPU
    if base.platform.bits == 32 and not wheels:
        _raise_if(diagnosis.THIRTY_TWO_BITS)
    installer = Installer(board, base, wheels, hardware.jetson)
    if device.torch:
        trial = installer.install_torch(str(diagnosis.pinned_versions(device)))
        if not trial.passed and not diagnosis.starved(trial):
            fix = "Set torch to another version, or leave it out to let fltui find one that works."
            raise DeviceError(f"The training step failed with the pinned torch {device.torch}. {trial.ending}", fix)
        return trial
    return _newest_that_trains(board, installer, "" if wheels else torch_versions(hardware, base.platform))


def _newest_that_trains(board: Board, installer: Installer, versions: str) -> Trial:
    failed: list[str] = []
    ending = ""
    for _ in range(_TORCH_ATTEMPTS):
        try:
            trial = installer.install_torch(versions)
        except NoWheelError:
            if failed:
                break
            raise
        if trial.passed or diagnosis.starved(trial):
            return trial
        version = installer.torch_release
        failed.append(".".join(map(str, version)))
        ending = trial.ending
        board.progress(f"torch {failed[-1]} fails the training step; looking for an older one")
        versions = f"{versions},<{version[0]}.{version[1]}".lstrip(",")
    fix = "Set torch to a version known to work on this board, or pass a build for it with --wheels DIR."
    raise DeviceError(f"The training step failed with torch {', '.join(failed)}. {ending}", fix)


def _first_error(board: Board, survey: Survey, trial: Trial) -> Problem | None:
    problems = diagnosis.training_problems(board.device, survey.hardware, trial)
    return next((problem for problem in problems if problem.severity == "error"), None)


def _raise_if(problem: Problem | None) -> None:
    if problem:
        raise DeviceError(problem.message, problem.fix)
