"""The interface that every engine offers to the round loop."""

from collections.abc import Callable
from typing import Any, Protocol

from fltui_core.remote.tasks import ClientTask, TaskOutcome


class Stopped(Exception):
    """The user asked the run to stop."""


class Engine(Protocol):
    """Its waits raise Stopped once the run is asked to stop."""

    def start(self, warm_up: Callable[[int], ClientTask], time: float, saved: Any = None) -> None:
        """Get every device ready, and set the clock going at `time`. `saved` is what `save` returned."""

    def submit(self, task: ClientTask) -> None: ...

    def next_completion(self, until: float | None = None) -> TaskOutcome | None:
        """The next task to end, or None once the clock reads `until`."""

    def cancel(self, task: ClientTask) -> TaskOutcome:
        """Give up on a task that has not been returned. Nothing more is heard of it."""

    def now(self) -> float: ...

    def spend(self, modelled_s: float) -> None:
        """Account for the server's own work. A real clock has done so by itself."""

    def is_available(self, client: int) -> bool: ...

    def save(self) -> Any:
        """What a checkpoint needs, as JSON, so that tasks in flight end in the same order after a resume."""

    def close(self) -> None: ...
