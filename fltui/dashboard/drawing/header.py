"""Draws the two lines at the top of every page: the tabs, and the run's progress."""

from typing import NamedTuple

from fltui.dashboard.drawing import gauges, words
from fltui.dashboard.drawing.lines import Line, first_fitting, fit, join, length, say, spread, tinted
from fltui_core.watch.frame import Frame

PAGES = ("fleet", "timeline", "curves", "events", "runs", "inventory")
BRAND = " fltui "


class Progress(NamedTuple):
    before: Line
    bar: Line
    after: Line


def tabs(page: str, width: int) -> list[Line]:
    """Draws a tab for each of PAGES. On a narrow terminal only the current tab shows its name."""
    named = width >= 72
    return [
        [(f" {number} ", "tab bold" if name == page else "accent")]
        + [(f"{name.title()} ", "tab bold" if name == page else "muted")] * (named or name == page)
        for number, name in enumerate(PAGES, 1)
    ]


def tab_line(page: str, run_id: str, read_only: bool, width: int) -> Line:
    left = [(BRAND, "brand bold"), *(span for tab in tabs(page, width) for span in tab)]
    help_, locked = [("? ", "accent"), ("help ", "muted")], say("read-only ", "warning") * read_only
    choices = join([say(run_id, "muted"), locked, help_]), join([locked, help_], " "), locked
    return tinted(spread(left, first_fitting(width - length(left) - 1, *choices), width), "bar")


def progress(frame: Frame, speed: float | None, width: int) -> Progress:
    """Draws the run's status, progress bar and times. `speed` is the replay speed, or None if no replay is playing."""
    planned, timing = frame.summary["rounds"], frame.summary["timing"]
    if frame.position is None:
        status = words.status(frame.summary["status"])
    else:
        status = say("‖ paused" if speed is None else f"▶ replay {speed:g}/s", "warning")
    name = say(frame.summary["name"], "bold")
    name = fit(name, min(length(name), max(12, width // 6)))
    counter = [("round ", "muted"), (f"{frame.round:>{len(str(planned))}}", "bold"), (f"/{planned} ", "muted")]
    before = [(" ", ""), *first_fitting(width // 2, *(join([status, n, counter]) for n in (name, [])))]
    clock = say(words.duration(frame.time)) if frame.time else []
    remark = " left (real time)" if timing == "modelled" else " left"
    left = [(words.duration(frame.seconds_left), "bold"), (remark, "muted")] if frame.seconds_left is not None else []
    kind = [(timing, f"{timing} bold"), (" times ", "muted")]
    choices = [clock, left, kind], [left or clock, kind], [kind]
    after = first_fitting(width - length(before) - 8, *([(" ", ""), *join(choice)] for choice in choices))
    done = len(frame.rounds) if frame.position is None else frame.position
    role = "accent" if frame.position is None else "warning"
    return Progress(before, gauges.bar(done / planned, width - length(before) - length(after), role), after)
