"""Says in plain sentences what deserves attention at one moment."""

from collections.abc import Iterator, Sequence

from fltui_core.common.units import format_duration
from fltui_core.common.words import some_of
from fltui_core.store.reader import Row
from fltui_core.watch.frame import HOT_C, DeviceView, Notice
from fltui_core.watch.stragglers import Stragglers
from fltui_core.watch.timeline import Timeline

LONGEST_STREAK = 100  # Longer ones are not counted out.
NOTABLE_WAIT = 0.3

_CONDITIONS = {  # of one device, and of several
    "under-voltage": ("is short of power (under-voltage)", "are short of power (under-voltage)"),
    "throttled": ("is throttled", "are throttled"),
    "hot": (f"is at {HOT_C:.0f} °C or more", f"are at {HOT_C:.0f} °C or more"),
    "behind-pace": ("cannot keep its type's pace on this machine", "cannot keep their types' pace on this machine"),
}


def about_run(summary: Row, round_: int) -> Iterator[Notice]:
    if summary["status"] == "interrupted":
        yield Notice(round_, "error", "The run's process ended without a word. It can be resumed.")
    elif summary["status"] == "failed":
        yield Notice(round_, "error", f"The run failed: {summary['error']}")


def about_devices(
    devices: Sequence[DeviceView], timeline: Timeline | None, stragglers: Stragglers, round_: int
) -> Iterator[Notice]:
    lost = [device for device in devices if device.state == "lost"]
    if len(lost) == 1:
        yield Notice(round_, "error", f"{lost[0].name} is lost. {lost[0].detail or ''}".strip(), lost[0].name)
    elif lost:
        yield Notice(round_, "error", f"{name_some([device.name for device in lost])} are lost.")
    if timeline and (failed := [device.name for device in devices if "failed" in device.marks]):
        yield Notice(round_, "error", f"{name_some(failed)} gave no usable update in round {timeline.round.round}.")
    if timeline and (late := [device.name for device in devices if "late" in device.marks]):
        yield Notice(round_, "warning", f"Round {timeline.round.round} closed without {name_some(late)}.")
    slowest = next((device for device in devices if "slowest" in device.marks), None)
    excuse = next((mark for mark in _CONDITIONS if slowest and mark in slowest.marks), None)
    if timeline and slowest and excuse:
        held_up = _held_up(stragglers.streak(timeline.round.round, LONGEST_STREAK), timeline)
        yield Notice(round_, "warning", f"{slowest.name} {_CONDITIONS[excuse][0]} and {held_up}.", slowest.name)
    for mark, (one, several) in _CONDITIONS.items():
        names = [d.name for d in devices if mark in d.marks and not (d is slowest and mark == excuse)]
        if names:
            yield Notice(round_, "warning", f"{name_some(names)} {one if len(names) == 1 else several}.")
    if timeline and slowest and not excuse:
        yield Notice(round_, "info", _blame(slowest, timeline, stragglers), slowest.name)
    if timeline and (waiting := about_waiting(timeline)):
        yield Notice(round_, "info", waiting)


def about_waiting(timeline: Timeline) -> str | None:
    """The cost of a mixed fleet, if this round shows one."""
    if len(timeline.by_type) < 2 or not timeline.straggler:
        return None
    slow, fast = timeline.by_type[0], timeline.by_type[-1]
    if fast.waiting_share - slow.waiting_share < NOTABLE_WAIT:
        return None
    waited = f"{fast.waiting_share:.0%} of the round ({format_duration(fast.seconds('wait'))})"
    return f"{fast.type} boards sat idle for {waited}, waiting for {timeline.lanes[timeline.straggler].type}."


def name_some(names: Sequence[str]) -> str:
    if len(names) > 3:
        return some_of(names, 2)
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _blame(slowest: DeviceView, timeline: Timeline, stragglers: Stragglers) -> str:
    """Names the type when its boards take turns at being last."""
    number, types = timeline.round.round, {name: lane.type for name, lane in timeline.lanes.items()}
    own, shared = stragglers.streak(number, LONGEST_STREAK), stragglers.streak(number, LONGEST_STREAK, types)
    if own < 3 <= shared and len(timeline.by_type) > 1:
        return f"{slowest.type} boards {_held_up(shared, timeline)}, last of all {slowest.name}."
    return f"{slowest.name} {_held_up(own, timeline)}."


def _held_up(rounds: int, timeline: Timeline) -> str:
    if rounds >= LONGEST_STREAK:
        return f"held up the last {rounds} rounds or more"
    return f"held up the last {rounds} rounds" if rounds > 1 else f"held up round {timeline.round.round}"
