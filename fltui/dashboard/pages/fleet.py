"""The Fleet page: an overview of the run, with every device below it."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.canvas import Canvas
from fltui.dashboard.drawing import density, overview, words
from fltui.dashboard.drawing.lines import Line, say
from fltui.dashboard.pages.base import NO_RUN, Browsing, Replaying, following
from fltui.dashboard.pages.device import DevicePage
from fltui.dashboard.pages.managing import Managing
from fltui.dashboard.view import View
from fltui_core.watch.event_log import EventLog, latest
from fltui_core.watch.frame import ORDERS, DeviceView, Frame, Notice, arrange
from fltui_core.watch.watcher import RunWatcher

CHROME = 4  # lines of the header, the status line and the footer


class FleetPage(Managing, Browsing[DeviceView], Replaying):
    TAB = "fleet"
    FILTER_HINT = "a name, type, state, model or mark"
    FIRST_TO_GO = ("group", "view", "sort")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "sort", "Sort", id="sort"),
        Binding("g", "group", "Group", tooltip="Group by type", id="group"),
        Binding("v", "density", "View", tooltip="Tiles, rows or cells", id="view"),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.order = "inventory"
        self.grouped = False
        self.density = "auto"
        self._overview = Canvas("overview")
        self._detail = Canvas("detail")
        self._watcher = view.watcher
        self._draw_options: density.DrawOptions | None = None
        self._groups: dict[str, list[DeviceView]] = {}
        self._event_log: EventLog | None = None

    def body(self) -> ComposeResult:
        yield self._overview
        listing, *rest = super().body()
        yield from (listing, self._detail, *rest)

    def identify(self, item: DeviceView) -> str:
        return item.name

    def choose(self, item: DeviceView) -> None:
        self.app.push_screen(DevicePage(self.view, item.name, [device.name for device in self.listing.items]))

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.view.frame) if action in ("sort", "group", "density") else super().offers(action, parameters)

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> list[Notice]:
        """Returns the latest events, if there is room to show them."""
        if not (watcher and frame) or self.size.width < overview.NOTICES_BESIDE:
            return []
        if not self._event_log or self._event_log.watcher is not watcher:
            self._event_log = EventLog(watcher)
        return latest(self._event_log.entries(), frame, self.size.height)

    def draw(self) -> None:
        frame = self.view.frame
        if self._watcher is not self.view.watcher:
            self._watcher = self.view.watcher
            self._draw_options = None
        self._draw_options = (
            density.DrawOptions.of(frame, self._draw_options.sensors if self._draw_options else ()) if frame else None
        )
        self._groups = arrange(frame.devices, self.words, self.order, self.grouped) if frame else {}
        self._share_height()
        if frame:
            self._overview.show(overview.overview, overview.Overview.of(frame, self.data or []))
        groups = [(self._heading(name, members), members) for name, members in self._groups.items()]
        empty = "No device matches." if self.words else "" if self.view.run else NO_RUN
        self.listing.fill(groups, lambda width, height: self._fit(width, height).shape, empty)

    def draw_status(self) -> None:
        devices = self.view.frame.devices if self.view.frame else []
        shown = len(self.listing.items)
        if self._detail.display:
            self._detail.show(density.selected_line, self.listing.current)
        self.show_status(
            overview.state_counts(devices, self.size.width - 4 - len(self.words)),
            "" if self.density == "auto" else self.density,
            "" if self.order == "inventory" else f"by {self.order}",
            ("" if shown == len(devices) else f"{shown} of ") + words.several(len(devices), "device"),
        )

    def action_sort(self) -> None:
        self.order = following(list(ORDERS), self.order)
        self.redraw()

    def action_group(self) -> None:
        self.grouped = not self.grouped
        self.redraw()

    def action_density(self) -> None:
        self.density = following(density.DENSITIES, self.density)
        self.redraw()

    def _fit(self, width: int, height: int) -> density.Layout:
        sizes = [len(members) for members in self._groups.values()]
        options = self._draw_options or density.DrawOptions((), True, 0, 0, 0)
        return density.choose(self.density, sizes, len(sizes) * self.grouped, max(1, width), height, options)

    def _share_height(self) -> None:
        """Gives the overview as much height as possible without forcing the devices into a less detailed layout."""
        width = self.size.width - 1
        room = self.size.height - CHROME
        if self.view.sweep_frame:  # The header has a line for the sweep.
            room -= 1
        least = overview.SHORTEST if room >= 2 * overview.SHORTEST and self.view.frame else 0
        if least and room >= 3 * overview.WITH_EVENTS and overview.NOTICES_BESIDE <= width < overview.EVENTS_BESIDE:
            least = overview.WITH_EVENTS
        layout = self._fit(width, room - least)
        if brief := layout.brief and bool(self._groups):
            room -= 1
            layout = self._fit(width, room - least)
        for overview_height in (room // 3, room // 4, room // 6):
            smaller = self._fit(width, room - max(least, overview_height))
            if (smaller.density, smaller.brief) == (layout.density, layout.brief):
                layout = smaller
                break
        self._overview.styles.height = least and max(least, min(room - layout.height, room * 3 // 5))
        self._overview.display = bool(least)
        self._detail.display = brief

    def _heading(self, name: str, members: Sequence[DeviceView]) -> Line | None:
        if not self.grouped:
            return None
        return [*say(f" {name}  ", "accent bold"), *overview.state_counts(members, self.size.width - len(name) - 4)]
