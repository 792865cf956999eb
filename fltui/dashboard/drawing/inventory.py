"""Draws the Inventory page: a row for each device, the details of one, and the first steps when there is none."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import TYPE_CHECKING

from fltui.dashboard.drawing import gauges, words
from fltui.dashboard.drawing.lines import Line, first_fitting, fit, join, named, say, widest, wrap
from fltui.dashboard.drawing.table import ListColumn, Shape, table

if TYPE_CHECKING:
    from fltui_core.watch.inventory_status import DeviceStatus, LastCommand

_STATES = {
    "up": ("●", "good"),
    "in use": ("◆", "accent"),
    "connecting": ("◌", "muted"),
    "new key": ("?", "warning"),
    "no login": ("!", "warning"),
    "down": ("✗", "error"),
    "failed": ("✗", "error"),
    "emulated": ("○", "muted"),
    "unwatched": ("·", "muted"),
}
_STATUSES = {"working": ("◌", "accent"), "ok": ("✓", "good"), "warning": ("!", "warning"), "failed": ("✗", "error")}
_FIRST_STEPS = {
    "add": "Add a board, or the hosts of your SSH config.",
    "doctor": "Check the boards, trust their host keys and find their types.",
    "deploy": "Install what they lack.",
    "new": "Start a run.",
}
_WIDE = 140  # From this width on, the load is also a bar.


def rows(entries: Sequence["DeviceStatus"], marked: Container[str], width: int) -> Shape["DeviceStatus"]:
    def text(title: str, rank: int, role: str = "muted") -> ListColumn["DeviceStatus"]:
        room = widest([title, *(_facts(entry)[title] for entry in entries)])
        return ListColumn(title, min(width // 5, room) + 1, lambda entry, _: named(_facts(entry)[title], role), rank)

    def sensor(title: str, name: str, rank: int) -> ListColumn["DeviceStatus"]:
        return ListColumn(title, 5, lambda entry, _: _reading(entry, name), rank, numeric=True)

    columns: list[ListColumn[DeviceStatus]] = [
        ListColumn("", 1, lambda entry, _: say("✓" if entry.device.name in marked else "", "accent bold")),
        *(text("device", 0, "bold"), text("type", 1)),
        *([text("host", 3)] if any(_facts(entry)["host"] not in ("", entry.device.name) for entry in entries) else []),
        *([text("tags", 4)] if any(entry.device.tags for entry in entries) else []),
        ListColumn("now", 12, lambda entry, _: _state(entry.live.state)),
        *([ListColumn("", 12, _load_bar, 5)] if width >= _WIDE else []),
        *(sensor("cpu", "cpu_pct", 0), sensor("mem", "mem_pct", 2), sensor("temp", "temp_c", 0)),
        ListColumn(" last check", min(width // 4, 60), lambda entry, _: [(" ", ""), *_outcome(entry.last)], stretch=1),
    ]
    return table(columns, width)


def tally(entries: Sequence["DeviceStatus"], width: int) -> Line:
    """Counts the devices in each state and, if there is room, those with each result."""
    states = Counter(entry.live.state for entry in entries)
    results = Counter(entry.last.status for entry in entries)
    now = _counts(states, _STATES)
    return first_fitting(width, join([now, _counts(results, _STATUSES)], "  │  "), now)


def selected_line(entry: "DeviceStatus | None", details_key: str, width: int, height: int) -> list[Line]:
    """Draws the most urgent fact about the device under the cursor."""
    if not entry:
        return []
    live = entry.live
    if entry.last.status in ("working", "failed"):
        fact = _outcome(entry.last)
    elif live.state == "new key":
        fact = say(live.fix, "warning")
    elif live.reason:
        fact = say(live.reason, _STATES[live.state][1])
    elif live.vitals.holder:
        fact = say(f"In use by {live.vitals.holder}")
    else:
        fact = _outcome(entry.last)
    hint = [(f" {details_key} ", "accent"), ("details ", "muted")]
    room = width - len(details_key) - 10
    return [[*fit([(" ", ""), *say(entry.device.name, "bold"), ("  ", ""), *fact], room), *hint]]


def findings(entry: "DeviceStatus", width: int, height: int) -> list[Line]:
    live = entry.live
    readings = (say(f"{gauges.SENSORS[name].title} ", "muted") + _reading(entry, name) for name in _sensors(entry))
    lines = [line for title, fact in _facts(entry).items() for line in _labelled(title, fact, width)]
    lines.append([("now     ", "muted"), *join([_state(live.state), *readings])])
    lines += _labelled("used by", live.vitals.holder or "", width)
    if live.reason:
        lines += _problem(live.reason, live.fix, _STATES[live.state][1], width)
    last = entry.last
    lines += [[], *wrap(f"{last.name.title()}: {last.text or last.status}" if last.name else "Not checked yet.", width)]
    for problem in last.problems:
        if problem.message != live.reason:
            lines += _problem(problem.message, problem.fix, problem.severity, width)
    return lines


def first_steps(key_of: Callable[[str], str], read_only: bool, width: int, height: int) -> list[Line]:
    """Says what to do while there are no devices. `key_of` returns the key that is bound to an action."""
    room = min(width - 4, 68)
    lines = [say("There are no devices yet.", "bold"), []]
    if read_only:
        lines += wrap("This dashboard is read-only. Add a board with\n  fltui devices add NAME --host HOST", room)
    else:
        lines += [[(f"{key_of(action):>3}  ", "accent bold"), *say(step)] for action, step in _FIRST_STEPS.items()]
        advice = f"Press {key_of('add')} to begin. With no board at hand, press {key_of('new')} and choose demo, "
        lines += [[], *wrap(f"{advice}which runs on simulated boards.", room, "muted")]
    margin = [(" " * ((width - room) // 2), "")]
    return [*([] for _ in range((height - len(lines)) // 2)), *(margin + line for line in lines)]


def _facts(entry: "DeviceStatus") -> dict[str, str]:
    device = entry.device
    host = f"{device.host} port {device.port}" if device.host and device.port else device.host
    return {"device": device.name, "type": device.type, "host": host or "", "tags": ",".join(device.tags)}


def _state(name: str) -> Line:
    glyph, role = _STATES[name]
    return say(f"{glyph} {name}", role)


def _counts(counts: Counter[str], looks: dict[str, tuple[str, str]]) -> Line:
    return join(say(f"{glyph} {counts[name]} {name}", role) for name, (glyph, role) in looks.items() if counts[name])


def _sensors(entry: "DeviceStatus") -> list[str]:
    return [name for name in ("cpu_pct", "mem_pct", "temp_c") if getattr(entry.live.vitals, name) is not None]


def _reading(entry: "DeviceStatus", name: str) -> Line:
    value = getattr(entry.live.vitals, name)
    if value is None:
        return say(words.MISSING, "faint")
    sensor = gauges.SENSORS[name]
    return say(sensor.format(value), "error bold" if value >= sensor.alarm else "")


def _load_bar(entry: "DeviceStatus", width: int) -> Line:
    load = entry.live.vitals.cpu_pct
    return [] if load is None else gauges.bar(load / 100, width, "cpu_pct")


def _outcome(last: "LastCommand") -> Line:
    if not last.name:
        return say("not checked", "faint")
    glyph, role = _STATUSES[last.status]
    return [(f"{glyph} ", f"{role} bold"), *(say(last.problems[0].message, role) if last.problems else say(last.text))]


def _labelled(title: str, text: str, width: int) -> list[Line]:
    return [[(f"{'' if row else title:<8}", "muted"), *line] for row, line in enumerate(wrap(text, width - 8))]


def _problem(message: str, fix: str, role: str, width: int) -> list[Line]:
    return [[], *wrap(message, width, role), *wrap(fix and f"Fix: {fix}", width)]
