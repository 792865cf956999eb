"""Samples the sensors at a fixed interval, and averages the readings over training."""

from __future__ import annotations

import threading
import time
from typing import Any, Callable

from . import Sensors

Reading = Any


class Monitor:
    """Reads the sensors every `interval` seconds in a background thread, and passes each reading to `publish`."""

    def __init__(self, sensors: Sensors, interval: float, publish: Callable[[float, Reading], None]) -> None:
        self._sensors = sensors
        self._lock = threading.Lock()
        sensors.read()  # Starts its tools before torch has made this process large.
        self._last_read = time.monotonic()
        self._while_training: list[tuple[float, Reading]] | None = None
        threading.Thread(target=self._sample, args=[interval, publish], daemon=True).start()

    def begin_training(self) -> None:
        with self._lock:
            self._read()  # CPU use is a mean since the last read, so this one leaves out what came before.
            self._while_training = []

    def end_training(self) -> dict[str, Any]:
        """Returns the time-weighted mean usage since `begin_training`, and every throttling flag that was seen."""
        with self._lock:
            self._read()
            readings = self._while_training or []
            self._while_training = None
        usage: dict[str, Any] = {}
        for sensor in ("cpu_pct", "gpu_pct", "mem_pct"):
            known = [(seconds, reading[sensor]) for seconds, reading in readings if reading.get(sensor) is not None]
            span = sum(seconds for seconds, _ in known)
            usage[sensor] = sum(seconds * value for seconds, value in known) / span if span else None
        flags = [reading["flags"] for _, reading in readings if reading.get("flags") is not None]
        return {**usage, "flags": ",".join(flags) if flags else None}

    def abandon_training(self) -> None:
        with self._lock:
            self._while_training = None

    def _read(self) -> Reading:
        reading = self._sensors.glance()
        now = time.monotonic()
        if self._while_training is not None:
            if self._sensors.is_emulated:  # Its process sleeps to keep the pace of a board that would be at work.
                reading["cpu_pct"] = 100.0
            self._while_training.append((now - self._last_read, reading))
        self._last_read = now
        return reading

    def _sample(self, interval: float, publish: Callable[[float, Reading], None]) -> None:
        due = time.monotonic() + min(interval, 0.2)
        while True:
            time.sleep(max(0.0, due - time.monotonic()))
            self._sensors.ask_board()
            with self._lock:
                publish(time.monotonic(), self._read())
            due = max(due + interval, time.monotonic())
