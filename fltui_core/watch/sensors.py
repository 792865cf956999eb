"""Reads sensor histories. Queries select by device and time, so their cost does not grow with the store."""

import json
import math
from collections import deque
from collections.abc import Iterable

from fltui_core.store.reader import Row, Run
from fltui_core.watch.rounds import Point

SENSORS = ("cpu_pct", "gpu_pct", "mem_pct", "temp_c", "power_w")
# How many samples are kept for the whole fleet, and the fewest and most that are kept for one device.
FLEET_SAMPLES = 2000
FEWEST_SAMPLES = 12
MOST_SAMPLES = 240


def newest_sample_time(run: Run) -> float | None:
    [row] = run.query("SELECT max((SELECT max(time) FROM samples WHERE device = d.device)) AS time FROM devices d")
    newest: float | None = row["time"]
    return newest


class RecentSamples:
    """Holds each device's last few samples before a given time. Moving forward reads only the new samples."""

    def __init__(self, run: Run, devices: Iterable[str], interval: float) -> None:
        self._run = run
        names = list(devices)
        length = max(FEWEST_SAMPLES, min(MOST_SAMPLES, FLEET_SAMPLES // max(1, len(names))))
        self._samples: dict[str, deque[Row]] = {name: deque(maxlen=length) for name in names}
        self._window_s = length * interval
        self._fresh_s = max(5.0, 3 * interval)
        self._now = -math.inf

    def move_to(self, now: float) -> None:
        if not 0 <= now - self._now <= self._window_s:
            for samples in self._samples.values():
                samples.clear()
        self._now = now
        oldest = now - self._window_s
        after = [[name, max(oldest, seen[-1]["time"]) if seen else oldest] for name, seen in self._samples.items()]
        for sample in self._run.query(
            f"""SELECT device, time, flags, {", ".join(SENSORS)} FROM json_each(?) j CROSS JOIN samples
            WHERE device = json_extract(j.value, '$[0]') AND time > json_extract(j.value, '$[1]') AND time <= ?""",
            [json.dumps(after), now],
        ):
            seen = self._samples[sample["device"]]
            if not seen or sample["time"] > seen[-1]["time"]:  # SQLite may round the time that it reads from JSON.
                seen.append(sample)

    def of(self, device: str) -> tuple[Row, ...]:
        """Returns the device's samples, oldest first.

        Returns none once the device has stopped reporting, so that old readings are not shown as current.
        """
        samples = self._samples[device]
        return tuple(samples) if samples and self._now - samples[-1]["time"] <= self._fresh_s else ()


def read_history(run: Run, device: str, start: float, end: float, bucket_s: float) -> dict[str, list[Point]]:
    """Returns the history of each sensor that has readings, with one point for every `bucket_s` seconds.

    A point is the mean of its readings, or for temperature their maximum.
    """
    columns = (*SENSORS, "clock_mhz")
    summaries = ", ".join(f"{'max' if name == 'temp_c' else 'avg'}({name}) AS {name}" for name in columns)
    rows = run.query(
        f"""SELECT avg(time) AS time, {summaries} FROM samples WHERE device = ? AND time BETWEEN ? AND ?
        GROUP BY CAST(time / ? AS INTEGER) ORDER BY 1""",
        [device, start, end, bucket_s],
    )
    series = {name: [(row["time"], row[name]) for row in rows if row[name] is not None] for name in columns}
    return {name: points for name, points in series.items() if points}
