"""Counts the CPU time of work that starts detached processes, as fltui's runs and sweeps are. It needs Linux."""

import ctypes
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

_PR_SET_CHILD_SUBREAPER = 36

Result = TypeVar("Result")


def with_cpu_seconds(work: Callable[[], Result]) -> tuple[Result, float]:
    """Returns what `work` returns, and the CPU time of this process and of all that descend from it."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Orphans become children of this process.
    before = sum(os.times()[:4])
    result = work()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return result, sum(os.times()[:4]) - before
