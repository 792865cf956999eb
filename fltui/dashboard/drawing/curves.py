"""Draws the learning curves of one or more runs, above a table that also serves as the legend."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, repeat

from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.lines import Line, beside, fit, say, shares, widest
from fltui.dashboard.drawing.plot import NO_ENERGY, Plot, PlotLine, PlotOptions, plot_panel, series_role, series_tag
from fltui.dashboard.drawing.table import ListColumn, table
from fltui_core.watch.overlay import Overlay, Trace
from fltui_core.watch.plotting import value_at
from fltui_core.watch.series import CurveKey

WIDEST_TITLE = 28  # of a column in the legend


def curves(overlay: Overlay, options: PlotOptions, width: int, height: int) -> list[Line]:
    """Draws a chart of the chosen series, and one of the next series too if there is room."""
    caveats = _caveats(overlay, options.axis)
    legend_height = max(2, height // 3)
    room = max(6, height - min(legend_height, len(overlay.traces) + 1) - len(caveats))
    shown = overlay.shown[: 2 if width >= 140 or room >= 28 else 1]
    panel = partial(_panel, overlay, options)
    if width >= 140:
        charts = beside(*map(panel, shown, shares(width, len(shown)), repeat(room)))
    else:
        charts = list(chain(*map(panel, shown, repeat(width), shares(room, len(shown)))))
    legend = _legend(overlay.traces, shown, options, width, legend_height)
    return charts + [fit(line, width) for line in legend + caveats]


def _panel(overlay: Overlay, options: PlotOptions, series: CurveKey, width: int, height: int) -> list[Line]:
    traces = overlay.traces
    having = [(index, trace) for index, trace in enumerate(traces) if series in trace.curves]
    lines = [
        PlotLine(trace.points(series, options.axis), series_role(index), series_tag(index) if len(traces) > 1 else "")
        for index, trace in reversed(having)
    ]
    targets = sorted({target for _, trace in having for target in trace.curves[series].targets})
    empty = "Nothing has been recorded."
    if any(trace.curves[series].readings for _, trace in having):
        empty = NO_ENERGY if options.axis == "energy" else "It could not be computed."
    place = overlay.choices.index(series) + 1, len(overlay.choices)
    task = series.task if overlay.mixes_tasks else ""
    plot = Plot(series.title, options.axis, place, series.metric, lines, targets, empty, task, _remarks(traces, series))
    return plot_panel(plot, options, width, height)


def _remarks(traces: Sequence[Trace], series: CurveKey) -> list[str]:
    """Says which runs lack the series and, for runs with personal models, whose score it is."""
    tags: dict[str, list[str]] = {}
    for index, trace in enumerate(traces):
        tags.setdefault(trace.scored_models.get(series, "no such metric"), []).append(series_tag(index))
    return [f"{', '.join(runs)}: {remark}" for remark, runs in tags.items() if remark]


def _legend(
    traces: Sequence[Trace], charted: Sequence[CurveKey], options: PlotOptions, width: int, height: int
) -> list[Line]:
    chosen, *others = charted

    def figure(title: str, rank: int, text_of: Callable[[Trace], str], least: int = 0) -> ListColumn[int]:
        texts = [text_of(trace) for trace in traces]
        room = max(least, min(WIDEST_TITLE, widest([title])), widest(texts))
        return ListColumn(title, room, lambda index, _: say(texts[index]), rank, numeric=True)

    def total(trace: Trace, field: str) -> float | None:
        return getattr(trace.rounds[-1], field) if trace.rounds else None

    def value(series: CurveKey, which: str, trace: Trace) -> str:
        if series not in trace.curves:
            return "lacks it" if which == "last" else ""
        return words.score(series.metric, getattr(trace.curves[series], which))

    def reading(series: CurveKey, x: float, trace: Trace) -> str:
        return words.score(series.metric, value_at(trace.points(series, options.axis), x))

    readings = []
    if options.cursor is not None:
        for series in charted:
            title = options.cursor_text if series is chosen else f"{series.metric.label} there"
            readings.append(figure(title, 0 if series is chosen else 6, partial(reading, series, options.cursor), 6))
    names = widest(trace.label for trace in traces)
    has_direction = chosen.metric.higher_is_better is not None
    columns: list[ListColumn[int]] = [
        ListColumn("", 4, lambda index, _: [(f"━━ {series_tag(index)}", f"{series_role(index)} bold")]),
        ListColumn(
            "run", min(max(3, names), width // 3), lambda i, _: say(traces[i].label), stretch=1, widest=names + 2
        ),
        *readings,
        figure("rounds", 4, lambda trace: str(len(trace.rounds))),
        figure(chosen.title if others else "last", 0, partial(value, chosen, "last"), 6),
        *([figure("best", 2, partial(value, chosen, "best"), 6)] if has_direction else []),
        *(figure(series.title, 6, partial(value, series, "last")) for series in others),
        figure("traffic", 3, lambda trace: words.size(total(trace, "bytes")), 8),
        figure("energy", 5, lambda trace: words.energy(total(trace, "energy")), 8),
        figure("time", 1, lambda trace: words.duration(total(trace, "time")), 9),
        ListColumn("", 8, lambda index, _: say(traces[index].timing, traces[index].timing), rank=1),
    ]
    shape = table(columns, width)
    shown = len(traces) if len(traces) < height else max(1, height - 2)
    more = [say(f" and {len(traces) - shown} more runs", "muted")] if shown < len(traces) else []
    return [shape.header or [], *(shape.draw(index, False)[0] for index in range(shown)), *more]


def _caveats(overlay: Overlay, axis: str) -> list[Line]:
    traces = overlay.traces
    if len(traces) == 1:
        return [say(" To overlay other runs, mark them under Runs.", "faint")]
    caveats = []
    if overlay.mixes_tasks:
        caveats.append("These runs have different tasks, so a chart shows one task's runs.")
    timings = sorted({trace.timing for trace in traces})
    if axis == "time" and len(timings) > 1:
        caveats.append(f"These runs mix {' and '.join(timings)} times.")
    missing = [
        series_tag(index) for index, trace in enumerate(traces) if trace.rounds and trace.rounds[-1].energy is None
    ]
    if axis == "energy" and missing:
        caveats.append(f"Energy is not known throughout {', '.join(missing)}.")
    return [say(f" ! {caveat}", "warning") for caveat in caveats]
