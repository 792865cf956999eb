"""Reads the inventory, which lists the devices and says how to reach them."""

import itertools
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from fltui_core.common.documents import Document, Duration, Power, Rate, Size, TomlTable, read_toml, validate
from fltui_core.common.errors import InputError, suggest
from fltui_core.scenario.flower_app import NodeConfig

MAX_DEVICES = 4096
SHIPPED_TYPES = (
    *("pi-zero-2", "pi3", "pi4", "pi5", "nano", "tx2", "tx2-nx", "xavier-nx", "agx-xavier"),
    *("orin-nano", "orin-nano-7w", "orin-nx", "agx-orin", "agx-orin-15w", "agx-orin-maxn", "linux"),
)
# The types that are a board in one power mode: the board's type, and the mode as `nvpmodel` names it.
POWER_MODES = {
    "orin-nano": ("orin-nano", "15W"),
    "orin-nano-7w": ("orin-nano", "7W"),
    "agx-orin": ("agx-orin", "30W"),
    "agx-orin-15w": ("agx-orin", "15W"),
    "agx-orin-maxn": ("agx-orin", "MAXN"),
}
DEFAULT_INVENTORY = Path("inventory.toml")
ADD_A_DEVICE = "Add a board with `fltui devices add NAME --host HOST`"
RANGE = re.compile(r"\[(\d{1,9}):(\d{1,9})\]")
LOCAL_PATH_KEYS = ("identity_file", "known_hosts", "ssh_config")


class DeviceDefaults(TomlTable):
    host: str | None = Field(None, min_length=1)
    type: str = "linux"
    tags: list[str] = Field(default_factory=list)
    user: str | None = None
    port: int | None = Field(None, ge=1, le=65535)
    identity_file: str | None = None
    known_hosts: str | None = None
    ssh_config: str | None = None
    transport: Literal["paramiko", "openssh"] | None = None  # See remote/large_fleets.py for the default.
    workdir: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    torch: str | None = Field(None, pattern=r"^\d[\w.+]*$")
    python: str | None = Field(None, min_length=1)
    power_command: str | None = None
    data: str | None = Field(None, min_length=1)
    node_config: NodeConfig = Field(default_factory=dict)

    @field_validator("host", "user")
    @classmethod
    def _one_word(cls, word: str | None) -> str | None:
        if word is not None and (word.startswith("-") or re.search(r"\s", word) or not word.isprintable()):
            raise ValueError(f"{word!r} cannot hold spaces or start with '-'")
        return word

    @field_validator("env", mode="before")
    @classmethod
    def _variables(cls, env: Any) -> Any:
        if not isinstance(env, dict):
            return env
        for name in env:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise ValueError(f"{name!r} is not a name for an environment variable")
        return {name: str(value) if type(value) is int else value for name, value in env.items()}


class Device(DeviceDefaults):
    name: str = Field(min_length=1, max_length=100)

    @field_validator("name")
    @classmethod
    def _selectable(cls, name: str) -> str:
        if "," in name or name != name.strip() or not name.isprintable() or name == "all":
            raise ValueError(f"{name!r} cannot be selected: it is 'all' or has commas, control codes or outer spaces")
        return name

    @property
    def emulated(self) -> bool:
        return self.host is None


class Resources(TomlTable):
    """A device's memory and speeds, as a type or a row of a population gives them."""

    memory: Size | None = None
    gflops: float | None = Field(None, gt=0)
    bandwidth: Rate | None = None
    up: Rate | None = None
    down: Rate | None = None
    latency: Duration | None = Field(None, le=5)


class PowerSettings(TomlTable):
    idle: Power
    train: Power
    transfer: Power | None = None  # By default it is the idle power.


class TypeSettings(Resources):
    """The settings of a custom device type, or changes to a shipped type."""

    power: PowerSettings | None = None


class Member(Device):
    """A simulated device that belongs to a population and has individual speeds."""

    speeds: Resources
    is_phone: bool = False  # A phone takes the shipped rates of phones, scaled to its speed, and a Pi 4's power.


class InventoryFile(TomlTable):
    defaults: DeviceDefaults = DeviceDefaults()
    devices: list[dict[str, Any]] = Field(default_factory=list)
    types: dict[str, TypeSettings] = Field(default_factory=dict)


@dataclass(frozen=True)
class Inventory:
    path: Path | None = None
    devices: list[Device] = field(default_factory=list)
    types: dict[str, TypeSettings] = field(default_factory=dict)

    @property
    def type_names(self) -> list[str]:
        return list(dict.fromkeys([*SHIPPED_TYPES, *self.types]))


def load_inventory(path: Path | None = None, required: bool = True) -> Inventory:
    """Reads the inventory at `path`, by default ./inventory.toml. The default may be absent unless `required`."""
    if path is None and not DEFAULT_INVENTORY.exists():
        if required:
            raise InputError("There is no inventory.toml here.", f"{ADD_A_DEVICE}, or pass --inventory.")
        return Inventory()
    path = path or DEFAULT_INVENTORY
    refuse_table(path)
    document = read_toml(path)
    if isinstance(document.get("devices"), dict):
        raise InputError(f"{path}: devices: write each device under [[devices]], with double brackets")
    file = validate(InventoryFile, document, lambda _: str(path))
    inventory = Inventory(path, [], file.types)
    names: set[str] = set()
    for index, entry in enumerate(file.devices):
        key = f"devices[{index}]."
        for device in read_entry(entry, file, path.parent, MAX_DEVICES - len(names), str(path), key):
            if device.name in names:
                raise InputError(f"{path}: {key}name: two devices are named '{device.name}'")
            names.add(device.name)
            inventory.devices.append(device)
    return inventory


def refuse_table(path: Path) -> None:
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise InputError(
            f"{path}: an inventory is a TOML file, and not a table.",
            "Give a name that ends in .toml. A table of simulated devices goes in a scenario's population.file.",
        )


def read_entry(
    entry: Document, file: InventoryFile, folder: Path, room: int, source: str, key: str = ""
) -> list[Device]:
    """Returns the devices, at most `room`, that one entry of `file` stands for. `source` and `key` begin an error."""
    written = validate(Device, file.defaults.model_dump(exclude_unset=True) | entry, lambda _: source, key)
    type_names = Inventory(types=file.types).type_names
    if written.type not in type_names:
        advice = suggest(written.type, type_names)
        raise InputError(f"{source}: {key}type: unknown type '{written.type}'. {advice} Define your own under [types].")
    shared = {"env": file.defaults.env | written.env} | _local_paths(written, folder)
    shared["node_config"] = file.defaults.node_config | written.node_config
    devices = []
    for name_and_host in _expand_ranges(written, room, f"{source}: {key}"):
        device = written.model_copy(update=shared | name_and_host)
        data = device.data and device.data.replace("{name}", device.name)
        devices.append(device.model_copy(update={"data": data}))
    return devices


def _local_paths(device: Device, folder: Path) -> Document:
    """Returns the absolute paths of the device's files on this machine.

    The inventory gives them relative to its own folder, but a run's process must still be able to find them.
    """
    written = {key: getattr(device, key) for key in LOCAL_PATH_KEYS}
    written["data"] = device.data if device.emulated else None
    return {key: str((folder / Path(value).expanduser()).absolute()) for key, value in written.items() if value}


def _expand_ranges(device: Device, room: int, where: str) -> list[Document]:
    """Returns the name and host of each device that one entry stands for.

    If the host has no range, all of those devices share it.
    """
    names = expand_range(device.name, room, f"{where}name")
    if not RANGE.search(device.host or ""):
        return [{"name": name} for name in names]
    hosts = expand_range(device.host or "", room, f"{where}host")
    if len(hosts) != len(names):
        raise InputError(f"{where}host: its range makes {len(hosts)} hosts, but the name makes {len(names)} devices")
    return [{"name": name, "host": host} for name, host in zip(names, hosts, strict=True)]


def expand_range(text: str, room: int = MAX_DEVICES, where: str = "") -> list[str]:
    """Returns the names that `text` stands for, such as pi-01 and pi-02 for pi-[01:02]."""
    if mistyped := re.search(r"\[(\d+)\s*(?:-|–|\.\.| :|: )\s*(\d+)\]", text):
        raise InputError(f"{where}: write the range {mistyped[0]} as [{mistyped[1]}:{mistyped[2]}]")
    *pieces, tail = RANGE.split(text)
    parts = []
    for before, first, last in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if int(last) < int(first):
            raise InputError(f"{where}: the range [{first}:{last}] runs backwards")
        parts.append((before, len(first), range(int(first), int(last) + 1)))
    if math.prod(len(numbers) for _, _, numbers in parts) > room:
        raise InputError(f"{where}: more than the limit of {MAX_DEVICES:,} devices")
    choices = [[f"{before}{number:0{digits}}" for number in numbers] for before, digits, numbers in parts]
    return ["".join(chosen) + tail for chosen in itertools.product(*choices)]
