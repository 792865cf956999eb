"""A piece of work for one client, and how it went."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from fltui_core.device.wire import Arrays, Layout
from fltui_core.remote.spool import SpooledReply


@dataclass(eq=False)
class ClientTask:
    """One client's local training. Its arrays are built only when a device is free to take them."""

    id: int
    client: int
    round: int
    attempt: int
    seed: int
    config: dict[str, Any]
    arrays: Callable[[], Arrays]
    samples: int  # all of its data, but for a warm-up
    kind: str = "train"  # or score, on the device's own test data; or message, for a Flower app
    reply_layout: Layout | None = None  # where the reply does not have the form of the arrays
    state_bytes: int = 0
    state: Path | None = None  # the client's state so far
    next_state: Path | None = None  # where to put it after this task
    sent_at: float = 0.0
    work: float = 1.0  # the share of its training to do
    slowdown: float = 1.0
    drop_at: float | None = None  # the share of training at which the scenario has the client drop out
    cancelled: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class TaskOutcome:
    """How a task went, as far as it got. Times are on the run's clock."""

    task: ClientTask
    status: str = "ok"  # or failed, lost, rejected, dropped or late
    error: str | None = None
    detail: str | None = None
    diverged: bool = False
    fatal: Exception | None = None  # a failure of the server's own, which ends the run
    started_at: float | None = None
    queue_s: float | None = None
    download_s: float | None = None
    train_s: float | None = None
    upload_at: float | None = None
    upload_s: float | None = None
    work: float | None = None  # the share of its training that it did
    bytes_down: int = 0
    bytes_up: int = 0
    usage: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    reply: SpooledReply | None = None
    has_state: bool = False

    def fail(self, status: str, error: str, detail: str | None = None) -> "TaskOutcome":
        self.status, self.error, self.detail, self.reply = status, error, detail, None
        return self

    def announce_failure(self, device: str, observer: "Observer") -> None:
        """A lost device is announced by its engine."""
        if what := {"failed": "failed", "rejected": "had its reply rejected"}.get(self.status):
            observer.event("error", f"{device} (client {self.task.client}) {what}: {self.error}", device, self.detail)


class Observer(Protocol):
    """Hears what the devices do, from any thread, and must not block."""

    def device(self, name: str, **columns: Any) -> None: ...

    def sample(self, name: str, time: float, reading: dict[str, Any]) -> None: ...

    def event(self, level: str, message: str, device: str | None = None, detail: str | None = None) -> None: ...
