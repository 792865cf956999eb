"""Base classes for pages: the header and footer, separate reading and drawing, replay keys and the filter."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, Input

from fltui.dashboard.canvas import Canvas
from fltui.dashboard.dialogs import Ask
from fltui.dashboard.drawing.lines import Line, first_fitting, join, length, say, spread
from fltui.dashboard.footer import fitted
from fltui.dashboard.header import PageHeader
from fltui.dashboard.listing import Listing
from fltui.dashboard.view import View
from fltui_core.watch.frame import Frame
from fltui_core.watch.watcher import RunWatcher

T = TypeVar("T")
NO_RUN = "No run is open. Pick one under Runs."


class Page(Screen[None]):
    """A screen of the dashboard. Subclasses load data in `read` and show it in `draw`."""

    TAB: ClassVar[str]
    CHANGES: ClassVar[tuple[str, ...]] = ()  # The actions that --read-only removes.
    FIRST_TO_GO: ClassVar[tuple[str, ...]] = ()  # The ids of the keys that a narrow footer leaves out.
    AUTO_FOCUS = "Scroller"
    ALLOW_SELECT = False

    def __init__(self, view: View) -> None:
        super().__init__()
        self.view = view
        self.data: Any = None  # what `read` last returned
        self.header = PageHeader(view, self.TAB)
        self._in_footer: list[str] = []

    def compose(self) -> ComposeResult:
        yield self.header
        yield from self.body()
        yield Footer(compact=True, show_command_palette=False)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> Any:
        """Returns the data that this page needs besides the frame.

        It runs in a background thread, and is the only method of a page that may read from disk.
        """

    def draw(self) -> None:
        """Show the view's frame and `data`."""
        raise NotImplementedError

    def redraw(self) -> None:
        self.header.update()
        self.draw()
        self.update_footer()

    def reread(self) -> None:
        """Redraws now, and asks the refresh loop to read fresh data."""
        self.redraw()
        self.view.stale.set()

    def on_screen_resume(self) -> None:
        self.reread()

    def on_resize(self) -> None:
        self.redraw()

    def on_page_header_round_selected(self, event: PageHeader.RoundSelected) -> None:
        self.view.playhead.seek(event.round)
        self.reread()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (self.view.read_only and action in self.CHANGES) and self.offers(action, parameters)

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Whether the action has anything to act on now. The footer and the help list only those that do."""
        return True

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        return fitted(super().active_bindings, self.FIRST_TO_GO, self.app.get_key_display, self.size.width)

    def update_footer(self) -> None:
        """Rebuilding the footer is slow, so that is done only when its keys have changed."""
        shown = [key for key, active in self.active_bindings.items() if active.binding.show]
        if shown != self._in_footer:
            self._in_footer = shown
            self.refresh_bindings()

    def key_of(self, action: str) -> str:
        """Returns the key of one of this page's own actions, which the user may have changed."""
        usual = next(binding for binding in Binding.make_bindings(self.BINDINGS) if binding.id == action)
        key = self.view.custom_keys.get(action, usual.key).split(",")[0]
        return self.app.get_key_display(usual.with_key(key))


class Replaying(Page):
    """A page about the open run, with keys to replay its earlier rounds."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "pause", "Play/pause", id="pause"),
        Binding("left_square_bracket", "step(-1)", "Previous round", show=False, id="previous-round"),
        Binding("right_square_bracket", "step(1)", "Next round", show=False, id="next-round"),
        Binding("S", "seek", "Seek a round", show=False, id="seek"),
        Binding("L", "live", "Back to the newest moment", show=False, id="live"),
        Binding("plus,equals_sign", "speed(1)", "Replay faster", show=False, id="faster"),
        Binding("minus", "speed(-1)", "Replay slower", show=False, id="slower"),
    ]

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        playhead = self.view.playhead
        if action == "step" and parameters == (1,):
            return playhead.position is not None
        if action == "step":
            return (playhead.recorded if playhead.position is None else playhead.position) > 1
        return bool(playhead.recorded) if action == "pause" else super().offers(action, parameters)

    def action_pause(self) -> None:
        self.view.playhead.toggle(bool(self.view.frame and self.view.frame.live))
        self.reread()

    def action_step(self, rounds: int) -> None:
        self.view.playhead.step(rounds)
        self.reread()

    def action_live(self) -> None:
        self.view.playhead.follow()
        self.reread()

    def action_speed(self, steps: int) -> None:
        self.view.playhead.change_speed(steps)
        self.reread()

    def action_seek(self) -> None:
        def seek(answer: str | None) -> None:
            if answer:
                self.post_message(PageHeader.RoundSelected(int(answer)))

        if recorded := self.view.playhead.recorded:
            field = Input(restrict="[0-9]{0,9}", compact=True)
            self.app.push_screen(Ask("Seek", f"Which round, from 1 to {recorded}?", field), seek)
        else:
            self.notify("No round has ended yet.")


class Browsing(Page, Generic[T]):
    """A page whose main content is a list that can be filtered."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Open", id="open"),
        # With priority, keys that arrive in the same burst go to the field, and are not taken for commands.
        Binding("slash", "filter", "Filter", id="filter", priority=True),
        Binding("escape", "clear_filter", "Clear the filter", show=False, id="back"),
    ]
    FILTER_HINT: ClassVar[str]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.listing = Listing[T](self.identify)
        self.status = Canvas("status")
        self._field = Input(placeholder=self.FILTER_HINT, id="filter", compact=True, max_length=200)

    @property
    def words(self) -> str:
        """The text in the filter field."""
        return self._field.value.strip()

    def identify(self, item: T) -> Hashable:
        raise NotImplementedError

    def choose(self, item: T) -> None:
        raise NotImplementedError

    def draw_status(self) -> None:
        """Draws the parts that depend on the cursor. Implementations call `show_status`."""
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield self.listing
        yield self.status
        yield self._field

    def redraw(self) -> None:
        self.header.update()
        self.draw()
        self.on_listing_moved()

    def show_status(self, left: Line, *settings: str) -> None:
        hidden = f"{self.listing.hidden:,} out of view" if self.listing.hidden else ""
        self.status.show(_status_line, left, self.words, [*filter(None, (*settings, hidden))])

    def on_listing_moved(self) -> None:
        self.draw_status()
        self.update_footer()

    def on_listing_chosen(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if (item := self.listing.current) is not None:
            self.choose(item)

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "filter":
                return self.focused is not self._field
            case "choose":
                return self.listing.current is not None
        return super().offers(action, parameters)

    def action_filter(self) -> None:
        self.add_class("filtering")
        self.set_focus(self._field)

    def action_clear_filter(self) -> None:
        self._field.value = ""
        self.on_input_submitted()

    def on_input_changed(self) -> None:
        self.redraw()

    def on_input_submitted(self) -> None:
        self.listing.focus()
        self.remove_class("filtering")


def _status_line(left: Line, words: str, settings: list[str], width: int, height: int) -> list[Line]:
    filtered = say(f"/{words}", "warning bold") if words else []
    choices = (join([filtered, *(say(s, "muted") for s in settings[i:])], " · ") for i in range(len(settings) + 1))
    end = [*first_fitting(width - length(left) - 4, *choices), (" ", "")]
    return [spread([(" ", ""), *left], end, width) if length(left) + length(end) < width - 1 else [*end, *left]]


def following(choices: Sequence[T], current: T, steps: int = 1) -> T:
    """Returns the choice that is `steps` places after `current`, wrapping around at the ends."""
    return choices[(choices.index(current) + steps) % len(choices)]
