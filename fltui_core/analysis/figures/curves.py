"""Line charts of test accuracy and loss during training."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fltui_core.analysis.comparison import Comparison
from fltui_core.analysis.experiments import Experiment, alike_but_for, differing
from fltui_core.analysis.figures.canvas import COLOURS, Drawing, add_legend, canvas, chunks, name_of
from fltui_core.analysis.metrics import grouped

_MAX_FACTOR_FACETS = 6
_DASHES = ((0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.5, 1.5, 1.5)), (0, (3, 3)))  # Curves that coincide stay visible.
_CAPTION = "A line is the mean over seeds, and its band one standard deviation."


def accuracy(comparison: Comparison) -> Iterator[Drawing]:
    return _curves(comparison, "accuracy", "Test accuracy", by_time=False)


def loss(comparison: Comparison) -> Iterator[Drawing]:
    return _curves(comparison, "loss", "Test loss", by_time=False)


def accuracy_over_time(comparison: Comparison) -> Iterator[Drawing]:
    return _curves(comparison, "accuracy", "Test accuracy", by_time=True)


def time_unit(longest_s: float) -> tuple[str, int]:
    """Returns a suitable unit for times up to `longest_s`, and its length in seconds."""
    return ("h", 3600) if longest_s > 3 * 3600 else ("min", 60) if longest_s > 600 else ("s", 1)


def _curves(comparison: Comparison, metric: str, title: str, by_time: bool) -> Iterator[Drawing]:
    drawable = [experiment for experiment in comparison.experiments if experiment.overall[metric]]
    for dataset, on_dataset in grouped(drawable, lambda experiment: experiment.settings["data.dataset"]).items():
        for facet in _facets(on_dataset):
            heading = f"{title} {'over time' if by_time else 'by round'}: {dataset}"
            figure, [axes] = canvas(heading, facet)
            unit, seconds = time_unit(
                max(run.overall["time_s"] or 0 for experiment in facet for run in experiment.runs)
            )
            entries = [
                (
                    _draw(axes, experiment, metric, seconds if by_time else None, index),
                    name_of(experiment.label, experiment, facet),
                )
                for index, experiment in enumerate(facet)
            ]
            if metric == "accuracy" and comparison.target is not None:
                entries.append((axes.axhline(comparison.target, color="#555555", linewidth=0.7), "target"))
            axes.set(xlabel=f"Time ({unit})" if by_time else "Round", ylabel=title)
            axes.set_xlim(left=0)
            axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=not by_time))
            axes.grid()
            add_legend(figure, entries)
            yield Drawing(figure, _CAPTION if any(len(experiment.runs) > 1 for experiment in facet) else "")


def _facets(experiments: Sequence[Experiment]) -> list[Sequence[Experiment]]:
    """Splits the experiments into groups that are small enough to tell apart by colour.

    Each group holds experiments that differ in one factor, unless that would need too many groups.
    """
    plain = chunks(experiments, len(COLOURS))
    if not 1 < len(plain) <= _MAX_FACTOR_FACETS:
        return plain
    series = [
        alike
        for factor in differing([experiment.factors for experiment in experiments])
        for alike in alike_but_for(experiments, [factor])
        if 1 < len(alike) <= len(COLOURS)
    ]
    facets: list[Sequence[Experiment]] = []
    left = list(experiments)
    for alike in sorted(series, key=len, reverse=True):
        if any(experiment in left for experiment in alike):
            facets.append(alike)
            left = [experiment for experiment in left if experiment not in alike]
    facets += chunks(left, len(COLOURS))
    return facets if len(facets) <= _MAX_FACTOR_FACETS else plain


def _draw(axes: Axes, experiment: Experiment, metric: str, seconds: int | None, index: int) -> Line2D:
    """Draws the mean over seeds, with a band of one standard deviation.

    If one seed lacks a value, as when its loss diverges, the line has a gap instead of the mean of the other seeds.
    """
    values, times = (
        np.array([[row[column] for row in run.rounds] for run in experiment.runs], dtype=float)
        for column in (metric, "ended_at")
    )
    known = np.isfinite(values).any(axis=0)
    values = np.where(np.isfinite(values), values, np.nan)[:, known]
    x = times[:, known].mean(axis=0) / seconds if seconds else np.flatnonzero(known) + 1
    mean, colour = values.mean(axis=0), COLOURS[index]
    if len(values) > 1:
        std = values.std(axis=0, ddof=1)
        axes.fill_between(x, mean - std, mean + std, color=colour, alpha=0.18, linewidth=0)
    marker = "o" if len(x) <= 12 else ""
    dashes = _DASHES[(index - 1) % len(_DASHES)] if index else "-"
    [line] = axes.plot(x, mean, color=colour, linestyle=dashes, linewidth=1.4, marker=marker, markersize=3)
    return line
