"""Lists what a user should know about a plan before running it."""

from collections.abc import Mapping

from fltui_core.common.units import format_duration
from fltui_core.common.words import counted, some_of
from fltui_core.planning.parts import DevicePlan
from fltui_core.planning.plan import Plan
from fltui_core.policies.picker import is_adaptive
from fltui_core.scenario.learning import TrainSettings
from fltui_core.scenario.models import DLINEAR
from fltui_core.scenario.references import is_code, short_name

_MUCH_FASTER = 1.5


def plan_warnings(plan: Plan) -> list[str]:
    examples = plan.data.get("examples", {})  # Stored warnings quote no cell of the data, but the terminal may.
    found = [f"{text} {examples[text]}" if text in examples else text for text in plan.warnings]
    found += plan.assignment_notes
    found += _forecast_warnings(plan)
    found += _timing_warnings(plan)
    found += _round_warnings(plan)
    found += _memory_warnings(plan)
    found += _unused_table_warnings(plan)
    found += _profile_warnings(plan.scenario.train, plan.devices)
    found += _jetson_warnings(plan)
    found += _constraint_warnings(plan)
    found += _dealing_warnings(plan)
    return found


def _forecast_warnings(plan: Plan) -> list[str]:
    if plan.scenario.model.name != DLINEAR:
        return []
    others = plan.data["inputs"][len(plan.data["targets"]) :]
    if not others:
        return []
    return [
        f"{DLINEAR} forecasts each target from its own past alone, and ignores {some_of(others, 8)}. "
        'To learn from other columns too, set model.name = "mlp".'
    ]


def _timing_warnings(plan: Plan) -> list[str]:
    found = []
    emulated = [device.name for device in plan.devices.values() if device.host is None]
    if plan.timing == "emulated" and len(emulated) < len(plan.devices):
        found.append(f"Real and emulated devices are mixed, so times count as emulated: {some_of(emulated, 8)}.")
    if plan.takes_turns:
        found.append(
            f"{len(plan.clients)} clients take turns on {counted(len(plan.devices), 'devices')}: "
            "exchange times are not comparable."
        )
    return found


def _round_warnings(plan: Plan) -> list[str]:
    scenario = plan.scenario
    found = []
    selection = scenario.clients.selection
    if is_adaptive(scenario) and plan.sent_per_round == len(plan.participants.eligible):
        if is_code(selection):
            found.append(f"{short_name(selection)} is asked for every client. For fewer, set clients.fraction below 1.")
        else:
            found.append(f"{selection} has no choice to make while every client trains: set clients.fraction below 1.")
    if plan.privacy and scenario.conditions and scenario.conditions.allows_absences:
        found.append("The planned epsilon is for full rounds. A round that absences leave smaller spends more.")
    deadline = scenario.round.deadline
    if deadline:
        late = (client for client in plan.participants.eligible if plan.solo_s(client) > deadline)
        slow = sorted({plan.clients[client].device for client in late})
        if slow:
            found.append(f"Likely to miss every deadline of {format_duration(deadline)}: {some_of(slow, 8)}.")
    return found


def _memory_warnings(plan: Plan) -> list[str]:
    short_of_memory = {
        client.device for client in plan.clients if 12 * client.parameters > plan.devices[client.device].profile.memory
    }
    if not short_of_memory:
        return []
    return [f"The model is unlikely to fit in the memory of {some_of(sorted(short_of_memory), 8)}."]


def _unused_table_warnings(plan: Plan) -> list[str]:
    scenario = plan.scenario
    found = []
    if scenario.population and not scenario.uses_population:
        found.append("The population is not used, since the run has devices of its own.")
    if plan.pooled_clients and scenario.constraints:
        found.append(f"{scenario.algorithm.name} trains the whole model on all the data, so it has no constraints.")
    if plan.pooled_clients and scenario.conditions:
        found.append(f"{scenario.algorithm.name} trains on one machine, so [conditions] do not apply to it.")
    return found


def _dealing_warnings(plan: Plan) -> list[str]:
    """Warns if sizes were dealt in turn, and a device has a smaller model than one that is much slower."""
    if plan.scenario.limits:
        return []
    order = list(plan.size_counts())
    if len(order) < 2:
        return []
    speeds = {client.client: plan.device_of(client.client).profile.gflops for client in plan.clients}
    fast = min(plan.clients, key=lambda client: (-speeds[client.client], -order.index(client.size)))
    slow = min(plan.clients, key=lambda client: (order.index(client.size), speeds[client.client]))
    if fast.size == slow.size or speeds[fast.client] < _MUCH_FASTER * speeds[slow.client]:
        return []
    return [
        f"Without [constraints], sizes are dealt in turn: {fast.device} gets {fast.model}, while the slower "
        f'{slow.device} gets {slow.model}. To fit sizes to devices, set a budget: constraints.computation = "50%".'
    ]


def _profile_warnings(train: TrainSettings, devices: Mapping[str, DevicePlan]) -> list[str]:
    """Warns of profiles that were measured with other threads, kernels or processors than the scenario asks for."""
    found = []
    profiles = {name: device.profile for name, device in devices.items() if device.profile.threads}
    other = [name for name, profile in profiles.items() if train.threads not in (None, profile.threads)]
    if other:
        found.append(
            f"train.threads is {train.threads}, but the profiles of {some_of(other, 8)} were measured with another "
            f"number: measure them with `fltui profile --threads {train.threads}`."
        )
    other = [name for name, profile in profiles.items() if train.device not in ("auto", profile.processor)]
    if other:
        found.append(
            f"train.device is {train.device}, but the profiles of {some_of(other, 8)} were measured on another "
            f"processor: measure them with `fltui profile --processor {train.device}`."
        )
    on_cpu = {name: profile.kernels for name, profile in profiles.items() if profile.kernels}
    other = [name for name, kernels in on_cpu.items() if train.kernels not in (None, kernels)]
    if other:
        found.append(
            f"train.kernels is {train.kernels}, but the profiles of {some_of(other, 8)} were measured with other "
            f"kernels: measure them with `fltui profile --kernels {train.kernels}`."
        )
    return found


def _jetson_warnings(plan: Plan) -> list[str]:
    """Warns if the shipped profile of a GPU prices a real board that is told to train on its CPU."""
    if plan.scenario.train.device != "cpu":
        return []
    jetsons = [
        name
        for name, device in plan.devices.items()
        if device.host and device.profile.processor == "cuda" and device.profile.basis != "measured"
    ]
    if not jetsons:
        return []
    return [
        f"train.device is cpu, but the modelled times of {some_of(jetsons, 8)} are those of a GPU, which can be 20 "
        "times as fast: measure them with `fltui profile --processor cpu`."
    ]


def _constraint_warnings(plan: Plan) -> list[str]:
    scenario = plan.scenario
    binding = {limit for client in plan.clients for limit in client.decided_by}
    found = [
        f"constraints.{limit} binds nobody under {scenario.algorithm.name}: no client would get more without it."
        for limit in scenario.limits
        if limit not in binding
    ]
    guessed = sorted(
        {client.device for client in plan.clients if plan.devices[client.device].host and not client.measured}
    )
    if guessed and {"computation", "memory"}.intersection(scenario.limits):
        found.append(
            f"Model sizes rest on estimates for {some_of(guessed, 8)}: measure them with `fltui pool --devices`."
        )
    return found
