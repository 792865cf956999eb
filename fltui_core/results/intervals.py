"""Confidence intervals of the difference between two methods, from the seeds that both ran."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from fltui_core.device.scoring.metrics import Metric

Scores = Mapping[int, float | None]  # by seed; None where the model diverged

ERROR = 0.05
LEAST_SEEDS = 3
_ASSUMED_SAMPLES = 10_000
CONFIDENCE = 0.95
MAX_SEEDS = 1000
_POWER = 0.8  # the chance with which the advised number of seeds shows a difference that is as large as it seems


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


def paired_interval(one: Mapping[int, float], other: Mapping[int, float], comparisons: int) -> Interval | None:
    """Returns the t interval of `one` less `other`, which are by seed, or None if they share fewer than two seeds.

    By Bonferroni's correction, the intervals of that many `comparisons` all hold together with the stated confidence.
    """
    gaps = [one[seed] - other[seed] for seed in one.keys() & other.keys()]
    if len(gaps) < 2:
        return None
    from scipy.stats import t  # It is slow to load, and runs with one seed do not need it.

    mean = fmean(gaps)
    std = stdev(gaps)
    quantile = 1 - (1 - CONFIDENCE) / comparisons / 2
    margin = float(t.ppf(quantile, len(gaps) - 1)) * std / math.sqrt(len(gaps))
    more_seeds: int | None = 0
    if margin >= abs(mean):
        counts = np.arange(len(gaps) + 1, MAX_SEEDS + 1)
        enough = counts[(t.ppf(quantile, counts - 1) + t.ppf(_POWER, counts - 1)) * std < abs(mean) * np.sqrt(counts)]
        more_seeds = int(enough[0]) - len(gaps) if len(enough) else None
    return Interval(mean, mean - margin, mean + margin, len(gaps), more_seeds)


@dataclass(frozen=True)
class Gap:
    """By how much one method is better than another, over the seeds that both finished."""

    mean: float
    std: float
    seeds: int

    def margin(self, error: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.seeds - 1, 1 - error)) * self.std / math.sqrt(self.seeds)

    def more_seeds(self, error: float) -> int | None:
        from scipy.special import stdtrit

        if abs(self.mean) > self.margin(error):
            return 0
        counts = np.arange(self.seeds + 1, MAX_SEEDS + 1)
        needed = (stdtrit(counts - 1, 1 - error) + stdtrit(counts - 1, _POWER)) * self.std
        enough = counts[needed < abs(self.mean) * np.sqrt(counts)]
        return int(enough[0]) - self.seeds if len(enough) else None


def seed_gaps(one: Scores, other: Scores, metric: Metric) -> list[float]:
    pairs = ((score, other.get(seed)) for seed, score in one.items())
    return [metric.sign * (ours - theirs) for ours, theirs in pairs if ours is not None and theirs is not None]


def paired_gap(one: Scores, other: Scores, metric: Metric, samples: int | None) -> Gap | None:
    gaps = seed_gaps(one, other, metric)
    if len(gaps) < LEAST_SEEDS:
        return None
    level = fmean(score for score in (*one.values(), *other.values()) if score is not None)
    variance = abs(level * (1 - level)) if metric.share else level**2 / 2
    return Gap(fmean(gaps), max(stdev(gaps), math.sqrt(variance / (samples or _ASSUMED_SAMPLES))), len(gaps))
