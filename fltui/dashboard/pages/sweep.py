"""The Sweep page: the verdict on a sweep, its experiments' mean curves, and their results so far."""

import importlib
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.background import in_background, tell
from fltui.dashboard.canvas import Canvas
from fltui.dashboard.dialogs import TextDialog
from fltui.dashboard.drawing import sweep as drawing
from fltui.dashboard.drawing.lines import indented, say
from fltui.dashboard.drawing.plot import plot_panel
from fltui.dashboard.pages.base import Browsing
from fltui.dashboard.pages.managing import Managing, Subject
from fltui.dashboard.pages.plotting import Plotting
from fltui.dashboard.view import View
from fltui_core.common.errors import FltuiError
from fltui_core.common.words import has_every_word
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.frame import Frame
from fltui_core.watch.rounds import Point
from fltui_core.watch.sweep_watcher import SweepFrame, SweepResult
from fltui_core.watch.watcher import RunWatcher

if TYPE_CHECKING:
    from fltui_core.results.sweep_review import SweepChart, SweepReview

CHROME = 5  # lines of the header, the status line and the footer
SHORTEST_CHART = 8
REST = 40  # While a sweep runs, it is compared again only after this many times the CPU time that comparing took.


class SweepPage(Managing, Plotting, Browsing[SweepResult]):
    TAB = "sweep"
    FILTER_HINT = "a swept value or a status"
    FIRST_TO_GO = ("follow", "filter", "metric", "verdict", "open")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Clear filter and cursor", show=False, id="back"),
        Binding("v", "verdict", "Verdict", tooltip="The whole verdict, or advice", id="verdict"),
        Binding("f", "follow", "Follow", tooltip="Follow each run, or stay", id="follow"),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._verdict = Canvas("verdict")
        self._plot = Canvas("plot")
        self._metric = 0
        self._last_review: SweepReview | None = None
        self._reviewed: object = None  # how far its sweep had come
        self._rest_until = 0.0
        self._is_reviewing = False
        self._rows: dict[str, drawing.SweepRow] = {}

    def body(self) -> ComposeResult:
        yield from (self._verdict, self._plot, *super().body())

    def identify(self, item: SweepResult) -> str:
        return item.name

    def choose(self, item: SweepResult) -> None:
        runs = [run.target for run in (item.current, *item.runs) if isinstance(run.target, Run)]
        if runs:
            self.view.attach(runs[0])
            self.app.switch_mode("fleet")
        else:
            tell(self.app, item.current.about or "It has not started yet.", "warning")

    def subject(self) -> Subject | None:
        watcher = self.view.sweep_watcher
        frame = self.view.sweep_frame
        return Subject(watcher.sweep, frame.status, frame.share > 0) if watcher and frame else None

    def has_chart(self) -> bool:
        return self._chart is not None

    def plotted(self) -> list[Sequence[Point]]:
        lines = (self._rows[result.name].line for result in self.listing.items)
        return [line.points for line in lines if line]

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "verdict":
                return bool(self._review and self._review.verdicts)
            case "follow":
                return bool(self.view.sweep_frame and self.view.sweep_frame.status == "running")
        return super().offers(action, parameters)

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> "SweepChart | None":
        review = self._review
        return review.chart(self._metric, self.options.axis) if review else None

    def draw(self) -> None:
        frame = self.view.sweep_frame
        results = frame.results if frame else ()
        self._review_if_due()
        self._rows = drawing.sweep_rows(results, self._review, self._chart)
        shown = [r for r in results if has_every_word(self.words, r.name, self._rows[r.name].title, r.current.status)]
        room = self.size.height - CHROME - self._draw_verdict()
        table_height = min(len(results) + 1, max(5, room // 3))
        self._plot.display = self.has_chart() and room - table_height >= SHORTEST_CHART
        self._plot.styles.height = max(0, room - table_height)
        empty = "No experiment matches." if frame else "The open run is not part of a sweep."
        self.listing.fill(
            [(None, shown)], partial(drawing.results_table, shown, self._rows, self._chart, self.options), empty
        )

    def draw_status(self) -> None:
        current = self.listing.current
        chart = self._chart
        if chart and self._plot.display:
            shown = sorted(self.listing.items, key=lambda result: result is current)
            rows = [self._rows[result.name] for result in shown]
            self._plot.show(plot_panel, drawing.mean_curves(rows, chart), replace(self.options, axis=chart.axis))
        about = current.current.about if current else ""
        if chart and chart.caveat and not about:
            self.show_status(say(chart.caveat, "warning"))
        else:
            self.show_status(say(about or "Scores and times are means over the completed seeds.", "muted"))

    def action_metric(self, steps: int) -> None:
        self._metric += steps
        self.reread()

    def action_back(self) -> None:
        self.action_clear_filter()
        self.action_hide_cursor()

    def action_follow(self) -> None:
        self.view.following = not self.view.following
        self.reread()

    @work(exclusive=True, group="verdict")
    async def action_verdict(self) -> None:
        assert self._review
        try:
            paragraphs = await in_background(self._review.in_full)
        except (FltuiError, OSError) as error:
            tell(self.app, str(error), "error")
        else:
            self.app.push_screen(TextDialog("Verdict", partial(drawing.whole_verdict, paragraphs)))

    @property
    def _review(self) -> "SweepReview | None":
        """The last review, if it is of the sweep in view."""
        watcher = self.view.sweep_watcher
        review = self._last_review
        return review if review and watcher and review.sweep.path == watcher.sweep.path else None

    @property
    def _chart(self) -> "SweepChart | None":
        return self.data if self._review else None

    def _draw_verdict(self) -> int:
        """Shows the first lines of `fltui compare`, and returns their height."""
        verdicts = self._review.verdicts if self._review else []
        room = max(2, self.size.height // 4 - 1)
        lines = drawing.verdict_lines(verdicts, self.key_of("verdict"), self.size.width, room)
        self._verdict.styles.height = len(lines)
        self._verdict.show(indented, lines)
        return len(lines)

    def _review_if_due(self) -> None:
        watcher = self.view.sweep_watcher
        frame = self.view.sweep_frame
        if not (watcher and frame) or self._is_reviewing:
            return
        progress = watcher.sweep.path, frame.status, frame.share, frame.ended
        is_resting = self._review and frame.status == "running" and time.monotonic() < self._rest_until
        if progress != self._reviewed and not is_resting:
            self._reviewed = progress
            self._is_reviewing = True
            self._make_review(watcher.sweep, frame)

    @work
    async def _make_review(self, sweep: Sweep, frame: SweepFrame) -> None:
        # It loads NumPy, which the other pages never need.
        reviews = await in_background(importlib.import_module, "fltui_core.results.sweep_review")
        groups = {each.name: reviews.Group(each.values, [run.id for run in each.runs]) for each in frame.results}
        began = time.process_time()
        review = await in_background(reviews.SweepReview, sweep, groups)
        self._rest_until = time.monotonic() + REST * (time.process_time() - began)
        if not self._review:
            self._metric = 0
            self.data = None
        self._last_review = review
        self._is_reviewing = False
        self.reread()
