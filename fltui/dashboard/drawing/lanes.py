"""Draws a round as bars: one for each device, below the mean of each device type."""

from collections.abc import Callable, Sequence
from functools import partial

from fltui.dashboard.drawing import gauges, words
from fltui.dashboard.drawing.axes import ROUND_AXIS, ruler, time_axis
from fltui.dashboard.drawing.chart import ChartLine, chart
from fltui.dashboard.drawing.lines import Line, box, first_fitting, fit, length, named, say, spread, widest
from fltui.dashboard.drawing.table import ListColumn, Shape, arrange_columns, table
from fltui_core.watch.notices import NOTABLE_WAIT, about_waiting
from fltui_core.watch.rounds import Round
from fltui_core.watch.timeline import PHASES, Lane, RoundTimeline


def lane_rows(timeline: RoundTimeline, until: float, width: int, height: int) -> Shape[Lane]:
    """Returns the shape of the timeline's rows. `until` is how many seconds of the round have been replayed."""
    names = max(8, widest([*timeline.lanes, *(lane.name for lane in timeline.by_type)]) + 2)

    def name(lane: Lane, room: int) -> Line:
        slowest = lane.name == timeline.straggler
        marks = ("slowest",) if slowest else ()
        return spread(named(lane.name, "slowest bold" if slowest else ""), words.marks(marks, False), room)

    def columns(title: str) -> list[ListColumn[Lane]]:
        return [
            ListColumn("device", min(26, names), name),
            ListColumn(title, 10, partial(lane_or_fault, until=until), stretch=1),
            *time_columns(lambda lane: lane, width),
        ]

    room = next((room for column, room in arrange_columns(columns(""), width - 1) if column.stretch), 0)
    seconds = timeline.round.seconds or 1
    rows = table(columns(ruler(time_axis(0, seconds), 0, seconds, room)), width)
    if height > 2 * (len(timeline.lanes) + 1) and len(timeline.lanes) <= 2 * len(timeline.by_type):
        return Shape(width, 2, lambda lane, selected: [fit([], width), *rows.draw(lane, selected)], rows.header)
    return rows


def time_columns(lane_of: Callable, width: int) -> list[ListColumn]:
    """Returns columns for the seconds in each phase, if there is room, and for the share of time spent waiting."""

    def seconds(phase: str, item: object, _: int) -> Line:
        lane = lane_of(item)
        return say(words.duration(lane.seconds(phase)) if lane.seconds(phase) else "")

    def idle(item: object, _: int) -> Line:
        lane = lane_of(item)
        role = "wait bold" if lane.waiting_share >= NOTABLE_WAIT else "muted"
        return say(words.percent(lane.waiting_share), role) if lane.seconds("wait") else []

    phases = PHASES if width >= 110 else ("train",) if width >= 50 else ()
    timed = [ListColumn(phase, 9, partial(seconds, phase), rank=2, numeric=True) for phase in phases]
    return [*timed, ListColumn("idle", 4, idle, rank=1, numeric=True)]


def lane_or_fault(lane: Lane, room: int, seconds: float | None = None, until: float = float("inf")) -> Line:
    """Draws a lane's bar, with the reason if the device took no part or its task did not succeed."""
    bar = gauges.lane_bar(lane, room, seconds, until)
    if lane.status == "ok":
        return bar
    if lane.status in ("unused", "unknown"):
        text = "took no part" if lane.status == "unused" else "no reply on record"
        return say(f"{text}: {lane.error}" if lane.error else text, "faint")
    drawn = bar[:-1] if bar and not bar[-1][1] else bar
    fault = say(f"✗ {lane.status}", "error")
    line = [*fit(drawn, min(length(drawn), room - length(fault))), *fault]
    if lane.error and length(drawn) < room // 2 and room - length(line) >= min(len(lane.error) + 2, 40):
        line += say(f": {lane.error}", "muted")
    return line


def round_times(rounds: Sequence[Round], width: int, height: int) -> list[Line]:
    points = [(round_.round, round_.seconds) for round_ in rounds]
    y = time_axis(0, max((seconds for _, seconds in points), default=1))
    lines = chart([ChartLine(points, "accent")], width - 4, height - 2, ROUND_AXIS, y)
    return box(say("Length of each round", "bold"), lines, width, height)


def headline(timeline: RoundTimeline, timing: str, width: int, height: int) -> list[Line]:
    title = [(f" Round {timeline.round.round}", "bold"), (f" took {words.duration(timeline.round.seconds)}", "")]
    idle = list(title)
    if timeline.by_type:
        idle.append((f", devices idle for {words.percent(timeline.waiting_share)}", ""))
    legend = [*gauges.phase_legend(), (" ", "")]
    room = width - length(legend) - 1
    first = spread(first_fitting(room, [*idle, (f" ({timing})", "muted")], idle, title), legend, width)
    finding = about_waiting(timeline)
    return [first, [(" ", ""), *words.level("info"), (" ", ""), *say(finding)] if finding else []]
