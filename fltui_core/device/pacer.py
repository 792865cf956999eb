"""Runs between training steps: reports progress, slows an emulated device, and ends a task early."""

from __future__ import annotations

import time

from . import wire
from .channel import Channel

PROGRESS_INTERVAL_S = 0.25


class Interruption(Exception):
    """Raised to end a task without a reply."""


class EnoughWork(Exception):
    """Raised to end training early. The reply holds the model as trained so far."""


class Pacer:
    """Controls the speed of one task, and applies its dropout point, work limit and time limit."""

    def __init__(self, task: wire.Header, channel: Channel) -> None:
        self._task, self._channel = task, channel
        self._began = self._reported = time.monotonic()
        self._slept = 0.0
        self._work = 1.0

    def step(self, share: float) -> None:
        """Takes the share of the task that is done after a training step. It may sleep or end the task."""
        task = self._task
        now = self._keep_pace(share)
        if task["drop_at"] is not None and share >= task["drop_at"]:
            raise Interruption
        if share < 1 and (share >= task["work"] or now - self._began >= (task["limit_s"] or float("inf"))):
            self._work = share
            raise EnoughWork
        if now - self._reported > PROGRESS_INTERVAL_S:
            self._reported = now
            self._channel.send("progress", share=share)

    def finish(self) -> dict[str, float]:
        """Waits for any remaining emulated time, and returns the training time and the share of the work done."""
        return {"train_s": self._keep_pace(self._work) - self._began, "work": self._work}

    def _keep_pace(self, share: float) -> float:
        worked = time.monotonic() - self._began - self._slept
        due = self._began + max(worked, share * self._task["pace_s"]) * self._task["slowdown"]
        while self._channel.cancelled != self._task["id"]:
            now = time.monotonic()
            if due - now < 0.001:
                return now
            time.sleep(min(due - now, 0.1))
            self._slept += time.monotonic() - now
        raise Interruption
