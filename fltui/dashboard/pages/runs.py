"""The Runs page: opens, compares, reports on and deletes runs and sweeps."""

from functools import partial
from typing import Any, ClassVar

from textual import work
from textual.binding import Binding, BindingType

from fltui.dashboard.background import in_background, tell
from fltui.dashboard.dialogs import TextDialog
from fltui.dashboard.drawing import gauges, words
from fltui.dashboard.drawing.lines import Line, first_fitting, join, named, say, widest
from fltui.dashboard.drawing.ranking import rankings
from fltui.dashboard.drawing.score_column import score_column
from fltui.dashboard.drawing.table import ListColumn, Shape, table
from fltui.dashboard.pages.base import Browsing
from fltui.dashboard.pages.managing import Managing, Subject
from fltui.dashboard.view import View
from fltui_core.common.errors import FltuiError
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep, remove
from fltui_core.watch.frame import Frame
from fltui_core.watch.run_list import RunList, RunListEntry
from fltui_core.watch.watcher import RunWatcher


class RunsPage(Managing, Browsing[RunListEntry]):
    TAB = "runs"
    FILTER_HINT = "an id, name, status, algorithm or swept value"
    FIRST_TO_GO = ("rank", "open", "filter")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "app.new_run", "New", tooltip="Start a run, or get advice", id="new"),
        Binding("space", "mark", "Mark", id="mark"),
        Binding("c", "compare", "Compare", tooltip="Curves of the marked runs", id="compare"),
        Binding("R", "rank", "Rank", tooltip="Rank the marked methods", id="rank"),
        Binding("D,delete", "delete", "Delete", show=False, id="delete"),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._run_list = RunList()

    def identify(self, item: RunListEntry) -> tuple[str | None, str]:
        return item.sweep_id, item.id  # Sweeps can share a run.

    def choose(self, item: RunListEntry) -> None:
        if isinstance(item.target, Run) and item.status != "unreadable":
            self.view.attach(item.target)
            self.app.switch_mode("fleet")
        elif isinstance(item.target, Sweep) and item.status != "unreadable":
            self.view.attach(item.target)
            self.app.switch_mode("sweep")
        else:
            tell(self.app, item.about or "It has not started yet.", "warning")

    def subject(self) -> Subject | None:
        entry = self.listing.current
        if not (entry and entry.target):
            return None
        return Subject(entry.target, entry.status, any(row.done for row in self._related(entry)))

    def to_report(self) -> list[Run | Sweep]:
        return [*self.view.marked.values()] or super().to_report()

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        entry = self.listing.current
        match action:
            case "mark":
                return bool(self._runs_of(entry))
            case "compare" | "rank":
                return bool(self.view.marked or self._runs_of(entry))
            case "delete":
                return bool(entry and entry.target)
        return super().offers(action, parameters)

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> list[RunListEntry]:
        return self._run_list.entries()

    def draw(self) -> None:
        entries = [entry for entry in self.data or () if entry.matches(self.words)]
        if self.data is None:
            if_empty = ""
        elif self.data:
            if_empty = "No run matches."
        elif self.view.read_only:
            if_empty = "There are no runs yet."
        else:
            if_empty = "There are no runs yet. Press n to start one."
        self.listing.fill([(None, entries)], self._rows, if_empty)

    def draw_status(self) -> None:
        entry = self.listing.current
        marked = len(self.view.marked)
        about = []
        if entry:
            both = join([say(entry.id), say(entry.about, "muted")])
            about = first_fitting(self.size.width - 2, both, say(entry.about or entry.id, "muted"))
        self.show_status(about, f"{marked} marked" if marked else "")

    def action_mark(self) -> None:
        if entry := self.listing.current:
            runs = self._runs_of(entry)
            marked = self.view.marked
            unmarking = runs.keys() <= marked.keys()
            self.view.marked = (
                {key: run for key, run in marked.items() if key not in runs} if unmarking else marked | runs
            )
            self.listing.action_move(1)

    def action_compare(self) -> None:
        if not self.view.marked and (entry := self.listing.current):
            self.view.marked = self._runs_of(entry)
        if self.view.marked and not (self.view.run and self.view.run.id in self.view.marked):
            self.view.attach(next(iter(self.view.marked.values())))
        self.app.switch_mode("curves")

    @work(exclusive=True, group="rank")
    async def action_rank(self) -> None:
        entry = self.listing.current
        sweep = next((row for row in self.data or () if entry and row.id == entry.sweep_id), entry)
        try:
            tables = await in_background(_ranking_tables, list((self.view.marked or self._runs_of(sweep)).values()))
        except (FltuiError, OSError) as error:
            tell(self.app, str(error), "error")
            return
        if tables:
            self.app.push_screen(TextDialog("Ranking", partial(rankings, tables)))
        else:
            tell(self.app, "A ranking needs finished runs of two algorithms under the same constraints.", "warning")

    @work
    async def action_delete(self) -> None:
        entry = self.listing.current
        if not (entry and (target := entry.target)):
            return
        if entry.status == "running":
            tell(self.app, f"{entry.id} must be stopped first.", "warning")
            return
        what = f"{target.id} and its runs" if isinstance(target, Sweep) else target.id
        gone = self._runs_of(entry)
        if await self.confirm_and_do("Delete", f"Delete {what} for good?", lambda: remove(target)):
            self.view.forget(gone)
            self.reread()

    def _related(self, entry: RunListEntry) -> list[RunListEntry]:
        """Returns the entry and, if it is a sweep, its runs."""
        if isinstance(entry.target, Sweep):
            return [row for row in self.data if entry.id in (row.id, row.sweep_id)]
        return [entry]

    def _runs_of(self, entry: RunListEntry | None) -> dict[str, Run]:
        related = self._related(entry) if entry else []
        return {row.id: row.target for row in related if isinstance(row.target, Run) and row.status != "unreadable"}

    def _rows(self, width: int, height: int) -> Shape[RunListEntry]:
        entries = self.listing.items
        names = max(4, widest(entry.name for entry in entries) + 2)
        rounds = max((len(f"{entry.planned}/{entry.planned}") for entry in entries), default=4)
        columns: list[ListColumn[RunListEntry]] = [
            ListColumn("", 1, lambda entry, _: say("✓" if entry.id in self.view.marked else "", "accent bold")),
            ListColumn("name", min(names, max(12, width // 5)), self._name_cell, stretch=3, widest=names),
            ListColumn("started", 12, lambda entry, _: say(words.local_time(entry.created_at, False), "muted"), rank=3),
            ListColumn("id", 20, lambda entry, _: say(entry.id if entry.target else "", "muted"), rank=5),
            ListColumn("status", 13, lambda entry, _: words.status(entry.status)),
            ListColumn("", 6, _progress, rank=4, stretch=1, widest=30),
            ListColumn(
                "done", max(4, rounds), lambda e, _: say(f"{e.done}/{e.planned}" if e.planned else ""), 1, numeric=True
            ),
            score_column(entries),
            ListColumn("time", 9, lambda e, _: say(words.duration(e.time_s) if e.timing else ""), 2, numeric=True),
            ListColumn("", 8, lambda entry, _: say(entry.timing, entry.timing), rank=2),
            ListColumn("", 20, lambda entry, _: say(entry.about, "muted"), rank=6, stretch=1),
        ]
        return table(columns, width)

    def _name_cell(self, entry: RunListEntry, _: int) -> Line:
        is_open = self.view.run and self.view.run.id == entry.id
        role = "accent bold" if is_open else "bold" if isinstance(entry.target, Sweep) else ""
        return [("└ " if entry.sweep_id else "", "faint"), *named(entry.name, role)]


def _ranking_tables(runs: list[Run]) -> list[Any]:
    from fltui_core.reports.tables.ranking import tables
    from fltui_core.results.comparison import compare  # Most visits to this page never need the analysis.

    return list(tables(compare([str(run.path) for run in runs]).rankings))


def _progress(entry: RunListEntry, room: int) -> Line:
    return gauges.bar(entry.done / entry.planned, room, words.status(entry.status)[0][1]) if entry.planned else []
