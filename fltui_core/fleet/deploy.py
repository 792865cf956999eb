"""Puts on a device whatever it lacks, and starts its agent."""

import os
import shlex
import sys

from fltui_core.fleet.board import Board, Progress, naming_memory_kills
from fltui_core.fleet.inventory import Device
from fltui_core.fleet.link import Link
from fltui_core.fleet.shell import open_shell
from fltui_core.fleet.ssh.secrets import Access


def start_agent(device: Device, access: Access, progress: Progress) -> Link:
    """A link on which the agent runs, over one connection. Thread-safe; raises DeviceError."""
    if device.emulated and not device.python:
        workdir = device.workdir and os.path.abspath(os.path.expanduser(device.workdir))
        code = f"from fltui_core.device.agent import main; main({workdir!r})"
        return open_shell(device, access, naming_memory_kills(shlex.join([sys.executable, "-P", "-c", code])))
    board = Board(device, access, progress)
    try:
        board.call("start_agent", cache=bool(device.workdir or not device.emulated))
    except BaseException:
        board.shell.close()
        raise
    return board.shell
