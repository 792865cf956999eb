"""Reads how far a tuning trial has trained, and its scores on the validation data."""

from dataclasses import dataclass, field
from typing import Self

from fltui_core.device.scoring.metrics import Metric
from fltui_core.store.best_round import deciding_metrics
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import has_diverged
from fltui_core.store.tuning import rounds_judged_at


@dataclass(frozen=True)
class TrialScores:
    """The defaults are those of a trial that has not started."""

    done: int = 0  # rounds
    is_at_rest: bool = False  # It was not stopped or interrupted, and is not running.
    has_ended: bool = False  # It has completed, and has no rounds left to train.
    has_lost: bool = False  # It diverged, or its settings were refused.
    metric: Metric | None = None  # None if it has no score
    scores: dict[int, float | None] = field(default_factory=dict)  # by round
    losses: dict[int, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run) -> Self:
        record = run.record()  # First, or a trial that goes on between the two reads would seem to have ended.
        summary = run.summary()
        series = {metric: run.series(metric.name, "validation") for metric in deciding_metrics(record.scoring)}
        metric = next((each for each, scores in series.items() if set(scores.values()) - {None}), None)
        return cls(
            done=summary["rounds_completed"],
            is_at_rest=summary["status"] in ("completed", "failed"),
            has_ended=summary["status"] == "completed" and not record.may_go_on,
            has_lost=has_diverged(summary),
            metric=metric,
            scores=series[metric] if metric else {},
            losses=next((scores for each, scores in series.items() if each.name == "loss"), {}),
        )

    def must_train_for(self, round_: int) -> bool:
        return not (self._has_reached(round_) or self.has_lost)

    def _has_reached(self, round_: int) -> bool:
        """A trial that ended sooner, as by running out of patience, stands with its last score."""
        return self.has_ended or self.done > round_ or (self.done == round_ and self.is_at_rest)

    def final(self, last_round: int) -> float | None:
        """Returns its last score up to this round, or None if it did not get there."""
        scored = [round_ for round_ in self.scores if round_ <= last_round]
        return self.scores[max(scored)] if scored and self._has_reached(last_round) else None

    def at_cut(self, cut: int) -> float | None:
        """Returns the best of the scores that are judged at this cut, or None if it did not get there."""
        metric = self.metric
        judged = [self.scores.get(round_) for round_ in rounds_judged_at(cut)]
        known = [score for score in judged if score is not None]
        if self.done < cut or not (metric and known):
            return self.final(cut)
        return max(known, key=lambda score: metric.sign * score)

    def loss_in(self, round_: int) -> float | None:
        return self.losses.get(min(round_, self.done))
