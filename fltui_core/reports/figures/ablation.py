"""Draws the score over one or two settings, with its confidence intervals."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fltui_core.common.intervals import CONFIDENCE
from fltui_core.reports.figures.canvas import (
    Drawing,
    add_legend,
    axis_title,
    canvas,
    chunks,
    current_style,
    name_of,
    scored_name,
    shorten,
)
from fltui_core.reports.figures.looks import MOST_LINES, Look, looks_of
from fltui_core.reports.tables.ablation import cell_row, title_of
from fltui_core.results.ablation import Ablation, Cell
from fltui_core.results.colours import colour_of, method_of
from fltui_core.results.labels import joined
from fltui_core.results.metrics import grouped
from fltui_core.results.names import setting_heading

_SPREAD = 0.3  # of the lines' points about a tick, so that their intervals do not hide each other
_REMARK = (
    f"A point is the mean over seeds, and its bar the {CONFIDENCE:.0%} confidence interval, which needs three seeds."
)


def drawings(ablation: Ablation) -> Iterator[Drawing]:
    """The first key is on the x axis. Methods are lines instead, if there is another key to put there."""
    across = 1 if len(ablation.keys) > 1 and ablation.keys[0] in ("algorithm", "algorithm.name") else 0
    lines = grouped(ablation.cells, lambda cell: _line_name(ablation, cell, across))
    for names in chunks(list(lines), MOST_LINES):
        yield _figure(ablation, {name: lines[name] for name in names}, across)


def _line_name(ablation: Ablation, cell: Cell, across: int) -> str:
    parts = [cell.group] if cell.group else []
    parts += [ablation.phrase(place, title) for place, title in enumerate(cell.titles) if place != across]
    return joined(parts)


def _figure(ablation: Ablation, lines: Mapping[str, Sequence[Cell]], across: int) -> Drawing:
    cells = [cell for line in lines.values() for cell in line]
    shown = [cell.experiment for cell in cells]
    key = ablation.keys[across]
    levels = ablation.levels[across]
    has_failures = any(cell.failure for cell in cells)
    note = "× marks a setting that lacks the score of some seed, as when it diverged." if has_failures else ""
    figure, [axes] = canvas(title_of(ablation), shown, note=note)
    entries = []
    looks = looks_of([line[0].experiment for line in lines.values()])
    for place, ((name, line), look) in enumerate(zip(lines.items(), looks, strict=True)):
        shift = _SPREAD * ((place + 0.5) / len(lines) - 0.5)
        xs = [levels.index(cell.titles[across]) + shift for cell in line]
        is_one_method = len({method_of(cell.experiment) for cell in line}) == 1
        if is_one_method and any(isinstance(cell.values[key], int | float) for cell in line):
            _join(axes, line, xs, look)
        else:
            look["linestyle"] = ""
        for cell, x in zip(line, xs, strict=True):
            colour = look["color"] if is_one_method else colour_of(cell.experiment)
            _draw_point(axes, cell, x, look | {"color": colour})
        if name:
            worst = max(line, key=lambda cell: len(cell.experiment.caveats))
            label = name_of(worst.experiment, shown, name)
            if is_one_method:
                label = scored_name(label, worst.experiment, worst.series)
            entries.append((Line2D([], [], **(look if is_one_method else look | {"color": "#555555"})), label))
    _label_ticks(axes, levels)
    axes.set(xlabel=setting_heading(key), ylabel=axis_title([ablation.series]), xlim=(-0.5, len(levels) - 0.5))
    axes.grid(axis="y")
    if entries:
        add_legend(figure, entries)
    data = [{"experiment": cell.experiment.label, **cell_row(cell)} for cell in cells]
    return Drawing(figure, _REMARK, data)


def _join(axes: Axes, line: Sequence[Cell], xs: Sequence[float], look: Look) -> None:
    ys = [cell.score.mean if cell.score else float("nan") for cell in line]
    unmarked: Look = look | {"marker": ""}
    axes.plot(xs, ys, linewidth=1, **unmarked)


def _draw_point(axes: Axes, cell: Cell, x: float, look: Look) -> None:
    if cell.score is None:
        axes.plot(x, 0.03, marker="x", color=look["color"], transform=axes.get_xaxis_transform())
        return
    unjoined: Look = look | {"linestyle": ""}
    axes.plot(x, cell.score.mean, **unjoined)
    if cell.low is not None and cell.high is not None:
        axes.vlines(x, cell.low, cell.high, color=look["color"], linewidth=1)


def _label_ticks(axes: Axes, levels: Sequence[str]) -> None:
    """Wraps the values to the room that each has, and slants them if a word still does not fit."""
    room = max(1, int(0.7 * current_style().line / len(levels)))
    names = [shorten(level, 60) for level in levels]
    if max(len(word) for name in names for word in name.split(" ")) <= room:
        axes.set_xticks(range(len(names)), [textwrap.fill(name, room) for name in names])
    else:
        wrapped = [textwrap.fill(name, 24) for name in names]
        axes.set_xticks(range(len(names)), wrapped, rotation=40, ha="right", rotation_mode="anchor")
