"""The inventory's devices, and how far `doctor` or `deploy` has got with each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fltui_core.common.errors import InputError
from fltui_core.common.words import has_every_word
from fltui_core.deploy.deployment import deploy_all
from fltui_core.deploy.doctor import examine_all
from fltui_core.inventory.devices import DEFAULT_INVENTORY, Device, load_inventory
from fltui_core.remote import device_commands
from fltui_core.remote.access import Access, Login, Prompter

COMMANDS: dict[str, Callable[..., list[device_commands.DeviceResult]]] = {"doctor": examine_all, "deploy": deploy_all}


@dataclass(frozen=True)
class DeviceStatus:
    device: Device
    status: str = ""  # working, ok, warning or failed; empty until it has been looked at
    text: str = ""  # the step under way, or what was found
    problems: tuple[device_commands.Problem, ...] = ()

    def matches(self, query: str) -> bool:
        device = self.device
        return has_every_word(query, device.name, device.type, device.host or "emulated", self.status, *device.tags)


class InventoryStatus:
    """One thread may call `slots` while another does a chore."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._changed: int | None = None
        self._devices: list[Device] = []
        self._slots: dict[str, DeviceStatus] = {}
        self._access = Access()  # Keeps the answers, so that a password is asked once.

    def slots(self) -> list[DeviceStatus]:
        """Reads the inventory again if it has been edited. Raises InputError while it is absent or wrong."""
        file = self._path or DEFAULT_INVENTORY
        changed = file.stat().st_mtime_ns if file.exists() else None
        if changed is None or changed != self._changed:
            self._devices, self._changed = load_inventory(self._path).devices, changed
        if not self._devices:
            raise InputError(f"{file} has no devices.", "Add each under [[devices]].")
        known = (self._slots.get(device.name) for device in self._devices)
        return [
            slot if slot and slot.device == device else DeviceStatus(device)
            for slot, device in zip(known, self._devices, strict=True)
        ]

    def do(self, chore: str, devices: Sequence[Device], prompter: Prompter) -> list[device_commands.DeviceResult]:
        """One of CHORES, on all `devices` at once."""
        self._slots |= {device.name: DeviceStatus(device, "working", "logging in") for device in devices}
        try:
            return COMMANDS[chore](
                devices, Login(prompter, access=self._access), device_commands.ProgressListener(self._step, self._end)
            )
        finally:
            self._slots = {name: slot for name, slot in self._slots.items() if slot.status != "working"}

    def _step(self, name: str, text: str) -> None:
        self._slots[name] = replace(self._slots[name], text=text)

    def _end(self, result: device_commands.DeviceResult) -> None:
        problems = tuple(sorted(result.problems, key=lambda problem: problem.severity))
        status = "failed" if not result.ok else "warning" if problems else "ok"
        self._slots[result.device] = DeviceStatus(self._slots[result.device].device, status, result.summary, problems)
