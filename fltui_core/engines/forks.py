"""Simulation workers forked from the run's process, which saves each from loading torch and shares its memory."""

import contextlib
import os
import signal
import socket
import traceback
from typing import NoReturn

from fltui_core.device import agent
from fltui_core.fleet.process import describe_ending


class ForkLink:
    """Make these before the process has threads, a database or CUDA, none of which survives a fork."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            if not (pid := os.fork()):
                _serve(theirs.fileno())
        self._pid = pid

    def read(self, limit: int) -> bytes:
        try:
            return self._socket.recv(limit)
        except OSError:
            return b""

    def write(self, data: bytes | memoryview) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        """The agent exits when its channel closes."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def obituary(self) -> str:
        return describe_ending(os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1]), "")


def _serve(channel: int) -> NoReturn:
    try:
        os.dup2(channel, 0)
        os.dup2(channel, 1)
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # The run's lock, and the other workers' channels.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        agent.main()
    except BaseException:
        traceback.print_exc()
    os._exit(1)
