"""Implements `fltui exec` and `fltui clean`, which act on many devices at once."""

import secrets
import shlex
from collections.abc import Sequence

from pydantic import BaseModel

from fltui_core.common.errors import DeviceError
from fltui_core.common.units import format_duration, format_size
from fltui_core.deploy.board_facts import ask
from fltui_core.inventory.devices import Device
from fltui_core.remote.access import Access, Login
from fltui_core.remote.board import Board, Progress
from fltui_core.remote.device_commands import DeviceResult, ProgressListener, run_on_devices
from fltui_core.remote.shell import KEPT_BYTES, LOGIN_SCRIPT_S, open_shell


class _Cleaned(BaseModel):
    freed: int = 0
    in_use: bool = False


def execute_all(
    devices: Sequence[Device],
    command: str,
    login: Login | None = None,
    watcher: ProgressListener | None = None,
    timeout: float | None = None,
) -> list[DeviceResult]:
    """Runs a shell command on each device, with no input.

    Each result's details hold `exit_status` and `output`, which is the last megabyte of stdout and stderr together.
    """
    # A marker shows where the output ends, because a background process may keep the stream open.
    end = f"@fltui-end-{secrets.token_hex(8)} "
    # Under sshd, a bash at the first level would read ~/.bashrc again, and print into the output.
    script = f'SHLVL=2 "${{SHELL:-/bin/sh}}" -c {shlex.quote(command)} </dev/null 2>&1; echo "{end}$?"'

    def execute(device: Device, access: Access, _progress: Progress, outcome: DeviceResult) -> None:
        with open_shell(device, access, script) as shell:
            try:
                outcome.details["output"] = _text(shell.read_until(end.encode(), timeout))
                status = outcome.details["exit_status"] = int(shell.read_until(b"\n", LOGIN_SCRIPT_S))
            except (EOFError, TimeoutError, ValueError) as error:
                outcome.details["output"] += _text(shell.take_unread())
                if timeout and isinstance(error, TimeoutError):
                    message = f"The command did not end within {format_duration(timeout)}, and may still be running."
                    raise DeviceError(message, "Raise --timeout.") from None
                raise DeviceError(shell.exit_reason(), "If the command did not restart it, check the device.") from None
        if status:
            raise DeviceError(f"The command exited with status {status}.", "See its output.")

    return run_on_devices(devices, login, watcher, execute, exit_status=None, output="")


def clean_all(
    devices: Sequence[Device], login: Login | None = None, watcher: ProgressListener | None = None
) -> list[DeviceResult]:
    """Remove fltui's code, environments and cached data, and nothing else. Details hold `bytes_freed`."""

    def clean(device: Device, access: Access, _progress: Progress, outcome: DeviceResult) -> None:
        cleaned = _Cleaned()
        if device.host or device.python or device.workdir:
            with Board(device, access, lambda _: None, keep=False) as board:
                cleaned = ask(board, _Cleaned, "clean")
        if cleaned.in_use:
            raise DeviceError("A run or a deployment is using it.", "Wait for that to end, or use `fltui stop`.")
        outcome.details["bytes_freed"] = cleaned.freed
        outcome.summary = f"freed {format_size(cleaned.freed)}" if cleaned.freed else "nothing to remove"

    return run_on_devices(devices, login, watcher, clean, bytes_freed=0)


def _text(output: bytes) -> str:
    return output[-KEPT_BYTES:].decode(errors="replace")
