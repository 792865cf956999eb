"""Tracks which round has the best model. Only validation data decides that, and never the test set."""

from collections.abc import Mapping

from fltui_core.device.scoring.metrics import Metric
from fltui_core.store.reader import Run
from fltui_core.store.scoring import Scoring

_SPLIT = "validation"


def deciding_metrics(scoring: Scoring) -> list[Metric]:
    """Returns the headline and then the loss, which decides if the validation data cannot give the headline.

    For example, AUROC needs anomalies.
    """
    return [scoring.headline, *(metric for metric in scoring.metrics[1:] if metric.name == "loss")]


class BestRound:
    """The round with the best headline score on the validation data so far. Without such data, there is none."""

    def __init__(self, run: Run) -> None:
        record = run.record()
        self._candidates = deciding_metrics(record.scoring)
        self._ignored = record.rounds_scored_for_cuts
        self._best: dict[Metric, tuple[int, float]] = {}
        self._waited = dict.fromkeys(self._candidates, 0)
        for metric in self._candidates:
            for round_, value in run.series(metric.name, _SPLIT).items():
                self._add(metric, round_, value)

    @property
    def metric(self) -> Metric:
        return next((metric for metric in self._candidates if metric in self._best), self._candidates[0])

    @property
    def round(self) -> int | None:
        return self._best[self.metric][0] if self._best else None

    @property
    def evaluations_since(self) -> int:
        return self._waited[self.metric] if self._best else 0

    def add(self, round_: int, scores: Mapping[tuple[str, str], float | None]) -> None:
        """Records a round's scores, which are given by split and name."""
        for metric in self._candidates:
            if (_SPLIT, metric.name) in scores:
                self._add(metric, round_, scores[_SPLIT, metric.name])

    def _add(self, metric: Metric, round_: int, value: float | None) -> None:
        if round_ in self._ignored:
            return
        self._waited[metric] += 1
        if value is not None and (metric not in self._best or metric.sign * (value - self._best[metric][1]) > 0):
            self._best[metric] = (round_, value)
            self._waited[metric] = 0
