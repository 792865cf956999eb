"""Bars: time to converge, and training and exchange time by device type."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fltui_core.analysis.comparison import Comparison
from fltui_core.analysis.experiments import Spread
from fltui_core.analysis.figures.canvas import (
    COLOURS,
    MAX_BARS,
    Drawing,
    add_legend,
    canvas,
    chunks,
    label_rows,
    name_of,
    rows_height,
    shorten,
)
from fltui_core.analysis.figures.curves import time_unit
from fltui_core.analysis.tables.model import METRICS, Column


def convergence(comparison: Comparison) -> Iterator[Drawing]:
    about = "The first round whose trailing 10-round mean accuracy is within half a point of the best such mean."
    return _rounds_and_time(comparison, "converge", "Time to converge", about)


def target(comparison: Comparison) -> Iterator[Drawing]:
    if comparison.target is not None:
        title = f"Time to an accuracy of {comparison.target:g}"
        yield from _rounds_and_time(comparison, "target", title, "The first round that reached it.")


def by_device_type(comparison: Comparison) -> Iterator[Drawing]:
    everyone = [(each, name) for each in comparison.experiments if each.first.rounds for name in each.device_types]
    for rows in chunks(everyone, MAX_BARS):
        shown = [each for each, _ in rows]
        names = [f"{shorten(name, 30)} in {name_of(each.label, each, shown)}" for each, name in rows]
        figure, panels = canvas("Training and exchange time by device type", shown, rows_height(names), panels=2)
        label_rows(panels[0], names)
        types = list(dict.fromkeys(name for _, name in everyone))
        colours = [COLOURS[types.index(name) % len(COLOURS)] for _, name in rows]
        papers = [
            (paper.figures.get(name) or paper.figures.get(None, {}))
            if (paper := comparison.published.get(each))
            else {}
            for each, name in rows
        ]
        for axes, key in zip(panels, ("train_s", "exchange_s"), strict=True):
            values = [each.device_types[name][key] for each, name in rows]
            marks = _bars(axes, METRICS[key], values, colours, [paper.get(key) for paper in papers])
        if marks:
            add_legend(figure, [(marks, "published")])
        yield Drawing(figure, "Exchange time includes waiting for slower clients.")


def _rounds_and_time(comparison: Comparison, goal: str, title: str, about: str) -> Iterator[Drawing]:
    for shown in chunks([each for each in comparison.experiments if each.overall["accuracy"]], MAX_BARS):
        names = [name_of(each.label, each, shown) for each in shown]
        figure, [left, right] = canvas(title, shown, rows_height(names), panels=2)
        label_rows(left, names)
        rounds, times = ([each.overall[f"{goal}_{what}"] for each in shown] for what in ("rounds", "time_s"))
        papers = [comparison.published.get(each) for each in shown]
        published = [
            paper.figures.get(None, {}).get(f"{goal}_rounds") if paper and paper.full_length else None
            for paper in papers
        ]
        unit, seconds = time_unit(max((time.mean for time in times if time), default=0))
        marks = _bars(left, METRICS[f"{goal}_rounds"], rounds, COLOURS[:1], published)
        _bars(
            right,
            Column("", f"Time ({unit})", numeric=True, scale=1 / seconds),
            times,
            COLOURS[1:2],
            [None] * len(shown),
        )
        if marks:
            add_legend(figure, [(marks, "published")])
        yield Drawing(figure, about)


def _bars(
    axes: Axes,
    column: Column,
    values: Sequence[Spread | None],
    colours: Sequence[str],
    published: Sequence[float | None],
) -> Line2D | None:
    """Returns the published figures' marks, if there are any."""
    means = [value.mean * column.scale if value else 0 for value in values]
    stds = [(value.std or 0) * column.scale if value else 0 for value in values]
    axes.barh(range(len(values)), means, 0.65, color=colours)
    spans = [(row, mean - std, mean + std) for row, (mean, std) in enumerate(zip(means, stds, strict=True)) if std]
    if spans:
        axes.hlines(*zip(*spans, strict=True), color="black", linewidth=0.9)
    ends = [max(mean + std, paper or 0) for mean, std, paper in zip(means, stds, published, strict=True)]
    for row, (value, end) in enumerate(zip(values, ends, strict=True)):
        text = column.text(value and Spread(value.mean, None, value.runs, value.of))
        axes.annotate(text, (end, row), (5, 0), textcoords="offset points", va="center", fontsize=7.5)
    axes.set(xlabel=column.title, xlim=(0, max(ends) * 1.35 or 1))
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4, integer=column.decimals == 0)
    if not any(ends):
        axes.set_xticks([])
    marked = [(paper, row) for row, paper in enumerate(published) if paper is not None]
    return axes.plot(*zip(*marked, strict=True), "kD", markersize=4, markerfacecolor="white")[0] if marked else None
