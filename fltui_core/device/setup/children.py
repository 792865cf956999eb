"""Runs slow setup steps as child processes, and sends the server heartbeats while they run."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import time
from collections import deque
from typing import Callable, Mapping, Sequence

from ..bootstrap import tell

BEAT_S = 2.0
TIMED_OUT = 124


def beat() -> None:
    """Sends a heartbeat. It raises BrokenPipeError if the server is gone, which ends the current step."""
    tell(alive=True)


def run(
    command: Sequence[str],
    seconds: float = float("inf"),
    env: Mapping[str, str] | None = None,
    watch: Callable[[str], None] | None = None,
) -> tuple[int, str]:
    """Runs `command`, and returns its exit status and the end of its output.

    `watch` is called with each line. The child process never outlives this call.
    """
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
    except OSError as error:
        return 127, str(error)
    assert child.stdout
    lines: deque[str] = deque(maxlen=200)
    unfinished = b""
    started = last_beat = time.monotonic()
    with child:
        try:
            while time.monotonic() - started < seconds:
                if time.monotonic() - last_beat > BEAT_S:
                    beat()
                    last_beat = time.monotonic()
                ended = child.poll() is not None  # something that it started may still hold the pipe
                chunk = os.read(child.stdout.fileno(), 65536) if select.select([child.stdout], [], [], 0.1)[0] else b""
                *finished, unfinished = (unfinished[-65536:] + chunk).split(b"\n")
                for line in finished:
                    lines.append(line.decode(errors="replace"))
                    if watch:
                        watch(lines[-1])
                if not chunk:
                    if ended:
                        return child.returncode, "\n".join([*lines, unfinished.decode(errors="replace")])
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        child.wait(0.05)
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
    return TIMED_OUT, f"No result after {seconds:.0f} s."
