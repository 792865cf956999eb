"""Injects the faults that a scenario asks for. They depend only on the seed, so every engine gets the same ones."""

import numpy as np

from fltui_core.planning.plan import Plan
from fltui_core.remote.tasks import ClientTask

_FAULT_STREAM = 2


def in_outage(plan: Plan, round_: int, client: int) -> bool:
    device = plan.clients[client].device
    return any(
        outage.first_round <= round_ <= (outage.last_round or round_) and device in devices
        for outage, devices in zip(plan.scenario.faults.outages, plan.outages, strict=True)
    )


def inject(plan: Plan, task: ClientTask) -> None:
    faults = plan.scenario.faults
    if faults.dropout or faults.slowdown_rate:
        generator = np.random.default_rng([plan.scenario.seed, _FAULT_STREAM, task.round, task.client, task.attempt])
        drops, share, slows = generator.random(3).tolist()
        task.drop_at = share if drops < faults.dropout else None
        task.slowdown = faults.slowdown if slows < faults.slowdown_rate else 1.0
