"""A run's event log: the events that it recorded, and others derived afterwards from its rounds."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from fltui_core.common.words import has_every_word
from fltui_core.watch.frame import Frame, Notice
from fltui_core.watch.rounds import Round
from fltui_core.watch.timeline import split_flags
from fltui_core.watch.watcher import RunWatcher

SHORTEST_STREAK = 3
MILESTONES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)  # Where lower is better, they are counted down from 1.
MOST_EVENTS = 20_000

_FLAG_PHRASES = {
    "under-voltage": "was short of power (under-voltage)",
    "frequency-capped": "had its clock capped",
    "temperature-limit": "was at its temperature limit",
}


class EventLog:
    """Collects a run's events. Each call reads only what is new since the previous call."""

    def __init__(self, watcher: RunWatcher) -> None:
        self.watcher = watcher
        self._events: list[Notice] = []
        self._last_event = 0
        self._rounds: Sequence[Round] = ()
        self._derived: list[Notice] = []
        self._entries: list[Notice] = []

    def entries(self) -> list[Notice]:
        """Returns the events up to the watcher's last frame, newest first."""
        events = self.watcher.run.query(
            "SELECT * FROM events WHERE id > ? ORDER BY id DESC LIMIT ?", [self._last_event, MOST_EVENTS]
        )
        if events:
            self._last_event = events[0]["id"]
            new = list(map(Notice.of_event, events))
            self._events = (new + self._events)[:MOST_EVENTS]
        if new_rounds := self._rounds is not self.watcher.rounds:
            self._rounds = self.watcher.rounds
            self._derived = [*self._straggler_streaks(), *self._flagged(), *self._milestones()]
        if events or new_rounds:
            self._entries = sorted(self._events + self._derived, key=lambda notice: -notice.round)
        return self._entries

    def _straggler_streaks(self) -> Iterator[Notice]:
        if self.watcher.asynchronous:
            return
        for device, first, last in self.watcher.stragglers.streaks(len(self._rounds)):
            if last - first + 1 >= SHORTEST_STREAK:
                yield Notice(last, "info", f"{device} held up {_round_range(first, last)}.", device)

    def _flagged(self) -> Iterator[Notice]:
        rounds: dict[tuple[str, str], list[int]] = {}
        for row in self.watcher.run.query("SELECT device, round, flags FROM device_rounds WHERE flags != ''"):
            for flag in split_flags(row["flags"]):
                rounds.setdefault((row["device"], flag), []).append(row["round"])
        for (device, flag), numbers in rounds.items():
            for _, consecutive in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
                stretch = [number for _, number in consecutive]
                message = (
                    f"{device} {_FLAG_PHRASES.get(flag, f'was {flag}')} in {_round_range(stretch[0], stretch[-1])}."
                )
                yield Notice(stretch[-1], "warning", message, device)

    def _milestones(self) -> Iterator[Notice]:
        """Yields the rounds in which the headline first reached its target, and each milestone if it is a share."""
        if not self._rounds:
            return
        history = self.watcher.history
        curve = history.curve(history.headline)
        metric = history.scoring.headline
        whose = f" ({history.scoring.qualifier})" if history.scoring.personal else ""
        goals = {}
        if metric.share:
            milestones = MILESTONES if metric.sign > 0 else [1 - share for share in MILESTONES]
            goals = {curve.first_to_reach(milestone): f"{milestone:.0%}" for milestone in milestones}
        for target in curve.targets:
            value = f"{100 * target:g}%" if metric.share else f"{target:g}"
            goals[curve.first_to_reach(target)] = f"the target of {value}"
        verb = "reached" if metric.sign > 0 else "fell to"
        for round_, goal in goals.items():
            if round_ is not None:
                yield Notice(round_, "info", f"{metric.heading} {verb} {goal}{whose}.")


def latest(entries: Sequence[Notice], frame: Frame, count: int) -> list[Notice]:
    """Returns the newest entries that had happened by the moment of `frame`."""
    past = (entry for entry in entries if frame.position is None or entry.round <= len(frame.rounds))
    return list(islice(past, count))


def search(entries: Sequence[Notice], query: str, until_round: float | None = None) -> list[Notice]:
    """Returns the entries up to `until_round` whose level, device, message or detail contain every word of `query`."""
    shown = (entry for entry in entries if until_round is None or entry.round <= until_round)
    return [entry for entry in shown if has_every_word(query, entry.level, entry.device, entry.message, entry.detail)]


def _round_range(first: int, last: int) -> str:
    return f"round {first}" if first == last else f"rounds {first} to {last}"
