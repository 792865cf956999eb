"""Draws the panels above the fleet: the model's progress, the run's costs, and what needs attention."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from fltui.dashboard.drawing import gauges, words
from fltui.dashboard.drawing.axes import ROUND_AXIS, metric_axis
from fltui.dashboard.drawing.chart import ChartLine, chart
from fltui.dashboard.drawing.lines import (
    Line,
    beside,
    box,
    first_fitting,
    fit,
    indented,
    join,
    length,
    say,
    shares,
    spread,
    widest,
    wrap,
)
from fltui.dashboard.drawing.plot import target_note
from fltui_core.store.reader import Row
from fltui_core.watch.frame import DeviceView, Frame, MainCurves, Notice
from fltui_core.watch.rounds import Round, typical_seconds
from fltui_core.watch.run_list import describe
from fltui_core.watch.series import Curve
from fltui_core.watch.timeline import RoundTimeline

SHORTEST = 7
FIGURES_WIDTH = 40
NOTICES_BESIDE = 136  # From this width the notices have a separate panel.
EVENTS_BESIDE = 200  # From this width the events have a panel beside those, and otherwise below them.
WITH_EVENTS = 11  # the height that the latter needs


class Figure(NamedTuple):
    label: str
    long_label: str  # for when it has a line to itself
    text: str
    role: str = ""


class Overview(NamedTuple):
    """The parts of a frame that the panels show. They change far less often than its devices do."""

    rounds: Sequence[Round]
    curves: MainCurves
    scenario: Row
    timeline: RoundTimeline | None
    notices: Sequence[Notice]
    charge: str
    events: Sequence[Notice]  # newest first

    @classmethod
    def of(cls, frame: Frame, events: Sequence[Notice]) -> Self:
        return cls(
            frame.rounds, frame.curves, frame.scenario, frame.timeline, frame.notices, fleet_charge(frame), events
        )


def overview(shown: Overview, width: int, height: int) -> list[Line]:
    rounds, curves, scenario, timeline, notices, charge, events = shown
    below = 0 if width >= NOTICES_BESIDE else 1 if height < 8 else 2 if height < 14 else 3
    height -= below
    figures_width = width if width < FIGURES_WIDTH + 24 else FIGURES_WIDTH
    events_width = width // 4 if width >= EVENTS_BESIDE else 0
    findings_width = 0 if below else width // 5 if events_width else width // 3
    room = width - figures_width - findings_width - events_width
    facts = figures(rounds, curves, timeline, height - 2)
    facts += [[], *_settings(scenario)] if height - 2 >= len(facts) + 3 else _settings(scenario)
    remarks = ((curves.scored_models, "warning"), (charge, "battery"))
    footer = join((say(text, role) for text, role in remarks if text), " · ")
    panels = [box(say(describe(scenario), "bold"), facts, figures_width, height, footer=footer)]
    loss = curves.loss if _has_separate_loss(curves) else curves.training_loss
    charts = [(curves.headline, "headline"), (loss, "loss")][: (room > 0) + (room >= 76)]
    for (curve, role), across in zip(charts, shares(room, len(charts)), strict=True):
        panels.append(_chart_panel(curve, rounds, role, across, height))
    if events_width:
        panels += [_findings(timeline, notices, findings_width, height), _events(events, events_width, height)]
    elif findings_width and height >= WITH_EVENTS:
        lower = height // 2 if height < 16 else height // 3
        panels.append(
            _findings(timeline, notices, findings_width, height - lower) + _events(events, findings_width, lower)
        )
    elif findings_width:
        panels.append(_findings(timeline, notices, findings_width, height))
    return beside(*panels) + _notice_strip(notices, width, below)


def figures(rounds: Sequence[Round], curves: MainCurves, timeline: RoundTimeline | None, height: int) -> list[Line]:
    """Draws the run's main numbers, one per line if `height` allows and otherwise two per line."""
    last = rounds[-1] if rounds else None
    headline, loss, training_loss, _ = curves
    metric = headline.series.metric
    loss_label = loss.series.title.lower()
    cells = [
        Figure(metric.label, metric.label, words.score(metric, headline.last), "headline bold"),
        Figure("best", f"best {metric.label}", words.score(metric, headline.best)),
        Figure("loss", loss_label, words.score(loss.series.metric, loss.last), "loss bold"),
        Figure("train", "training loss", words.score(training_loss.series.metric, training_loss.last)),
        Figure("a round", "a round", words.duration(typical_seconds(rounds))),
        Figure("idle", "devices idle", words.percent(timeline.waiting_share if timeline else None)),
        Figure("traffic", "traffic", words.size(last.bytes if last else None)),
        Figure("energy", "energy", words.energy(last.energy if last else None)),
    ]
    if height >= len(cells):
        labels = min(max(15, widest(cell.long_label for cell in cells)), 24)
        return [[*fit(say(cell.long_label, "muted"), labels), (" ", ""), (cell.text, cell.role)] for cell in cells]
    return [_pair(first, second) for first, second in zip(cells[::2], cells[1::2], strict=True)]


def _pair(first: Figure, second: Figure) -> Line:
    """Draws two figures on a line, in columns if they fit. Otherwise the first label is cut, and never a number."""
    label = say(first.label, "muted")
    value = (first.text, first.role)
    other = (second.text, second.role)
    if length(label) < 9 and len(first.text) < 11 and len(second.text) < 10:
        return [*fit(label, 9), *fit([value], 11), (f"{second.label:<7}", "muted"), other]
    rest = [(" ", ""), value, (f"  {second.label} ", "muted"), other]
    return fit(label, min(length(label), FIGURES_WIDTH - 4 - length(rest))) + rest


def _has_separate_loss(curves: MainCurves) -> bool:
    """Whether the loss deserves a chart: it is not the headline, and is not missing from the run's evaluations."""
    return curves.loss.series != curves.headline.series and bool(curves.loss.readings or not curves.headline.readings)


def _chart_panel(curve: Curve, rounds: Sequence[Round], role: str, width: int, height: int) -> list[Line]:
    empty = "It could not be computed." if curve.readings else "Not evaluated yet."
    y = metric_axis(curve.series.metric)
    lines = chart([ChartLine(curve.points(rounds), role)], width - 4, height - 2, ROUND_AXIS, y, empty, curve.targets)
    return box(say(curve.series.title, "bold"), lines, width, height, say("by round", "muted"), _target(curve))


def _target(curve: Curve) -> Line:
    if curve.target is None:
        return []
    reached = curve.first_to_reach(curve.target)
    note = target_note(curve.series.metric, curve.target)
    return say(f"{note}, met in round {reached}", "good") if reached else say(f"{note}, not met", "muted")


def _settings(scenario: Row) -> list[Line]:
    train = scenario["train"]
    epochs = words.several(scenario["train"]["epochs"], "epoch")
    return [
        say(f"{scenario['engine']} engine, seed {scenario['seed']}", "muted"),
        say(f"{epochs}, batch {train['batch_size']}, lr {train['lr']:g}", "muted"),
    ]


def _findings(timeline: RoundTimeline | None, notices: Sequence[Notice], width: int, height: int) -> list[Line]:
    """Draws the notices and, if there is room, how each device type spent the last round above them."""
    messages = [line for notice in notices for line in notice_lines(notice, width - 4)] or [
        say("Nothing amiss.", "muted")
    ]
    lanes: list[Line] = []
    if timeline and timeline.by_type and height >= len(timeline.by_type) + 7:
        names = min(16, widest(lane.name for lane in timeline.by_type)) + 1
        bars = [
            [
                *fit(say(lane.name), names),
                *gauges.lane_bar(lane, width - names - 14),
                (f"{words.percent(lane.waiting_share):>5} idle", "muted"),
            ]
            for lane in timeline.by_type
        ]
        title = say(f"Round {timeline.round.round} by type", "bold")
        lanes = box(title, bars, width, len(bars) + 2, gauges.phase_legend())
    more = say("more in Events", "muted") if len(messages) > height - len(lanes) - 2 else None
    return lanes + box(say("Attention", "bold"), messages, width, height - len(lanes), more)


def _events(events: Sequence[Notice], width: int, height: int) -> list[Line]:
    digits = max((len(str(event.round)) for event in events), default=1)
    lines: list[Line] = []
    for event in events[:height]:
        first, *rest = notice_lines(event, width - 5 - digits)
        if lines and len(lines) + 1 + len(rest) > height - 2:
            break
        lines.append([(f"{event.round:>{digits}} ", "muted"), *first])
        lines += [[(" " * (digits + 1), ""), *line] for line in rest]
    body = lines or [say("Nothing has happened yet.", "muted")]
    return box(say("Events", "bold"), body, width, height, say("newest first", "muted"))


def notice_lines(notice: Notice, width: int) -> list[Line]:
    first, *rest = wrap(notice.message, width - 2) or [[]]
    return [[*words.level(notice.level), (" ", ""), *first], *([("  ", ""), *line] for line in rest)]


def state_counts(devices: Sequence[DeviceView], width: int) -> Line:
    """Draws how many devices are in each state or have each mark. The line also serves as the legend for the glyphs."""
    states = Counter(d.state for d in devices)
    marks = Counter(mark for d in devices for mark in d.marks)
    counts = [(glyph, states[name], name) for name, glyph in words.STATES.items() if states[name]]
    counts += [(glyph, marks[name], name) for name, (glyph, _) in words.MARKS.items() if marks[name]]
    choices = [
        join(
            [(f"{glyph} {n}", name), (f" {name}" if i < named else "", "muted")]
            for i, (glyph, n, name) in enumerate(counts)
        )
        for named in range(len(counts), -1, -1)
    ]
    return first_fitting(width, *choices)


def fleet_charge(frame: Frame) -> str:
    """Returns the devices' mean charge and how it is known, or nothing if they have no batteries."""
    if frame.mean_charge is None:
        return ""
    return f"mean charge {words.percent(frame.mean_charge)}, {frame.summary['batteries']['basis']}"


def _notice_strip(notices: Sequence[Notice], width: int, height: int) -> list[Line]:
    """Draws as many whole notices as there is room for, and counts the others."""
    if not height:
        return []
    if not notices:
        return [fit(say(" Nothing amiss.", "faint"), width)]
    for count in range(min(height, len(notices)), 0, -1):
        wrapped = [notice_lines(notice, width - 1) for notice in notices[:count]]
        lines = indented([line for notice in wrapped for line in notice], width, height)
        if count < len(notices):
            more = [(f" +{len(notices) - count} in Events ", "muted")]
            if length(lines[-1]) + length(more) >= width:
                lines.append([])
            lines[-1] = spread(lines[-1], more, width)
        if len(lines) <= height:
            return lines
    more = [(" more in Events ", "muted")]
    return [*lines[: height - 1], fit([*fit(lines[height - 1], width - length(more)), *more], width)]
