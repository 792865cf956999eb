"""Identifies one metric of a run over its rounds, and holds its values."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from fltui_core.device.scoring.metrics import Metric
from fltui_core.watch.rounds import Point, Round

TRAINING_LOSS = Metric("train_loss", False, "loss")  # It is a column of `rounds`, and has no rows in `metrics`.

_SPLIT_TITLES = {"train": "Training", "validation": "Validation", "test": "Test", "own": "Own-data"}


class CurveKey(NamedTuple):
    """What a curve measures. Two runs' curves may share an axis only if their series are equal."""

    task: str  # One name can mean different things in two tasks, as `loss` does.
    split: str
    metric: Metric
    source: str = "score"  # or, for a value that the user's code logged, `server` or `clients`

    @property
    def title(self) -> str:
        if self.source == "score":
            return f"{_SPLIT_TITLES[self.split]} {self.metric.label}"
        where = "mean of clients" if self.source == "clients" else "logged" if self.split == "train" else "reported"
        return f"{self.metric.name} ({where})"


class Reading(NamedTuple):
    round: int
    value: float | None  # None where it could not be computed
    best: float | None  # so far; always None for a metric without a direction


@dataclass(frozen=True)
class Curve:
    """A series' values in one run, with a reading for each round that recorded one."""

    series: CurveKey
    readings: Sequence[Reading] = ()
    target: float | None = None  # the scenario's, if this is the run's headline

    @property
    def targets(self) -> list[float]:
        return [] if self.target is None else [self.target]

    def first_to_reach(self, value: float) -> int | None:
        """Returns the first round whose value was at least as good as this one."""
        metric = self.series.metric
        first = bisect_left(self.readings, True, key=lambda r: r.best is not None and metric.reaches(r.best, value))
        return self.readings[first].round if first < len(self.readings) else None

    @property
    def last(self) -> float | None:
        """The newest value. If that could not be computed, an older one does not stand in for it."""
        return self.readings[-1].value if self.readings else None

    @property
    def best(self) -> float | None:
        return self.readings[-1].best if self.readings else None

    def extended(self, values: Sequence[tuple[int, float | None]]) -> Self:
        """Returns this curve with the values of later rounds added."""
        metric = self.series.metric
        best = self.best
        added = []
        for round_, value in values:
            if value is not None and metric.higher_is_better is not None:
                best = value if best is None or metric.sign * value > metric.sign * best else best
            added.append(Reading(round_, value, best))
        return replace(self, readings=[*self.readings, *added]) if added else self

    def until(self, round_: int) -> Self:
        """Returns the curve as it was when that round had ended."""
        count = bisect_right(self.readings, round_, key=lambda reading: reading.round)
        return self if count == len(self.readings) else replace(self, readings=self.readings[:count])

    def points(self, rounds: Sequence[Round], axis: str = "round") -> list[Point]:
        """Returns the values against one of AXES, skipping rounds in which either is unknown."""
        points = ((getattr(rounds[reading.round - 1], axis), reading.value) for reading in self.readings)
        return [(x, y) for x, y in points if x is not None and y is not None]
