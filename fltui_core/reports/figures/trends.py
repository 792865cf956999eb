"""Plots a metric against the number of clients or the bandwidth, for experiments that differ in nothing else."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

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
from fltui_core.reports.tables.model import COSTS
from fltui_core.results.comparison import Comparison
from fltui_core.results.experiments import Experiment
from fltui_core.results.spread import Spread, spread_row
from fltui_core.results.trends import BANDWIDTH, CLIENTS, Factor, find_trends

_TITLES = {CLIENTS: "Clients", BANDWIDTH: "Bandwidth per device (Mbps)"}


def exchange_by_clients(comparison: Comparison) -> Iterator[Drawing]:
    return _trends(comparison, "Exchange time against clients", CLIENTS, "exchange_s")


def exchange_by_bandwidth(comparison: Comparison) -> Iterator[Drawing]:
    return _trends(comparison, "Exchange time against bandwidth", BANDWIDTH, "exchange_s")


def score_by_clients(comparison: Comparison) -> Iterator[Drawing]:
    """The experiments of `comparison` must share an axis, as the parts of `Comparison.by_axis` do."""
    return _trends(comparison, f"Final {comparison.experiments[0].shown.axis.label} against clients", CLIENTS, "score")


def _trends(comparison: Comparison, title: str, axis: Factor, metric: str) -> Iterator[Drawing]:
    for part in chunks(find_trends(comparison.experiments, axis, metric), MOST_LINES):
        shown = [experiment for trend in part for experiment in trend.experiments]
        datasets = dict.fromkeys(experiment.name_of("data.dataset") for experiment in shown)
        turns = metric == "exchange_s" and any(experiment.first.record.takes_turns for experiment in shown)
        note = "Where clients take turns on devices (×), exchange times are not comparable." if turns else ""
        scores = [experiment.shown for experiment in shown if metric == "score"]
        figure, [axes] = canvas(f"{title}: {', '.join(datasets)}", shown, note=note or data_note(scores))
        entries = []
        data = []
        for (name, line), look in zip(part, looks_of([trend.experiments[0] for trend in part]), strict=True):
            worst = max(line, key=lambda experiment: len(experiment.caveats))
            label = name_of(worst, shown, name or worst.factors["devices"])
            if scores:
                label = scored_name(label, worst, worst.shown)
            entries.append((_draw(axes, line, axis, metric, look), label))
            data += [
                {"experiment": e.label, axis.key: axis.value(e), "metric": metric, **spread_row(e.overall[metric])}
                for e in line
            ]
        ticks = sorted({axis.value(experiment) or 0 for experiment in shown})
        if ticks[-1] > 10 * ticks[0]:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set(xlabel=_TITLES[axis], ylabel=axis_title(scores) if scores else COSTS[metric].title)
        if metric == "exchange_s":
            axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
        axes.grid()
        add_legend(figure, entries)
        remark = "A line joins finished experiments that are otherwise alike, and is of all their clients."
        yield Drawing(figure, remark, data)


def _draw(axes: Axes, line: Sequence[Experiment], axis: Factor, metric: str, look: Look) -> Line2D:
    points: list[tuple[float, Spread, bool]] = [
        (x, value, experiment.first.record.takes_turns)
        for experiment in line
        if (x := axis.value(experiment)) and (value := experiment.overall[metric])
    ]
    points.sort(key=lambda point: point[0])
    xs = [x for x, _, _ in points]
    ys = [value.mean for _, value, _ in points]
    [drawn] = axes.plot(xs, ys, linewidth=1.2, **look)
    for x, value, takes_turns in points:
        if value.std:
            axes.vlines(x, value.mean - value.std, value.mean + value.std, color=look["color"], linewidth=1)
        if takes_turns and metric == "exchange_s":
            axes.plot(x, value.mean, marker="x", markersize=9, color="black")
    return drawn
