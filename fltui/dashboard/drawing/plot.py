"""Draws learning curves in a panel, with the axis, smoothing, scales and cursor that the user has chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.axes import ROUND_AXIS, ChartAxis, metric_axis, time_axis
from fltui.dashboard.drawing.chart import ChartLine, chart
from fltui.dashboard.drawing.lines import Line, box, fit, join, length, say
from fltui.dashboard.palette import SERIES_COLOURS
from fltui_core.device.scoring.metrics import Metric
from fltui_core.watch.plotting import smoothed
from fltui_core.watch.rounds import AXES, Point

SMOOTHINGS = (1, 3, 9, 25)  # how many points are averaged
NO_ENERGY = "Energy is known only when every device reports its power."


@dataclass(frozen=True)
class PlotOptions:
    axis: str = AXES[0]
    smoothing: int = 1
    log_x: bool = False
    log_y: bool = False
    cursor: float | None = None  # in the axis' own unit

    @property
    def cursor_text(self) -> str:
        """Where the cursor stands, as the title of a column of its readings."""
        if self.axis == "round":
            return f"at round {self.cursor:.0f}"
        formats = {"time": words.duration, "bytes": words.size, "energy": words.energy}
        return f"at {formats[self.axis](self.cursor)}"


class PlotLine(NamedTuple):
    points: Sequence[Point]
    role: str
    tag: str
    deviations: Sequence[Point] = ()


class Plot(NamedTuple):
    title: str
    against: str
    place: tuple[int, int]  # its number among the charts that the user can step through, and how many there are
    metric: Metric
    lines: Sequence[PlotLine]  # The last is drawn on top.
    targets: Sequence[float]
    empty: str  # what to say if no line has a point
    task: str = ""  # if it needs saying
    remarks: Sequence[str] = ()


def plot_panel(plot: Plot, options: PlotOptions, width: int, height: int) -> list[Line]:
    lines = [_chart_line(line, plot.metric, options.smoothing) for line in plot.lines]
    end = max((line.points[-1][0] for line in lines if line.points), default=1)
    y = metric_axis(plot.metric)._replace(log=options.log_y)
    body = chart(lines, width - 4, height - 2, _x_axis(options, end), y, plot.empty, plot.targets, options.cursor)
    place = say("{}/{}".format(*plot.place), "muted")
    return box(_title(plot, width - length(place) - 7), body, width, height, place, _notes(plot, options))


def target_note(metric: Metric, target: float) -> str:
    return f"⠂⠂ target {metric_axis(metric).format(target)}"


def series_role(index: int) -> str:
    return f"series{index % SERIES_COLOURS}"


def series_tag(index: int) -> str:
    return ascii_uppercase[index % len(ascii_uppercase)]


def _chart_line(line: PlotLine, metric: Metric, smoothing: int) -> ChartLine:
    points = smoothed(line.points, smoothing)
    if not line.deviations:
        return ChartLine(points, line.role, line.tag)
    pairs = zip(points, smoothed(line.deviations, smoothing), strict=True)
    band = [(x, y - deviation, y + deviation) for (x, y), (_, deviation) in pairs]
    if metric.share:
        band = [(x, max(low, 0.0), min(high, 1.0)) for x, low, high in band]
    return ChartLine(points, line.role, line.tag, band)


def _x_axis(options: PlotOptions, end: float) -> ChartAxis:
    axes = {
        "round": ROUND_AXIS,
        "time": ChartAxis(words.duration) if options.log_x else time_axis(0, end),
        "bytes": ChartAxis(words.size, 0),
        "energy": ChartAxis(words.energy, 0),
    }
    return axes[options.axis]._replace(log=options.log_x)


def _title(plot: Plot, width: int) -> Line:
    """Names the series and the axis. A long name is cut first."""
    name = say(plot.title, "bold")
    rest = [(" against ", "muted"), (plot.against, "bold")]
    if plot.task:
        rest = say(f" ({plot.task})") + rest
    return fit(name, min(length(name), max(24, width - length(rest)))) + rest


def _notes(plot: Plot, options: PlotOptions) -> Line:
    notes = [say(remark, "warning") for remark in plot.remarks]
    if options.smoothing > 1:
        notes.append(say(f"smoothed over {options.smoothing}", "accent"))
    logs = [name for name, is_log in (("x", options.log_x), ("y", options.log_y)) if is_log]
    if logs:
        notes.append(say(f"log {' and '.join(logs)}", "accent"))
    notes += [say(target_note(plot.metric, target), "muted") for target in plot.targets]
    if any(line.deviations for line in plot.lines):
        notes.append(say("band ±1 SD of seeds", "muted"))
    return join(notes, " · ")
