"""Line charts of the shown score and the loss, against rounds, time, traffic and energy."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullFormatter

from fltui_core.reports.figures.canvas import (
    Drawing,
    add_legend,
    axis_title,
    canvas,
    chunks,
    data_note,
    name_of,
    scored_name,
)
from fltui_core.reports.figures.looks import MOST_LINES, Look, looks_of
from fltui_core.reports.tables.model import explain_frozen
from fltui_core.results.comparison import Comparison
from fltui_core.results.curves import ADDED_UP, beyond_the_mean, mean_curve, spent_by_round
from fltui_core.results.experiments import Experiment, alike_but_for
from fltui_core.results.labels import differing
from fltui_core.results.metrics import grouped
from fltui_core.results.series import LOSS, Series
from fltui_core.store.reader import Row

_MAX_FACTOR_FACETS = 6
_MARKERS_ON_A_LINE = 8
_CAPTION = "A line is the mean over seeds, and its band one standard deviation."
_RAGGED = "Seeds stopped at different rounds (×). The mean ends with the first, and thin lines are single seeds."


class _Cost(NamedTuple):
    """What a curve is drawn against."""

    key: str  # in a run's rounds
    words: str  # for the title
    heading: str
    units: Callable[[float], tuple[str, float]] | None = None  # gives a unit and its size, for values up to this


def time_unit(longest_s: float) -> tuple[str, int]:
    """Returns a suitable unit for times up to `longest_s`, and its length in seconds."""
    if longest_s > 3 * 3600:
        return "h", 3600
    if longest_s > 600:
        return "min", 60
    return "s", 1


def _metric_unit(base: str, most: float) -> tuple[str, float]:
    power = min(4, int(math.log10(max(most / 2, 1)) // 3))
    return ["", "k", "M", "G", "T"][power] + base, 1000.0**power


_ROUND = _Cost("round", "by round", "Round")
_TIME = _Cost("net_s", "over time", "Time without scoring", time_unit)
_BYTES = _Cost("bytes", "against traffic", "Traffic", partial(_metric_unit, "B"))
_ENERGY = _Cost("net_energy_j", "against energy", "Energy without scoring", partial(_metric_unit, "J"))


def _shown_against(cost: _Cost, comparison: Comparison) -> Iterator[Drawing]:
    """The experiments of `comparison` must share an axis, as the parts of `Comparison.by_axis` do."""
    known = [e for e in comparison.experiments if all(row[cost.key] is not None for r in e.runs for row in r.rounds)]
    return _curves({each: each.shown for each in known}, cost)


def by_round(comparison: Comparison) -> Iterator[Drawing]:
    return _shown_against(_ROUND, comparison)


def over_time(comparison: Comparison) -> Iterator[Drawing]:
    return _shown_against(_TIME, comparison)


def by_traffic(comparison: Comparison) -> Iterator[Drawing]:
    return _shown_against(_BYTES, comparison)


def by_energy(comparison: Comparison) -> Iterator[Drawing]:
    return _shown_against(_ENERGY, comparison)


def loss(comparison: Comparison) -> Iterator[Drawing]:
    """Draws the test loss of the models that clients use, unless that is already the shown series."""
    losses = {each: LOSS.on(each.scoring.split) for each in comparison.experiments if each.shown.axis != LOSS}
    return _curves(losses, _ROUND)


def _curves(series: Mapping[Experiment, Series], cost: _Cost) -> Iterator[Drawing]:
    drawable = [
        experiment
        for experiment, drawn in series.items()
        if any(value is not None for run in experiment.runs for value in run.curves.get(drawn, {}).values())
    ]
    # Two tasks do not mean the same by their loss, even on one dataset.
    for alike in grouped(drawable, lambda each: (each.settings["data.dataset"], each.scoring.task)).values():
        for facet in _facets(alike):
            yield _figure({experiment: series[experiment] for experiment in facet}, cost)


def _figure(series: Mapping[Experiment, Series], cost: _Cost) -> Drawing:
    facet = list(series)
    title = axis_title(series.values())
    notes = [data_note(series.values())]
    if any(experiment.is_ragged for experiment in facet):
        notes.append(_RAGGED)
    if cost is _BYTES:
        notes += explain_frozen(facet)
    heading = f"{title} {cost.words}: {facet[0].name_of('data.dataset')}"
    figure, [axes] = canvas(heading, facet, note=" ".join(filter(None, notes)))
    totals = [max(spent_by_round(run, cost.key), default=0) for experiment in facet for run in experiment.runs]
    is_logarithmic = cost.key in ADDED_UP and max(totals) > 30 * min(totals) > 0
    unit, size = cost.units(max(totals)) if cost.units else ("", 1)
    entries = []
    data = []
    for place, (experiment, look) in enumerate(zip(facet, looks_of(facet), strict=True)):
        line, rows = _draw(axes, experiment, series[experiment], cost, size, look, place / len(facet))
        entries.append((line, scored_name(name_of(experiment, facet), experiment, series[experiment])))
        data += rows
    targets = {each.target for each in facet if each.target is not None and series[each] == each.shown}
    if lines := [axes.axhline(target, color="#555555", linewidth=0.7) for target in sorted(targets)]:
        entries.append((lines[0], "target"))
    axes.set(xlabel=f"{cost.heading} ({unit})" if unit else cost.heading, ylabel=title)
    if is_logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    else:
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=cost is _ROUND))
    axes.grid()
    add_legend(figure, entries)
    return Drawing(figure, _CAPTION if any(len(experiment.runs) > 1 for experiment in facet) else "", data)


def _facets(experiments: Sequence[Experiment]) -> list[Sequence[Experiment]]:
    """Splits the experiments into groups that are small enough to tell apart.

    Each group holds the methods of one point of a sweep, or experiments that differ in one factor,
    unless that would need too many groups.
    """
    plain = chunks(experiments, MOST_LINES)
    by_setting: list[Sequence[Experiment]] = list(grouped(experiments, _swept_setting).values())
    rivals = [alike for alike in by_setting if not alike[0].is_smallest_model]
    if len(plain) > 1 and all(len(alike) > 1 for alike in rivals) and max(map(len, by_setting)) <= MOST_LINES:
        return by_setting
    if not 1 < len(plain) <= _MAX_FACTOR_FACETS:
        return plain
    series = [
        alike
        for factor in differing([experiment.factors for experiment in experiments])
        for alike in alike_but_for(experiments, [factor])
        if 1 < len(alike) <= MOST_LINES
    ]
    facets: list[Sequence[Experiment]] = []
    left = list(experiments)
    for alike in sorted(series, key=len, reverse=True):
        if any(experiment in left for experiment in alike):
            facets.append(alike)
            left = [experiment for experiment in left if experiment not in alike]
    facets += chunks(left, MOST_LINES)
    return facets if len(facets) <= _MAX_FACTOR_FACETS else plain


def _swept_setting(experiment: Experiment) -> str:
    keys = [key for key in experiment.swept_keys if not key.startswith("algorithm.")]
    return "smallest" if experiment.is_smallest_model else str({key: experiment.telling.get(key) for key in keys})


def _draw(
    axes: Axes, experiment: Experiment, series: Series, cost: _Cost, unit: float, look: Look, offset: float
) -> tuple[Line2D, list[Row]]:
    """Draws the mean over seeds with a band of one standard deviation, and returns the line and its values.

    Seeds that went on after the first had stopped continue as lines of their own. `offset` shifts the markers by a
    share of the gap between two, so that those of different lines do not coincide.
    """
    curve = mean_curve(experiment, series, cost.key)
    x = curve.spent / unit
    runs = len(experiment.runs)
    if runs > 1:
        axes.fill_between(
            x, curve.mean - curve.std, curve.mean + curve.std, color=look["color"], alpha=0.15, linewidth=0
        )
    gap = max(1, len(x) // _MARKERS_ON_A_LINE)
    [line] = axes.plot(x, curve.mean, linewidth=1.2, markevery=(int(offset * gap), gap), **look)
    about = {"experiment": experiment.label, "timing": experiment.timing, "metric": series.key}
    points = zip(curve.rounds, curve.spent.tolist(), curve.mean.tolist(), curve.std.tolist(), strict=True)
    rows = [about | {cost.key: at, "round": n, "mean": y, "std": std, "runs": runs} for n, at, y, std in points]
    for rest in beyond_the_mean(experiment, series, cost.key, curve):
        ends = [-1] if rest.rounds else []
        axes.plot(rest.spent / unit, rest.values, color=look["color"], linewidth=0.6, marker="x", markevery=ends)
        alone = zip(rest.rounds, rest.spent.tolist(), rest.values.tolist(), strict=True)
        rows += [about | {cost.key: at, "round": n, "mean": y, "runs": 1, "seed": rest.seed} for n, at, y in alone]
    return line, rows
