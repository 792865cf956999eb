"""Which devices a scenario runs on, and at what speeds. Needs neither data nor torch."""

from collections.abc import Iterable
from dataclasses import replace

from fltui_core.engines.plan import DevicePlan, Limits
from fltui_core.errors import InputError
from fltui_core.fleet.inventory import MAX_DEVICES, Device, Inventory, TypeSettings, load_inventory
from fltui_core.fleet.profiles import Profiles
from fltui_core.fleet.selector import select, select_for_simulation
from fltui_core.scenario.schema import NetworkSettings, Scenario

DEFAULT_CLIENTS = 8
DEFAULT_TYPE = "pi4"


def choose_devices(scenario: Scenario, inventory: Inventory) -> list[Device]:
    """The devices that get at least one client."""
    clients, partitions = scenario.clients, scenario.data.partitions
    if scenario.engine == "fleet":
        devices = select(inventory if inventory.path else load_inventory(), clients.devices or "all")
    elif clients.devices is not None:
        devices = select_for_simulation(inventory, clients.devices)
    else:
        count = min(clients.count or min(DEFAULT_CLIENTS, partitions or DEFAULT_CLIENTS), MAX_DEVICES)
        devices = select_for_simulation(Inventory(), f"{DEFAULT_TYPE}:{count}")
    devices = devices[: clients.count]
    if partitions and len(devices) > partitions:
        raise InputError(
            f"data.partitions: {len(devices)} devices need a partition each, but there are {partitions}.",
            "Raise data.partitions, or set clients.count.",
        )
    return devices


def plan_device(device: Device, scenario: Scenario, inventory: Inventory, profiles: Profiles) -> DevicePlan:
    """A real device is held only to limits that the user wrote; an emulated one also to its type's speeds."""
    network, profile = scenario.network, profiles.of(device)
    written: list[NetworkSettings | TypeSettings] = [network, inventory.types.get(device.type, TypeSettings())]
    down = _slowest(own.down or own.bandwidth for own in written)
    up = _slowest(own.up or own.bandwidth for own in written)
    latency = next((own.latency for own in written if own.latency is not None), None)
    profile = replace(
        profile,
        down=min(profile.down, down or profile.down),
        up=min(profile.up, up or profile.up),
        latency_s=profile.latency_s if latency is None else latency,
    )
    emulated = Limits(profile.down, profile.up, profile.latency_s, profile.overhead_s)
    limits = emulated if device.emulated else Limits(down, up, latency or 0.0)
    return DevicePlan(device.name, device.type, device.host if scenario.engine == "fleet" else None, profile, limits)


def _slowest(rates: Iterable[float | None]) -> float | None:
    return min(filter(None, rates), default=None)
