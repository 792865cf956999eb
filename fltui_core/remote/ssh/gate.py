"""Keeps many devices behind one server under its limit on connections that have not logged in yet."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from fltui_core.common.errors import DeviceError

_AT_ONCE = 8  # sshd's default MaxStartups begins to drop at 10
_ATTEMPTS = 7

T = TypeVar("T")


class UnreachableError(DeviceError):
    """Nothing answers, so the devices in line for the same server need not try."""


class DroppedError(DeviceError):
    """The server hung up before the login ended, as a busy one does."""


class _Gate:
    def __init__(self) -> None:
        self.slots = threading.Semaphore(_AT_ONCE)
        self.failure: UnreachableError | None = None


_gates: defaultdict[str, _Gate] = defaultdict(_Gate)
_gates_lock = threading.Lock()


def pass_gate(route: str, attempt: Callable[[], T]) -> T:
    """Call `attempt` when there is room at the server, and again, after a pause, while it is dropped."""
    with _gates_lock:
        gate = _gates[route]
    old_failure = gate.failure
    with gate.slots:
        if gate.failure and gate.failure is not old_failure:
            raise UnreachableError(gate.failure.message, gate.failure.fix)
        try:
            return retry_dropped(attempt)
        except UnreachableError as error:
            gate.failure = error
            raise


def retry_dropped(attempt: Callable[[], T]) -> T:
    for number in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except DroppedError:
            time.sleep(0.15 * 2**number * random.SystemRandom().uniform(0.5, 1))  # the global generator is the run's
    return attempt()
