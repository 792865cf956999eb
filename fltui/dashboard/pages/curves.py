"""The Curves page: accuracy and loss of the open run, with the marked runs overlaid."""

from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.canvas import Scroller
from fltui.dashboard.drawing.curves import METRICS, curves
from fltui.dashboard.drawing.lines import centred
from fltui.dashboard.pages.base import NO_RUN, Replaying, following
from fltui.dashboard.view import View
from fltui_core.watch.frame import Frame
from fltui_core.watch.rounds import AXES
from fltui_core.watch.traces import Trace, TraceReader
from fltui_core.watch.watcher import RunWatcher


class CurvesPage(Replaying):
    TAB = "curves"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "axis", "Axis", tooltip="Rounds, time, bytes, energy", id="axis"),
        Binding("m", "metric", "Metric", tooltip="Accuracy or loss", id="metric"),
        Binding("u", "unmark", "Unmark all", id="unmark"),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.axis, self.metric = AXES[0], "accuracy"
        self._canvas = Scroller()
        self._trace_reader = TraceReader()

    def body(self) -> ComposeResult:
        yield self._canvas

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> list[Trace]:
        runs = ({watcher.run.id: watcher.run} if watcher else {}) | self.view.marked
        traces = self._trace_reader.traces(list(runs.values()))
        return [replace(t, rounds=frame.rounds) if frame and t.run_id == frame.summary["run_id"] else t for t in traces]

    def draw(self) -> None:
        if self.data:
            self._canvas.show(curves, self.data, self.metric, self.axis)
        else:
            self._canvas.show(centred, "" if self.view.run else NO_RUN)

    def action_axis(self) -> None:
        self.axis = following(AXES, self.axis)
        self.redraw()

    def action_metric(self) -> None:
        self.metric = following(list(METRICS), self.metric)
        self.redraw()

    def action_unmark(self) -> None:
        self.view.marked = {}
        self.reread()
