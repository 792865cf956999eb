"""Collects everything that was scored in one round, and turns it into rows of the store."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fltui_core.device.scoring.metrics import Metric
from fltui_core.device.scoring.task import Task
from fltui_core.evaluation.scores import ClientScore, Score, finite_or_none
from fltui_core.store.race import ON_OWN_DATA
from fltui_core.store.reader import Row
from fltui_core.store.scoring import BASELINE

MAX_BREAKDOWN = 1000  # At most this many classes or targets are scored one by one.


@dataclass
class ScoreSheet:
    metrics: Sequence[Metric]
    test: Score | None = None  # None in a round that is not evaluated
    validation: Score | None = None
    server: dict[tuple[str, str], float | None] = field(default_factory=dict)  # by split and name
    clients: list[ClientScore] = field(default_factory=list)
    confusion: list[Row] = field(default_factory=list)

    def add(self, split: str, score: Score, prefix: str = "") -> None:
        self.server |= {(split, prefix + metric.name): score.get(metric.name) for metric in self.metrics}

    def add_validation(self, score: Score) -> None:
        self.validation = score
        self.add("validation", score)

    def add_own_validation(self, scores: Iterable[Score]) -> None:
        """Adds the mean of the clients' scores on their own validation data, beside a score on all of that data."""
        mean = Score.mean(scores)
        if mean.values:
            self.server |= {("validation", each.name + ON_OWN_DATA): mean.get(each.name) for each in self.metrics}

    def add_local(self, scores: Sequence[Score]) -> None:
        """Adds the mean and the worst tenth of the clients' scores on their own test data."""
        self.add("own", Score.mean(scores))
        for metric in self.metrics:
            values = [score.get(metric.name) for score in scores]
            known = [value for value in values if value is not None]
            self.server["own", f"{metric.name}/worst_tenth"] = metric.worst_tenth(known)

    def add_trivial(self, split: str, score: Score) -> None:
        """Adds the score of the trivial model, if the task has one."""
        if score.values:
            self.add(split, score, BASELINE)

    def add_breakdown(self, task: Task, names: Sequence[str]) -> None:
        """Adds the test scores of each class or target, and the confusion matrix."""
        totals = self.test.totals if self.test else {}
        if totals and len(names) <= MAX_BREAKDOWN:
            breakdown = task.breakdown(totals, names)
            self.server |= {("test", name): finite_or_none(value) for name, value in breakdown.items()}
        if "confusion" in totals:
            self.confusion = [
                {"target": names[row], "prediction": names[column], "samples": int(totals["confusion"][row, column])}
                for row, column in np.argwhere(totals["confusion"])
            ]

    def scored_rows(self) -> Iterator[tuple[int | None, str, str, float | None]]:
        """Yields the client, split, name and value of each score."""
        yield from ((None, split, name, value) for (split, name), value in self.server.items())
        for scores in self.clients:
            for split, score in (("test", scores.test), ("own", scores.local)):
                if score:
                    yield from ((scores.client, split, metric.name, score.get(metric.name)) for metric in self.metrics)
