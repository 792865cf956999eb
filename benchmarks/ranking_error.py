"""Simulates studies, to measure how often the verdict's rule excludes the true best method, and how often a worse one.

Run: python -m benchmarks.ranking_error
"""

import math
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from fltui_core.common.best import beats
from fltui_core.common.intervals import ERROR, estimate, sampling_std, seed_gaps
from fltui_core.device.scoring.metrics import METRICS

STUDIES = 2000
ACCURACY = METRICS["accuracy"]

Scores = list[dict[int, float]]


class Study(NamedTuple):
    """The first method is the one whose exclusion is counted."""

    means: list[float]
    stds: list[float]
    skew: float = 0.0  # of each method's scores; negative where a few seeds are much worse than the rest
    samples: int = 10_000
    is_discrete: bool = False  # A score is a count of right answers, which adds its own noise.


_QUIET_AND_NOISY = [0.005] * 6 + [0.05] * 2
# All the methods are equally good, which is the hardest case for keeping the best.
ERRORS = {
    "Equal noise": Study([0.7] * 8, [0.02] * 8),
    "Two rivals are 10 times as noisy": Study([0.7] * 8, _QUIET_AND_NOISY),
    "The best is 10 times as noisy": Study([0.7] * 8, _QUIET_AND_NOISY[::-1]),
    "A test set of 50 samples": Study([0.95] * 8, [0.002] * 8, samples=50, is_discrete=True),
    "Equal noise, skew -2": Study([0.7] * 8, [0.02] * 8, -2),
    "Two noisy rivals, skew -1": Study([0.7] * 8, _QUIET_AND_NOISY, -1),
    "Two noisy rivals, skew -2": Study([0.7] * 8, _QUIET_AND_NOISY, -2),
    "Two methods, a noisy rival, skew -1": Study([0.7] * 2, [0.005, 0.05], -1),
    "Two methods, a noisy rival, skew -2": Study([0.7] * 2, [0.005, 0.05], -2),
    "The best is noisy, skew +2": Study([0.7] * 8, _QUIET_AND_NOISY[::-1], 2),
}
POWERS = {
    "0.547 ± 0.06 against seven at 0.89 ± 0.005": Study([0.547] + [0.89] * 7, [0.06] + [0.005] * 7),
    "2 points behind seven others, all ± 0.005": Study([0.87] + [0.89] * 7, [0.005] * 8),
    "Seven are 2 points behind one, all ± 0.005": Study([0.87] * 7 + [0.89], [0.005] * 8),
}


def draw(study: Study, seeds: int, random: np.random.Generator) -> Scores:
    shape = (len(study.means), seeds)
    if study.skew:
        gamma_shape = 4 / study.skew**2
        noise = (random.gamma(gamma_shape, size=shape) - gamma_shape) * study.skew / 2
    else:
        noise = random.normal(size=shape)
    scores = np.clip(np.array(study.means)[:, None] + np.array(study.stds)[:, None] * noise, 0, 1)
    if study.is_discrete:
        scores = random.binomial(study.samples, scores) / study.samples
    return [dict(enumerate(row)) for row in scores.tolist()]


def out_by_best(scores: Scores, samples: int) -> bool:
    """What `could_be_best` asks of each method, here asked only of the first."""
    first, *rivals = scores
    return any(beats(rival, first, ACCURACY, samples, ERROR / len(rivals)) for rival in rivals)


def out_by_all_pairs(scores: Scores, samples: int) -> bool:
    """Whether the leader's interval against the first method, corrected for all pairs, lies above zero."""
    leader = max(scores, key=lambda one: fmean(one.values()))
    floor = sampling_std([*leader.values(), *scores[0].values()], ACCURACY, samples)
    gap = estimate(seed_gaps(leader, scores[0]), floor)
    return gap is not None and gap.mean > gap.half_width(ERROR / math.comb(len(scores), 2) / 2)


def share_excluded(study: Study, seeds: int, rule: Callable[[Scores, int], bool], studies: int = STUDIES) -> float:
    random = np.random.default_rng(seeds)
    return fmean(rule(draw(study, seeds, random), study.samples) for _ in range(studies))


def main() -> None:
    print(f"The true best is excluded, in {STUDIES:,} studies with 3, 5 and 10 seeds:")
    for name, study in ERRORS.items():
        print(f"| {name} |", *(f"{share_excluded(study, seeds, out_by_best):.1%} |" for seeds in (3, 5, 10)))
    print("A worse method is excluded, with 3 and 5 seeds, by this rule (and by that of all pairs):")
    for name, study in POWERS.items():
        shares = [[share_excluded(study, seeds, rule) for rule in (out_by_best, out_by_all_pairs)] for seeds in (3, 5)]
        print(f"| {name} |", *(f"{ours:.0%} ({theirs:.0%}) |" for ours, theirs in shares))


if __name__ == "__main__":
    main()
