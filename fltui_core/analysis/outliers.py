"""Finds boards that behave unlike their twins: boards of one type that train the same model in one run."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median_low

from fltui_core.analysis.metrics import RunMetrics, grouped, mean_of
from fltui_core.store.reader import Row

MIN_CLIENT_ROUNDS = 3
MIN_TIME_RATIO = 1.2
MIN_GAP = {"train_s": 0.05, "transfer_s": 0.05, "mem_pct": 15.0, "temp_c": 10.0}
_MAX_DEVIATIONS = 5  # Median absolute deviations: about 3.4 standard ones.
_MAX_STANDARD_ERRORS = 3
_WORDS = {
    "train_s": "trains in {:.3g} s, against {:.3g} s",
    "transfer_s": "downloads and uploads in {:.3g} s, against {:.3g} s",
    "mem_pct": "uses {:.0f}% of its memory while training, against {:.0f}%",
    "temp_c": "runs at {:.0f} °C, against {:.0f} °C",
}


@dataclass(frozen=True)
class Outlier:
    run_id: str
    device: str
    device_type: str
    metric: str
    value: float
    typical: float

    def __str__(self) -> str:
        words = _WORDS[self.metric].format(self.value, self.typical)
        return f"{self.device} {words} for a typical {self.device_type}."


def find_outliers(run: RunMetrics) -> list[Outlier]:
    seasoned = [row for row in run.work if row["tasks"] >= MIN_CLIENT_ROUNDS]
    return [
        Outlier(run.run.id, device, device_type, metric, value, typical)
        for (device_type, _), twins in grouped(seasoned, lambda row: (row["device_type"], row["model"])).items()
        for metric in MIN_GAP
        if metric != "transfer_s"
        or run.summary["timing"] != "modelled"  # There it is only a place in the server's line.
        for device, value, typical in _odd_ones({row["device"]: row for row in twins}, run.readings, metric)
    ]


def _odd_ones(work: Mapping[str, Row], readings: Mapping[str, Row], metric: str) -> Iterator[tuple[str, float, float]]:
    found = {
        device: readings.get(device, {}).get(metric) if metric == "temp_c" else mean_of([row], metric)
        for device, row in work.items()
    }
    values = {device: value for device, value in found.items() if value is not None}
    if len(values) < 2:
        return
    typical = median_low(values.values())
    gaps = {device: gap for device, gap in _far_from_median(values).items() if abs(gap) >= MIN_GAP[metric]}
    if metric.endswith("_s"):
        gaps = {device: gap for device, gap in gaps.items() if _is_clear(work[device], metric, gap, typical)}
    if metric == "train_s":
        # More data explains a longer round, and less data a longer time per sample; only the board explains both.
        pace = {device: value / max(1, mean_of([work[device]], "samples") or 0) for device, value in values.items()}
        usual = median_low(pace.values())
        gaps = {d: gap for d, gap in gaps.items() if (pace[d] - usual) * gap > 0 and _apart(pace[d], usual)}
    yield from ((device, values[device], typical) for device in gaps)


def _far_from_median(values: Mapping[str, float]) -> dict[str, float]:
    """The lower median makes the better half the norm when twins split evenly, as two always do."""
    typical = median_low(values.values())
    deviation = median_low(abs(value - typical) for value in values.values())
    return {
        device: value - typical
        for device, value in values.items()
        if abs(value - typical) > _MAX_DEVIATIONS * deviation
    }


def _is_clear(row: Row, metric: str, gap: float, typical: float) -> bool:
    """Large, and steady enough that it is not one bad round."""
    mean = typical + gap
    variance = max(0.0, (mean_of([row], f"{metric}_squared") or 0) - mean**2)
    error = math.sqrt(variance / max(1, row[f"{metric}_count"] - 1))
    return _apart(mean, typical) and abs(gap) > _MAX_STANDARD_ERRORS * error


def _apart(one: float, other: float) -> bool:
    return max(one, other) >= MIN_TIME_RATIO * min(one, other)
