"""The form that adds boards to the inventory."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Static

from fltui.dashboard.background import in_background
from fltui.dashboard.dialogs import Dialog
from fltui.text import printable
from fltui_core.common.errors import FltuiError

if TYPE_CHECKING:
    from fltui_core.deploy.adding import Addition

_FIELDS = {  # by inventory key: the label and the hint
    "name": ("Name", "pi4-01, or a range: pi4-[01:08]"),
    "host": ("Host", "what you type after ssh"),
    "user": ("User", "as ssh would choose"),
    "port": ("Port", "as ssh would choose"),
    "identity_file": ("Key file", "as ssh would choose"),
    "type": ("Type", "doctor finds it"),
    "tags": ("Tags", "rack-a,slow"),
    "ssh_config": ("SSH config", "~/.ssh/config"),
    "known_hosts": ("Known hosts", "~/.ssh/known_hosts"),
    "python": ("Python", "deploy finds one"),
    "workdir": ("Workdir", "~/.fltui"),
}
_ADVICE = (
    "A name and a host are usually enough. To add hosts from your SSH config, "
    "give a pattern such as pi4-* as the name, and leave the host empty."
)


class AddDevices(Dialog["Addition"]):
    """It is dismissed with what was added. An error leaves the form open, with what was typed."""

    AUTO_FOCUS = "#name"
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority, keys that arrive in the same burst go to the field that they were meant for.
        Binding("tab,down", "app.focus_next", "Next field", priority=True),
        Binding("shift+tab,up", "app.focus_previous", "Previous field", priority=True),
    ]

    def __init__(self, inventory: Path | None) -> None:
        super().__init__()
        self._inventory = inventory
        self._fields = {key: Input(placeholder=hint, id=key, compact=True) for key, (_, hint) in _FIELDS.items()}
        self._fields["port"].restrict = "[0-9]{0,5}"
        self._message = Static(_ADVICE, markup=False)
        self._is_adding = False

    def compose(self) -> ComposeResult:
        with self.frame("Add devices", "tab next · enter add · esc cancel"):
            for key, (label, _) in _FIELDS.items():
                yield Horizontal(Label(label), self._fields[key], classes="field")
            yield VerticalScroll(self._message, can_focus=False)

    @work
    async def on_input_submitted(self) -> None:
        if not self._fields["name"].value.strip():
            self._fields["name"].focus()
            return
        if self._is_adding:
            return
        self._is_adding = True
        self._message.remove_class("error")
        self._message.update("Adding…")
        try:
            added = await in_background(self._add, {key: field.value.strip() for key, field in self._fields.items()})
        except (FltuiError, OSError) as error:
            self._message.add_class("error")
            self._message.update(printable(str(error)))
        else:
            self.dismiss(added)
        finally:
            self._is_adding = False

    def _add(self, typed: dict[str, str]) -> "Addition":
        from fltui_core.deploy.adding import add_devices  # It loads paramiko.

        name = typed.pop("name")
        port = int(typed["port"]) if typed["port"] else None
        return add_devices(self._inventory, name, typed | {"port": port, "tags": [typed["tags"]]})
