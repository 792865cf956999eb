"""The arithmetic of successive halving: after which rounds trials are compared, and how many go on.

Early scores mislead: a high rate starts fast, and stays noisy until a schedule lowers it. So they only drop the trials
that are far down the order, and at least two always reach the last round, where they are compared as in a full grid.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Rung(NamedTuple):
    trials: int  # how many train up to it
    round: int


def cuts_for(rounds: int) -> list[int]:
    """Returns the rounds after which a trial may stop, at a sixth and a third of its length.

    They do not depend on the grid, so that a wider grid can reuse the trials of a narrower one.
    """
    cuts = {max(1, (rounds + 2) // 6), max(1, rounds // 3)}
    return sorted(cuts - {rounds})


def rungs_for(trials: int, rounds: int, cuts: Sequence[int]) -> list[Rung]:
    """Returns the steps of a search. Half of the grid passes the first cut, and an eighth the last."""
    rungs = []
    going = trials
    for cut in cuts:
        kept = max(2, trials // 8) if cut == cuts[-1] else max(3, trials // 2)
        if kept < going:
            rungs.append(Rung(going, cut))
            going = kept
    return [*rungs, Rung(going, rounds)]


def planned_rounds(trials: int, rounds: int, cuts: Sequence[int]) -> int:
    """Returns the rounds that all the trials of a search train together, if none diverges or runs out of patience."""
    total = 0
    reached = 0
    for rung in rungs_for(trials, rounds, cuts):
        total += rung.trials * (rung.round - reached)
        reached = rung.round
    return total
