"""The Timeline page: how each device spent one round."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.canvas import Canvas
from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.lanes import headline, lane_rows, round_times
from fltui.dashboard.drawing.lines import Line, say
from fltui.dashboard.drawing.table import table
from fltui.dashboard.pages.base import NO_RUN, Browsing, Replaying
from fltui.dashboard.pages.device import DevicePage
from fltui.dashboard.pages.managing import Managing
from fltui.dashboard.view import View
from fltui_core.watch.timeline import Lane


class TimelinePage(Managing, Browsing[Lane], Replaying):
    TAB = "timeline"
    FILTER_HINT = "a name, type, model or mark"
    FIRST_TO_GO = ("export", "report", "stop", "resume")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left_square_bracket", "step(-1)", "Previous round", id="previous-round"),
        Binding("right_square_bracket", "step(1)", "Next", tooltip="Next round", id="next-round"),
        Binding("s", "sort", "Sort", tooltip="Slowest first, or not", id="sort"),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.slowest_first = True
        self._headline = Canvas("headline")
        self._round_times = Canvas()
        self._drawn: object = None

    def body(self) -> ComposeResult:
        yield self._headline
        listing, *rest = super().body()
        yield from (listing, self._round_times, *rest)

    def identify(self, item: Lane) -> str:
        return item.name

    def choose(self, item: Lane) -> None:
        if self._is_device(item):
            names = [lane.name for lane in self.listing.items if self._is_device(lane)]
            self.app.push_screen(DevicePage(self.view, item.name, names))

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._is_device(self.listing.current) if action == "choose" else super().offers(action, parameters)

    def _is_device(self, lane: Lane | None) -> bool:
        """The other lanes are the server's, and the means of the types."""
        timeline = self.view.frame.timeline if self.view.frame else None
        return bool(lane and timeline and lane.name in timeline.lanes)

    def draw(self) -> None:
        frame = self.view.frame
        self._headline.display = bool(frame and frame.timeline)
        spare = (
            self.size.height - len(frame.devices) - min(8, len(frame.devices)) - 12
            if frame and len(frame.rounds) > 1
            else 0
        )
        self._round_times.display = spare >= 8
        self._round_times.styles.height = max(0, min(spare, 30))
        if not (frame and (timeline := frame.timeline)):
            empty = "The timeline appears when the first round ends." if self.view.run else NO_RUN
            self.listing.fill([], lambda width, _: table([], width), empty)
            self._drawn = None
            return
        self._round_times.show(round_times, frame.rounds)
        until = frame.time - timeline.round.started_at
        lanes = [timeline.lanes[device.name] for device in frame.devices if device.matches(self.words)]
        if self.slowest_first:
            lanes.sort(key=lambda lane: (lane.status in ("ok", "unused", "unknown"), -lane.finished_at))
        groups: list[tuple[Line | None, list[Lane]]] = [(None, [*lanes, timeline.server] if lanes else [])]
        if len(lanes) > 2 * len(timeline.by_type) > 2 and not self.words:
            groups = [(say(" Mean of each type", "muted"), timeline.by_type), (say(" Devices", "muted"), groups[0][1])]
        if self._drawn != (drawn := (timeline.round, groups, min(until, timeline.round.seconds))):
            self._drawn = drawn
            self._headline.show(headline, timeline, frame.summary["timing"])
            rows = partial(lane_rows, timeline, until)
            self.listing.fill(groups, rows, "No device matches.")

    def draw_status(self) -> None:
        lane = self.listing.current
        status_line = []
        if lane and lane.error:
            status_line = say(f"{lane.name}: {lane.error}", "error")
        elif lane:
            phases = dict.fromkeys(span.phase for span in lane.spans)
            status_line = say("  ".join(f"{phase} {words.duration(lane.seconds(phase))}" for phase in phases), "muted")
        self.show_status(status_line, "slowest first" if self.slowest_first else "")

    def action_sort(self) -> None:
        self.slowest_first = not self.slowest_first
        self.redraw()
