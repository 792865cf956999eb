"""The panels above the fleet: is the model learning, at what cost, and what needs attention."""

from collections import Counter
from collections.abc import Sequence

from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.chart import ROUND_AXIS, Series, chart, metric_axis
from fltui.dashboard.drawing.lines import Line, beside, box, first_fitting, fit, join, length, say, shares, wrap
from fltui_core.watch.catalogue import describe
from fltui_core.watch.frame import DeviceView, Notice
from fltui_core.watch.rounds import Round, best, curve, latest, typical_seconds

SHORTEST = 7
FIGURES_WIDTH = 40
NOTICES_BESIDE = 170  # From this width the notices have a panel of their own.


def overview(
    rounds: Sequence[Round], scenario: dict, idle: float | None, notices: Sequence[Notice], width: int, height: int
) -> list[Line]:
    below = 0 if width >= NOTICES_BESIDE else 1 if height < 10 else 2 if height < 14 else 3
    height -= below
    figures_width = FIGURES_WIDTH if width >= FIGURES_WIDTH + 24 else width
    notices_width = 0 if below else min(72, width // 3)
    room = width - figures_width - notices_width
    metrics = ("accuracy", "loss")[: (room > 0) + (room >= 76)]
    panels = [box(say(describe(scenario), "bold"), figures(rounds, idle, height - 2), figures_width, height)]
    for metric, across in zip(metrics, shares(room, len(metrics)), strict=True):
        lines = chart([Series(curve(rounds, metric), metric)], across - 4, height - 2, ROUND_AXIS, metric_axis(metric))
        panels.append(box(say(metric.title(), "bold"), lines, across, height, say("by round", "muted")))
    if notices_width:
        said = [line for notice in notices for line in notice_lines(notice, notices_width - 4)]
        panels.append(box(say("Attention", "bold"), said or [say("Nothing amiss.", "muted")], notices_width, height))
    return beside(*panels) + _notice_strip(notices, width, below)


def figures(rounds: Sequence[Round], idle: float | None, height: int) -> list[Line]:
    last, peak = rounds[-1] if rounds else None, best(rounds)
    cells = {
        "accuracy": (words.percent(latest(rounds, "accuracy"), 1), "accuracy bold"),
        "best": (words.percent(peak and peak.accuracy, 1), ""),
        "loss": (words.number(latest(rounds, "loss")), "loss bold"),
        "train": (words.number(latest(rounds, "train_loss")), ""),
        "a round": (words.duration(typical_seconds(rounds)), ""),
        "idle": (words.percent(idle), ""),
        "traffic": (words.size(last and last.bytes), ""),
        "energy": (words.energy(last and last.energy), ""),
    }
    if height >= len(cells):
        spelled = {"best": "best accuracy", "loss": "test loss", "train": "training loss", "idle": "devices idle"}
        return [[(f"{spelled.get(label, label):<16}", "muted"), value] for label, value in cells.items()]
    pairs = list(cells.items())
    return [
        [(f"{first:<9}", "muted"), *fit([value], 11), (f"{second:<7}", "muted"), other]
        for (first, value), (second, other) in zip(pairs[::2], pairs[1::2], strict=True)
    ]


def notice_lines(notice: Notice, width: int) -> list[Line]:
    first, *rest = wrap(notice.message, width - 2) or [[]]
    return [[*words.level(notice.level), (" ", ""), *first], *([("  ", ""), *line] for line in rest)]


def census(devices: Sequence[DeviceView], width: int) -> Line:
    """How many are in each state or bear each mark. It doubles as the key to the glyphs."""
    states, marks = Counter(d.state for d in devices), Counter(mark for d in devices for mark in d.marks)
    counts = [(glyph, states[name], name) for name, glyph in words.STATES.items() if states[name]]
    counts += [(glyph, marks[name], name) for name, (glyph, _) in words.MARKS.items() if marks[name]]
    spelled = join([(f"{glyph} {amount}", name), (f" {name}", "muted")] for glyph, amount, name in counts)
    return first_fitting(width, spelled, join([(f"{glyph} {amount}", name)] for glyph, amount, name in counts))


def _notice_strip(notices: Sequence[Notice], width: int, height: int) -> list[Line]:
    lines = [[(" ", ""), *words.level(notice.level), (" ", ""), *say(notice.message)] for notice in notices[:height]]
    if lines and len(notices) > height:
        more = [(f" +{len(notices) - height} in Events", "muted")]
        lines[-1] = [*fit(lines[-1], width - length(more) - 1), *more]
    return lines
