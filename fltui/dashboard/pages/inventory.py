"""The Inventory page: shows the devices as they are now, and adds, checks, deploys to and profiles them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fltui.dashboard.add_devices import AddDevices
from fltui.dashboard.background import DialogPrompter, in_background, tell
from fltui.dashboard.canvas import Canvas
from fltui.dashboard.dialogs import Confirm, TextDialog
from fltui.dashboard.drawing import inventory, words
from fltui.dashboard.pages.base import Browsing
from fltui.dashboard.view import View
from fltui_core.common.errors import FltuiError, InputError
from fltui_core.common.words import some_of
from fltui_core.watch.frame import Frame
from fltui_core.watch.watcher import RunWatcher

if TYPE_CHECKING:
    from fltui_core.watch.inventory_status import DeviceStatus, InventoryStatus

T = TypeVar("T")

_NAMES_SHOWN = 6
_QUESTIONS = {
    "doctor": "Try a training step on {}?",
    "deploy": "Install the agent, and torch where it is missing, on {}?",
    "profile": "Measure the speed, link and power of {}? It takes about two minutes, and replaces earlier profiles.",
}
_SUCCESS = {"doctor": "can train", "deploy": "can train", "profile": "measured"}


class InventoryPage(Browsing["DeviceStatus"]):
    TAB = "inventory"
    FILTER_HINT = "a name, type, host, tag or state"
    CHANGES = ("mark", "add", "remove", "chore", "shell", "new_run")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Details", show=False, id="open"),
        Binding("space", "mark", "Mark", id="mark"),
        Binding("a", "add", "Add", tooltip="Add boards", id="add"),
        Binding("d", "chore('doctor')", "Doctor", tooltip="Examine the marked, or all", id="doctor"),
        Binding("i", "chore('deploy')", "Deploy", tooltip="Set up the marked, or all", id="deploy"),
        Binding("p", "chore('profile')", "Profile", tooltip="Measure the marked, or all", id="profile"),
        Binding("s", "shell", "Shell", tooltip="Log in to this board", id="shell"),
        Binding("n", "new_run", "Run", tooltip="Start a run on the marked", id="new"),
        Binding("D", "remove", "Remove", show=False, tooltip="Remove the marked, or this", id="delete"),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.marked: set[str] = set()
        self._inventory_status: InventoryStatus | None = None
        self._first_steps = Canvas("first-steps")
        self._detail = Canvas("detail")

    def body(self) -> ComposeResult:
        listing, *rest = super().body()
        yield from (self._first_steps, listing, self._detail, *rest)

    def on_unmount(self) -> None:
        if self._inventory_status:
            self._inventory_status.close()

    def identify(self, item: "DeviceStatus") -> str:
        return item.device.name

    def choose(self, item: "DeviceStatus") -> None:
        self.app.push_screen(TextDialog(item.device.name, partial(inventory.findings, item)))

    def read(self, watcher: RunWatcher | None, frame: Frame | None) -> tuple[list["DeviceStatus"], str]:
        # It loads paramiko, which looking at a run does not need.
        from fltui_core.watch.inventory_status import InventoryStatus

        self._inventory_status = self._inventory_status or InventoryStatus(self.view.inventory)
        try:
            return self._inventory_status.statuses(), ""
        except InputError as error:
            return [], str(error)

    def draw(self) -> None:
        entries, fault = self.data or ([], "Reading the inventory…")
        if not fault:
            self.marked &= {entry.device.name for entry in entries}
        is_empty = not (entries or fault)
        self.set_class(is_empty, "no-devices")
        if is_empty:
            self._first_steps.show(inventory.first_steps, self.key_of, self.view.read_only)
        shown = [entry for entry in entries if entry.matches(self.words)]
        self.listing.fill(
            [(None, shown)],
            lambda width, _: inventory.rows(shown, self.marked, width),
            fault or ("" if is_empty else "No device matches."),
        )

    def draw_status(self) -> None:
        shown = self.listing.items
        self._detail.show(inventory.selected_line, self.listing.current, self.key_of("open"))
        marked = f"{len(self.marked)} marked" if self.marked else ""
        total = words.several(len(shown), "device") if self._entries else ""
        self.show_status(inventory.tally(shown, self.size.width - 16), total, marked)

    def offers(self, action: str, parameters: tuple[object, ...]) -> bool:
        current = self.listing.current
        match action:
            case "filter" if not self._entries:
                return False
            case "mark":
                return current is not None
            case "chore" | "remove":
                return bool(self._chosen())
            case "shell":
                return bool(current and not current.device.emulated)
        return super().offers(action, parameters)

    def action_mark(self) -> None:
        if entry := self.listing.current:
            self.marked ^= {entry.device.name}
            self.listing.action_move(1)

    async def action_new_run(self) -> None:
        selector = ",".join(entry.device.name for entry in self._chosen()) if self.marked or self.words else ""
        await self.app.run_action(f"new_run({selector!r})")

    @work
    async def action_add(self) -> None:
        if added := await self.app.push_screen_wait(AddDevices(self.view.inventory)):
            self.action_clear_filter()
            count = words.several(len(added.devices), "device")
            tell(self.app, f"Added {count}. Next, press {self.key_of('doctor')} for doctor.")
            for note in added.notes:
                tell(self.app, note, "warning")

    @work
    async def action_remove(self) -> None:
        from fltui_core.inventory.editing import remove_devices

        names = [entry.device.name for entry in (self._chosen() if self.marked else [self.listing.current]) if entry]
        question = f"Take {some_of(names, _NAMES_SHOWN)} out of the inventory? Nothing changes on the boards."
        if await self.app.push_screen_wait(Confirm("Remove", question)):
            await self._do(remove_devices, self.view.inventory, names)

    @work
    async def action_shell(self) -> None:
        if self._inventory_status and (entry := self.listing.current):
            await self._do(self._inventory_status.open_shell, entry.device, DialogPrompter(self.app))

    @work
    async def action_chore(self, command: str) -> None:
        from fltui_core.deploy.diagnosis import found_types

        assert self._inventory_status
        if self.view.device_command:
            tell(self.app, f"Wait for {self.view.device_command} to finish.", "warning")
            return
        chosen = [entry for entry in self._chosen() if not (command == "profile" and entry.device.emulated)]
        devices = [entry.device for entry in chosen]
        if not devices:
            tell(self.app, "Emulated devices have nothing to measure.", "warning")
            return
        count = words.several(len(devices), "device")
        in_use = [entry.device.name for entry in chosen if entry.live.state == "in use"]
        question = _QUESTIONS[command].format(count)
        if in_use:
            question += f"\n\nA run is using {some_of(in_use, _NAMES_SHOWN)}, and this can distort its times."
        if (in_use or command != "doctor") and not await self.app.push_screen_wait(Confirm(command.title(), question)):
            return
        self.view.device_command = command
        self.view.stale.set()
        try:
            outcomes = await self._do(self._inventory_status.run_command, command, devices, DialogPrompter(self.app))
        finally:
            self.view.device_command = ""
        if outcomes:
            tell(self.app, f"{command.title()}: {sum(done.ok for done in outcomes)} of {count} {_SUCCESS[command]}.")
            if types := found_types(outcomes):
                agreed = await self.app.push_screen_wait(Confirm("Write", _types_question(types)))
                if agreed:
                    await self._do(self._inventory_status.write_types, types)

    async def _do(self, task: Callable[..., T], *arguments: object) -> T | None:
        """Runs `task` in the background, and shows its error if it fails."""
        try:
            return await in_background(task, *arguments)
        except (FltuiError, OSError) as error:
            tell(self.app, str(error), "error")
            return None
        finally:
            self.view.stale.set()

    @property
    def _entries(self) -> list["DeviceStatus"]:
        return self.data[0] if self.data else []

    def _chosen(self) -> list["DeviceStatus"]:
        """Returns the marked devices or, if none is marked, all that the filter shows."""
        return [entry for entry in self._entries if entry.device.name in self.marked] or self.listing.items


def _types_question(types: Mapping[str, str]) -> str:
    kinds = list(dict.fromkeys(types.values()))
    found = (f"{kind}: {some_of([name for name in types if types[name] == kind], 2)}" for kind in kinds)
    return "\n".join(["Doctor found these types. Write them into the inventory?", "", *found])
