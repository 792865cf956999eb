"""Which devices a scenario runs on, and at what speeds. Needs neither data nor torch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

from fltui_core.common.errors import InputError
from fltui_core.inventory.devices import MAX_DEVICES, Device, Inventory, TypeSettings, load_inventory
from fltui_core.inventory.populations import populate
from fltui_core.inventory.profiles import Profile, Profiles
from fltui_core.inventory.selector import select, select_for_simulation
from fltui_core.planning.plan import DevicePlan, Limits
from fltui_core.scenario.schema import NetworkSettings, Scenario

DEFAULT_CLIENTS = 8
DEFAULT_TYPE = "pi4"
# Each resource's terms in a profile, and what orders devices by it.
_RESOURCES: dict[str, tuple[tuple[str, ...], Callable[[Profile], float]]] = {
    "computation": (("gflops", "step_s", "step_s_per_million"), lambda own: own.gflops),
    "communication": (("down", "up", "overhead_s", "latency_s"), lambda own: 1 / (1 / own.down + 1 / own.up)),
}


def choose_devices(scenario: Scenario, inventory: Inventory) -> list[Device]:
    """The devices that get at least one client."""
    clients, partitions = scenario.clients, scenario.data.partitions
    if scenario.engine != "sim":
        devices = select(inventory if inventory.path else load_inventory(), clients.devices or "all")
    elif clients.devices is not None:
        devices = select_for_simulation(inventory, clients.devices)
    else:
        count = min(
            clients.count or scenario.suggested_clients or min(DEFAULT_CLIENTS, partitions or DEFAULT_CLIENTS),
            MAX_DEVICES,
        )
        if scenario.population:
            devices = populate(scenario.population, count)
        else:
            devices = select_for_simulation(Inventory(), f"{DEFAULT_TYPE}:{count}")
    devices = devices[: clients.count]
    if partitions and len(devices) > partitions:
        raise InputError(
            f"data.partitions: {len(devices)} devices need a partition each, but there are {partitions}.",
            "Raise data.partitions, or set clients.count.",
        )
    return devices


def plan_devices(
    devices: Sequence[Device], scenario: Scenario, inventory: Inventory, profiles: Profiles
) -> list[DevicePlan]:
    """Under constraints, a resource that is not under test is the median device's, except on real boards."""
    own = [profiles.of(device) for device in devices]
    equal: dict[str, Any] = {}
    for terms, speed in (_RESOURCES[resource] for resource in equalised(scenario)):
        middle = median_low(map(speed, own))
        typical = next(profile for profile in own if speed(profile) == middle)
        equal |= {term: getattr(typical, term) for term in terms}
    modelled = [scenario.engine == "sim" or device.emulated for device in devices]
    return [
        _plan_device(device, scenario, inventory, replace(profile, **equal) if free else profile)
        for device, profile, free in zip(devices, own, modelled, strict=True)
    ]


def equalised(scenario: Scenario) -> list[str]:
    """The resources that are made the same on every device."""
    applies = scenario.limits and scenario.constraints and scenario.constraints.equalise
    return [resource for resource in _RESOURCES if applies and resource not in scenario.limits]


def _plan_device(device: Device, scenario: Scenario, inventory: Inventory, profile: Profile) -> DevicePlan:
    """A real device is held only to limits that the user wrote; an emulated one also to its type's speeds."""
    network = scenario.network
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
    return DevicePlan(device.name, device.type, device.host if scenario.engine != "sim" else None, profile, limits)


def _slowest(rates: Iterable[float | None]) -> float | None:
    return min(filter(None, rates), default=None)
