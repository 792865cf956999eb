"""Finds the methods that could be the best, by paired multiple comparisons with the best.

A method is out once any one of its k - 1 rivals is shown to be better. Only the k - 1 comparisons against the true best
can wrongly exclude it, so each is one-sided and gets that share of the error. Each pair has its own variance, since
some methods are far noisier than others. benchmarks/ranking_error.py measures the error and the power.
"""

from collections.abc import Hashable, Mapping
from statistics import fmean, stdev
from typing import NamedTuple, TypeVar

from fltui_core.common.intervals import (
    ERROR,
    LEAST_SEEDS,
    Estimate,
    Scores,
    estimate,
    negligible_gap,
    sampling_std,
    seed_gaps,
)
from fltui_core.device.scoring.metrics import Metric

Method = TypeVar("Method", bound=Hashable)

_MOST_CAUTION = 20


class _Lead(NamedTuple):
    gap: Estimate  # positive where the first of two methods is better
    caution: float  # what the comparison's error is divided by


def could_be_best(
    scores: Mapping[Method, Scores], metric: Metric, samples: int | None, error: float = ERROR
) -> list[Method]:
    """Returns the methods that no other is shown to beat, in the given order.

    `error` is the chance allowed for leaving out the true best. `samples` is the size of the scored set, if known.
    """
    unbeaten = []
    for method, own in scores.items():
        rivals = [theirs for other, theirs in scores.items() if other != method]
        if not any(beats(theirs, own, metric, samples, error / len(rivals)) for theirs in rivals):
            unbeaten.append(method)
    return unbeaten or list(scores)  # Methods that ran different seeds can beat each other in a circle.


def beats(one: Scores, other: Scores, metric: Metric, samples: int | None, error: float) -> bool:
    """Returns whether `one` is shown to be better than `other`, by one comparison with this chance of error.

    A method that diverged beats no other, since its surviving seeds flatter it. It is beaten by a method that finished
    the same seeds and is not behind on those that survived.
    """
    if None in one.values():
        return False
    shared = one.keys() & other.keys()
    if len(shared) >= LEAST_SEEDS and any(other[seed] is None for seed in shared):
        return metric.sign * sum(seed_gaps(one, other)) >= 0
    if metric.sign * sum(seed_gaps(one, other)) <= 0:
        return False
    lead = _lead(one, other, metric, samples)
    return lead is not None and lead.gap.mean > lead.gap.half_width(error / lead.caution)


def are_equivalent(one: Scores, other: Scores, metric: Metric, samples: int | None, error: float) -> bool:
    """Returns whether the whole interval of their gap is negligible. `error` is that of each of its ends."""
    lead = _lead(one, other, metric, samples)
    scores = [*one.values(), *other.values()]
    if lead is None or None in scores:
        return False
    margin = negligible_gap(metric, fmean(score for score in scores if score is not None))
    return abs(lead.gap.mean) + lead.gap.half_width(error) < margin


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
    lead = _lead(scores[best], scores[other], metric, samples)
    if lead is None or lead.gap.mean <= 0:
        return None
    return lead.gap.more_seeds(error / (len(scores) - 1) / lead.caution)


def _lead(one: Scores, other: Scores, metric: Metric, samples: int | None) -> _Lead | None:
    """Returns the lead of `one`, or None if they share too few seeds.

    A noisy method's scores are usually skewed by its occasional bad seeds. A few seeds can miss those, and a t test
    then finds it ahead several times too often. So the noisier it is than its rival, the more it has to prove.
    """
    seeds = [seed for seed in one if one[seed] is not None and other.get(seed) is not None]
    ours = [score for seed in seeds if (score := one[seed]) is not None]
    theirs = [score for seed in seeds if (score := other[seed]) is not None]
    floor = sampling_std(ours + theirs, metric, samples)
    gap = estimate([metric.sign * each for each in seed_gaps(one, other)], floor)
    if gap is None:
        return None
    their_std = max(stdev(theirs), floor)
    ratio = stdev(ours) / their_std if their_std else 1.0
    return _Lead(gap, min(max(ratio * ratio, 1.0), _MOST_CAUTION))
