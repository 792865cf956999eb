"""The Curves page: any metric of the open run, with the marked runs overlaid."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.canvas import Scroller
from fltui.dashboard.drawing.curves import curves
from fltui.dashboard.drawing.lines import centred
from fltui.dashboard.pages.base import NO_RUN, Replaying, following
from fltui.dashboard.pages.managing import Managing
from fltui.dashboard.pages.plotting import Plotting
from fltui.dashboard.view import View
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.frame import Frame
from fltui_core.watch.overlay import Overlay, OverlayReader
from fltui_core.watch.rounds import Point
from fltui_core.watch.series import CurveKey
from fltui_core.watch.watcher import RunWatcher


class CurvesPage(Managing, Plotting, Replaying):
    TAB = "curves"
    FIRST_TO_GO = ("export", "report", "stop", "resume")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "hide_cursor", "Hide the cursor", show=False, id="back"),
        Binding("u", "unmark", "Unmark", tooltip="Unmark all runs", id="unmark"),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._chosen: dict[RunWatcher | None, CurveKey] = {}  # only for the open run, so another opens on its headline
        self._canvas = Scroller()
        self._reader = OverlayReader()

    def body(self) -> ComposeResult:
        yield self._canvas

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> Overlay:
        runs = ({watcher.run.id: watcher.run} if watcher else {}) | self.view.marked
        until = {watcher.run.id: len(frame.rounds)} if watcher and frame else {}
        return self._reader.read(list(runs.values()), self._chosen.get(self.view.watcher), until)

    def draw(self) -> None:
        if self.has_chart():
            self._canvas.show(curves, self.data, self.options)
        else:
            self._canvas.show(centred, "" if self.view.run else NO_RUN)

    def has_chart(self) -> bool:
        return bool(self.data and self.data.traces)

    def plotted(self) -> list[Sequence[Point]]:
        return [trace.points(self.data.shown[0], self.options.axis) for trace in self.data.traces]

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.view.marked) if action == "unmark" else super().offers(action, parameters)

    def to_report(self) -> list[Run | Sweep]:
        """Returns the runs that are drawn."""
        drawn: dict[str, Run | Sweep] = {each.id: each for each in super().to_report()}
        return list((drawn | self.view.marked).values())

    def action_metric(self, steps: int) -> None:
        choices: list[CurveKey] = self.data.choices if self.data else []
        if choices:
            chosen = self._chosen.get(self.view.watcher)  # It is ahead of `data` when keys come quickly.
            current = chosen if chosen and chosen in choices else choices[0]
            self._chosen = {self.view.watcher: following(choices, current, steps)}
            self.reread()

    def action_unmark(self) -> None:
        self.view.marked = {}
        self.reread()
