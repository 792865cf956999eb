"""Defines the plan, which says which data, model and device each client has, and how fast each device is.

Each run stores its plan when it is created.
"""

import json
import math
from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fltui_core.conditions.inputs import ConditionInputs
from fltui_core.conditions.presence import Presence
from fltui_core.conditions.timetable import Timetable
from fltui_core.costs import expected
from fltui_core.costs.changing_clock import ChangingClock
from fltui_core.costs.cost import Cost
from fltui_core.costs.virtual_clock import VirtualClock
from fltui_core.device.link.wire import Layout
from fltui_core.inventory.profiles import ServerProfile
from fltui_core.planning.partial_work import PartialWork
from fltui_core.planning.parts import ClientPlan, DevicePlan, PartReader
from fltui_core.planning.scenarios import parse_scenario
from fltui_core.policies.participants import Participants
from fltui_core.policies.picker import Picker
from fltui_core.policies.round_policy import RoundPolicy
from fltui_core.scenario.constraints import ConstraintSettings
from fltui_core.scenario.schema import Scenario
from fltui_core.store.migrations.plans import current_plan
from fltui_core.store.reader import Run
from fltui_core.store.scoring import Scoring


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    devices: dict[str, DevicePlan]
    clients: list[ClientPlan]
    server: ServerProfile
    evaluate_s: float  # as the server's profile predicts
    server_training_s: float  # also predicted, for an algorithm that trains on the server each round
    class_names: list[str]
    outages: list[list[str]]  # the devices that each of the scenario's outages affects
    evaluate_flops: float = 0.0
    server_training_flops: float = 0.0
    one_model: bool = False  # All clients hold the same weights, so their scores cannot differ.
    pool: list[dict[str, Any]] = field(default_factory=list)  # under constraints, the sizes on offer and their costs
    code: dict[str, str] = field(default_factory=dict)  # the user's own files
    # A summary of each client's data is kept if that data stays on the devices.
    summaries: list[dict[str, Any]] = field(default_factory=list)
    data_reading: dict[str, Any] = field(default_factory=dict)  # how the devices read and split that data
    app: dict[str, Any] = field(default_factory=dict)  # a Flower app's `server`, `client` and run `config`
    policy: RoundPolicy = field(default_factory=RoundPolicy)
    warnings: list[str] = field(default_factory=list)  # what planning found that the user should know
    keeps_model: bool = False  # The server has a global model that can be exported.
    scoring: Scoring = field(default_factory=Scoring)
    reply_layouts: dict[str, Layout] = field(default_factory=dict)  # by size, where a reply differs from what was sent
    fingerprint: dict[str, str] = field(default_factory=dict)  # the hashes of the run's inputs
    data_sha256: str = ""  # what release 0.1.0 stored in place of a fingerprint
    data: dict[str, Any] = field(default_factory=dict)  # what was understood of the data: a `Description`
    pooled_clients: int | None = None  # how many clients' data the only client holds, if the algorithm pools it
    budgets: dict[str, float] = field(default_factory=dict)  # in seconds or joules, of limits that are percentages
    server_data: dict[str, int | None] = field(default_factory=dict)  # the training samples that it uses, by purpose
    privacy: dict[str, float] = field(default_factory=dict)  # the `epsilon` and `delta` that the whole run will spend
    frozen_bytes: int = 0  # the size of the tensors that each device gets only once
    frozen_names: list[str] = field(default_factory=list)  # the names of those tensors
    has_assigned_costs: bool = False  # Some clients' costs are those of what the algorithm was foreseen to assign.
    assignment_notes: list[str] = field(default_factory=list)  # what could not be foreseen of that
    conditions: ConditionInputs = field(default_factory=dict)  # the run's own copy of its traces and conditions file

    @property
    def kernels(self) -> str | None:
        """Returns the kernels to train with. It is None for a Flower app, which makes its own choices."""
        if self.scenario.app:
            return None
        return self.scenario.train.kernels or "auto"

    @cached_property
    def timing(self) -> str:
        if self.scenario.engine == "sim":
            return "modelled"
        return "measured" if all(device.host for device in self.devices.values()) else "emulated"

    @property
    def samples(self) -> dict[str, int]:
        """Returns the size of each split of the data. A Flower app's are not known."""
        return {split: self.data[split] for split in ("train", "validation", "test") if split in self.data}

    @property
    def constraints(self) -> ConstraintSettings | None:
        """Returns the scenario's constraints, with any percentages in seconds or joules."""
        return self.scenario.constraints and self.scenario.constraints.model_copy(update=self.budgets)

    @property
    def sizes_by_budget(self) -> list[Any]:
        """Returns each client's size if the constraints chose them, and nothing if they are dealt in turn."""
        return [client.size for client in self.clients] if self.scenario.limits else []

    @cached_property
    def idle_w(self) -> float | None:
        """Returns the power of all the devices together when they are idle, or None if any one's is unknown."""
        powers = [device.profile.idle_w for device in self.devices.values()]
        return None if None in powers else math.fsum(filter(None, powers))

    def idle_j(self, start: float, end: float) -> float | None:
        """Returns the joules of `idle_w` between two times of the run. A device draws none while it is offline."""
        if self.idle_w is None:
            return None
        return self.presence.idle_j(start, end) if self.presence else self.idle_w * (end - start)

    @cached_property
    def timetable(self) -> Timetable | None:
        """Returns each device's link and speed over time, or None if the run has no conditions."""
        settings = self.scenario.conditions
        if not (settings and self.conditions):
            return None
        return Timetable(settings, self.scenario.seed, list(self.devices), self.conditions)

    @cached_property
    def presence(self) -> Presence | None:
        """Returns the run's own `new_presence`, which its engine, its schedule and its recorder share."""
        return self.new_presence()

    def new_presence(self) -> Presence | None:
        if not self.timetable:
            return None
        idle_w = [device.profile.idle_w or 0.0 for device in self.devices.values()]
        return Presence(self.timetable, idle_w, self.round_j if self.timetable.settings.battery else [])

    @cached_property
    def round_j(self) -> list[float]:
        """Returns what each device must have above its battery's floor to afford a round, or 0 if it is not known."""
        if self.scenario.app:
            return [0.0] * len(self.devices)
        tasks: dict[str, list[tuple[float, float]]] = {name: [] for name in self.devices}
        for client in self.participants.eligible:
            tasks[self.clients[client].device].append(self.expected_task_s(client))
        longest_s = max(sum(task) for of_device in tasks.values() for task in of_device)
        round_s = min(longest_s, self.scenario.round.deadline or math.inf)
        share = self.sent_per_round / len(self.participants.eligible)
        return [expected.round_j(device.profile, tasks[name], share, round_s) for name, device in self.devices.items()]

    def expected_task_s(self, client: int) -> tuple[float, float]:
        """Returns the seconds of a client's training and of its transfers, on the link expected at the start."""
        cost = self.expected_cost(client, self.cost_of(client), 0.0)
        return self._partial_work.trained_s(cost, 1.0), cost.transfer_s + self.server.receive_s

    def expected_cost(self, client: int, cost: Cost, time: float) -> Cost:
        """Returns the cost of a task that is sent at this time, on the link that its conditions lead one to expect."""
        if not self.timetable:
            return cost
        return expected.on_expected_link(cost, self.device_of(client), self.server, self.timetable, time)

    @property
    def takes_turns(self) -> bool:
        return len(self.clients) > len(self.devices)

    @cached_property
    def buffer(self) -> int | None:
        """Returns how many replies an asynchronous algorithm merges at a time, or None for a synchronous one."""
        return self.policy.buffer and min(self.policy.buffer, self.sent_per_round)

    @cached_property
    def participants(self) -> Participants:
        sitting_out = [client.client for client in self.clients if client.sits_out]
        devices = [client.device for client in self.clients]
        participants = Participants.on_devices(self.scenario, devices, sitting_out, self.outages)
        # This serves the forecast, which has no strategy. Creating one replaces it, so that assignments are priced too.
        participants.facts.price = lambda client, _assignment: self._partial_work.predict(self.cost_of(client))
        return participants

    @property
    def sent_per_round(self) -> int:
        return self.participants.sent_per_round

    @property
    def merged_per_round(self) -> int:
        return self.buffer or self.participants.merged_per_round

    def cost_of(self, client: int) -> Cost:
        """Returns the planned cost of one of a client's rounds."""
        planned = self.clients[client]
        transfer_s = self.device_of(client).profile.transfer_s(planned.bytes, planned.bytes_up, self.server.bandwidth)
        return Cost(
            train_s=planned.train_s,
            loading_s=planned.loading_s,
            steps=planned.steps,
            flops=planned.flops,
            bytes_down=planned.bytes,
            bytes_up=planned.bytes_up,
            transfer_s=transfer_s,
            energy_j=planned.energy_j,
            features_s=planned.features_s,
            features_flops=planned.features_flops,
            memory_bytes=planned.memory_bytes,
        )

    def planned_bytes(self, client: int, direction: str) -> int:
        return self.clients[client].bytes_for(direction)

    def train_limit_s(self, cost: Cost) -> float | None:
        """Returns how long a client may train before it must reply, if the algorithm accepts partial work."""
        return self._partial_work.limit_s(cost)

    def work(self, cost: Cost, slowdown: float = 1.0) -> float:
        """Returns the share of its training that a client has time for, as its profile predicts."""
        return self._partial_work.share(cost, slowdown)

    def work_at(self, client: int, cost: Cost, slowdown: float, sent_at: float) -> float:
        """Returns `work` for a task that is sent at this time, at the speed that its conditions give its device."""
        if not (self.timetable and self.policy.partial_work):
            return self.work(cost, slowdown)
        cost = self.expected_cost(client, cost, sent_at)
        limit_s = self.train_limit_s(cost)
        if not limit_s:
            return 1.0
        begins_at = sent_at + cost.transfer_s / 2
        mean_speed = (
            self.timetable.speed(self.clients[client].device).integral(begins_at, begins_at + limit_s) / limit_s
        )
        return self.work(cost, slowdown / mean_speed)

    @cached_property
    def _partial_work(self) -> PartialWork:
        return PartialWork(self.policy, self.scenario.round.deadline, self.server.receive_s)

    def trained_s(self, client: int, slowdown: float = 1.0) -> float:
        """Returns how long a client trains in a round, which a time limit may cut short."""
        return self._partial_work.trained_s(self.cost_of(client), slowdown)

    def solo_s(self, client: int, slowdown: float = 1.0) -> float:
        """Returns the time for a client's download, training and upload if no other client uses the server."""
        return self._partial_work.solo_s(self.cost_of(client), slowdown)

    def train_error(self, client: int) -> float | None:
        """Returns the relative error of a client's predicted training time, or None if it is not known."""
        return 0.0 if self.clients[client].measured else self.device_of(client).profile.error

    def train_range_s(self, client: int) -> tuple[float, float] | None:
        """Returns the shortest and longest training time within the error of the client's profile, if it has one."""
        train_s = self.clients[client].train_s
        error = self.train_error(client)
        return (train_s / (1 + error), train_s * (1 + error)) if error else None

    def size_counts(self) -> dict[float | str | None, int]:
        """Returns how many clients hold each size, with the largest size first."""
        ordered = sorted(
            self.clients, key=lambda client: client.size if isinstance(client.size, float) else client.parameters
        )
        return Counter(client.size for client in reversed(ordered))

    def device_of(self, client: int) -> DevicePlan:
        return self.devices[self.clients[client].device]

    def merge_s(self, reply_bytes: int, training_s: float) -> float:
        """Returns the server's time for a round's replies, given how long any training of its own takes."""
        return reply_bytes / 1e6 * self.server.merge_s_per_mb + training_s

    def new_clock(self, presence: Presence | None = None) -> VirtualClock:
        if presence:
            return ChangingClock(self.server, self.device_of, self.planned_bytes, presence)
        return VirtualClock(self.server, self.device_of, self.planned_bytes)

    def new_selection(self, participants: Participants | None = None) -> Picker:
        """Returns the scenario's selection, as it is before round 1. By default it sees the plan's participants."""
        samples = [client.samples for client in self.clients]
        return Picker(self.scenario, participants or self.participants, samples, self.code)

    def to_document(self) -> dict[str, Any]:
        return asdict(self) | {"scenario": self.scenario.to_document()}

    @classmethod
    def from_json(cls, text: str, run_folder: Path | None = None) -> "Plan":
        """Parses a plan that this release or an earlier one stored."""
        document = current_plan(json.loads(text, object_hook=PartReader().read), run_folder)
        parsed: dict[str, Any] = {
            "scenario": parse_scenario(document["scenario"]),
            "server": ServerProfile(**document["server"]),
            "policy": RoundPolicy(**document["policy"]),
            "scoring": Scoring.from_document(document["scoring"]),
        }
        return cls(**document | parsed)


def read_plan(run: Run) -> Plan:
    try:
        return Plan.from_json((run.path / "plan.json").read_text(), run.path)
    except (OSError, ValueError, TypeError, LookupError) as error:
        raise run.damage("plan.json", error) from None
