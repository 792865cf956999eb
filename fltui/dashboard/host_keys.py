"""The dialog in which the user reviews new host keys, and trusts some or all of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from fltui.dashboard.dialogs import Dialog
from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.lines import Line, fit, length, named, say, tinted, widest
from fltui.dashboard.drawing.table import Shape
from fltui.dashboard.listing import Listing

if TYPE_CHECKING:
    from fltui_core.remote.access import NewHostKey


class ReviewKeys(Dialog[Sequence["NewHostKey"]]):
    """Lists the keys, all ticked at first. It is dismissed with those that are ticked, and only by `y`."""

    AUTO_FOCUS = "Listing"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "tick", "Tick"),
        Binding("y", "trust", "Trust"),
        Binding("n", "dismiss", "Trust none"),
    ]

    def __init__(self, keys: Sequence["NewHostKey"]) -> None:
        super().__init__()
        self._keys = keys
        self._ticked = set(keys)
        self._listing = Listing["NewHostKey"](lambda key: key)
        self._count = Static()

    def compose(self) -> ComposeResult:
        with self.frame("New host keys", "y trust the ticked · space untick · n trust none", "large"):
            yield Static(
                "These hosts are not known yet. On a board's own console, "
                "`ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` prints the fingerprint to compare with.\n",
                markup=False,
            )
            yield self._listing
            yield self._count

    def on_mount(self) -> None:
        self._draw()

    def on_listing_chosen(self) -> None:
        self.action_tick()

    def action_tick(self) -> None:
        if key := self._listing.current:
            self._ticked ^= {key}
            self._draw()
            self._listing.action_move(1)

    def action_trust(self) -> None:
        self.dismiss([key for key in self._keys if key in self._ticked])

    def _draw(self) -> None:
        self._listing.fill([(None, self._keys)], self._shape, "")
        self._count.update(f"Trust {len(self._ticked):,} of {words.several(len(self._keys), 'key')}?")

    def _shape(self, width: int, height: int) -> Shape["NewHostKey"]:
        """A fingerprint is never shortened. It gets a line of its own if it does not fit beside the host."""
        host_width = widest(key.host for key in self._keys) + 2
        on_one_line = all(host_width + length(_fingerprint(key)) + 5 <= width for key in self._keys)

        def draw(key: "NewHostKey", selected: bool) -> list[Line]:
            start = [("▌" if selected else " ", "accent"), ("[✓] " if key in self._ticked else "[ ] ", "accent bold")]
            host = named(key.host, "bold")
            if on_one_line:
                lines = [[*start, *fit(host, host_width), *_fingerprint(key)]]
            else:
                lines = [[*start, *host], [(" " * 5, ""), *_fingerprint(key)]]
            return [tinted(fit(line, width), "selected" if selected else "") for line in lines]

        return Shape(width, 1 if on_one_line else 2, draw)


def _fingerprint(key: "NewHostKey") -> Line:
    return [*say(key.fingerprint), *say(f" {key.kind}", "muted")]
