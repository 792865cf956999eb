"""Gives each client the largest variant that meets the scenario's constraints."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from fltui_core.common.errors import InputError
from fltui_core.common.units import format_duration, format_size
from fltui_core.common.words import some_of
from fltui_core.inventory.profiles import Profile
from fltui_core.planning.measurements import Measurement
from fltui_core.planning.pool import PoolEntry
from fltui_core.scenario.constraints import ConstraintSettings


@dataclass(frozen=True)
class ClientResources:
    """The resources that one client has on its device, and the amount of data that it trains on."""

    device: str
    profile: Profile
    samples: int
    measured: Mapping[str, Measurement]  # the measurements on that device, by entry key


@dataclass(frozen=True)
class SizeChoice:
    entry: PoolEntry
    costs: dict[str, float]  # by limit: seconds, or bytes
    measured: bool
    decided_by: list[str] = field(default_factory=list)


def budgets(constraints: ConstraintSettings, profile: Profile) -> dict[str, float]:
    return {
        limit: profile.memory - constraints.reserve if limit == "memory" else getattr(constraints, limit)
        for limit in constraints.limits
    }


def assign(
    entries: Sequence[PoolEntry],
    clients: Sequence[ClientResources],
    constraints: ConstraintSettings,
    server_bandwidth: float,
) -> list[SizeChoice]:
    """Returns the largest entry that each client can afford. `entries` must be sorted largest first.

    If a client can afford none, it raises InputError and suggests a budget that would be enough.
    """
    choices: list[SizeChoice] = []
    unfit: list[tuple[ClientResources, SizeChoice]] = []
    for client in clients:
        allowed = budgets(constraints, client.profile)
        options = [_cost(entry, client, constraints, server_bandwidth) for entry in entries]
        broken = [[limit for limit in allowed if option.costs[limit] > allowed[limit]] for option in options]
        if [] in broken:
            place = broken.index([])
            choices.append(replace(options[place], decided_by=broken[place - 1] if place else []))
        else:
            nearest = min(options, key=lambda option: _worst_overrun(option, allowed))
            unfit.append((client, nearest))
    if unfit:
        raise _nothing_fits(unfit, constraints, len(clients))
    return choices


def _worst_overrun(choice: SizeChoice, allowed: Mapping[str, float]) -> float:
    """Returns the largest ratio of a cost to its budget."""
    return max(choice.costs[limit] / max(allowed[limit], 1e-9) for limit in allowed)


def _cost(
    entry: PoolEntry, client: ClientResources, constraints: ConstraintSettings, server_bandwidth: float
) -> SizeChoice:
    measured = client.measured.get(entry.key)
    costs = {"communication": client.profile.transfer_s(entry.bytes, entry.bytes_up, server_bandwidth)}
    if measured:  # A variant that ran out of memory on this device meets no limit.
        costs["computation"] = measured.train_s(entry.steps(client.samples)) or math.inf
        costs["memory"] = (measured.memory_bytes or entry.estimated_memory) if measured.fits else math.inf
        costs["communication"] = costs["communication"] if measured.fits else math.inf
    else:
        costs["computation"] = entry.estimated_s(client.profile, client.samples)
        costs |= {"memory": entry.estimated_memory} if constraints.memory else {}
    return SizeChoice(entry, costs, measured is not None)


def _nothing_fits(
    unfit: list[tuple[ClientResources, SizeChoice]], constraints: ConstraintSettings, clients: int
) -> InputError:
    devices = list(dict.fromkeys(client.device for client, _ in unfit))
    algorithm = unfit[0][1].entry.strategy.scenario.algorithm.name
    message = f"constraints: no model of {algorithm} fits {len(unfit)} of {clients} clients, on {some_of(devices, 5)}."
    needs = []
    for limit in constraints.limits:
        over = [
            choice.costs[limit]
            for client, choice in unfit
            if choice.costs[limit] > budgets(constraints, client.profile)[limit]
        ]
        if math.inf in over:
            return InputError(message, "Every size ran out of memory in `fltui pool`: choose a smaller model or batch.")
        if over and limit == "memory":
            reserve = format_size(constraints.reserve)
            needed = format_size(_rounded_up(max(over) + constraints.reserve))
            needs.append(f"devices with {needed} of memory, of which constraints.reserve takes {reserve}")
        elif over:
            needs.append(f'constraints.{limit} = "{_rounded_up(max(over)):g}s" ({format_duration(max(over))} needed)')
    return InputError(message, f"This would do: {' and '.join(needs)}. Or offer a smaller size, or train less.")


def _rounded_up(value: float) -> float:
    """Rounds a value up to three significant digits."""
    unit = 10 ** (math.floor(math.log10(value)) - 2)
    return float((math.floor(value / unit) + 1) * unit)
