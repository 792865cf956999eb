"""The form that starts a run or a race. Either can start only once the plan for the current values has been shown."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Input, Label, OptionList, Select, Static
from textual.widgets.option_list import Option

from fltui.dashboard import commands
from fltui.dashboard.background import DialogPrompter, in_background
from fltui.dashboard.dialogs import Ask, Dialog
from fltui.dashboard.drawing.lines import plain
from fltui.text import printable
from fltui_core.common.errors import FltuiError
from fltui_core.common.words import has_every_word
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.scenarios import available_scenarios


class NewRun(Dialog[Run | Sweep]):
    """A dialog that plans a scenario and starts it. It is dismissed with the run or sweep that it started."""

    AUTO_FOCUS = "#scenario"

    def __init__(self, inventory: Path | None, devices: str) -> None:
        super().__init__()
        self._inventory = inventory
        self._scenario = Input(placeholder="a name from the list, or a path", id="scenario", compact=True)
        self._devices = Input(devices, placeholder="as in the scenario, or pi4:8,nano:2", id="devices", compact=True)
        self._engine = Select.from_values(["sim", "fleet"], prompt="fleet if devices are given", compact=True)
        self._overrides = Input(placeholder="rounds=50 train.lr=0.05", id="overrides", compact=True)
        self._scenario_list = OptionList(compact=True)
        self._output = Static(id="output", markup=False)
        self._start_button = Button("Start", "success", id="start", disabled=True, compact=True)
        self._advise_button = Button("Advise", id="advise", disabled=True, compact=True)
        self._scenarios: dict[str, str] = {}  # descriptions by name
        self._plan_lines: list[str] = []
        self._planned_request: commands.RunRequest | None = None  # the last request whose plan was shown
        self._can_start = False  # That plan succeeded. If it did not, another method may still do, so a race can start.

    def compose(self) -> ComposeResult:
        fields = {"Scenario": self._scenario, "Devices": self._devices, "Engine": self._engine, "Set": self._overrides}
        with self.frame("New run", "tab next · enter plan · pgdn scroll · esc close", "large"):
            for label, field in fields.items():
                yield Horizontal(Label(label), field, classes="field")
            yield self._scenario_list
            yield VerticalScroll(self._output, id="plan")
            with Horizontal(classes="buttons"):
                yield Button("Plan", "primary", id="make-plan", compact=True)
                yield self._start_button
                yield self._advise_button

    @property
    def request(self) -> commands.RunRequest:
        """The form's current values."""
        scenario = self._scenario.value.strip()
        devices = self._devices.value.strip() or None
        return commands.RunRequest(scenario, self._engine.selection, devices, self._overrides.value, self._inventory)

    @work
    async def on_mount(self) -> None:
        self._scenarios = await in_background(available_scenarios)
        self._list_scenarios()

    def _list_scenarios(self) -> None:
        """Lists those that have every word in the scenario field."""
        self._scenario_list.set_options(
            Option(Content.assemble((plain(name), "bold"), "  ", (plain(about), "$text-muted")), name)
            for name, about in self._scenarios.items()
            if has_every_word(self._scenario.value, name, about)
        )

    def key_pagedown(self) -> None:
        self.query_one("#plan").scroll_page_down(animate=False)

    def key_pageup(self) -> None:
        self.query_one("#plan").scroll_page_up(animate=False)

    def key_down(self) -> None:
        """Moves from the scenario field into the list of scenarios."""
        if self._scenario.has_focus and not self.has_class("planning"):
            self._scenario_list.focus().action_cursor_down()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._scenario.value = event.option.id or ""
        self._devices.focus()
        self.on_input_submitted()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._scenario and self._scenario.has_focus:
            self.remove_class("planning")
            self._list_scenarios()
        self._enable_buttons()

    def on_select_changed(self) -> None:
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        is_planned = self._planned_request == self.request
        self._start_button.disabled = not (is_planned and self._can_start)
        self._advise_button.disabled = not is_planned

    def on_input_submitted(self) -> None:
        """Plans the form's values or, if they are already planned, moves to the Start button."""
        if self._planned_request == self.request and self._can_start:
            self.add_class("planning")
            self._start_button.focus()
        elif self.request.scenario:
            self._show_plan(self.request)
        else:
            self._scenario.focus()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button is self._start_button:
            self._start(partial(commands.start, self.request))
        elif event.button is self._advise_button:
            self._ask_for_time_limit()
        else:
            self.on_input_submitted()

    @work(exclusive=True, group="plan")
    async def _show_plan(self, request: commands.RunRequest) -> None:
        self._planned_request = None
        self._enable_buttons()
        self._show_message("Planning…")
        self.add_class("planning")
        columns = self.query_one(".dialog").size.width - 2  # without the margin and the scrollbar
        self._can_start = await commands.plan(request, columns, self._add_plan_line)
        self._planned_request = request
        self._enable_buttons()

    @work
    async def _ask_for_time_limit(self) -> None:
        question = (
            "This tunes and races the methods, to find out which to use on these data and devices. "
            "How long may it take?"
        )
        field = Input(placeholder="until it is sure, or a time such as 10min", compact=True)
        within = await self.app.push_screen_wait(Ask("Advise", question, field))
        if within is not None:
            self._start(partial(commands.advise, self.request, within.strip()))

    @work
    async def _start(self, start: Callable[[DialogPrompter], Run | Sweep]) -> None:
        planned = self._planned_request
        self._planned_request = None
        self._enable_buttons()
        self._show_message("Starting… It will appear under Runs even if you close this.")
        try:
            started = await in_background(start, DialogPrompter(self.app))
        except (FltuiError, OSError) as error:
            self._show_message(str(error))
            self._planned_request = planned
            self._enable_buttons()
        else:
            self.dismiss(started)

    def _show_message(self, text: str) -> None:
        self._plan_lines = []
        self._output.update(printable(text))

    def _add_plan_line(self, line: str) -> None:
        self._plan_lines.append(printable(line))
        self._output.update("\n".join(self._plan_lines))
