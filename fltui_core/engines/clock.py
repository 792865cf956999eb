"""A fleet run's clock."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class RunClock:
    """Monotonic time, which stands still while all that the devices do is move client state.

    That state would stay on the client in a real deployment. It travels only so that a run can resume.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._origin = time.monotonic()
        self._paused_at: float | None = None
        self._working = self._moving_state = 0

    def now(self) -> float:
        with self._lock:
            return (self._paused_at or time.monotonic()) - self._origin

    def set(self, reading: float) -> float:
        """Returns by how much the clock jumped."""
        jump = reading - self.now()
        with self._lock:
            self._origin -= jump
        return jump

    @contextmanager
    def working(self) -> Iterator[None]:
        self._count(1, 0)
        try:
            yield
        finally:
            self._count(-1, 0)

    @contextmanager
    def moving_state(self) -> Iterator[None]:
        """Within `working`."""
        self._count(-1, 1)
        try:
            yield
        finally:
            self._count(1, -1)

    def _count(self, working: int, moving_state: int) -> None:
        with self._lock:
            self._working += working
            self._moving_state += moving_state
            now = time.monotonic()
            self._origin += now - (self._paused_at or now)
            self._paused_at = now if self._moving_state and not self._working else None
