"""The page that shows one device in detail."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.canvas import Scroller
from fltui.dashboard.drawing.device_detail import detail_panels
from fltui.dashboard.pages.base import Replaying, following
from fltui.dashboard.pages.managing import Managing
from fltui.dashboard.view import View
from fltui_core.watch.device_detail import DeviceDetail, DeviceDetailReader
from fltui_core.watch.frame import Frame
from fltui_core.watch.watcher import RunWatcher

WINDOWS = {"whole run": None, "last 2 min": 120.0, "last 15 min": 900.0, "last 2 h": 7200.0}
USUAL_WINDOW = "last 15 min"


class DevicePage(Managing, Replaying):
    TAB = "fleet"
    FIRST_TO_GO = ("export", "report")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.pop_screen", "Back", id="back"),
        Binding("left,h", "neighbour(-1)", "Previous", tooltip="Previous device", id="left", priority=True),
        Binding("right,l", "neighbour(1)", "Next", tooltip="Next device", id="right", priority=True),
        Binding("w", "window", "Window", tooltip="Time shown in the charts", id="window"),
    ]

    def __init__(self, view: View, device: str, neighbours: Sequence[str]) -> None:
        super().__init__(view)
        self.device = device
        self.window = USUAL_WINDOW
        self._neighbours = neighbours
        self._canvas = Scroller()
        self._reader: DeviceDetailReader | None = None

    def body(self) -> ComposeResult:
        yield self._canvas

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> DeviceDetail | None:
        if not (watcher and frame and (device := self.device) in watcher.types):
            return None
        if not self._reader or (self._reader.watcher, self._reader.device) != (watcher, device):
            self._reader = DeviceDetailReader(watcher, device)
        return self._reader.read(frame, WINDOWS[self.window])

    def draw(self) -> None:
        if (frame := self.view.frame) and self.data:
            for device in frame.devices:
                if device.name == self.data.device:
                    self._canvas.show(detail_panels, device, self.data, frame.between_rounds, self.window)

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "neighbour":
                return len(self._neighbours) > 1
            case "window":
                return bool(self.data and self.data.history) or self.window != USUAL_WINDOW
        return super().offers(action, parameters)

    def action_neighbour(self, steps: int) -> None:
        self.device = following(self._neighbours, self.device, steps)
        self.reread()

    def action_window(self) -> None:
        self.window = following(list(WINDOWS), self.window)
        self.reread()
