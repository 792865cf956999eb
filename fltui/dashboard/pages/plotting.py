"""The keys of a page that draws learning curves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from fltui.dashboard.drawing.plot import SMOOTHINGS, PlotOptions
from fltui.dashboard.pages.base import Page, following
from fltui_core.watch.plotting import moved_cursor
from fltui_core.watch.rounds import AXES, Point


class Plotting(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "axis", "Axis", tooltip="Rounds, time, bytes, energy", id="axis"),
        Binding("m", "metric(1)", "Metric", tooltip="Next metric", id="metric"),
        Binding("M", "metric(-1)", "Previous metric", show=False, id="previous-metric"),
        Binding("s", "smooth", "Smooth", tooltip="Smooth more, or not at all", id="smooth"),
        Binding("y", "log_y", "Log", tooltip="Log scale for the values", id="log"),
        Binding("Y", "log_x", "Log scale for the x axis", show=False, id="log-x"),
        Binding("left,h", "cursor(-1, False)", "Cursor", tooltip="Cursor left", id="left", priority=True),
        Binding("right,l", "cursor(1, False)", "Cursor right", show=False, id="right", priority=True),
        Binding("less_than_sign", "cursor(-1, True)", "Cursor far left", show=False, id="far-left"),
        Binding("greater_than_sign", "cursor(1, True)", "Cursor far right", show=False, id="far-right"),
    ]
    options = PlotOptions()

    def plotted(self) -> list[Sequence[Point]]:
        """Returns the points of each curve in the chart."""
        raise NotImplementedError

    def has_chart(self) -> bool:
        raise NotImplementedError

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "axis" | "metric" | "smooth" | "log_x" | "log_y":
                return self.has_chart()
            case "cursor":
                return self.has_chart() and not isinstance(self.focused, Input)
        return super().offers(action, parameters)

    def action_axis(self) -> None:
        self.options = replace(self.options, axis=following(AXES, self.options.axis), cursor=None)
        self.reread()

    def action_smooth(self) -> None:
        self.options = replace(self.options, smoothing=following(SMOOTHINGS, self.options.smoothing))
        self.redraw()

    def action_log_x(self) -> None:
        self.options = replace(self.options, log_x=not self.options.log_x)
        self.redraw()

    def action_log_y(self) -> None:
        self.options = replace(self.options, log_y=not self.options.log_y)
        self.redraw()

    def action_cursor(self, direction: int, far: bool) -> None:
        self.options = replace(self.options, cursor=moved_cursor(self.plotted(), self.options.cursor, direction, far))
        self.redraw()

    def action_hide_cursor(self) -> None:
        self.options = replace(self.options, cursor=None)
        self.redraw()
