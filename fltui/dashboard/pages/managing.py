"""The keys that start a run, and that stop, resume, report on and export the run or sweep that a page is about."""

import importlib
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from textual import work
from textual.binding import Binding, BindingType

from fltui.dashboard.background import DialogPrompter, in_background, tell
from fltui.dashboard.dialogs import Confirm
from fltui.dashboard.pages.base import Page
from fltui_core.common.errors import FltuiError
from fltui_core.launch.stopping import stop_and_wait
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.run_list import RESUMABLE

_UNDER_WAY = {"Stop": "Stopping…", "Resume": "Resuming…", "Delete": "Deleting…"}


class Subject(NamedTuple):
    target: Run | Sweep
    status: str
    has_results: bool


class Managing(Page):
    CHANGES = ("stop", "resume", "delete", "report", "export")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "app.new_run", "New", tooltip="Start a run, or get advice", show=False, id="new"),
        Binding("x", "stop", "Stop", id="stop"),
        Binding("r", "resume", "Resume", id="resume"),
        Binding("o", "report", "Report", tooltip="Write a report", id="report"),
        Binding("e", "export", "Export", tooltip="Export a model or table", id="export"),
    ]

    def subject(self) -> Subject | None:
        """Returns what the keys act on, which is usually the open run."""
        run = self.view.run
        frame = self.view.frame
        if not (run and frame):
            return None
        return Subject(run, frame.summary["status"], bool(frame.summary["rounds_completed"]))

    def to_report(self) -> list[Run | Sweep]:
        subject = self.subject()
        return [subject.target] if subject and subject.has_results else []

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "report":
            return bool(self.to_report())
        if action not in ("stop", "resume", "export"):
            return super().offers(action, parameters)
        subject = self.subject()
        if not subject:
            return False
        if action == "export":
            return subject.has_results
        return subject.status == "running" if action == "stop" else subject.status in RESUMABLE

    @work
    async def action_stop(self) -> None:
        if subject := self.subject():
            question = f"Stop {subject.target.id}? It keeps its finished rounds and can be resumed."
            await self.confirm_and_do("Stop", question, lambda: stop_and_wait(subject.target))

    @work
    async def action_resume(self) -> None:
        prompter = DialogPrompter(self.app)

        def resume(target: Run | Sweep) -> None:
            from fltui.dashboard import commands  # It loads paramiko, which looking at a run does not need.

            commands.resume(target, self.view.inventory, prompter)

        if subject := self.subject():
            question = f"Resume {subject.target.id} from its last finished round?"
            await self.confirm_and_do("Resume", question, lambda: resume(subject.target))

    @work(exclusive=True, group="write")
    async def action_report(self) -> None:
        targets = self.to_report()
        writing = await in_background(importlib.import_module, "fltui.dashboard.writing")
        self.app.push_screen(writing.report_form(targets))

    @work(exclusive=True, group="write")
    async def action_export(self) -> None:
        if subject := self.subject():
            writing = await in_background(importlib.import_module, "fltui.dashboard.writing")
            try:
                self.app.push_screen(await writing.export_form(subject.target))
            except FltuiError as error:
                tell(self.app, str(error), "error")

    async def confirm_and_do(self, verb: str, question: str, act: Callable[[], object]) -> bool:
        """Asks first, then calls `act` in the background. Returns whether it was done."""
        if not await self.app.push_screen_wait(Confirm(verb, question)):
            return False
        tell(self.app, _UNDER_WAY[verb])
        try:
            await in_background(act)
        except (FltuiError, OSError) as error:
            tell(self.app, str(error), "error")
            return False
        self.view.stale.set()
        return True
