"""The widget on top of every page. A click picks a tab, or a round on the progress bar."""

import math

from textual import events
from textual.message import Message

from fltui.dashboard.drawing.lines import Line, length, say
from fltui.dashboard.drawing.masthead import BRAND, PAGES, progress, tab_line, tabs
from fltui.dashboard.sheet import Sheet
from fltui.dashboard.view import View


class Masthead(Sheet):
    class Sought(Message):
        def __init__(self, round_: int) -> None:
            super().__init__()
            self.round = round_

    def __init__(self, view: View, page: str) -> None:
        super().__init__()
        self._view, self._page = view, page

    def update(self) -> None:
        view = self._view
        self.show(self._draw, view.frame, view.trouble, view.playhead.playing, view.playhead.speed)

    def _draw(self, frame: object, trouble: str, playing: bool, speed: float, width: int, height: int) -> list[Line]:
        view = self._view
        top = tab_line(self._page, view.run.id if view.run else "", view.read_only, width)
        if trouble:
            return [top, say(f" ✗ {trouble}", "error")]
        if not view.frame:
            return [top, say(" Opening…" if view.run else " No run is open.", "muted")]
        return [top, [span for part in progress(view.frame, speed if playing else None, width) for span in part]]

    async def on_click(self, event: events.Click) -> None:
        view = self._view
        if event.y == 0:
            start = len(BRAND)
            for page, tab in zip(PAGES, tabs(self._page, self.room.width), strict=True):
                if start <= event.x < (start := start + length(tab)):
                    await self.app.run_action(f"page({page!r})")
        elif view.frame:
            before, bar, _ = progress(
                view.frame, view.playhead.speed if view.playhead.playing else None, self.room.width
            )
            if 0 <= (cell := event.x - length(before)) < length(bar):
                self.post_message(self.Sought(math.ceil((cell + 1) / length(bar) * view.frame.summary["rounds"])))
