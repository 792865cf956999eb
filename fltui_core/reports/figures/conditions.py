"""Draws who was there in each round, and the fleet's charge over time."""

import math
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fltui_core.reports.figures.canvas import Drawing, add_legend, canvas, chunks, current_style, name_of, shorten
from fltui_core.reports.figures.curves import time_unit
from fltui_core.reports.figures.looks import MOST_LINES, looks_of
from fltui_core.reports.tables.model import explain_batteries
from fltui_core.results.comparison import Comparison
from fltui_core.results.conditions import PARTS, Attendance, FleetCharge, attendance, fleet_charge
from fltui_core.results.experiments import Experiment

MAX_DEVICES = 40
MAX_ROUNDS = 150
_MOST_BANDS = 3
_MOST_NAMES = 14
# Those who were there are blue and those who were not are grey or black, so the two differ without colour too.
_COLOURS = dict(zip(PARTS, ("#0072B2", "#D55E00", "#E69F00", "#A9D4EF", "#F0F0F0", "#333333"), strict=True))


def presence(comparison: Comparison) -> Iterator[Drawing]:
    for experiment in comparison.experiments:
        if found := attendance(experiment.first, MAX_ROUNDS):
            yield _draw_presence(experiment, found)


def charge(comparison: Comparison) -> Iterator[Drawing]:
    charges = {each: found for each in comparison.experiments if (found := fleet_charge(each.first))}
    for shown in chunks(list(charges), MOST_LINES):
        yield _draw_charge({experiment: charges[experiment] for experiment in shown})


def _draw_presence(experiment: Experiment, found: Attendance) -> Drawing:
    device_step = math.ceil(len(found.devices) / MAX_DEVICES)
    round_step = found.rounds[1] - found.rounds[0] if len(found.rounds) > 1 else 1
    notes = [f"Seed {experiment.seeds[0]}."]
    if round_step > 1:
        notes.append(f"One round in {round_step} is shown.")
    if device_step > 1:
        notes.append(f"All {len(found.devices):,} devices are counted, and one in {device_step} has a row.")
    names = found.devices[::device_step]
    rows_height = 0.5 + min(0.16 * len(names), 2.2)
    title = f"Who was there in each round of {name_of(experiment)}"
    figure, [counted] = canvas(title, [experiment], 1.5 + rows_height, note=" ".join(notes))
    grid = figure.add_gridspec(2, 1, height_ratios=(1.3, rows_height))
    counted.set_subplotspec(grid[0])
    rows = figure.add_subplot(grid[1], sharex=counted)

    edges = np.array([*found.rounds, found.rounds[-1] + round_step]) - 0.5
    counts = {part: (found.parts == place).sum(axis=0) for place, part in enumerate(PARTS)}
    _stack(counted, edges, counts)
    _draw_rows(rows, edges, names, found.parts[::device_step])
    add_legend(figure, [(Patch(**_fill(part)), part) for part in PARTS if counts[part].any()])
    data = [
        {"round": round_} | {part: int(counts[part][column]) for part in PARTS}
        for column, round_ in enumerate(found.rounds)
    ]
    return Drawing(figure, "A device without a task in a round is drawn as it was when the round began.", data)


def _stack(axes: Axes, edges: np.ndarray, counts: Mapping[str, np.ndarray]) -> None:
    below = np.zeros(len(edges) - 1)
    for part, count in counts.items():
        axes.stairs(below + count, edges, baseline=below, fill=True, **_fill(part))
        below = below + count
    axes.set(ylabel="Devices", ylim=(0, below[0]))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.tick_params(labelbottom=False)


def _draw_rows(axes: Axes, edges: np.ndarray, names: list[str], parts: np.ndarray) -> None:
    for row, places in enumerate(parts.tolist()):
        spans: dict[str, list[tuple[float, float]]] = {}
        first = 0
        for place, alike in groupby(places):
            last = first + len(list(alike))
            spans.setdefault(PARTS[place], []).append((edges[first], edges[last] - edges[first]))
            first = last
        for part, found in spans.items():
            axes.broken_barh(found, (row - 0.42, 0.84), **_fill(part))
    named = range(0, len(names), math.ceil(len(names) / _MOST_NAMES))
    limit = 14 if current_style().for_paper else 24
    axes.set_yticks(named, [shorten(names[row], limit) for row in named], fontsize=7.5)
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel="Round", xlim=(edges[0], edges[-1]), ylim=(len(names) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def _fill(part: str) -> dict[str, Any]:
    return {"facecolor": _COLOURS[part], "linewidth": 0}


def _draw_charge(charges: Mapping[Experiment, FleetCharge]) -> Drawing:
    shown = list(charges)
    has_bands = len(shown) <= _MOST_BANDS
    unit, unit_s = time_unit(max(found.times[-1] for found in charges.values()))
    figure, [axes] = canvas("The fleet's charge", shown, note=" ".join(explain_batteries(shown)))
    entries = []
    data = []
    for (experiment, found), look in zip(charges.items(), looks_of(shown), strict=True):
        times = found.times / unit_s
        axes.plot(times, found.mean, markevery=len(times) // 8, **look)
        if has_bands:
            axes.fill_between(times, found.low, found.high, color=look["color"], alpha=0.15, linewidth=0)
        first_flat_s = experiment.first.overall["first_flat_s"]
        if first_flat_s is not None:
            axes.axvline(first_flat_s / unit_s, color=look["color"], linestyle=":", linewidth=0.9)
        entries.append((Line2D([], [], **look), name_of(experiment, shown)))
        data += [
            {"experiment": experiment.label, "time_s": time, "mean": mean, "percentile_10": low, "percentile_90": high}
            for time, mean, low, high in zip(*(values.tolist() for values in found), strict=True)
        ]
    axes.set(xlabel=f"Time ({unit})", ylabel="Charge left", ylim=(0, 1.02))
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    add_legend(figure, entries)
    band = ", and its band holds the middle 80% of them" if has_bands else ""
    remark = f"A line is the mean of the first seed's devices{band}. An upright line marks the first flat battery."
    return Drawing(figure, remark, data)
