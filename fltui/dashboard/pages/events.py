"""The Events page: the run's events, newest first."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.canvas import Canvas
from fltui.dashboard.dialogs import TextDialog
from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.lines import Line, indented, length, say, wrap
from fltui.dashboard.drawing.overview import notice_lines
from fltui.dashboard.drawing.table import ListColumn, Shape, table
from fltui.dashboard.pages.base import NO_RUN, Browsing, Replaying
from fltui.dashboard.pages.managing import Managing
from fltui.dashboard.view import View
from fltui_core.watch.event_log import EventLog, search
from fltui_core.watch.frame import Frame, Notice
from fltui_core.watch.watcher import RunWatcher

_BESIDE_MESSAGE = 12  # the width of the columns that come before a message


class EventsPage(Managing, Browsing[Notice], Replaying):
    TAB = "events"
    FILTER_HINT = "words, a device, warning or error"
    FIRST_TO_GO = ("export", "report")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("g", "go", "Go to round", tooltip="Replay the event's round", id="go")
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._event_log: EventLog | None = None
        self._drawn: object = None
        self._in_full = Canvas("in-full")

    def body(self) -> ComposeResult:
        listing, *rest = super().body()
        yield from (listing, self._in_full, *rest)

    def identify(self, item: Notice) -> Notice:
        return item

    def choose(self, item: Notice) -> None:
        self.app.push_screen(TextDialog(f"Round {item.round}, {item.level}", partial(_in_full, item)))

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> list[Notice]:
        if not watcher:
            return []
        if not self._event_log or self._event_log.watcher is not watcher:
            self._event_log = EventLog(watcher)
        return self._event_log.entries()

    def draw(self) -> None:
        frame = self.view.frame
        now, past = (frame.notices, self.data or []) if frame else ([], [])
        until = frame.round if frame and frame.position is not None else None
        if self._drawn != (drawn := (now, past, until, self.words, self.view.run)):
            self._drawn = drawn
            groups = {" Now": search(now, self.words), " So far": search(past, self.words, until)}
            empty = "No event matches." if self.words else "Nothing has happened yet." if self.view.run else NO_RUN
            self.listing.fill([(say(name, "bold"), found) for name, found in groups.items() if found], _rows, empty)

    def draw_status(self) -> None:
        event = self.listing.current
        width = self.size.width
        is_cut = bool(event and length(say(event.message)) > width - _BESIDE_MESSAGE)
        lines = notice_lines(event, width - 1)[: self.size.height // 4] if event and is_cut else []
        self._in_full.styles.height = len(lines)
        self._in_full.show(indented, lines)
        self.show_status(say(words.several(len(self.listing.items), "event"), "muted"))

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.listing.current is not None if action == "go" else super().offers(action, parameters)

    def action_go(self) -> None:
        if event := self.listing.current:
            self.view.playhead.seek(event.round)
            self.app.switch_mode("timeline")


def _rows(width: int, height: int) -> Shape[Notice]:
    def sentence(event: Notice, _: int) -> Line:
        return [
            *say(event.message, "" if event.level == "info" else event.level),
            *say(" …" if event.detail else "", "muted"),
        ]

    columns: list[ListColumn[Notice]] = [
        ListColumn("round", 5, lambda event, _: say(str(event.round), "muted"), rank=1, numeric=True),
        ListColumn("", 1, lambda event, _: words.level(event.level)),
        ListColumn("", min(70, width - _BESIDE_MESSAGE), sentence, stretch=1, widest=150),
        ListColumn("local time", 15, lambda event, _: say(words.local_time(event.at), "muted"), rank=2),
    ]
    return table(columns, width)


def _in_full(event: Notice, width: int, height: int) -> list[Line]:
    return [*wrap(event.message, width), say(words.local_time(event.at), "muted"), [], *wrap(event.detail or "", width)]
