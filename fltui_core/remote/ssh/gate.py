"""Limits simultaneous logins to one SSH server, which drops connections if too many have not logged in yet."""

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
    """The server did not answer."""


class RefusalError(DeviceError):
    """A login failed in a way that trying again soon cannot mend.

    From OpenSSH 9.8 on, each failed login adds 5 s to a penalty, and at 15 s the server shuts this machine out.
    """


class DroppedError(DeviceError):
    """The server closed the connection before the login finished, as a busy server does."""


class _Gate:
    """Counts one server's answers and silences, to tell a server that is dead from one that is only slow."""

    def __init__(self) -> None:
        self.slots = threading.Semaphore(_AT_ONCE)
        self.answers = 0
        self.silences = 0
        self._silences_at_last_answer = 0
        self._last_silence = UnreachableError("")
        self._counting = threading.Lock()

    def require_alive(self, silences_before: int) -> None:
        """Raises UnreachableError if more logins than there are slots have failed in a row since `silences_before`.

        The last of them then began after the first had failed, so a short stall of either machine is not the cause.
        """
        with self._counting:
            if self.silences - max(silences_before, self._silences_at_last_answer) > _AT_ONCE:
                raise UnreachableError(self._last_silence.message, self._last_silence.fix)

    def try_login(self, attempt: Callable[[], T]) -> T:
        try:
            result = retry_dropped(attempt)
        except UnreachableError as error:
            with self._counting:
                self.silences += 1
                self._last_silence = error
            raise
        except DeviceError:  # A refusal is an answer too.
            self._count_answer()
            raise
        self._count_answer()
        return result

    def _count_answer(self) -> None:
        with self._counting:
            self.answers += 1
            self._silences_at_last_answer = self.silences


_gates: defaultdict[str, _Gate] = defaultdict(_Gate)
_gates_lock = threading.Lock()


def pass_gate(route: str, attempt: Callable[[], T]) -> T:
    """Calls `attempt` once the server has a free login slot.

    It is called again if the connection is dropped, or if it timed out while the server was answering others.
    """
    with _gates_lock:
        gate = _gates[route]
    silences_before = gate.silences
    with gate.slots:
        gate.require_alive(silences_before)
        answers_before = gate.answers
        try:
            return gate.try_login(attempt)
        except UnreachableError:
            if gate.answers == answers_before:
                raise
        return gate.try_login(attempt)


def retry_dropped(attempt: Callable[[], T]) -> T:
    """Calls `attempt`, and retries with exponential backoff while it raises DroppedError."""
    for number in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except DroppedError:
            time.sleep(0.15 * 2**number * random.SystemRandom().uniform(0.5, 1))  # the run seeds the global generator
    return attempt()
