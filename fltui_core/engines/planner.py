"""Makes the plan for a scenario, and refuses one that cannot work. Touches no device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from fltui_core.data.federated import FederatedData, load_federated
from fltui_core.device.compression import compressed_size
from fltui_core.device.shards import digest
from fltui_core.engines import faults
from fltui_core.engines.placement import plan_device
from fltui_core.engines.plan import ClientPlan, DevicePlan, Plan
from fltui_core.errors import InputError
from fltui_core.fleet.inventory import Device, Inventory
from fltui_core.fleet.profiles import Profiles
from fltui_core.fleet.selector import select
from fltui_core.scenario.schema import Scenario
from fltui_core.strategies import create_strategy
from fltui_core.strategies.base import Algorithm

MAX_HISTOGRAM_CLASSES = 1000

Progress = Callable[[str, int, int | None], None]


def make_plan(
    scenario: Scenario, devices: Sequence[Device], inventory: Inventory, on_download: Progress | None = None
) -> Plan:
    if scenario.engine == "sim" and scenario.train.device == "cuda" and not torch.cuda.is_available():
        raise InputError("train.device: 'cuda' needs a GPU, and torch finds none on this machine.")
    count = scenario.clients.count or len(devices)
    data = load_federated(scenario.data, count, scenario.seed, on_download)
    strategy = create_strategy(scenario, data, count)
    profiles = Profiles(scenario.clients.profiles, inventory)
    planned = [plan_device(device, scenario, inventory, profiles) for device in devices]
    sizes: dict[str, int] = {}
    server = profiles.server
    plan = Plan(
        scenario=scenario,
        devices={device.name: device for device in planned},
        clients=[_plan_client(n, planned[n % len(planned)], scenario, data, strategy, sizes) for n in range(count)],
        server=replace(server, bandwidth=min(server.bandwidth, scenario.network.server_bandwidth or math.inf)),
        evaluate_s=strategy.evaluation_flops() / 1e9 / server.gflops,
        server_training_s=0.0,
        class_names=data.class_names if len(data.class_names) <= MAX_HISTOGRAM_CLASSES else [],
        data_sha256=data_digest(data),
        outages=[_in_outage(outage.devices, devices, inventory) for outage in scenario.faults.outages],
    )
    _check_rounds_can_close(plan)
    server_flops = strategy.aggregation_flops(range(plan.merged_per_round))
    return replace(plan, server_training_s=server_flops / 1e9 / server.gflops)


def data_digest(data: FederatedData) -> str:
    """Enough of the data to notice, on a resume, that the dataset's files are others."""
    first = data.shard(0)
    return digest({"test_x": data.test.x, "test_y": data.test.y, "x": first.x, "y": first.y})


def _plan_client(
    client: int, device: DevicePlan, scenario: Scenario, data: FederatedData, strategy: Algorithm, sizes: dict[str, int]
) -> ClientPlan:
    variant, samples, labels = strategy.variant(client), data.size(client), data.label_counts(client)
    if variant.label not in sizes:
        payload = strategy.payload_layout(strategy.size_of(client))
        sizes[variant.label] = compressed_size(payload, scenario.network.compression)
    epochs = scenario.train.epochs
    steps = epochs * math.ceil(samples / scenario.train.batch_size)
    return ClientPlan(
        client=client,
        device=device.name,
        device_type=device.type,
        samples=samples,
        classes=int((labels > 0).sum()),
        model=variant.label,
        parameters=variant.parameters,
        bytes=sizes[variant.label],
        state_bytes=variant.state_bytes,
        train_s=device.profile.train_s(variant.flops_per_sample * samples * epochs, steps, variant.parameters),
        labels=labels.tolist() if len(labels) <= MAX_HISTOGRAM_CLASSES else [],
    )


def _in_outage(selector: str, devices: Sequence[Device], inventory: Inventory) -> list[str]:
    try:
        return [device.name for device in select(Inventory(None, list(devices), inventory.types), selector)]
    except InputError as error:
        raise InputError(f"faults.outages: {error.message}", error.fix) from None


def _check_rounds_can_close(plan: Plan) -> None:
    scenario = plan.scenario
    if plan.buffer and (scenario.round.deadline or scenario.clients.selection == "over-select"):
        raise InputError(f"{scenario.algorithm.name} never waits, so it takes neither round.deadline nor over-select.")
    if scenario.round.min_clients > plan.merged_per_round:
        raise InputError(
            f"round.min_clients: {scenario.round.min_clients} is more than the {plan.merged_per_round} clients "
            "that a round merges."
        )
    for round_ in (outage.first_round for outage in scenario.faults.outages):
        left = sum(not faults.in_outage(plan, round_, client.client) for client in plan.clients)
        if left < scenario.round.min_clients and round_ <= scenario.rounds:
            raise InputError(f"faults.outages: they leave round {round_} with {left} clients, too few to close it.")
