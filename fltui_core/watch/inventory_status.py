"""Lists the inventory's devices as they are now, with the progress or result of the last command on each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fltui_core.common.words import has_every_word
from fltui_core.deploy.deployment import deploy_all
from fltui_core.deploy.diagnosis import without_wrong_type
from fltui_core.deploy.doctor import examine_all
from fltui_core.inventory.devices import DEFAULT_INVENTORY, Device, load_inventory
from fltui_core.inventory.editing import set_types
from fltui_core.probes.profile_process import profile_in_child
from fltui_core.remote.access import Access, Login, Prompter
from fltui_core.remote.device_commands import DeviceResult, Problem, ProgressListener
from fltui_core.remote.login_shell import open_login_shell
from fltui_core.watch.live_devices import LiveDevices, Liveness

COMMANDS: dict[str, Callable[..., list[DeviceResult]]] = {
    "doctor": examine_all,
    "deploy": deploy_all,
    "profile": profile_in_child,
}


@dataclass(frozen=True)
class LastCommand:
    """The progress or result of a command on one device."""

    name: str = ""  # empty until a command has run on it
    is_working: bool = False
    text: str = ""  # the step under way, or what was found
    problems: tuple[Problem, ...] = ()  # errors first

    @property
    def status(self) -> str:
        """One of working, ok, warning and failed, or empty."""
        if self.is_working:
            return "working"
        if self.problems:
            return "failed" if self.problems[0].severity == "error" else "warning"
        return "ok" if self.name else ""


@dataclass(frozen=True)
class DeviceStatus:
    device: Device
    live: Liveness
    last: LastCommand

    def matches(self, query: str) -> bool:
        device = self.device
        return has_every_word(
            query, device.name, device.type, device.host, self.live.state, self.last.status, *device.tags
        )


class InventoryStatus:
    """Tracks each device's status. One thread may call `statuses` while another calls the other methods."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._version: tuple[int, int] | None = None  # of the file, when it was last read
        self._devices: list[Device] = []
        self._last: dict[str, LastCommand] = {}
        self._access = Access()  # Remembers the user's answers, so that a password is asked for only once.
        self._live = LiveDevices(self._access)

    def statuses(self) -> list[DeviceStatus]:
        """Returns each device's status, without waiting for any. There are none while the inventory does not exist.

        It reloads the inventory if that has been edited, and raises InputError while it is invalid.
        """
        file = self._path or DEFAULT_INVENTORY
        stat = file.stat() if file.exists() else None
        version = (stat.st_ino, stat.st_mtime_ns) if stat else None
        if version != self._version:
            self._replace_devices(load_inventory(self._path).devices if version else [])
            self._version = version
        commands = dict(self._last)
        being_profiled = {name for name, last in commands.items() if last.name == "profile" and last.is_working}
        never = LastCommand()
        return [
            DeviceStatus(device, live, commands.get(device.name, never))
            for device, live in zip(self._devices, self._live.read(self._devices, being_profiled), strict=True)
        ]

    def run_command(self, command: str, devices: Sequence[Device], prompter: Prompter) -> list[DeviceResult]:
        """Runs `command`, a key of COMMANDS, on all `devices` in parallel."""
        names = [device.name for device in devices]
        self._last |= dict.fromkeys(names, LastCommand(command, True, "logging in"))

        def step(name: str, text: str) -> None:
            if self._last.get(name) == LastCommand(command, True, "logging in"):
                self._live.try_again([name])  # The login has worked, perhaps with a new key or a password.
            self._last[name] = LastCommand(command, True, text)

        def end(result: DeviceResult) -> None:
            problems = tuple(sorted(result.problems, key=lambda problem: problem.severity))
            self._last[result.device] = LastCommand(command, False, result.summary, problems)

        try:
            return COMMANDS[command](devices, Login(prompter, access=self._access), ProgressListener(step, end))
        finally:
            self._last = {name: last for name, last in dict(self._last).items() if not last.is_working}
            self._live.try_again(names)

    def write_types(self, types: Mapping[str, str]) -> None:
        """Writes the types that `doctor` found into the inventory, and withdraws its warnings about them."""
        set_types(self._path, types)
        for name in types:
            if last := self._last.get(name):
                self._last[name] = replace(last, problems=tuple(without_wrong_type(last.problems)))

    def open_shell(self, device: Device, prompter: Prompter) -> None:
        open_login_shell(device, prompter)
        self._live.try_again([device.name])  # ssh may have recorded its host key.

    def close(self) -> None:
        self._live.forget(device.name for device in self._devices)

    def _replace_devices(self, devices: list[Device]) -> None:
        """Keeps what is known of each device whose entry has changed in nothing but its type or tags."""
        same = set(map(_identity, devices))
        gone = [device.name for device in self._devices if _identity(device) not in same]
        self._live.forget(gone)
        for name in gone:
            self._last.pop(name, None)
        self._devices = devices


def _identity(device: Device) -> str:
    return device.model_dump_json(exclude={"type", "tags"})
