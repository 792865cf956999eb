"""The scores of one model on one set of samples."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from fltui_core.device.scoring.task import Scores, Statistics, Task


@dataclass(frozen=True)
class Score:
    """One model's scores on one set of samples. A score that cannot be computed is None."""

    values: Scores = field(default_factory=dict)  # by metric, as they were computed
    totals: Statistics = field(default_factory=dict, repr=False, compare=False)  # the statistics that they came from

    @classmethod
    def of(cls, values: Mapping[str, float | None], totals: Statistics | None = None) -> Self:
        return cls({name: None if value is None else float(value) for name, value in values.items()}, totals or {})

    @classmethod
    def of_totals(cls, task: Task, totals: Statistics) -> Self:
        is_empty = not totals or ("count" in totals and not totals["count"])
        return cls() if is_empty else cls.of(task.scores(totals), totals)

    @classmethod
    def mean(cls, scores: Iterable["Score"]) -> Self:
        """Returns each metric's plain mean, over the scores that have it."""
        known: dict[str, list[float]] = {}
        for score in scores:
            for name in score.values:
                value = score.get(name)
                if value is not None:
                    known.setdefault(name, []).append(value)
        return cls.of({name: fmean(values) for name, values in known.items()})

    def get(self, name: str) -> float | None:
        """Returns a metric's value, or None if it is missing or not finite."""
        return finite_or_none(self.values.get(name))


@dataclass(frozen=True)
class ClientScore:
    """The scores of the model that one client uses."""

    client: int
    test: Score | None  # on the shared test set, where there is one
    local: Score | None  # on the client's own test data, where it has any
    validation: Score | None = None  # on its own validation data, unless the run's validation score is of that already

    @property
    def accuracy(self) -> float | None:
        return self.test.values.get("accuracy") if self.test else None

    @property
    def own_accuracy(self) -> float | None:
        return self.local.values.get("accuracy") if self.local else None


def finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
