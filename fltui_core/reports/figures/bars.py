"""Bar charts of the time to converge or reach a target, and of training and exchange time by device type."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from matplotlib.axes import Axes

from fltui_core.reports.figures.canvas import (
    MAX_BARS,
    Drawing,
    canvas,
    chunks,
    current_style,
    data_note,
    label_rows,
    name_of,
    rows_height,
    scored_name,
    shorten,
)
from fltui_core.reports.figures.curves import time_unit
from fltui_core.reports.figures.looks import looks_of
from fltui_core.reports.tables.model import COSTS, Column
from fltui_core.results.colours import colour_of
from fltui_core.results.comparison import Comparison
from fltui_core.results.convergence import describe_target
from fltui_core.results.experiments import Experiment
from fltui_core.results.metrics import grouped
from fltui_core.results.published import ROUNDS
from fltui_core.results.spread import Spread, spread_row
from fltui_core.store.reader import Row


class _Bar(NamedTuple):
    value: Spread | None
    colour: str
    published: float | None


def convergence(comparison: Comparison) -> Iterator[Drawing]:
    for axis, part in comparison.by_axis().items():
        margin = "half a point" if axis.metric.share else "1%"
        about = f"The first round whose trailing 10-round mean {axis.label} is within {margin} of the best such mean."
        yield from _rounds_and_time(part, "converge", f"Time to converge: {axis.label}", about)


def target(comparison: Comparison) -> Iterator[Drawing]:
    for (axis, goal), alike in grouped(comparison.experiments, lambda each: (each.shown.axis, each.target)).items():
        if goal is None:
            continue
        title = f"Time to {describe_target(goal, axis.metric)}"
        if axis.split != "test":
            title += f" on {axis.split} data"
        part = replace(comparison, experiments=alike)
        yield from _rounds_and_time(part, "target", title, "The first round that reached it.")


def by_device_type(comparison: Comparison) -> Iterator[Drawing]:
    all_rows = [
        (experiment, name)
        for experiment in comparison.experiments
        if experiment.first.rounds
        for name in experiment.device_types
    ]
    for rows in chunks(all_rows, MAX_BARS):
        shown = [experiment for experiment, _ in rows]
        names = [_type_within(name, experiment, shown) for experiment, name in rows]
        short = any(
            not comparison.published[experiment].full_length
            for experiment in shown
            if experiment in comparison.published
        )
        note = f"The paper ran {ROUNDS} rounds; not all of the runs beside it did." if short else ""
        figure, panels = canvas("Training and exchange time by device type", shown, rows_height(names), 2, note)
        label_rows(panels[0], names)
        data = []
        for axes, key in zip(panels, ("train_s", "exchange_s"), strict=True):
            bars = [
                _Bar(
                    experiment.device_types[name][key],
                    colour_of(experiment),
                    _published(comparison, experiment, key, name),
                )
                for experiment, name in rows
            ]
            drawn = zip(_draw(axes, COSTS[key], bars), rows, strict=True)
            data += [{"experiment": each.label, "device_type": name, **row} for row, (each, name) in drawn]
        yield Drawing(figure, "Exchange time includes waiting for slower clients.", data)


def _type_within(device_type: str, experiment: Experiment, shown: Sequence[Experiment]) -> str:
    name = name_of(experiment, shown)
    obvious = len(experiment.device_types) == 1 and experiment.traits["devices"] in name
    return name if obvious else f"{shorten(device_type, 30)} in {name}"


def _rounds_and_time(comparison: Comparison, goal: str, title: str, about: str) -> Iterator[Drawing]:
    rounds = f"{goal}_rounds"
    time = f"{goal}_net_s"
    for shown in chunks([experiment for experiment in comparison.experiments if experiment.can_be_timed], MAX_BARS):
        if current_style().for_paper and not any(experiment.overall[rounds] for experiment in shown):
            continue
        names = [scored_name(name_of(experiment, shown), experiment, experiment.shown) for experiment in shown]
        note = data_note(experiment.shown for experiment in shown)
        figure, [left, right] = canvas(title, shown, rows_height(names), panels=2, note=note)
        label_rows(left, names)
        coloured = list(zip(shown, (look["color"] for look in looks_of(shown)), strict=True))
        counts = [_Bar(each.overall[rounds], colour, _published(comparison, each, rounds)) for each, colour in coloured]
        times = [_Bar(each.overall[time], colour, None) for each, colour in coloured]
        unit, seconds = time_unit(max((bar.value.mean for bar in times if bar.value), default=0))
        in_unit = Column(time, f"Time ({unit})", numeric=True, scale=1 / seconds)
        drawn = [*_draw(left, COSTS[rounds], counts), *_draw(right, in_unit, times)]
        data = [{"experiment": each.label, **row} for each, row in zip([*shown, *shown], drawn, strict=True)]
        yield Drawing(figure, about, data)


def _published(
    comparison: Comparison, experiment: Experiment, key: str, device_type: str | None = None
) -> float | None:
    paper = comparison.published.get(experiment)
    return paper.comparable_figure(key, device_type) if paper else None


def _label(column: Column, value: Spread | None) -> str:
    """The bar's line shows the deviation, so the label has only the mean, with the digits that it supports."""
    return re.sub(r" ± \S+", "", column.text(value))


def _draw(axes: Axes, column: Column, bars: Sequence[_Bar]) -> list[Row]:
    """Draws horizontal bars with their values, and returns those. A published value is a grey bar below ours."""
    drawn: list[tuple[float, float, float, str, float, str]] = []
    for row, (value, colour, published) in enumerate(bars):
        y = row if published is None else row - 0.21
        height = 0.62 if published is None else 0.4
        mean = value.mean * column.scale if value else 0
        std = value.std * column.scale if value and value.std else 0
        drawn.append((y, height, mean, colour, mean + std, _label(column, value)))
        if std:
            axes.hlines(y, mean - std, mean + std, color="black", linewidth=0.9)
        if published is not None:
            drawn.append((row + 0.21, 0.4, published, "#c4c4c4", published, f"{column.text(published)} paper"))
    ys, heights, lengths, colours, ends, texts = zip(*drawn, strict=True)
    axes.barh(ys, lengths, heights, color=colours, alpha=0.7)  # The deviation must show on a dark colour.
    for y, end, text in zip(ys, ends, texts, strict=True):
        axes.annotate(text, (end, y), (3, 0), textcoords="offset points", va="center", fontsize=7)
    axes.set(xlabel=column.title, xlim=(0, max(ends) * 1.5 or 1))
    axes.tick_params(axis="y", length=0, labelsize=8)
    axes.locator_params(axis="x", nbins=4, integer=column.decimals == 0)
    if not any(ends):
        axes.set_xticks([])
    return [{"metric": column.key, **spread_row(bar.value), "published": bar.published} for bar in bars]
