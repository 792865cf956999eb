"""Makes a strategy of the user's class: one of fltui's kind, or a plain Flower one."""

from typing import Any

from flwr.serverapp.strategy import Strategy

from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.flower_strategy import FlowerStrategy
from fltui_core.common.errors import InputError, suggest
from fltui_core.data.federated import FederatedData
from fltui_core.device import user_code
from fltui_core.scenario.references import short_name
from fltui_core.scenario.schema import Scenario


def custom_strategy(scenario: Scenario, data: FederatedData, clients: int, code: dict[str, str]) -> Algorithm:
    name, given = short_name(scenario.algorithm.name), scenario.algorithm.model_extra or {}
    chosen: Any = user_code.load(name, user_code.install(code))
    if not (isinstance(chosen, type) and issubclass(chosen, Strategy)):
        raise InputError(f"algorithm.name: {name} must derive from fltui_core.Algorithm or from a Flower Strategy.")
    if not issubclass(chosen, Algorithm):
        hosted = FlowerStrategy(scenario, data, clients, code)
        hosted.trainer = getattr(chosen, "trainer", hosted.trainer)
        hosted.host(chosen(**given))
        return hosted
    for key in sorted(given.keys() - chosen.defaults.keys()):
        raise InputError(f"algorithm.{key}: {name} has no such key in its `defaults`.", suggest(key, chosen.defaults))
    strategy = chosen(scenario, data, clients, code)
    strategy.settings = scenario.algorithm.model_copy(update=chosen.defaults | given)
    return strategy
