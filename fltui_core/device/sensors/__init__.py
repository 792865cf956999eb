"""A device's readings. What cannot be measured is None."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import psutil


class Sensors:
    def __init__(
        self,
        interval: float = 1.0,
        power_command: str | None = None,
        process_memory: float | None = None,
        root: Path = Path("/"),
    ) -> None:
        self._process_memory = process_memory
        self._process = psutil.Process()
        self._process.cpu_percent()
        psutil.cpu_percent()

    def read(self) -> dict[str, Any]:
        reading: dict[str, Any] = dict.fromkeys(
            ("cpu_pct", "gpu_pct", "mem_pct", "temp_c", "clock_mhz", "power_w", "net_rx_bytes", "net_tx_bytes", "flags")
        )
        if self._process_memory:
            reading["cpu_pct"] = self._process.cpu_percent() / (psutil.cpu_count() or 1)
            reading["mem_pct"] = 100 * self._process.memory_info().rss / self._process_memory
        else:
            reading.update(cpu_pct=psutil.cpu_percent(), mem_pct=psutil.virtual_memory().percent)
        return reading

    def problems(self) -> list[dict[str, str]]:
        return []

    def close(self) -> None:
        pass
