"""What the dashboard shows of a sweep's comparison: the verdict, the experiments' names and their mean curves."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from fltui_core.common.errors import FltuiError
from fltui_core.device.scoring.metrics import Metric
from fltui_core.results.advice import Advice
from fltui_core.results.colours import colour_of
from fltui_core.results.comparison import Comparison, compare
from fltui_core.results.curves import mean_curve
from fltui_core.results.experiments import Experiment
from fltui_core.results.labels import short_titles
from fltui_core.results.names import published_name
from fltui_core.results.race import race_of
from fltui_core.results.series import Series
from fltui_core.results.text import one_line
from fltui_core.store.reader import Row
from fltui_core.store.sweeps import Sweep

# As in a report's figures, time and energy leave out scoring.
_COST_OF_AXIS = {"round": "round", "time": "net_s", "bytes": "bytes", "energy": "net_energy_j"}

Drawn = dict[str, Series]  # what one chart shows of each group, by the group's name


class Group(NamedTuple):
    """The runs of a sweep that differ only in their seed."""

    values: Row  # the swept ones, without the seed
    run_ids: Collection[str]


class MeanLine(NamedTuple):
    points: list[tuple[float, float]]
    deviations: list[tuple[float, float]]  # over the seeds, at the same x; none with one seed
    mark: str  # whose score it is, if the clients have personal models


class SweepChart(NamedTuple):
    title: str
    axis: str
    metric: Metric
    place: tuple[int, int]  # its number among the charts, and how many there are
    lines: dict[str, MeanLine]  # by group
    targets: list[float]
    caveat: str


class SweepReview:
    """A sweep as it was when this was made. A group is drawn by its completed seeds, or else by its furthest run."""

    def __init__(self, sweep: Sweep, groups: Mapping[str, Group]) -> None:
        self.sweep = sweep
        self.titles = _titles(groups)
        self._comparison = Comparison([], None, [])
        try:
            self.verdicts = self._compare()
        except (FltuiError, OSError) as error:
            self.verdicts = [f"The runs cannot be compared: {error}"]
        self._experiments = _experiments_of(groups, self._comparison.experiments)
        self.colours = {name: colour_of(experiment) for name, experiment in self._experiments.items()}
        self._choices = _choices(self._experiments)
        self._charts: dict[tuple[int, str], SweepChart] = {}

    def in_full(self) -> list[str]:
        """Returns a race's whole advice, or else the verdicts with what a reader must know about them."""
        race = race_of(self.sweep)
        if race and not self.sweep.is_bundle:  # A bundle lacks the candidates' settings.
            return Advice(race).lines()
        return [*self.verdicts, *self._comparison.missing, *map(one_line, self._comparison.notes)]

    def chart(self, number: int, axis: str) -> SweepChart | None:
        """Returns one of its charts, which are counted round and round from the headline's. There may be none yet."""
        if not self._choices:
            return None
        number %= len(self._choices)
        if (number, axis) not in self._charts:
            self._charts[number, axis] = self._chart(number, axis)
        return self._charts[number, axis]

    def _compare(self) -> list[str]:
        if not self.sweep.runs():
            race = race_of(self.sweep)
            return [one_line(race.verdict)] if race else []
        self._comparison = compare([str(self.sweep.path) if self.sweep.is_bundle else self.sweep.id])
        statuses = {experiment.first.summary["status"] for experiment in self._comparison.experiments}
        return self._comparison.verdicts if self._comparison.race or statuses != {"running"} else []

    def _chart(self, number: int, axis: str) -> SweepChart:
        cost = _COST_OF_AXIS[axis]
        drawn = self._choices[number]
        lines = {}
        targets = set()
        for name, series in drawn.items():
            experiment = self._experiments[name]
            if all(row[cost] is not None for run in experiment.runs for row in run.rounds):
                lines[name] = _mean_line(experiment, series, cost)
            if experiment.target is not None and series == experiment.shown:
                targets.add(experiment.target)
        first, *others = dict.fromkeys(drawn.values())
        title = f"Test {first.label}" if first.split == "test" else first.heading
        caveat = ""
        if others:
            title = first.metric.heading
            caveat = "Scores on own data and on the shared test set are not comparable."
        return SweepChart(title, axis, first.metric, (number + 1, len(self._choices)), lines, sorted(targets), caveat)


def _titles(groups: Mapping[str, Group]) -> dict[str, str]:
    """Names the groups by their swept values, which are known before any run has started."""
    named = [{key: published_name(key, value) for key, value in group.values.items()} for group in groups.values()]
    return {name: title or name for name, title in zip(groups, short_titles(named), strict=True)}


def _experiments_of(groups: Mapping[str, Group], experiments: Iterable[Experiment]) -> dict[str, Experiment]:
    group_of = {run_id: name for name, group in groups.items() for run_id in group.run_ids}
    found = {}
    for experiment in sorted(experiments, key=lambda each: (each.finished, len(each.runs), each.rounds_by_seed)):
        if experiment.first.run.id in group_of:
            found[group_of[experiment.first.run.id]] = experiment
    return found


def _choices(experiments: Mapping[str, Experiment]) -> list[Drawn]:
    """Returns the headline scores, and then each other series that has a value. Two tasks never share a chart."""
    headlines: dict[object, Drawn] = {}
    others: dict[object, Drawn] = {}
    for name, experiment in experiments.items():
        task = experiment.scoring.task
        for series in experiment.first.curves:
            has_values = all(run.curves.get(series) for run in experiment.runs)
            if has_values:
                others.setdefault((task, series), {})[name] = series
            if has_values and series == experiment.shown:
                headlines.setdefault((task, series.axis), {})[name] = series
    first = list(headlines.values())
    return [*first, *(drawn for drawn in others.values() if drawn not in first)]


def _mean_line(experiment: Experiment, series: Series, cost: str) -> MeanLine:
    curve = mean_curve(experiment, series, cost)
    rows = zip(curve.spent.tolist(), curve.mean.tolist(), curve.std.tolist(), strict=True)
    known = [(x, mean, std) for x, mean, std in rows if math.isfinite(mean)]
    deviations = [(x, std) for x, _, std in known]
    has_band = all(math.isfinite(std) for _, std in deviations)
    points = [(x, mean) for x, mean, _ in known]
    return MeanLine(points, deviations if has_band else [], experiment.view.mark(series.split))
