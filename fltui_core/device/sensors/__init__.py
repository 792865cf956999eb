"""Reads a device's sensors, as docs/reference/sensors.md describes. A value that is not measured is None."""

from __future__ import annotations

import contextlib
import importlib
import threading
import time
from pathlib import Path
from typing import Any

import psutil

from .problems import explain
from .source import SensorSource, SourceSettings
from .sysfs import Sysfs
from .usage import MachineUsage, ProcessUsage

FIELDS = ("cpu_pct", "gpu_pct", "mem_pct", "temp_c", "clock_mhz", "power_w", "net_rx_bytes", "net_tx_bytes", "flags")
FIRST_ANSWER_S = 5.0
# Each is a file here with a class of its name, as PowerMeter is in power_meter.py. Where two give the same reading,
# the later one counts. The kernel's files give the readings that none of them does.
SOURCES = ("tegrastats", "nvidia_smi", "vcgencmd", "power_meter")


class Sensors:
    """Reads all the sensors of this machine.

    With `process_memory`, in bytes, it reports only this process's usage, with its memory as a share of that size.
    """

    def __init__(
        self,
        interval: float = 1.0,
        power_command: str | None = None,
        process_memory: float | None = None,
        root: Path = Path("/"),
    ) -> None:
        self._sources_lock = threading.Lock()
        self._usage_lock = threading.Lock()
        self._board: dict[str, Any] = {}
        self.is_emulated = bool(process_memory)
        self._usage = ProcessUsage(process_memory) if process_memory else MachineUsage(root)
        self._sysfs = None if process_memory else Sysfs(root)
        settings = SourceSettings(interval, power_command, root, self._sysfs)
        # For each reading that this board should have, its kind of source. None stands for psutil.
        self._expected: dict[str, type[SensorSource] | None] = {"mem_pct": None}
        self._sources: dict[type[SensorSource] | None, SensorSource] = {}
        for kind in map(_source_class, SOURCES):
            self._expected.update(dict.fromkeys(kind.expected(settings), kind))
            if kind.is_present(settings):
                self._sources[kind] = kind(settings)

    def read(self) -> dict[str, Any]:
        """Returns a complete, fresh sample. It never raises."""
        self.ask_board()
        return self.glance()

    def ask_board(self) -> None:
        """Refreshes the board's readings.

        It waits for each tool for at most a quarter of the interval, and never for more than 0.25 s.
        """
        with self._sources_lock:
            self._board = self._read_board()

    def glance(self) -> dict[str, Any]:
        """Returns the current usage together with the board's latest readings.

        It waits for no tool, so it does not slow a step that is being timed.
        """
        reading = dict(self._board)
        with self._usage_lock, contextlib.suppress(OSError, psutil.Error):
            reading.update(self._usage.read())
        values = {field: reading.get(field) for field in FIELDS}
        return {field: round(value, 3) if isinstance(value, float) else value for field, value in values.items()}

    def problems(self) -> list[dict[str, str]]:
        """Returns a problem for each sensor that this board should have but that cannot be read.

        It waits a few seconds for a slow tool.
        """
        deadline = time.monotonic() + FIRST_ANSWER_S
        missing = dict(self._expected)
        while True:
            reading = self.read()
            missing = {sensor: kind for sensor, kind in missing.items() if reading[sensor] is None}
            commands = [s.command for kind, s in self._sources.items() if s.command and kind in missing.values()]
            if time.monotonic() > deadline or not any(command.running for command in commands):
                break
            for command in commands:
                command.wait(0.5)
        return [explain(sensor, kind, self._sources.get(kind)) for sensor, kind in missing.items()]

    def close(self) -> None:
        with self._sources_lock:
            for source in self._sources.values():
                if source.command:
                    source.command.close()
            self._sources = {}

    def _read_board(self) -> dict[str, Any]:
        reading: dict[str, Any] = {}
        for source in self._sources.values():
            reading.update(source.read())
        return {**self._sysfs.read(reading), **reading} if self._sysfs else reading


def _source_class(name: str) -> type[SensorSource]:
    return getattr(importlib.import_module(f"{__name__}.{name}"), name.title().replace("_", ""))
