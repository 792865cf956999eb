"""The rule of a race: after each seed, which methods are out, and whether it is over.

Each look at the scores gets a share of the error, and the shares of all possible looks add up to one. So the true best
is wrongly dropped at most that often, whenever the race is stopped and however many seeds are added later.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import combinations

from fltui_core.common.best import are_equivalent, beats
from fltui_core.common.intervals import ERROR, LEAST_SEEDS
from fltui_core.device.scoring.metrics import Metric

MOST_SEEDS = 100


class Ending(Enum):
    ONE_LEFT = "one left"
    EQUIVALENT = "equivalent"
    OUT_OF_SEEDS = "out of seeds"
    NONE_LEFT = "none left"


@dataclass(frozen=True)
class Judgement:
    leading: list[str]  # those that could still be the best
    dropped: dict[str, int]  # the others, each with the number of seeds after which it was out
    looked_at: int  # the number of seeds at the last look, or 0 before the first
    ending: Ending | None

    @property
    def seeds_wanted(self) -> int:
        """How many seeds the leading methods should have by the next look."""
        return self.looked_at if self.ending else max(self.looked_at + 1, LEAST_SEEDS)


def error_at(seeds: int) -> float:
    """Returns the error that the look after this many seeds may spend: a half, a sixth, a twelfth and so on.

    The first look gets the most, since that is where dropping a method saves the most.
    """
    look = seeds - LEAST_SEEDS + 1
    return ERROR / (look * (look + 1))


def judge(
    scores: Mapping[str, Mapping[int, float]], seeds: Sequence[int], entrants: int, metric: Metric, samples: int | None
) -> Judgement:
    """Goes through the looks that these scores allow. Each method's scores are by seed.

    `entrants` also counts the methods that took part and failed. `samples` is the size of the scored set.
    """
    if not scores:
        return Judgement([], {}, 0, Ending.NONE_LEFT)
    leading = list(scores)
    dropped: dict[str, int] = {}
    looked_at = 0
    for count in range(LEAST_SEEDS, len(seeds) + 1):
        if any(seed not in scores[name] for name in leading for seed in seeds[:count]):
            return Judgement(leading, dropped, looked_at, None)
        looked_at = count
        seen = {name: {seed: scores[name][seed] for seed in seeds[:count]} for name in leading}
        error = error_at(count) / max(entrants - 1, 1)
        for name in leading:
            if any(beats(seen[rival], seen[name], metric, samples, error) for rival in leading if rival != name):
                dropped[name] = count
        leading = [name for name in leading if name not in dropped]
        if len(leading) == 1:
            return Judgement(leading, dropped, count, Ending.ONE_LEFT)
        # This can be wrong about the best only where the same interval misses, so it needs no error of its own.
        if all(
            are_equivalent(seen[one], seen[other], metric, samples, error) for one, other in combinations(leading, 2)
        ):
            return Judgement(leading, dropped, count, Ending.EQUIVALENT)
    return Judgement(leading, dropped, looked_at, Ending.OUT_OF_SEEDS)
