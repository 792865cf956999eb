"""Checks and installs the packages that a board needs for its own data, a pretrained model, or Flower."""

from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from fltui_core.common.errors import DeviceError
from fltui_core.deploy.board_facts import Hardware, Platform, TrainingCheck, installed_versions, is_managed
from fltui_core.deploy.imports import package_problems
from fltui_core.deploy.installer import Installer
from fltui_core.deploy.wheels import VENDORS_PACKAGES, NoWheelError, torch_versions
from fltui_core.device.reading.libraries import libraries_for, libraries_for_folder
from fltui_core.remote.board import Board
from fltui_core.remote.device_commands import Problem
from fltui_core.scenario.pretrained import oldest_torch

# No release that fltui can use runs on an earlier Python.
_OLDEST_PYTHONS = {"flwr": (3, 11), "transformers": (3, 10), "timm": (3, 8), "peft": (3, 8)}
_TORCH_PACKAGES = ("torch", "torchvision", "torchaudio")  # Each release of these needs one release of torch.
# The earliest releases accept any torch, so a resolver would fall back on them. NVIDIA's builds are pre-releases.
_TORCHVISION_LIMIT = "torchvision>=0.11.0a0"
_TORCH_FOR_ANY_TRANSFORMERS = Version("2.5")
_JETSON_TORCHVISION = (
    "PyPI's torchvision suits only PyPI's torch. Put a build for this Jetson's torch in a folder, "
    "and run `fltui deploy --wheels DIR` with the same options."
)


def of(board: Board, needs: Sequence[str]) -> list[str]:
    """Returns `needs`, and the libraries for the data that the inventory gives the board."""
    path = board.device.data
    libraries = libraries_for(path) if path else []
    if libraries is None:
        libraries = libraries_for_folder(has_sounds=board.call("look_at_data", path=path).get("has_sounds") is True)
    return [*needs, *libraries]


def are_met(board: Board, search_path: list[str], requirements: Sequence[str]) -> bool:
    """Returns whether these folders of the board meet requirements that have no markers. It starts no Python there."""
    versions = installed_versions(board, search_path) if requirements else {}
    return all(
        wanted.name in versions and wanted.specifier.contains(versions[wanted.name], prereleases=True)
        for wanted in map(Requirement, requirements)
    )


class _Inspection:
    """Sorts requirements into those that a trial's interpreter meets and those that it lacks."""

    def __init__(self, board: Board, trial: TrainingCheck, requirements: Sequence[str]) -> None:
        self.versions = installed_versions(board, trial.search_path) if requirements and trial.platform else {}
        if trial.version:  # A torch that was built in place has no metadata.
            self.versions.setdefault("torch", trial.version)
        self.met: list[Requirement] = []
        self.lacking: list[Requirement] = []
        for wanted in map(Requirement, requirements):
            if trial.platform and (not wanted.marker or wanted.marker.evaluate(_markers(trial.platform))):
                wanted.name = canonicalize_name(wanted.name)
                wanted.marker = None
                version = self.versions.get(wanted.name)
                is_met = version is not None and wanted.specifier.contains(version, prereleases=True)
                (self.met if is_met else self.lacking).append(wanted)

    @property
    def lacks_torchvision(self) -> bool:
        return "torchvision" not in self.versions and any(wanted.name == "torchvision" for wanted in self.lacking)

    def holding(self, *names: str) -> list[str]:
        """Returns limits that keep these packages at the versions that are installed."""
        return [f"{name}=={self.versions[name]}" for name in names if name in self.versions]


def problems(board: Board, trial: TrainingCheck, requirements: Sequence[str], jetson: bool = False) -> list[Problem]:
    """Returns the problems of the requirements that the trial's interpreter does not meet, or cannot import."""
    found = _Inspection(board, trial, requirements)
    unmet = _unmet(board, trial, found, jetson)
    if any(problem.severity == "error" for problem in unmet):
        return unmet
    return unmet + package_problems(board, trial, [wanted.name for wanted in found.met])


def _unmet(board: Board, trial: TrainingCheck, found: _Inspection, jetson: bool) -> list[Problem]:
    lacking = []
    warnings = []
    for wanted in found.lacking:
        if wanted.name not in found.versions:
            lacking.append(wanted)
        elif jetson and wanted.name in VENDORS_PACKAGES:
            warnings.append(Problem(f"fltui never installs {wanted} on a Jetson.", "Install NVIDIA's build of it."))
        elif wanted.name in _TORCH_PACKAGES:
            message = f"It has {wanted.name} {found.versions[wanted.name]}, and the app asks for {wanted}."
            warnings.append(Problem(message, "`fltui deploy --app` replaces it only by one that trains on this board."))
        else:
            lacking.append(wanted)
    warnings = [Problem(warning.message, warning.fix, "warning") for warning in warnings]
    if obstacle := _obstacle(trial, found):
        return [obstacle, *warnings]
    if not lacking:
        return warnings
    if not is_managed(board):
        fix = "Install them with the pip of its python."
    elif jetson and found.lacks_torchvision:
        fix = _JETSON_TORCHVISION
    else:
        fix = "Run `fltui deploy` with the same options."
    return [Problem(f"It lacks {', '.join(map(str, lacking))}.", fix), *warnings]


def _obstacle(trial: TrainingCheck, found: _Inspection) -> Problem | None:
    """Returns why no installation can meet the requirements with the trial's Python and torch, if that is so."""
    for wanted in found.lacking:
        oldest = _OLDEST_PYTHONS.get(wanted.name)
        if oldest and trial.platform and trial.platform.release < oldest:
            message = f"{wanted} needs Python {oldest[0]}.{oldest[1]} or later, and it has {trial.platform.python}."
            return Problem(message, "Give it a later Python with a torch of its own, or leave this board out.")
    for wanted in [*found.met, *found.lacking]:
        torch = oldest_torch(str(wanted))
        if torch and trial.version and trial.version < torch:
            kind = "the pre-release " if trial.version.is_prerelease else ""
            message = f"{wanted} needs torch {torch} or later, and it has {kind}{trial.torch}."
            fix = f"Give it a later torch, or install an earlier {wanted.name} here: boards get this machine's release."
            return Problem(message, fix)
    return None


def supply(
    board: Board, trial: TrainingCheck, hardware: Hardware, requirements: Sequence[str], wheels: Path | None
) -> tuple[TrainingCheck, list[Problem]]:
    """Installs the missing requirements where fltui is allowed to.

    Returns the trial of the environment that is then in use, and problems for the requirements that are still missing.
    """
    found = _Inspection(board, trial, requirements)
    if not (found.lacking and trial.platform and is_managed(board)) or _obstacle(trial, found):
        return trial, problems(board, trial, requirements, hardware.jetson)
    board.call("unlock")
    board.call("lock")
    notes = []
    installer = Installer(board, trial, wheels, hardware.jetson)
    others = [*(f"{wanted.name}{wanted.specifier}" for wanted in found.met), _TORCHVISION_LIMIT]
    packages = [wanted.name for wanted in [*found.met, *found.lacking]]
    if "transformers" not in packages and trial.version and trial.version < _TORCH_FOR_ANY_TRANSFORMERS:
        others.append("transformers<5")  # peft imports it, even for a model of timm's.
    attempts = _attempts(found, trial.platform, hardware.jetson, is_pinned=bool(board.device.torch))
    for number, (wanted, limits) in enumerate(attempts, 1):
        try:
            if wanted:
                trial = _adopted(board, installer.add(wanted, [*limits, *others]), trial, wanted, packages)
            break
        except DeviceError as error:
            board.call("sweep")
            if number < len(attempts) and isinstance(error, NoWheelError):
                continue
            if hardware.jetson:  # Its other attempt is only for a NumPy that is too old to resolve with.
                fix = _JETSON_TORCHVISION if found.lacks_torchvision else error.fix
                raise DeviceError(error.message, fix) from None
            if number == len(attempts):
                raise
            notes.append(Problem(error.message, "Nothing needs doing if the app works without it.", "warning"))
    return trial, notes + _unmet(board, trial, _Inspection(board, trial, requirements), hardware.jetson)


def _attempts(
    found: _Inspection, platform: Platform, jetson: bool, is_pinned: bool
) -> list[tuple[list[str], list[str]]]:
    """Returns the ways to install what is lacking, best first. Each is a list of requirements and one of limits."""
    kept = VENDORS_PACKAGES if jetson else _TORCH_PACKAGES
    any_version = [
        package.name if package.name in kept else str(package)
        for package in found.lacking
        if package.name not in kept or package.name not in found.versions
    ]
    if jetson:  # JetPack 4 and 5 come with a NumPy that is too old for their pandas.
        return [(any_version, found.holding(*VENDORS_PACKAGES)), (any_version, found.holding(*_TORCH_PACKAGES))]
    as_asked = list(map(str, found.lacking))
    same_torch = found.holding("torch")
    attempts = []
    if all(package.name != "torch" for package in found.lacking):
        attempts.append((as_asked, same_torch))
    if not is_pinned:
        attempts.append((as_asked, [f"torch{torch_versions(platform)}"]))
    if any_version != as_asked:
        attempts.append((any_version, same_torch))
    return attempts


def _adopted(
    board: Board, trial: TrainingCheck, before: TrainingCheck, added: list[str], packages: list[str]
) -> TrainingCheck:
    """Puts a new environment to use, if it trains where the one `before` did and imports the `packages`."""
    if not trial.passed:
        fault = f"The training step failed. {trial.ending}"
    elif before.uses_gpu and not trial.uses_gpu:
        fault = f"It would train on its CPU, with torch {trial.torch}."
    elif failed := package_problems(board, trial, packages):
        fault = failed[0].message
    else:
        board.call("commit", pin=board.device.torch, python=trial.python, search_path=trial.search_path)
        return trial
    raise DeviceError(
        f"The board keeps what it had, because it did not work with {', '.join(added)} added. {fault}",
        "Ask for other versions, or pass builds for this board with --wheels DIR.",
    )


def _markers(platform: Platform) -> dict[str, str]:
    return {
        "python_full_version": ".".join(map(str, platform.release)),
        "python_version": ".".join(map(str, platform.release[:2])),
        "platform_machine": platform.machine,
        "platform_system": platform.system,
        "sys_platform": platform.system.lower(),
    }
