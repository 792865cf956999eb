"""Installs whatever a device is missing, and starts its agent."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from fltui_core.common.errors import DeviceError, InputError
from fltui_core.common.units import format_size
from fltui_core.deploy import requirements
from fltui_core.deploy.board_facts import deployed_runtime, is_managed, survey, try_training
from fltui_core.deploy.diagnosis import training_problems
from fltui_core.deploy.imports import BoardCode, code_problems
from fltui_core.deploy.provision import provision
from fltui_core.inventory.devices import Device
from fltui_core.remote.access import Access, Login
from fltui_core.remote.board import Board, Progress, naming_memory_kills
from fltui_core.remote.device_commands import DeviceResult, ProgressListener, run_on_devices
from fltui_core.remote.link import Link
from fltui_core.remote.shell import open_shell


def deploy_all(
    devices: Sequence[Device],
    login: Login | None = None,
    watcher: ProgressListener | None = None,
    wheels: Path | None = None,
    needs: Sequence[str] = (),
    code: Sequence[BoardCode] = (),
) -> list[DeviceResult]:
    """Deploys to all devices in parallel, and tries a training step on each.

    If torch has to be installed and `wheels` is given, it comes from that folder. `needs` lists the requirements of a
    Flower app or a pretrained model. The user's `code` is loaded on each board, to see that it can be.
    """
    if wheels and not any(wheels.glob("*.whl")):
        raise InputError(f"There are no wheels (*.whl) in {wheels}.", "Pass --wheels the folder that holds them.")

    def deploy(device: Device, access: Access, progress: Progress, outcome: DeviceResult) -> None:
        if _uses_server_python(device):
            outcome.summary = "emulated: needs nothing"
            return
        with Board(device, access, progress) as board:
            try:
                found = survey(board)
                if is_managed(board):
                    trial = provision(board, found, wheels, outcome.problems.append)
                else:
                    trial = try_training(board, found.interpreters[0])
                trial, problems = requirements.supply(
                    board, trial, found.hardware, requirements.of(board, needs), wheels
                )
                outcome.problems += problems
                if outcome.ok:
                    outcome.problems += code_problems(board, trial, code)
            finally:
                outcome.details["bytes_sent"] = board.bytes_sent
        outcome.problems += training_problems(device, found.hardware, trial)
        if outcome.ok:
            sent = f"sent {format_size(board.bytes_sent)}" if board.bytes_sent else "nothing to send"
            outcome.summary = f"torch {trial.torch} trains on {trial.processor}; {sent}"

    return run_on_devices(devices, login, watcher, deploy, bytes_sent=0)


def start_agent(
    device: Device, access: Access, progress: Progress, run: str | None = None, needs: Sequence[str] = ()
) -> Link:
    """Starts the device's agent over a single connection, and returns the link to it.

    Given a `run`, it claims a real board for that run, or raises Busy. `needs` are packages to install where
    fltui manages them. It is thread-safe, and raises DeviceError on failure.
    """
    if _uses_server_python(device):
        workdir = device.workdir and os.path.abspath(os.path.expanduser(device.workdir))
        code = f"from fltui_core.device.agent import main; main({workdir!r})"
        return open_shell(device, access, naming_memory_kills(shlex.join([sys.executable, "-P", "-c", code])))
    board = Board(device, access, progress, run=None if device.emulated else run)
    try:
        runtime = deployed_runtime(board)
        is_ready = runtime.python and not runtime.moved
        if is_managed(board) and not (is_ready and requirements.are_met(board, runtime.search_path, needs)):
            found = survey(board)
            for problem in requirements.supply(board, provision(board, found), found.hardware, needs, None)[1]:
                if problem.severity == "error":
                    raise DeviceError(problem.message, problem.fix)
            runtime = deployed_runtime(board)
        cache = bool(device.workdir or not device.emulated)
        board.call("start_agent", cache=cache, python=runtime.python, env=runtime.env | device.env)
    except BaseException:
        board.shell.close()
        raise
    return board.shell


def _uses_server_python(device: Device) -> bool:
    return device.emulated and not device.python
