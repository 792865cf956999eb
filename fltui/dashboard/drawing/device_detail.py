"""Draws the panels of one device's page."""

from collections.abc import Sequence

from fltui.dashboard.drawing import gauges, words
from fltui.dashboard.drawing.axes import ROUND_AXIS, ChartAxis, time_axis
from fltui.dashboard.drawing.chart import ChartLine, chart
from fltui.dashboard.drawing.lanes import lane_or_fault, time_columns
from fltui.dashboard.drawing.lines import (
    Line,
    beside,
    box,
    centred,
    fit,
    join,
    length,
    named,
    say,
    shares,
    widest,
    wrap,
)
from fltui.dashboard.drawing.table import ListColumn, table
from fltui.dashboard.drawing.tiles import state_line
from fltui_core.common.units import format_rate
from fltui_core.watch.device_detail import DeviceDetail
from fltui_core.watch.frame import DeviceView, Notice
from fltui_core.watch.rounds import Point
from fltui_core.watch.timeline import Lane

DETAIL_LINES = 12


def detail_panels(
    device: DeviceView, detail: DeviceDetail, between_rounds: bool, window: str, width: int, height: int
) -> list[Line]:
    lines = _identity(device, detail, between_rounds, width)
    if error := detail.last_error:
        detail_lines = wrap(error.detail or "", width - 4, "muted")[-DETAIL_LINES:]
        error_lines = wrap(error.message, width - 4)[:DETAIL_LINES] + detail_lines
        lines += box(
            say(f"Last error, round {error.round}", "error bold"),
            error_lines,
            width,
            len(error_lines) + 2,
            border="error",
        )
    sensors = list(detail.history)
    across = 3 if width >= 150 and len(sensors) not in (2, 4) else 2 if width >= 60 else 1
    bands = [sensors[start : start + across] for start in range(0, len(sensors), across)]
    tall = min(24, max(8, (height - len(lines)) // (len(bands) + 2)))
    for band in bands:
        widths = zip(band, shares(width, len(band)), strict=True)
        lines += beside(*(_sensor(device, name, detail.history[name], window, room, tall) for name, room in widths))
    if width >= 120:
        third = width // 3
        lines += beside(_rounds(detail, width - third, tall), _train_times(detail, third, tall))
        tall = min(24, max(8, height - len(lines)))
        return lines + beside(_log(detail, width - third, tall), _labels(detail, third, tall))
    lines += _rounds(detail, width, tall)
    if width >= 60:
        lines += beside(_train_times(detail, width // 2, tall), _labels(detail, width - width // 2, tall))
    else:
        lines += _train_times(detail, width, tall) + _labels(detail, width, tall)
    return lines + _log(detail, width, max(3, len(detail.log) + 2))


def _identity(device: DeviceView, detail: DeviceDetail, between_rounds: bool, width: int) -> list[Line]:
    facts = detail.facts
    hardware = detail.facts["hardware"]
    profile = detail.facts["profile"]
    board = [
        hardware.get("board") if facts["host"] or not hardware.get("cores") else None,
        facts["host"] or "on this machine",
        facts["host"] and hardware.get("cores") and f"{hardware['cores']} cores",
        words.size((facts["host"] and hardware.get("memory_bytes")) or profile["memory"]),
        facts["processor"],
        f"{profile['gflops']:.3g} GFLOPS and {format_rate(profile['down'])} ({profile['basis']})",
    ]
    work = [
        device.model,
        device.parameters and f"{words.count(device.parameters)} parameters",
        detail.samples and words.several(detail.samples, "sample"),
        device.clients != 1 and words.several(device.clients, "client"),
        facts["startup_s"] and f"started in {words.duration(facts['startup_s'])}",
    ]
    state = state_line(device, min(60, width - 4), between_rounds)
    if device.detail:
        state = join([words.state(device.state), say(device.detail)])
    body = [state, *_listed(work, width - 4), *_listed(board, width - 4)]
    title = named(device.name, "accent bold")
    footer = words.marks(device.marks, True)
    return box(title, body, width, len(body) + 2, say(device.type, "muted"), footer)


def _listed(facts: Sequence[object], width: int) -> list[Line]:
    """Draws the facts that are known, on as many lines as they need."""
    lines: list[Line] = []
    for fact in (say(str(fact), "muted") for fact in facts if fact):
        if lines and length(lines[-1]) + 3 + length(fact) <= width:
            lines[-1] = join([lines[-1], fact], " · ")
        else:
            lines.append(fact)
    return lines


def _sensor(device: DeviceView, name: str, points: list[Point], window: str, width: int, height: int) -> list[Line]:
    sensor = gauges.SENSORS[name]
    x = time_axis(points[0][0], points[-1][0])
    y = ChartAxis(sensor.format, sensor.low, sensor.high, finest=0.01 if name == "battery" else 0.1)
    lines = chart([ChartLine(points, name)], width - 4, height - 2, x, y)
    now = (device.conditions._asdict() | (device.samples[-1] if device.samples else {})).get(name)
    title = join([say(sensor.title, "bold"), say(sensor.format(now), name) if now is not None else []], " ")
    return box(title, lines, width, height, say(window, "muted"))


def _rounds(detail: DeviceDetail, width: int, height: int) -> list[Line]:
    shown = detail.lanes[: height - 3]
    longest = max((lane.round_s for _, lane in shown), default=1)
    columns: list[ListColumn[tuple[int, Lane]]] = [
        ListColumn("round", 5, lambda row, _: say(str(row[0])), numeric=True),
        ListColumn("", 10, lambda row, room: lane_or_fault(row[1], room, longest), stretch=1),
        *time_columns(lambda row: row[1], width),
    ]
    shape = table(columns, width - 2)
    lines = [line[1:-1] for line in (shape.header or [], *(shape.draw(row, False)[0] for row in shown))]
    body = lines if shown else centred("No round has ended yet.", width - 4, height - 2)
    return box(say("Rounds", "bold"), body, width, height, gauges.phase_legend())


def _train_times(detail: DeviceDetail, width: int, height: int) -> list[Line]:
    y = time_axis(0, max((seconds for _, seconds in detail.train_times), default=1))
    lines = chart([ChartLine(detail.train_times, "train")], width - 4, height - 2, ROUND_AXIS, y)
    return box(say("Training time", "bold"), lines, width, height, say("by round", "muted"))


def _labels(detail: DeviceDetail, width: int, height: int) -> list[Line]:
    """Draws the samples per class: as labelled horizontal bars if there is a line for each, or else as columns."""
    labels = detail.labels
    inner = width - 4
    rows = height - 2
    most = max((amount for _, amount in labels), default=0)
    if not most:
        body = centred("Its labels are not recorded.", inner, rows)
    elif len(labels) <= rows:
        names = min(inner // 3, widest(name for name, _ in labels)) + 1
        digits = len(f"{most:,}") + 1
        body = [
            [*fit(say(name), names), *gauges.bar(n / most, inner - names - digits, "accent"), (f"{n:{digits},}", "")]
            for name, n in labels
        ]
    else:
        merged = -(-len(labels) // max(1, inner))
        column_width = max(1, inner // len(labels))
        sums = [sum(amount for _, amount in labels[i : i + merged]) for i in range(0, len(labels), merged)]
        drawn = gauges.columns([amount or None for amount in sums], 0, max(sums), rows - 1)
        body = [
            [("".join((glyph * max(1, column_width - 1)).ljust(column_width) for glyph in row), "accent")]
            for row in drawn
        ]
        named = [span for name, _ in labels for span in fit(say(name[: column_width - 1], "muted"), column_width)]
        body.append(named if column_width > 1 else say(f"{words.several(merged, 'label')} a column", "muted"))
    present = sum(amount > 0 for _, amount in labels)
    corner = say(f"{present} of {len(labels)}, most {most:,}", "muted") if most else None
    return box(say("Labels", "bold"), body, width, height, corner)


def _log(detail: DeviceDetail, width: int, height: int) -> list[Line]:
    lines = [_log_line(notice) for notice in detail.log] or [say("Nothing to report.", "muted")]
    return box(say("Log", "bold"), lines, width, height, say("newest first", "muted"))


def _log_line(notice: Notice) -> Line:
    return [(f"round {notice.round:<4}", "muted"), *words.level(notice.level), (" ", ""), *say(notice.message)]
