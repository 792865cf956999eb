"""Finds the methods that could be the best, by paired multiple comparisons with the best.

A method is out once any one of its k - 1 rivals is shown to be better. Only the k - 1 comparisons against the true best
can wrongly exclude it, so each is one-sided and gets that share of the error. Each pair has its own variance, since
some methods are far noisier than others.
"""

from collections.abc import Hashable, Mapping
from typing import TypeVar

from fltui_core.device.scoring.metrics import Metric
from fltui_core.results.intervals import ERROR, LEAST_SEEDS, Scores, paired_gap, seed_gaps

Method = TypeVar("Method", bound=Hashable)


def could_be_best(
    scores: Mapping[Method, Scores], metric: Metric, samples: int | None, error: float = ERROR
) -> list[Method]:
    """Returns the methods that no other is shown to beat, in the given order.

    The true best is left out with a chance of at most `error`. `samples` is the size of the scored set, if it is known.
    """
    each_error = error / max(len(scores) - 1, 1)
    return [
        method
        for method, own in scores.items()
        if not any(beats(theirs, own, metric, samples, each_error) for theirs in scores.values())
    ]


def beats(one: Scores, other: Scores, metric: Metric, samples: int | None, error: float) -> bool:
    """Returns whether `one` is shown to be better than `other`, by one comparison with this chance of error.

    A method that diverged beats no other, since its surviving seeds flatter it. It is beaten by a method that finished
    all the same seeds and is not behind on those that survived.
    """
    if None in one.values():
        return False
    shared = one.keys() & other.keys()
    if len(shared) >= LEAST_SEEDS and any(other[seed] is None for seed in shared):
        return sum(seed_gaps(one, other, metric)) >= 0
    gap = paired_gap(one, other, metric, samples)
    return gap is not None and gap.mean > gap.margin(error)


def more_seeds(
    scores: Mapping[Method, Scores],
    best: Method,
    other: Method,
    metric: Metric,
    samples: int | None,
    error: float = ERROR,
) -> int | None:
    """Returns about how many more seeds would show that `best` beats `other`, if their gap is as measured.

    It is None if they share too few seeds to say, or if not even `MAX_SEEDS` would.
    """
    gap = paired_gap(scores[best], scores[other], metric, samples)
    if gap is None or gap.mean <= 0:
        return None
    return gap.more_seeds(error / (len(scores) - 1))
