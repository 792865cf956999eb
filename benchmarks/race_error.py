"""Simulates races of four methods over up to ten seeds, to measure how often the true best is dropped, and the power.

Run: python -m benchmarks.race_error
"""

from statistics import fmean

import numpy as np

from benchmarks.ranking_error import ACCURACY, Study, draw
from fltui_core.studies.race_rule import judge

RACES = 1000
SEEDS = range(10)

# The first method is the true best. Its rivals are as good in the first cases, which are the hardest for keeping it.
STUDIES = {
    "Equal noise": Study([0.7] * 4, [0.02] * 4),
    "Two rivals are 10 times as noisy": Study([0.7] * 4, [0.005, 0.005, 0.05, 0.05]),
    "The best is 10 times as noisy": Study([0.7] * 4, [0.05, 0.005, 0.005, 0.005]),
    "Two noisy rivals, skew -1": Study([0.7] * 4, [0.005, 0.005, 0.05, 0.05], -1),
    "The rivals are 2 points behind, all ± 0.005": Study([0.89] + [0.87] * 3, [0.005] * 4),
    "The rivals are 10 points behind, all ± 0.01": Study([0.89] + [0.79] * 3, [0.01] * 4),
}


def main() -> None:
    print("| Case | The best is dropped | It is named | Seeds for each method |\n|---|---|---|---|")
    for name, study in STUDIES.items():
        random = np.random.default_rng(0)
        races = []
        for _ in range(RACES):
            scores = dict(zip("abcd", draw(study, len(SEEDS), random), strict=True))
            races.append(judge(scores, SEEDS, len(scores), ACCURACY, study.samples))
        dropped = fmean("a" in race.dropped for race in races)
        named = fmean(race.leading == ["a"] for race in races)
        seeds = fmean(race.dropped.get(method, race.looked_at) for race in races for method in "abcd")
        print(f"| {name} | {dropped:.1%} | {named:.1%} | {seeds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
