"""Reads the learning curves of several runs, so that they can be drawn over one another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fltui_core.store.reader import Run
from fltui_core.watch.history import RunHistory
from fltui_core.watch.rounds import Point, Round
from fltui_core.watch.run_list import swept
from fltui_core.watch.series import Curve, CurveKey


@dataclass(frozen=True)
class Trace:
    """One run's part of an overlay."""

    label: str
    timing: str
    rounds: Sequence[Round]
    curves: dict[CurveKey, Curve]  # It has no entry for a series that the run lacks.
    scored_models: dict[CurveKey, str]  # as RunHistory.scored_models gives it

    def points(self, series: CurveKey, axis: str) -> list[Point]:
        return self.curves[series].points(self.rounds, axis) if series in self.curves else []


@dataclass(frozen=True)
class Overlay:
    traces: list[Trace]
    choices: list[CurveKey]  # every series that any of the runs has
    shown: list[CurveKey]  # the chosen series, and the next one if there is another

    @property
    def mixes_tasks(self) -> bool:
        return len({series.task for series in self.choices}) > 1


class OverlayReader:
    def __init__(self) -> None:
        self._histories: dict[str, RunHistory] = {}

    def read(self, runs: Sequence[Run], chosen: CurveKey | None, until: Mapping[str, int]) -> Overlay:
        """Returns the curves of the runs that still exist. `until` has, by run id, the last round to show.

        If none of the runs has the `chosen` series, it shows the first run's headline.
        """
        self._histories = {run.id: self._histories.get(run.id) or RunHistory(run) for run in runs if run.path.exists()}
        histories = list(self._histories.values())
        for history in histories:
            history.refresh()
        headlines = [history.headline for history in histories]
        choices = list(dict.fromkeys([*headlines, *(s for history in histories for s in history.all_series())]))
        first = choices.index(chosen) if chosen in choices else 0
        shown = (choices[first:] + choices[:first])[:2]
        traces = [
            _trace(history, label, shown, until.get(history.run.id))
            for history, label in zip(histories, _labels(histories), strict=True)
        ]
        return Overlay(traces, choices, shown)


def _trace(history: RunHistory, label: str, shown: Sequence[CurveKey], until: int | None) -> Trace:
    rounds = history.rounds if until is None or until >= len(history.rounds) else history.rounds[:until]
    curves = {series: history.curve(series).until(len(rounds)) for series in shown if series in history.all_series()}
    return Trace(label, history.record.timing, rounds, curves, {s: history.scored_models(s) for s in curves})


def _labels(histories: Sequence[RunHistory]) -> list[str]:
    """Labels each run with its swept values or name, or with its id if two labels would be equal."""
    names = [swept(history.record.sweep_values) or history.record.name for history in histories]
    counts = Counter(names)
    return [name if counts[name] == 1 else history.run.id for history, name in zip(histories, names, strict=True)]
