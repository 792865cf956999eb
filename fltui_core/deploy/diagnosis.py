"""Turns what a device reports into problems, each with its fix."""

import shlex
import signal
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from fltui_core.common.errors import DeviceError
from fltui_core.common.units import format_size
from fltui_core.deploy.board_facts import OLDEST_TORCH, Hardware, Survey, TrainingCheck
from fltui_core.inventory.devices import POWER_MODES, SHIPPED_TYPES, Device
from fltui_core.remote.board import FREE_DISK
from fltui_core.remote.device_commands import DeviceResult, Problem

DEPLOY = "Run `fltui deploy`."
FREE_MEMORY = "Stop other programs on it, such as a desktop, or add swap."
THIRTY_TWO_BITS = Problem(
    "Its Python is 32-bit, whatever `uname -m` says, and torch has no 32-bit wheels.",
    "Install a 64-bit system, such as Raspberry Pi OS (64-bit).",
)

_LOW_MEMORY = 400e6
_LOW_DISK = 300e6
_DISK_FOR_TORCH = 1.5e9
_SLOW_STORAGE = 4e6
_JETPACKS = {"32": 4, "34": 5, "35": 5, "36": 6, "38": 7, "39": 7}  # by the major release of Jetson Linux


@dataclass(frozen=True, kw_only=True)
class WrongType(Problem):
    """A warning that the inventory should give the device this `type`."""

    type: str


def found_types(outcomes: Iterable[DeviceResult]) -> dict[str, str]:
    """Returns the type that `doctor` found, by name, for each device to which the inventory gives another."""
    return {
        outcome.device: problem.type
        for outcome in outcomes
        for problem in outcome.problems
        if isinstance(problem, WrongType)
    }


def without_wrong_type(problems: Iterable[Problem]) -> list[Problem]:
    """Returns the problems that remain once the type that was found has been written."""
    return [problem for problem in problems if not isinstance(problem, WrongType)]


def pinned_versions(device: Device) -> SpecifierSet:
    try:
        return SpecifierSet(f"=={device.torch}" if device.torch else "", prereleases=True)
    except InvalidSpecifier:
        raise DeviceError(f"'{device.torch}' is not a version.", 'Write torch = "2.9.1", say.') from None


def meets_pin(device: Device, trial: TrainingCheck) -> bool:
    """Whether the trial's torch has the version that the inventory pins. True if it pins none."""
    return not device.torch or bool(trial.version and trial.version in pinned_versions(device))


def starved(trial: TrainingCheck) -> Problem | None:
    """Returns an out-of-memory problem if SIGKILL ended the trial, and otherwise None."""
    if trial.status == -signal.SIGKILL:
        return Problem(f"The training step failed. {trial.ending}", FREE_MEMORY)
    return None


def crashed_python(trial: TrainingCheck) -> Problem:
    """Returns a warning about an interpreter that ended before it could describe itself."""
    fix = "Repair it, or take it off the login's PATH. fltui uses another Python if there is one."
    return Problem(f"The login's Python, {trial.python}, crashed. {trial.ending}", fix, "warning")


def _jetson_torch_fix(device: Device, hardware: Hardware, trial: TrainingCheck) -> str:
    """Returns how to give a Jetson a torch that can use its GPU."""
    jetpack = _JETPACKS.get((hardware.l4t or "").partition(".")[0])
    release = f"JetPack {jetpack}" if jetpack else "its JetPack release"
    fix = (
        f"Install NVIDIA's torch for {release}, pass that wheel with `fltui deploy --wheels DIR`, or set python "
        "to a container that has it. To train on its CPU on purpose, set torch to a version."
    )
    if hardware.thor and not device.python:
        fix = f"`fltui deploy` tries PyPI's torch, which is built for a Thor. If that fails: {fix}"
    if trial.cuda_build and not trial.too_old:
        fix += " If it has that torch already, add the user to the video group, or give docker --runtime nvidia."
    return fix


def training_problems(device: Device, hardware: Hardware, trial: TrainingCheck) -> list[Problem]:
    """Returns the reasons why the trial's interpreter cannot be used for training as it is."""
    unmanaged = bool(device.python or device.emulated)
    repair = DEPLOY
    if unmanaged:
        repair = f"Install a torch that works in {trial.python}, or leave python out of the inventory and deploy."
    needs_gpu_build = hardware.jetson and not device.torch and (trial.too_old or not trial.uses_gpu)
    if needs_gpu_build:
        repair = _jetson_torch_fix(device, hardware, trial)
    if trial.platform and trial.platform.bits == 32 and not trial.has_torch:
        return [THIRTY_TWO_BITS]
    if trial.missing:
        wanted = ["numpy<2" if name == "numpy" and trial.has_wrong_numpy else name for name in trial.missing]
        if unmanaged and not needs_gpu_build:
            install = f"{trial.python} -m pip install {shlex.join(wanted)}"
            repair = f"With python set, fltui installs nothing: run `{install}` there."
        message = f"{trial.python} lacks {', '.join(wanted)}."
        if trial.has_wrong_numpy:
            message += f" Its torch {trial.torch} cannot use its NumPy {trial.numpy}."
        return [Problem(message, repair)]
    if not trial.trains:
        stage = "The training step failed on the GPU" if trial.processor == "cpu" else "The training step failed"
        message = f"{stage} with torch {trial.torch}." if trial.torch else "torch cannot be imported."
        return [starved(trial) or Problem(f"{message} {trial.ending}", repair)]
    problems = []
    if trial.too_old:
        problems.append(Problem(f"torch {trial.torch} is older than {OLDEST_TORCH}, which fltui needs.", repair))
    if not meets_pin(device, trial):
        message = f"It has torch {trial.torch}, and the inventory asks for {device.torch}."
        ignored = Problem(message, "With python set, fltui installs nothing: remove one of the two.", "warning")
        problems.append(ignored if unmanaged else Problem(message, DEPLOY))
    if hardware.jetson and not device.emulated and trial.processor != "cuda":
        reason = trial.unused_gpu or f"torch {trial.torch} cannot use its GPU"
        fix = _jetson_torch_fix(device, hardware, trial)
        problems.append(
            Problem(f"This Jetson would train on its CPU: {reason}.", fix, "warning" if device.torch else "error")
        )
    elif trial.unused_gpu:
        fix = "Install a build of torch that suits this GPU and its driver, and let no other program hold the GPU."
        problems.append(Problem(f"{trial.unused_gpu}.", fix, "warning"))
    return problems


def board_problems(device: Device, survey: Survey, has_torch: bool, write_speed: float | None) -> list[Problem]:
    """Returns warnings about conditions that do not stop a run, but may distort its measurements."""
    hardware = survey.hardware
    found = []
    if survey.free_memory is not None and survey.free_memory < _LOW_MEMORY:
        found.append((f"Only {format_size(survey.free_memory)} of memory is free.", FREE_MEMORY))
    if survey.free_disk < (_LOW_DISK if has_torch else _DISK_FOR_TORCH):
        need = "" if has_torch else f", and installing torch takes about {format_size(_DISK_FOR_TORCH)}"
        found.append((f"Only {format_size(survey.free_disk)} is free for {survey.workdir}{need}.", FREE_DISK))
    if write_speed is not None and write_speed < _SLOW_STORAGE:
        fix = "Use an A1 or A2 card, or set workdir to a folder on an SSD."
        found.append((f"Its storage writes only {format_size(write_speed)}/s.", fix))
    for interface in survey.sleeping_wifi:
        fix = "Use a cable, or run `sudo nmcli connection modify NAME wifi.powersave disable` and reconnect."
        found.append((f"Wi-Fi power saving is on for {interface:.20}, which adds delay to its transfers.", fix))
    flags = (hardware.flags_since_boot or "").split(",")
    if "under-voltage" in flags:
        fix = "Use the official power supply and a short cable, then reboot to clear the flag."
        found.append(("It has had under-voltage since it booted, which slows it and skews its times.", fix))
    if slowed := [flag for flag in flags if flag not in ("", "under-voltage")]:
        fix = "Fit a heat sink or a fan and check its power supply, then reboot to clear the flag."
        found.append((f"It has been slowed since it booted ({', '.join(slowed)}).", fix))
    return [*_type_problems(device, hardware), *(Problem(message, fix, "warning") for message, fix in found)]


def _type_problems(device: Device, hardware: Hardware) -> list[Problem]:
    """Compares a shipped type with the board and its power mode. A type of the user's own is never questioned."""
    if device.type not in SHIPPED_TYPES:
        return []
    if hardware.type not in SHIPPED_TYPES:
        if device.type == "linux":
            return []
        seen = hardware.board or f"a machine with {hardware.machine}"
        fix = 'Check the host, or set type = "linux". A container may hide what the board is.'
        return [Problem(f"The inventory says {device.type}, but this looks like {seen}.", fix, "warning")]
    board, mode = POWER_MODES.get(device.type, (device.type, None))
    found_mode = (hardware.power_mode or "").removeprefix("MODE_")
    in_that_mode = next((name for name, kind in POWER_MODES.items() if kind == (hardware.type, found_mode)), None)
    if hardware.type != board:
        fitting = in_that_mode or hardware.type
        message = f"The inventory says {device.type}, but this is a {hardware.board}."
        otherwise = "check the host"
    elif mode and found_mode and found_mode != mode:
        message = f"The type {device.type} is modelled in the {mode} mode, but this board is in {hardware.power_mode}."
        if not in_that_mode:
            return [Problem(message, "Measure it with `fltui profile` before you rely on modelled times.", "warning")]
        fitting = in_that_mode
        otherwise = "change the mode with nvpmodel"
    else:
        return []
    fix = f'Set type = "{fitting}", as `fltui doctor --write-types` does, or {otherwise}.'
    return [WrongType(message, fix, "warning", type=fitting)]
