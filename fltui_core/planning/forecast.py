"""Predicts a plan's cost in time, bytes, disk and memory."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from fltui_core.common.reads import unwatched
from fltui_core.planning.conditions_forecast import ConditionsForecast, forecast_conditions
from fltui_core.planning.parts import ClientPlan
from fltui_core.planning.plan import Plan
from fltui_core.planning.room import require_disk_and_memory
from fltui_core.policies.picker import generator_for, is_adaptive
from fltui_core.policies.selections.uniform import draw_uniformly
from fltui_core.remote.spool import MEMORY_BUDGET

PROCESS_BYTES = 300e6  # Python and torch use this much before any model is loaded.
_ROW_BYTES = 200
_SAMPLE_BYTES = 90


@dataclass(frozen=True)
class Forecast:
    round_s: float
    total_s: float
    bytes_per_round: int  # downloads and uploads together
    disk_bytes: int
    memory_bytes: int  # the least memory that this machine needs
    flops: float  # the cost of all training and evaluation, and therefore of simulating the run
    round_range_s: tuple[float, float] | None = None  # given the profiles' errors in training time, if all are known
    # A selection that adapts cannot be foreseen. These are a round of the quickest clients and one of the slowest.
    selection_range_s: tuple[float, float] | None = None
    conditions: ConditionsForecast | None = None  # The times above allow for them, and then have no ranges.


def expected_round_s(plan: Plan) -> float:
    conditions = forecast_conditions(plan)
    return conditions.round_s if conditions else round_seconds(plan)


def round_seconds(
    plan: Plan, slowdown: Callable[[int], float] = lambda _client: 1.0, among: Sequence[int] | None = None
) -> float:
    """Predicts a round's duration as the virtual clock's mean over the first few rounds, without faults or conditions.

    Its clients are drawn uniformly, from `among` or else from all that are eligible.
    """
    scenario = plan.scenario
    among = among or plan.participants.eligible
    evaluate_s = plan.evaluate_s / scenario.evaluate.every
    if plan.buffer:
        active = [plan.clients[client] for client in among]
        share = plan.sent_per_round / len(active)
        load = Counter(client.device for client in active)
        per_second = sum(
            min(share, 1 / load[client.device]) / plan.solo_s(client.client, slowdown(client.client))
            for client in active
        )
        return max(plan.buffer / per_second, plan.buffer * plan.server.receive_s, evaluate_s)
    varies = plan.sent_per_round < len(among) and plan.sent_per_round <= 1000
    rounds = range(1, min(scenario.rounds, 10 if varies else 1) + 1)
    picked = (draw_uniformly(generator_for(scenario.seed, round_), among, plan.sent_per_round) for round_ in rounds)
    return fmean(_synchronous_s(plan, sorted(clients), slowdown) for clients in picked) + evaluate_s


def _selection_range_s(plan: Plan) -> tuple[float, float] | None:
    if not is_adaptive(plan.scenario):
        return None
    by_speed = sorted(plan.participants.eligible, key=plan.solo_s)
    quickest = round_seconds(plan, among=by_speed[: plan.sent_per_round])
    slowest = round_seconds(plan, among=by_speed[-plan.sent_per_round :])
    return min(quickest, slowest), max(quickest, slowest)  # Quick clients that share a device take turns.


def _round_range_s(plan: Plan) -> tuple[float, float] | None:
    errors = [plan.train_error(client.client) for client in plan.clients]
    if None in errors or not any(errors):
        return None
    slowest = [1 + (error or 0.0) for error in errors]
    return round_seconds(plan, lambda client: 1 / slowest[client]), round_seconds(plan, slowest.__getitem__)


def forecast(plan: Plan) -> Forecast:
    active = [plan.clients[client] for client in plan.participants.eligible]
    conditions = forecast_conditions(plan)
    round_s = conditions.round_s if conditions else round_seconds(plan)
    first_rounds = min(plan.scenario.rounds, math.ceil(len(active) / plan.sent_per_round))
    rounds_s = conditions.total_s if conditions else round_s * plan.scenario.rounds
    total_s = rounds_s + first_rounds * max(client.features_s for client in active)
    bytes_down = round(fmean(client.bytes for client in active) * plan.sent_per_round)
    bytes_up = round(fmean(client.bytes_up for client in active) * plan.sent_per_round)
    bytes_per_round = bytes_down + bytes_up
    if conditions:
        bytes_per_round = round(bytes_per_round * conditions.clients_asked / plan.sent_per_round)
    elif plan.buffer:
        bytes_per_round = bytes_per_round * plan.buffer // plan.sent_per_round
    return Forecast(
        round_s=round_s,
        total_s=total_s,
        bytes_per_round=bytes_per_round,
        disk_bytes=_disk_bytes(plan, total_s, bytes_up),
        memory_bytes=_memory_bytes(plan, bytes_up),
        flops=_flops(plan, active),
        round_range_s=None if conditions else _round_range_s(plan),
        selection_range_s=None if conditions else _selection_range_s(plan),
        conditions=conditions,
    )


def _disk_bytes(plan: Plan, total_s: float, bytes_up: int) -> int:
    copies_per_client = _share_that_trains(plan) + 2 * plan.sent_per_round / len(plan.clients)
    states = sum(client.state_bytes for client in plan.clients) * copies_per_client
    readings = 0 if plan.timing == "modelled" else total_s / plan.scenario.sensors.interval * len(plan.devices)
    tables = plan.scenario.rounds * plan.sent_per_round * _ROW_BYTES + readings * _SAMPLE_BYTES
    checkpoints = _model_bytes(plan) * (3 + (plan.sent_per_round if plan.buffer else 0))
    return round(checkpoints + states + tables + max(0, bytes_up - MEMORY_BUDGET))


def _memory_bytes(plan: Plan, bytes_up: int) -> int:
    model = _model_bytes(plan)
    agents = 1 if plan.timing == "modelled" else sum(device.host is None for device in plan.devices.values())
    return round(PROCESS_BYTES + 5 * model + min(bytes_up, MEMORY_BUDGET) + agents * (PROCESS_BYTES + 4 * model))


def _flops(plan: Plan, active: Sequence[ClientPlan]) -> float:
    training = fmean(client.flops for client in active) * (plan.buffer or plan.sent_per_round)
    server = plan.server_training_flops + plan.evaluate_flops / plan.scenario.evaluate.every
    features = _share_that_trains(plan) * sum(client.features_flops for client in plan.clients)
    return plan.scenario.rounds * (training + server) + features


def _model_bytes(plan: Plan) -> int:
    return max(4 * client.parameters for client in plan.clients)


def _share_that_trains(plan: Plan) -> float:
    """Returns the share of the clients that train at least once, at most."""
    return min(1.0, plan.scenario.rounds * plan.sent_per_round / len(plan.clients))


def require_room(costs: Forecast) -> None:
    with unwatched():  # A kept plan is checked again whenever it is used.
        require_disk_and_memory(costs.disk_bytes, costs.memory_bytes)


def _synchronous_s(plan: Plan, clients: list[int], slowdown: Callable[[int], float]) -> float:
    clock = plan.new_clock()
    settings = plan.scenario.round
    for client in clients:
        clock.add(client, client, plan.trained_s(client, slowdown(client)))
    merged: list[int] = []
    while len(merged) < plan.merged_per_round:
        if settings.deadline and len(merged) >= settings.min_clients:
            finished = clock.next_finished(settings.deadline)
        else:
            finished = clock.next_finished()
        if not finished:
            break
        merged.append(finished.client)
    return clock.now + plan.merge_s(sum(plan.clients[client].bytes_up for client in merged), plan.server_training_s)
