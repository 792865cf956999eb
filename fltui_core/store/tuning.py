"""The result of a method's tuning, as its runs record it. `studies/tuning.py` produces it."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self


def rounds_judged_at(cut: int) -> set[int]:
    """Returns the rounds whose best score counts at a cut. One unlucky pick of clients should not end a trial."""
    return {max(1, cut - 1), cut}


@dataclass(frozen=True)
class TrialResult:
    values: dict[str, Any]  # what it tried, by dotted key
    score: float | None  # on the validation data; None if it diverged or was refused
    run_id: str | None
    error: str | None  # why it was refused
    behind_after: int | None = None  # the round of its score, if halving stopped it there


@dataclass(frozen=True)
class TuningResult:
    grid: dict[str, list[Any]]  # the values that were tried, by dotted key
    metric: str
    seed: int  # of the trials
    rounds: int  # of a trial
    validation: float  # the share of the data that the trials held out
    trials: list[TrialResult]
    winner: dict[str, Any]
    warnings: list[str]  # one for each chosen value that is at the edge of the grid
    halving: bool = False

    def with_errors_replaced(self, text: str) -> Self:
        """Returns the result with `text` in place of each trial's error, which may quote the data."""
        trials = [replace(trial, error=text) if trial.error else trial for trial in self.trials]
        return replace(self, trials=trials)

    def to_document(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        trials = [TrialResult(**trial) for trial in document["trials"]]
        return replace(cls(**document), trials=trials)
