"""Confidence intervals over seeds: of a mean score, and of the gap between two methods on the seeds that both ran."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

import numpy as np
from numpy.typing import ArrayLike

from fltui_core.device.scoring.metrics import Metric

Scores = Mapping[int, float | None]  # by seed; None where the model diverged

ERROR = 0.05
CONFIDENCE = 1 - ERROR
LEAST_SEEDS = 3  # Two that happen to agree would give an interval of no width.
MAX_SEEDS = 1000
_POWER = 0.8  # the chance with which the advised number of seeds shows a difference that is as large as it seems
_ASSUMED_SAMPLES = 10_000  # where a run does not say how large its scored set was
_SHARE_MARGIN = 0.005
_RELATIVE_MARGIN = 0.01
_z = NormalDist().inv_cdf


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float
    seeds: int
    more_seeds: int | None  # about how many more would exclude zero: 0 if it does, None if MAX_SEEDS would not

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2


@dataclass(frozen=True)
class Estimate:
    """The mean of one value from each seed. Each `error` below is the chance of a miss on one side."""

    mean: float
    std: float
    seeds: int
    least_std: float  # It is known and not estimated, so it takes the normal quantile in the place of t's.

    def half_width(self, error: float) -> float:
        measured = float(_t_quantile(self.seeds - 1, 1 - error)) * self.std
        return max(measured, _z(1 - error) * self.least_std) / math.sqrt(self.seeds)

    def more_seeds(self, error: float) -> int | None:
        """Returns about how many more seeds would tell it from zero, or None if `MAX_SEEDS` would not."""
        if abs(self.mean) > self.half_width(error):
            return 0
        counts = np.arange(self.seeds + 1, MAX_SEEDS + 1)
        least = _z(1 - error) * self.least_std + _z(_POWER) * self.std
        for some in np.split(counts, [30]):  # A few are usually enough, and each quantile takes time.
            needed = (_t_quantile(some - 1, 1 - error) + _t_quantile(some - 1, _POWER)) * self.std
            enough = some[np.maximum(needed, least) < abs(self.mean) * np.sqrt(some)]
            if len(enough):
                return int(enough[0]) - self.seeds
        return None


def estimate(values: Sequence[float], least_std: float = 0.0) -> Estimate | None:
    """Returns None if there are too few values for an interval."""
    if len(values) < LEAST_SEEDS:
        return None
    return Estimate(fmean(values), stdev(values), len(values), least_std)


def sampling_std(scores: Iterable[float | None], metric: Metric, samples: int | None) -> float:
    """Returns about how much such scores would vary between scored sets of this size.

    It is the floor under a standard deviation over seeds, since a few seeds can agree by luck, above all on a small
    set. A share varies as a binomial does, and any other metric as the root of a mean of squared normal errors.
    """
    known = [score for score in scores if score is not None]
    if not known:
        return 0.0
    count = samples or _ASSUMED_SAMPLES
    level = fmean(known)
    if metric.share:
        share = (count * min(max(level, 0), 1) + 1) / (count + 2)  # A perfect score is uncertain too.
        return math.sqrt(share * (1 - share) / count)
    error = 1 - level if metric.name == "r2" else level
    return abs(error) / math.sqrt(2 * count)


def negligible_gap(metric: Metric, score: float) -> float:
    """Returns the gap from a score that is too small to matter: half a point of a share, and otherwise 1%."""
    return _SHARE_MARGIN if metric.share else _RELATIVE_MARGIN * abs(score)


def margin_text(metric: Metric) -> str:
    """Returns `negligible_gap` in words."""
    return f"{100 * _SHARE_MARGIN:g} points" if metric.share else f"{_RELATIVE_MARGIN:.0%} of the {metric.label}"


def seed_gaps(one: Scores, other: Scores) -> list[float]:
    """Returns `one` less `other`, for each seed in which both have a score."""
    pairs = ((score, other.get(seed)) for seed, score in one.items())
    return [ours - theirs for ours, theirs in pairs if ours is not None and theirs is not None]


def paired_interval(one: Scores, other: Scores, comparisons: int, least_std: float = 0.0) -> Interval | None:
    """Returns the t interval of `one` less `other`, or None if they share too few seeds.

    By Bonferroni's correction, the intervals of that many `comparisons` all hold together with the stated confidence.
    """
    gap = estimate(seed_gaps(one, other), least_std)
    if gap is None:
        return None
    error = ERROR / comparisons / 2
    half_width = gap.half_width(error)
    return Interval(gap.mean, gap.mean - half_width, gap.mean + half_width, gap.seeds, gap.more_seeds(error))


def _t_quantile(degrees: ArrayLike, share: float) -> np.ndarray:
    from scipy.special import stdtrit  # Runs with one seed do not need it, and scipy.stats is far slower to load.

    return np.asarray(stdtrit(degrees, share))
