"""Finds the straggler of each round, and streaks of rounds that had the same straggler."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from fltui_core.store.reader import Run
from fltui_core.watch.timeline import find_straggler

# Reading stops at about this many tasks, so that a very large simulation still opens quickly.
TASKS_PER_READ = 5000


class Streak(NamedTuple):
    who: str
    first: int
    last: int


class Stragglers:
    """Looks up each round's straggler, and caches the rounds that it has read."""

    def __init__(self, run: Run, clients: int) -> None:
        self._run = run
        self._rounds_per_read = max(1, TASKS_PER_READ // max(1, clients))
        self._known: dict[int, str | None] = {}

    def of(self, round_: int) -> str | None:
        if round_ not in self._known:
            first = round_
            while first > max(1, round_ - self._rounds_per_read + 1) and first - 1 not in self._known:
                first -= 1
            self._read(first, round_)
        return self._known[round_]

    def streak(self, round_: int, longest: int, groups: Mapping[str, str] | None = None) -> int:
        """Counts the consecutive rounds up to `round_` that had the same straggler, stopping at `longest`.

        `groups` maps devices to groups. If it is given, devices of one group count as the same straggler.
        """

        def who(number: int) -> str | None:
            device = self.of(number)
            return groups[device] if device and groups else device

        length = 0
        while length < min(round_, longest) and who(round_) and who(round_ - length) == who(round_):
            length += 1
        return length

    def streaks(self, last: int) -> Iterator[Streak]:
        """Yields each streak of consecutive rounds with the same straggler, newest first."""
        for device, numbers in groupby(range(last, 0, -1), self.of):
            if device:
                stretch = list(numbers)
                yield Streak(device, stretch[-1], stretch[0])

    def _read(self, first: int, last: int) -> None:
        finishes: dict[int, dict[str, float]] = defaultdict(dict)
        for row in self._run.query(
            """SELECT t.round, device, min(max(upload_at + upload_s), r.ended_at) - r.started_at AS seconds
            FROM tasks t JOIN assignments USING (client) JOIN rounds r USING (round)
            WHERE t.round BETWEEN ?1 AND ?2 AND upload_at + upload_s IS NOT NULL
                AND t.round NOT IN (SELECT round FROM tasks WHERE round BETWEEN ?1 AND ?2 AND status = 'late')
            GROUP BY t.round, device""",
            [first, last],
        ):
            finishes[row["round"]][row["device"]] = row["seconds"]
        self._known |= {number: find_straggler(finishes[number]) for number in range(first, last + 1)}
