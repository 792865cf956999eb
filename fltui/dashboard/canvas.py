"""The widget that every page draws on. Drawing a fleet in one widget costs a tenth as much as a widget per device."""

from collections.abc import Callable
from typing import Any

from rich.segment import Segment
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from fltui.dashboard import palette
from fltui.dashboard.drawing.lines import Line, fit, plain


class Canvas(ScrollView, can_focus=False):
    """Shows what a drawing function returns, and sends the terminal only the lines that changed."""

    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawing: tuple[Callable[..., list[Line]], tuple[Any, ...]] | None = None
        self.drawn_for = Size()
        self._lines: list[Line] = []
        self._shown: list[Line] = []

    def show(self, draw: Callable[..., list[Line]], *arguments: Any) -> None:
        """Shows the result of `draw(*arguments, width, height)`, which is called again only when its inputs change."""
        if self._drawing != (draw, arguments):
            self._drawing = draw, arguments
            self.lay_out()

    def lay_out(self) -> None:
        self.drawn_for = self.room
        if self._drawing and self.room:
            draw, arguments = self._drawing
            self._lines = draw(*arguments, *self.room)
            self.set_extent(len(self._lines))

    @property
    def room(self) -> Size:
        """The width and height available for content."""
        return self.scrollable_content_region.size

    def set_extent(self, height: int) -> None:
        self.virtual_size = Size(0, height)
        self._repaint()

    def lines_between(self, top: int, bottom: int) -> list[Line]:
        return self._lines[top:bottom]

    def on_resize(self) -> None:
        if self.drawn_for != self.room:
            self.lay_out()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.drawn_for != self.room:  # Textual paints once before it says that the size has changed.
            self.lay_out()
        return super().render_lines(crop)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._repaint()

    def render_line(self, y: int) -> Strip:
        base = self.rich_style
        dark = self.app.current_theme.dark
        colour = not self.app.no_color
        segments: list[Segment] = []
        line = self._shown[y] if y < len(self._shown) else []
        for text, role in fit(line, self.size.width):  # What does not fit must not look whole.
            style = palette.style(role, base, dark, colour)
            if segments and (segments[-1].style is style or (text.isspace() and _blends(segments[-1], style))):
                segments[-1] = Segment(segments[-1].text + plain(text), segments[-1].style)
            elif text:
                segments.append(Segment(plain(text), style))
        return Strip(segments).adjust_cell_length(self.size.width, base)

    def _repaint(self) -> None:
        width, height = self.room
        before = self._shown
        self._shown = self.lines_between(self.scroll_offset.y, self.scroll_offset.y + height)
        changed = [y for y in range(height) if before[y : y + 1] != self._shown[y : y + 1]]
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))


def _blends(segment: Segment, style: Any) -> bool:
    """Whether spaces in `style` would look the same in the segment's style. Merging them makes painting cheaper."""
    segment_style: Any = segment.style
    return bool(segment_style.bgcolor is style.bgcolor and not segment_style.reverse and not style.reverse)


class Scroller(Canvas, can_focus=True):
    """A canvas that takes focus and scrolls when its content is taller than the widget."""
