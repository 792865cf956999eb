"""The dashboard application: its pages, its global keys, and the loop that refreshes the current page."""

import asyncio
import importlib
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import work
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.filter import LineFilter
from textual.screen import Screen

from fltui.dashboard import keys
from fltui.dashboard.ascii import AsciiFilter, needs_ascii
from fltui.dashboard.background import in_background
from fltui.dashboard.dialogs import Confirm, TextDialog
from fltui.dashboard.drawing.header import PAGES
from fltui.dashboard.drawing.help import help_text
from fltui.dashboard.listing import Listing
from fltui.dashboard.pages.base import Page
from fltui.dashboard.pages.curves import CurvesPage
from fltui.dashboard.pages.device import DevicePage
from fltui.dashboard.pages.events import EventsPage
from fltui.dashboard.pages.fleet import FleetPage
from fltui.dashboard.pages.inventory import InventoryPage
from fltui.dashboard.pages.runs import RunsPage
from fltui.dashboard.pages.sweep import SweepPage
from fltui.dashboard.pages.timeline import TimelinePage
from fltui.dashboard.palette import THEMES
from fltui.dashboard.view import View
from fltui_core.common.errors import FltuiError
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep, sweep_of
from fltui_core.watch.frame import Frame
from fltui_core.watch.sweep_watcher import SweepFrame, SweepWatcher
from fltui_core.watch.watcher import RunWatcher

TABS = (FleetPage, TimelinePage, CurvesPage, EventsPage, RunsPage, InventoryPage, SweepPage)
SMALL_FLEET = 16
# Seconds between reads: for a small live fleet or a running command, during a replay, and otherwise.
ACTIVE_S = 0.25
REPLAY_S = 0.2
IDLE_S = 1.0


class Dashboard(App[None]):
    TITLE = "fltui"
    CSS_PATH = "dashboard.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(str(number), f"page('{page}')", page.title(), show=False, id=page)
            for number, page in enumerate(PAGES, 1)
        ),
        Binding("question_mark", "help", "Help", show=False, id="help"),
        Binding("colon,ctrl+p", "command_palette", "Command palette", show=False, id="palette"),
        Binding("t", "other_theme", "Dark or light", show=False, id="theme"),
        Binding("q", "quit", "Quit", tooltip="Quit; runs carry on", id="quit"),
        Binding("ctrl+c", "quit", "Quit", show=False, priority=True, system=True),
    ]

    def __init__(
        self,
        run: Run | Sweep | None,
        inventory: Path | None = None,
        read_only: bool = False,
        light: bool = False,
        ascii_only: bool = False,
    ) -> None:
        self._ascii = [AsciiFilter()] if ascii_only else []
        super().__init__()
        self.view = View(inventory, read_only)
        self.view.attach(run)
        self.view.custom_keys = keys.read_custom_keys([Dashboard, Listing, DevicePage, *TABS])
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = "light" if light else "dark"
        self.animation_level = "none"  # Smooth scrolling is many frames, each of which crosses the SSH link.

    @property
    def page(self) -> Page | None:
        """The current page, even if a dialog covers it."""
        return next((screen for screen in reversed(self.screen_stack) if isinstance(screen, Page)), None)

    async def on_mount(self) -> None:
        self.set_keymap(self.view.custom_keys)
        for page in TABS:
            self.add_mode(page.TAB, partial(page, self.view))
        await self.switch_mode("sweep" if self.view.following else "fleet" if self.view.run else "inventory")
        self.run_worker(self._refresh_loop())

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def get_key_display(self, binding: Binding) -> str:
        return "enter" if binding.key == "enter" else super().get_key_display(binding)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        return keys.commands(self, screen)

    def action_page(self, page: str) -> None:
        if isinstance(self.screen, DevicePage):
            self.pop_screen()
        self.switch_mode(page)

    def action_help(self) -> None:
        self.push_screen(TextDialog("Help", partial(help_text, keys.described(self, self.screen))))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (action == "new_run" and self.view.read_only)

    @work(exclusive=True, group="new run")
    async def action_new_run(self, devices: str = "") -> None:
        form = await in_background(importlib.import_module, "fltui.dashboard.new_run")  # slow: pydantic, paramiko
        started = await self.push_screen_wait(form.NewRun(self.view.inventory, devices))
        if started:
            self.view.attach(started)
            await self.switch_mode("fleet" if isinstance(started, Run) else "sweep")

    async def action_quit(self) -> None:
        if self.view.device_command and not isinstance(self.screen, Confirm):
            question = f"{self.view.device_command.title()} is still at work, and quitting ends it. Quit?"
            self.push_screen(Confirm("Quit", question), lambda sure: self.exit() if sure else None)
        else:
            self.exit()

    def action_other_theme(self) -> None:
        self.theme = "light" if self.current_theme.dark else "dark"

    async def _refresh_loop(self) -> None:
        """Refreshes the current page in a loop. All reads run in another thread, so keys never wait for the disk."""
        view = self.view
        before = time.monotonic()
        while True:
            view.stale.clear()
            view.playhead.advance(min(time.monotonic() - before, 2 * REPLAY_S))
            before = time.monotonic()
            if page := self.page:
                await self._refresh(page)
            active = view.device_command or (view.frame and view.frame.live and len(view.frame.devices) <= SMALL_FLEET)
            with suppress(TimeoutError):
                async with asyncio.timeout(REPLAY_S if view.playhead.playing else ACTIVE_S if active else IDLE_S):
                    await view.stale.wait()

    async def _refresh(self, page: Page) -> None:
        view = self.view
        watcher = self.view.watcher
        followed = self.view.sweep_watcher
        frame, data, read_error = await in_background(_read, page, watcher, view.playhead.position)
        sweep_watcher, sweep_frame = await in_background(_read_sweep, followed, view.run if frame else None)
        if watcher is not view.watcher or followed is not view.sweep_watcher or page is not self.page:
            return
        view.playhead.recorded = len(watcher.rounds) if watcher else 0
        view.sweep_watcher = sweep_watcher
        fresh = frame or view.frame, page.data if data is None else data, read_error, sweep_frame
        if fresh != (view.frame, page.data, view.read_error, view.sweep_frame):
            view.frame, page.data, view.read_error, view.sweep_frame = fresh
            page.redraw()
        may_move = view.following and view.playhead.position is None and not isinstance(page, DevicePage)
        if (
            may_move
            and sweep_watcher
            and sweep_frame
            and (next_id := sweep_frame.run_after(view.run.id if view.run else None))
        ):
            view.open_run(sweep_watcher.sweep.run(next_id))


def _read_sweep(watcher: SweepWatcher | None, run: Run | None) -> tuple[SweepWatcher | None, SweepFrame | None]:
    """Without a `watcher`, it looks for the run's sweep. A sweep that cannot be read is simply not shown."""
    with suppress(FltuiError, OSError):
        if not watcher and run and (sweep := sweep_of(run)):
            watcher = SweepWatcher(sweep)
        return watcher, watcher.frame() if watcher else None
    return None, None


def _read(page: Page, watcher: RunWatcher | None, position: float | None) -> tuple[Frame | None, Any, str]:
    """Returns the frame, the page's data and an error message.

    If the run cannot be read, for example because it was deleted, pages that do not need it keep working.
    """
    frame = None
    data = None
    read_error = ""
    try:
        frame = watcher.frame(position) if watcher else None
    except (FltuiError, OSError) as error:
        read_error = str(error)
    try:
        data = page.read(watcher if frame else None, frame)
    except (FltuiError, OSError) as error:
        read_error = str(error)
    return frame, data, read_error


def open_dashboard(
    run: Run | Sweep | None,
    inventory: Path | None = None,
    read_only: bool = False,
    light: bool = False,
    ascii_only: bool = False,
) -> None:
    """Runs the dashboard until the user quits. Quitting does not stop any run."""
    dashboard = Dashboard(run, inventory, read_only, light, ascii_only or needs_ascii())
    dashboard.run()
    if dashboard.return_code:
        raise FltuiError("The dashboard failed. Runs are not affected.")
