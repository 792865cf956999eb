"""Draws one round as a timeline that shows when each device works and when it waits."""

import math
from collections.abc import Iterator
from typing import Any

from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from fltui_core.reports.figures.canvas import Drawing, add_legend, canvas, current_style, name_of, shorten
from fltui_core.results.comparison import Comparison
from fltui_core.results.experiments import Experiment
from fltui_core.results.metrics import grouped
from fltui_core.results.timeline import median_round, timing_key

MAX_DEVICES = 64
# Later entries are drawn over earlier ones, because a device may run its next client while the previous one waits.
_PHASES = {
    "wait": "#e4e4e4",
    "not merged": "#F2A9A0",
    "went offline": "#777777",
    "download": "#56B4E9",
    "train": "#0072B2",
    "upload": "#E69F00",
    "aggregate": "#009E73",
    "evaluate": "#CC79A7",
}
_HATCHES = {"not merged": "xxxx", "upload": "////", "evaluate": "...."}  # Their colours look alike in grey.


def timelines(comparison: Comparison) -> Iterator[Drawing]:
    """Yields one timeline for each combination of fleet, network and model, those with most device types first."""
    distinct = [
        alike[0] for alike in grouped((e for e in comparison.experiments if e.first.rounds), timing_key).values()
    ]
    for experiment in sorted(distinct, key=lambda experiment: -len(experiment.first.mix)):
        yield _draw(experiment)


def _draw(experiment: Experiment) -> Drawing:
    run = experiment.first
    timeline = median_round(run)
    step = max(1, math.ceil(len(timeline.devices) / MAX_DEVICES))
    rows = list(timeline.devices.items())[::step]
    rows.append(("server", timeline.server))

    title = f"Round {timeline.round} of {name_of(experiment)}"
    note = f"One in {step} of its {len(timeline.devices)} devices is shown." if step > 1 else ""
    figure, [axes] = canvas(title, [experiment], 0.6 + min(0.2 * len(rows), 3.6), note=note)
    entries = []
    for phase, colour in _PHASES.items():
        boxes = [
            _box(start, length, row)
            for row, (_, spans) in enumerate(rows)
            for name, start, length in spans
            if name == phase and length
        ]
        if boxes:
            fill: dict[str, Any] = {"facecolor": colour, "linewidth": 0}
            if current_style().for_paper:
                fill |= {"hatch": _HATCHES.get(phase), "edgecolor": "black"}
            axes.add_collection(PolyCollection(boxes, **fill))
            entries.append((Patch(**fill), phase))
    named = range(len(rows) - 1, -1, -((len(rows) + 23) // 24))
    axes.set_yticks(named, [shorten(rows[row][0], 24) for row in named], fontsize=7.5)
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel="Seconds into the round", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlim(0, timeline.length_s or 1)
    if entries:
        add_legend(figure, entries)
    data = [
        {"device": device, "phase": phase, "start_s": start, "length_s": length}
        for device, spans in rows
        for phase, start, length in spans
        if length
    ]
    return Drawing(
        figure, f"The round of median length under seed {run.record.seed}. The server's work is drawn at its end.", data
    )


def _box(start: float, length: float, row: int) -> list[tuple[float, float]]:
    return [(start, row - 0.38), (start + length, row - 0.38), (start + length, row + 0.38), (start, row + 0.38)]
