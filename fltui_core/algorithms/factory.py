"""Creates the strategy that a scenario names."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.combinations import refuse_impossible
from fltui_core.algorithms.custom import custom_strategy
from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.data.federated import FederatedData
from fltui_core.policies.participants import Participants
from fltui_core.scenario.models import refuse_unsuitable
from fltui_core.scenario.references import is_code, read_code
from fltui_core.scenario.schema import Scenario


def create_strategy(
    scenario: Scenario,
    data: FederatedData,
    participants: Participants,
    sizes: Sequence[Any] = (),
    code: dict[str, str] | None = None,
) -> Algorithm:
    """Creates the scenario's strategy, and raises InputError if its settings cannot work.

    `sizes` has each client's model size; without it, the sizes are dealt to the clients in turn. `code` holds the
    user's files, which are otherwise read from disk.
    """
    strategy = _construct(scenario, data, participants, code)
    strategy.assigned = sizes
    strategy.check()
    return strategy


def strategy_with_every_size(
    scenario: Scenario, data: FederatedData, participants: Participants, code: dict[str, str]
) -> Algorithm:
    """Creates a strategy that can state the cost of every size, before any client has been given one."""
    strategy = _construct(scenario, data, participants, code)
    strategy.sizes_in_use = sorted(set(strategy.sizes))
    return strategy


def _construct(
    scenario: Scenario, data: FederatedData, participants: Participants, code: dict[str, str] | None
) -> Algorithm:
    name = scenario.algorithm.name
    code = read_code(scenario.code_references) if code is None else code
    if scenario.model.name:
        forecasts = bool(scenario.data.horizon)
        refuse_unsuitable("model.name", scenario.model.name, data.spec["name"], data.spec["kind"], forecasts)
    if is_code(name):
        strategy = custom_strategy(scenario, data, participants, code)
    else:
        strategy = resolve_name(ALGORITHMS[name].strategy)(scenario, data, participants, code)
    refuse_impossible(strategy)
    if strategy.assigns:  # It may look at the round that is still being scored.
        strategy.can_send_early = False
    return strategy
