"""Speed profiles of devices and the server, which the virtual clock uses, and the source of each profile."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import tomli

from fltui_core.common import paths
from fltui_core.common.errors import InputError
from fltui_core.common.files import write_json
from fltui_core.inventory.devices import Device, Inventory, Member, TypeSettings

PROFILES_FORMAT = 1
CORE_GFLOPS = 30  # the assumed speed of one core of this machine, the same as the `linux` type


@dataclass(frozen=True)
class Profile:
    """The memory, training speed and link speed of one device."""

    basis: str  # measured, fitted or estimated
    source: str
    memory: float  # bytes
    down: float  # bits per second
    up: float
    gflops: float
    step_s: float = 0.0  # The fixed cost of each optimiser step.
    step_s_per_million: float = 0.0  # The further cost of a step for each million parameters.
    overhead_s: float = 0.0  # Software overhead for each model received or sent.
    latency_s: float = 0.0

    def train_s(self, flops: float, steps: int, parameters: int) -> float:
        return flops / 1e9 / self.gflops + steps * (self.step_s + self.step_s_per_million * parameters / 1e6)

    def transfer_s(self, down: int, up: int, server_bandwidth: float) -> float:
        """Returns the seconds to download and then upload these bytes, when no other device is using the server."""
        wire_s = sum(8 * size / min(rate, server_bandwidth) for size, rate in ((down, self.down), (up, self.up)))
        return wire_s + 2 * (self.latency_s + self.overhead_s)


@dataclass(frozen=True)
class ServerProfile:
    """The server's bandwidth, and its speed at receiving, merging and evaluating."""

    basis: str
    source: str
    bandwidth: float  # bits per second each way, shared by all devices
    receive_s: float  # Software overhead for each reply. Replies are handled one at a time.
    merge_s_per_mb: float
    gflops: float  # while evaluating


class Profiles:
    """Looks up the profile of each device.

    The inventory's [types] override the user's measurements, which override the shipped set called `name`.
    """

    def __init__(self, name: str, inventory: Inventory) -> None:
        self._inventory = inventory
        shipped = tomli.loads(Path(__file__).with_name("profiles.toml").read_text())
        self._types = shipped["default"]["types"] | shipped[name]["types"]
        # The user's measurements never change a set of profiles that reproduces a paper.
        self._measured = read_measured() if name == "default" else _nothing_measured()
        self.server = ServerProfile(**(self._measured["server"] or shipped[name]["server"]))

    def server_for(self, limit: float | None) -> ServerProfile:
        return replace(self.server, bandwidth=min(self.server.bandwidth, limit or self.server.bandwidth))

    def of(self, device: Device) -> Profile:
        entry = self._measured["devices"].get(device.name, {})
        measured = entry["profile"] if entry.get("type") == device.type else self._typical(device.type)
        profile = Profile(**(measured or self._types.get(device.type, self._types["linux"])))
        if type_settings := self._inventory.types.get(device.type):
            profile = _overridden(profile, type_settings, "the inventory's [types]")
        return _overridden(profile, device.speeds, "the population") if isinstance(device, Member) else profile

    def _typical(self, device_type: str) -> dict[str, Any] | None:
        """Returns the profile of the measured board of this type with the median speed, or None if there is none."""
        same_type = [entry["profile"] for entry in self._measured["devices"].values() if entry["type"] == device_type]
        return sorted(same_type, key=lambda profile: profile["gflops"])[len(same_type) // 2] if same_type else None


def _overridden(profile: Profile, written: TypeSettings, source: str) -> Profile:
    changes: dict[str, Any] = {
        "memory": written.memory,
        "gflops": written.gflops,
        "down": written.down or written.bandwidth,
        "up": written.up or written.bandwidth,
        "latency_s": written.latency,
    }
    changes = {key: value for key, value in changes.items() if value is not None}
    if written.gflops:
        changes |= {"step_s": 0.0, "step_s_per_million": 0.0, "basis": "estimated"}
    return replace(profile, **changes, source=f"{source}, over: {profile.source}")


def measured_path() -> Path:
    return paths.home() / "profiles.json"


def read_measured() -> dict[str, Any]:
    try:
        measured: dict[str, Any] = json.loads(measured_path().read_bytes())
    except FileNotFoundError:
        return _nothing_measured()
    except ValueError as error:
        raise InputError(f"{measured_path()} is damaged: {error}", "Delete it and run `fltui profile`.") from None
    if measured["format"] > PROFILES_FORMAT:
        raise InputError(f"{measured_path()} is in a newer format.", "Upgrade fltui to use it.")
    return measured


def save_measured(devices: list[tuple[Device, Profile]], server: ServerProfile) -> None:
    measured = read_measured() | {"server": asdict(server)}
    measured["devices"] |= {
        device.name: {"type": device.type, "profile": asdict(profile)} for device, profile in devices
    }
    write_json(measured_path(), measured)


def _nothing_measured() -> dict[str, Any]:
    return {"format": PROFILES_FORMAT, "devices": {}, "server": None}
