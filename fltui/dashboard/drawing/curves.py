"""Draws the learning curves of one or more runs, above a table that also serves as the legend."""

from collections.abc import Sequence
from string import ascii_uppercase

from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.chart import ROUND_AXIS, ChartAxis, Series, chart, metric_axis, time_axis
from fltui.dashboard.drawing.lines import Line, beside, box, say, shares, widest
from fltui.dashboard.drawing.table import ListColumn, table
from fltui.dashboard.palette import SERIES_COLOURS
from fltui_core.watch.rounds import best, curve, latest
from fltui_core.watch.traces import Trace

METRICS = {"accuracy": "Test accuracy", "loss": "Test loss", "train_loss": "Training loss"}


def curves(traces: Sequence[Trace], metric: str, axis: str, width: int, height: int) -> list[Line]:
    """Draws a chart of `metric`, and one of the next metric too if there is room."""
    legend = _legend(traces, width, max(2, height // 3)) + _caveats(traces, axis)
    room, names = max(6, height - len(legend)), list(METRICS)
    second = names[(names.index(metric) + 1) % len(names)]
    if width >= 140:
        left, other = shares(width, 2)
        return beside(_panel(traces, metric, axis, left, room), _panel(traces, second, axis, other, room)) + legend
    if room >= 28:
        upper, lower = shares(room, 2)
        return _panel(traces, metric, axis, width, upper) + _panel(traces, second, axis, width, lower) + legend
    return _panel(traces, metric, axis, width, room) + legend


def _panel(traces: Sequence[Trace], metric: str, axis: str, width: int, height: int) -> list[Line]:
    series = [
        Series(curve(trace.rounds, metric, axis), _role(index), _tag(index) if len(traces) > 1 else "")
        for index, trace in enumerate(traces)
    ]
    end = max((line.points[-1][0] for line in series if line.points), default=1)
    x = {
        "round": ROUND_AXIS,
        "time": time_axis(0, end),
        "bytes": ChartAxis(words.size, 0),
        "energy": ChartAxis(words.energy, 0),
    }
    unknown = axis == "energy" and any(trace.rounds for trace in traces)
    empty = "Energy is known only when every device reports its power." if unknown else "Nothing has been recorded."
    lines = chart(series[::-1], width - 4, height - 2, x[axis], metric_axis(metric), empty)
    return box([(METRICS[metric], "bold"), (" against ", "muted"), (axis, "bold")], lines, width, height)


def _legend(traces: Sequence[Trace], width: int, height: int) -> list[Line]:
    def total(trace: Trace, field: str) -> float | None:
        return getattr(trace.rounds[-1], field) if trace.rounds else None

    def peak(trace: Trace) -> float | None:
        return round_.accuracy if (round_ := best(trace.rounds)) else None

    figures = [
        ("rounds", 6, 3, lambda trace: str(len(trace.rounds))),
        ("accuracy", 8, 0, lambda trace: words.percent(latest(trace.rounds, "accuracy"), 1)),
        ("best", 6, 5, lambda trace: words.percent(peak(trace), 1)),
        ("loss", 7, 6, lambda trace: words.number(latest(trace.rounds, "loss"))),
        ("traffic", 8, 2, lambda trace: words.size(total(trace, "bytes"))),
        ("energy", 8, 4, lambda trace: words.energy(total(trace, "energy"))),
        ("time", 9, 1, lambda trace: words.duration(total(trace, "time"))),
    ]
    names = widest(trace.label for trace in traces)
    columns: list[ListColumn[int]] = [
        ListColumn("", 4, lambda index, _: [(f"━━ {_tag(index)}", f"{_role(index)} bold")]),
        ListColumn(
            "run", min(max(3, names), width // 3), lambda i, _: say(traces[i].label), stretch=1, widest=names + 2
        ),
        *(
            ListColumn(title, room, lambda i, _, text=text: say(text(traces[i])), rank, numeric=True)  # type: ignore[misc]
            for title, room, rank, text in figures
        ),
        ListColumn("", 8, lambda index, _: say(traces[index].timing, traces[index].timing), rank=1),
    ]
    shape = table(columns, width)
    shown = len(traces) if len(traces) < height else max(1, height - 2)
    more = [say(f" and {len(traces) - shown} more runs", "muted")] * (shown < len(traces))
    return [shape.header or [], *(shape.draw(index, False)[0] for index in range(shown)), *more]


def _caveats(traces: Sequence[Trace], axis: str) -> list[Line]:
    if len(traces) == 1:
        return [say(" To overlay other runs, mark them under Runs.", "faint")]
    if axis == "time" and len(timings := sorted({trace.timing for trace in traces})) > 1:
        return [say(f" ! These runs mix {' and '.join(timings)} times.", "warning")]
    missing = [_tag(index) for index, trace in enumerate(traces) if trace.rounds and trace.rounds[-1].energy is None]
    return [say(f" ! Energy is not known throughout {', '.join(missing)}.", "warning")] * bool(
        axis == "energy" and missing
    )


def _role(index: int) -> str:
    return f"series{index % SERIES_COLOURS}"


def _tag(index: int) -> str:
    return ascii_uppercase[index % len(ascii_uppercase)]
