"""The form that writes a report or an export."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, OptionList, Static

from fltui.dashboard.background import in_background
from fltui.dashboard.dialogs import Confirm, Dialog
from fltui.dashboard.outputs import Output, exports, reports
from fltui.text import printable
from fltui_core.common.errors import FltuiError, InputError
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep


class WriteOutput(Dialog[None]):
    """It stays open to show what was written, or what went wrong."""

    AUTO_FOCUS = "#path"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "choose(1)", "Next", priority=True),
        Binding("up", "choose(-1)", "Previous", priority=True),
        Binding("pagedown", "read_on(1)", "Scroll down", priority=True),
        Binding("pageup", "read_on(-1)", "Scroll up", priority=True),
    ]

    def __init__(self, title: str, outputs: Sequence[Output], example: str) -> None:
        """`example` shows options that the command takes."""
        super().__init__()
        self._title = title
        self._outputs = outputs
        self._choices = OptionList(*(output.about for output in outputs), compact=True)
        self._choices.can_focus = False
        self._chosen = outputs[0]
        self._path = Input(self._chosen.path, id="path", compact=True)
        self._options = Input(placeholder=f"none, or such as {example}", id="options", compact=True)
        self._message = Static(markup=False)
        self._is_writing = False

    def compose(self) -> ComposeResult:
        with self.frame(self._title, "↑↓ choose · tab next · enter write · esc close"):
            yield self._choices
            yield Horizontal(Label("To"), self._path, classes="field")
            yield Horizontal(Label("Options"), self._options, classes="field")
            yield VerticalScroll(self._message, can_focus=False)

    def action_choose(self, steps: int) -> None:
        place = (self._outputs.index(self._chosen) + steps) % len(self._outputs)
        self._choices.highlighted = place
        self._choose(place)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choose(event.option_index)

    def action_read_on(self, pages: int) -> None:
        area = self.query_one(VerticalScroll)
        area.scroll_relative(y=pages * area.size.height, animate=False)

    @work
    async def on_input_submitted(self) -> None:
        if self._is_writing or not self._path.value.strip():
            return
        output = self._chosen
        path = Path(os.path.expanduser(self._path.value.strip()))
        self._is_writing = True
        try:
            options = _split(self._options.value)
            is_taken = output.replaces and await in_background(path.is_file)
            if is_taken and not await self.app.push_screen_wait(Confirm("Replace", f"{path} exists. Replace it?")):
                return
            self._say("Writing… It goes on if you close this.")
            self._say(await in_background(output.write, path, options), "done")
        except (FltuiError, OSError) as error:
            self._say(str(error), "error")
        finally:
            self._is_writing = False

    def _choose(self, place: int) -> None:
        self._chosen = self._outputs[place]
        self._path.value = self._chosen.path
        self._path.select_all()

    def _say(self, text: str, outcome: str = "") -> None:
        self._message.set_classes(outcome)
        self._message.update(printable(text))


def report_form(targets: Sequence[Run | Sweep]) -> WriteOutput:
    subject = targets[0].id if len(targets) == 1 else f"{len(targets)} runs"
    return WriteOutput(f"Report on {subject}", reports(targets), "--target 90% --name fedprox=Ours")


async def export_form(target: Run | Sweep) -> WriteOutput:
    return WriteOutput(f"Export {target.id}", await in_background(exports, target), "--client 0, or --best")


def _split(options: str) -> list[str]:
    try:
        return shlex.split(options)
    except ValueError as error:
        raise InputError(f"Options: {error}.") from None
