"""Reads a run's completed rounds with running totals, and estimates how long a round takes."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from fltui_core.store.reader import Row, Run

AXES = ("round", "time", "bytes", "energy")
RECENT_ROUNDS = 10

Point = tuple[float, float]


class Round(NamedTuple):
    round: int
    started_at: float
    time: float  # when it ended
    aggregate_s: float
    evaluate_s: float
    bytes: int  # both ways, since the run began
    energy: float | None  # joules since the run began; None once any round's is unknown

    @property
    def seconds(self) -> float:
        return self.time - self.started_at


def read_rounds(run: Run, known: Sequence[Round] = ()) -> Sequence[Round]:
    """Returns every completed round, reading only those after `known`. If none is new, returns `known` itself."""
    rows = run.query("SELECT * FROM rounds WHERE round >= ? ORDER BY round", [len(known)])
    if known:
        if not rows or rows.pop(0)["ended_at"] != known[-1].time:  # A resume went back to an earlier checkpoint.
            return read_rounds(run)
        if not rows:
            return known
    rounds = list(known)
    for row in rows:
        rounds.append(_accumulate(row, rounds[-1] if rounds else None))
    return rounds


def typical_seconds(rounds: Sequence[Round]) -> float | None:
    """Returns the mean duration of the most recent rounds."""
    return fmean(round_.seconds for round_ in rounds[-RECENT_ROUNDS:]) if rounds else None


def _accumulate(row: Row, before: Round | None) -> Round:
    spent = before.energy if before else 0.0
    return Round(
        row["round"],
        row["started_at"],
        row["ended_at"],
        row["aggregate_s"],
        row["evaluate_s"] or 0.0,
        (before.bytes if before else 0) + row["bytes_down"] + row["bytes_up"],
        None if spent is None or row["energy_j"] is None else spent + row["energy_j"],
    )
