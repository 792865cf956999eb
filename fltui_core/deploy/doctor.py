"""Examines devices and changes nothing on them."""

import threading
from collections.abc import Sequence

from pydantic import BaseModel

from fltui_core.common.errors import DeviceError
from fltui_core.common.units import format_size
from fltui_core.deploy import requirements
from fltui_core.deploy.board_facts import Survey, TrainingCheck, ask, deployed_runtime, survey, try_training
from fltui_core.deploy.diagnosis import board_problems, crashed_python, training_problems
from fltui_core.deploy.imports import BoardCode, code_problems
from fltui_core.inventory.devices import Device
from fltui_core.remote.access import Access, Login
from fltui_core.remote.board import Board, Progress
from fltui_core.remote.device_commands import DeviceResult, Problem, ProgressListener, run_on_devices


class _Storage(BaseModel):
    speed: float


def reach_all(
    devices: Sequence[Device], login: Login | None = None, watcher: ProgressListener | None = None
) -> list[DeviceResult]:
    """Logs in to each device to check that it is reachable, and does nothing else."""

    def note(device: Device, _access: Access, _progress: Progress, outcome: DeviceResult) -> None:
        outcome.summary = "emulated" if device.emulated else "reachable"

    return run_on_devices(devices, login, watcher, note)


def examine_all(
    devices: Sequence[Device],
    login: Login | None = None,
    watcher: ProgressListener | None = None,
    needs: Sequence[str] = (),
    code: Sequence[BoardCode] = (),
) -> list[DeviceResult]:
    """Checks whether each device can train, and import the packages that it `needs` and the user's `code`.

    Each result's `details["facts"]` holds what was found, or None if the check failed before that.
    """
    emulating = threading.Lock()
    emulated: dict[str, DeviceResult] = {}

    def examine(device: Device, access: Access, progress: Progress, outcome: DeviceResult) -> None:
        if not device.emulated:
            _examine(device, access, progress, outcome, needs, code)
            return
        setting = device.model_dump_json(include={"python", "env", "torch", "data"})
        with emulating:  # they are all this machine, so each setting is tried once
            if setting not in emulated:
                _examine(device, access, progress, outcome, needs, code)
                emulated[setting] = outcome
        first = emulated[setting]
        outcome.problems = list(first.problems)
        outcome.summary = first.summary
        outcome.details = dict(first.details)

    return run_on_devices(devices, login, watcher, examine, facts=None)


def _examine(
    device: Device,
    access: Access,
    progress: Progress,
    outcome: DeviceResult,
    needs: Sequence[str],
    code: Sequence[BoardCode],
) -> None:
    with Board(device, access, lambda _: None, keep=False) as board:
        board.progress = progress
        found = survey(board)
        trials = _try_what_a_run_would_use(board, found)
        trial = max(trials, key=lambda trial: _merit(trial, found))
        outcome.problems += [crashed_python(other) for other in trials if not other.platform and other is not trial]
        outcome.problems += training_problems(device, found.hardware, trial)
        outcome.problems += requirements.problems(board, trial, requirements.of(board, needs), found.hardware.jetson)
        if outcome.ok:
            outcome.problems += code_problems(board, trial, code)
        speed = None
        if not device.emulated:
            try:
                speed = ask(board, _Storage, "write_speed").speed
            except DeviceError as error:
                outcome.problems.append(Problem(error.message, error.fix))
            outcome.problems += board_problems(device, found, trial.has_torch, speed)
    outcome.problems += [Problem(sensor.message, sensor.fix, "warning") for sensor in trial.sensors]
    facts = {
        "board": found.hardware.board,
        "detected_type": found.hardware.type,
        "word_bits": trial.platform.bits if trial.platform else found.hardware.word_bits,
        "python": trial.platform.python if trial.platform else found.hardware.python,
        "torch": trial.torch,
        "processor": trial.processor if trial.trains else None,
        "free_memory_bytes": found.free_memory,
        "free_disk_bytes": found.free_disk,
        "write_bytes_per_s": speed and round(speed),
    }
    outcome.details["facts"] = facts
    torch = f"torch {trial.torch} trains on {trial.processor}" if trial.trains else f"torch {trial.torch}"
    parts = [
        "emulated" if device.emulated else found.hardware.board or found.hardware.machine,
        f"{facts['word_bits']}-bit Python {facts['python']}",
        torch if trial.torch else "no torch",
        found.free_memory and f"{format_size(found.free_memory)} memory free",
        speed and f"{format_size(found.free_disk)} disk free at {format_size(speed)}/s",
    ]
    outcome.summary = ", ".join(str(part) for part in parts if part)


def _merit(trial: TrainingCheck, found: Survey) -> tuple[bool, ...]:
    """Ranks a board's interpreters as `deploy` would choose among them."""
    has_jetson_gpu = found.hardware.jetson and trial.uses_gpu
    return (
        has_jetson_gpu,
        trial.trains,
        trial.trains and not trial.has_old_python,
        trial.has_torch,
        bool(trial.platform),
    )


def _try_what_a_run_would_use(board: Board, found: Survey) -> list[TrainingCheck]:
    deployed = deployed_runtime(board).python
    trials = []
    interpreters = [deployed] if deployed else found.interpreters
    for python in interpreters:
        trials.append(try_training(board, python, sensors=not board.device.emulated))
        will_do = trials[-1].uses_gpu if found.hardware.jetson else trials[-1].trains
        if will_do and not trials[-1].has_old_python:
            break
    return trials
