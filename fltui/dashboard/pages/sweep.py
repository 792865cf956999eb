"""The Sweep page: the verdict on the open run's sweep, and each of its experiments with its results so far."""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.background import in_background, tell
from fltui.dashboard.canvas import Canvas
from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.lines import Line, named, say, widest, wrap
from fltui.dashboard.drawing.table import ListColumn, Shape, table
from fltui.dashboard.pages.base import Browsing
from fltui.dashboard.view import View
from fltui_core.common.errors import FltuiError
from fltui_core.common.words import has_every_word
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.sweep_watcher import SweepResult


class SweepPage(Browsing[SweepResult]):
    TAB = "sweep"
    FILTER_HINT = "a swept value or a status"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "follow", "Follow", tooltip="Move to each run as it starts, or stay", id="follow")
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._verdict_canvas = Canvas("verdict")
        self._verdicts: dict[Sweep, list[str]] = {}  # of the last sweep that was compared
        self._compared: object = None  # that sweep, and the runs that had ended then
        self._is_comparing = False

    def body(self) -> ComposeResult:
        yield self._verdict_canvas
        yield from super().body()

    def identify(self, item: SweepResult) -> str:
        return item.name

    def choose(self, item: SweepResult) -> None:
        runs = [run.target for run in (item.current, *item.runs) if isinstance(run.target, Run)]
        if runs:
            self.view.attach(runs[0])
            self.app.switch_mode("fleet")
        else:
            tell(self.app, item.current.about or "It has not started yet.", "warning")

    def draw(self) -> None:
        sweep = self.view.sweep_frame
        results = [r for r in sweep.results if has_every_word(self.words, r.name, r.current.status)] if sweep else []
        empty = "No experiment matches." if sweep else "The open run is not part of a sweep."
        self.listing.fill([(None, results)], self._rows, empty)
        self._draw_verdicts()

    def _draw_verdicts(self) -> None:
        """Shows the first lines of `fltui compare`, which are worked out again whenever a run ends."""
        watcher = self.view.sweep_watcher
        frame = self.view.sweep_frame
        if watcher and frame and not self._is_comparing and self._compared != (watcher, frame.ended):
            self._compared = watcher, frame.ended
            self._is_comparing = True
            self._compare(watcher.sweep, bool(frame.ended))
        verdicts = self._verdicts.get(watcher.sweep, []) if watcher else []
        lines = [line for verdict in verdicts for line in wrap(verdict, self.size.width - 2, "accent")]
        room = max(1, self.size.height // 3)
        if len(lines) > room:
            lines[room - 1 :] = [say("`fltui compare` has the whole verdict.", "muted")]
        self._verdict_canvas.styles.height = len(lines)
        self._verdict_canvas.show(_indented, lines)

    @work
    async def _compare(self, sweep: Sweep, has_results: bool) -> None:
        self._verdicts = {sweep: await in_background(_verdicts_on, sweep) if has_results else []}
        self._is_comparing = False
        self._draw_verdicts()

    def draw_status(self) -> None:
        about = self.listing.current.current.about if self.listing.current else ""
        self.show_status(say(about or "Scores and times are means over the completed seeds.", "muted"))

    def action_follow(self) -> None:
        self.view.following = not self.view.following
        self.reread()

    def _rows(self, width: int, height: int) -> Shape[SweepResult]:
        results = self.listing.items
        names = max(10, widest(result.name for result in results))
        titles = {_metric(r) for r in results} - {""}
        title = next(iter(titles)) if len(titles) == 1 else "score"
        scores = max(len(title), widest(map(_score, results)))
        columns: list[ListColumn[SweepResult]] = [
            ListColumn("experiment", min(names, 24), lambda r, _: named(r.name, "bold"), stretch=3, widest=names + 1),
            ListColumn("seeds", 5, lambda r, _: say(f"{len(r.completed)}/{len(r.runs)}"), 1, numeric=True),
            ListColumn(title, scores + 1, lambda r, _: say(_score(r)), numeric=True),
        ]
        if len(titles) > 1:
            columns.append(ListColumn("", widest(titles), lambda r, _: say(_metric(r), "muted"), 1))
        columns += [
            ListColumn("time", 9, lambda r, _: say(words.duration(r.time_s)), 3, numeric=True),
            ListColumn("", 9, _timing, 3),
            ListColumn("now", 13, _state, 2, stretch=1, widest=40),
        ]
        return table(columns, width)


def _timing(result: SweepResult, _: int) -> Line:
    timing = result.completed[0].timing if result.completed else ""
    return say(timing, timing)


def _verdicts_on(sweep: Sweep) -> list[str]:
    from fltui_core.results.comparison import compare  # The other pages never need the analysis.

    try:
        return compare([str(sweep.path) if sweep.is_bundle else sweep.id]).verdicts
    except (FltuiError, OSError) as error:
        return [f"The runs cannot be compared: {error}"]


def _indented(lines: list[Line], width: int, height: int) -> list[Line]:
    return [[(" ", ""), *line] for line in lines]


def _metric(result: SweepResult) -> str:
    return result.scoring.label_of(result.scoring.headline) if result.scoring else ""


def _score(result: SweepResult) -> str:
    if not result.scoring:
        return words.MISSING
    spread = "" if result.score_std is None else f" ± {words.score(result.scoring.headline, result.score_std)}"
    return words.score(result.scoring.headline, result.score) + spread


def _state(result: SweepResult, room: int) -> Line:
    run = result.current
    if run.status != "running" or not run.scoring:
        return words.status(run.status)
    score = "" if run.score is None else f", {words.score(run.scoring.headline, run.score)}"
    return say(f"● {run.done}/{run.planned}{score}", "good")
