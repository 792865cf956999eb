"""Each algorithm's server half, as a Flower Strategy."""

from collections.abc import Sequence
from typing import Any

from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.combinations import refuse_impossible
from fltui_core.algorithms.custom import custom_strategy
from fltui_core.algorithms.depthfl import DepthFl
from fltui_core.algorithms.fedavg import FedAvg
from fltui_core.algorithms.fedbuff import FedBuff
from fltui_core.algorithms.fedepth import FeDepth
from fltui_core.algorithms.fedet import FedEt
from fltui_core.algorithms.fedproto import FedProto
from fltui_core.algorithms.fedprox import FedProx
from fltui_core.algorithms.fedrolex import FedRolex
from fltui_core.algorithms.fjord import Fjord
from fltui_core.algorithms.flower_strategy import NamedFlowerStrategy
from fltui_core.algorithms.inclusivefl import InclusiveFl
from fltui_core.algorithms.sheterofl import SHeteroFl
from fltui_core.data.federated import FederatedData
from fltui_core.scenario.models import refuse_unsuitable
from fltui_core.scenario.references import is_code, read_code
from fltui_core.scenario.schema import Scenario

STRATEGIES: dict[str, type[Algorithm]] = {
    "fedavg": FedAvg,
    "fedprox": FedProx,
    "fedbuff": FedBuff,
    "fjord": Fjord,
    "sheterofl": SHeteroFl,
    "fedrolex": FedRolex,
    "fedepth": FeDepth,
    "inclusivefl": InclusiveFl,
    "depthfl": DepthFl,
    "fedproto": FedProto,
    "fed-et": FedEt,
}


def create_strategy(
    scenario: Scenario, data: FederatedData, clients: int, sizes: Sequence[Any] = (), code: dict[str, str] | None = None
) -> Algorithm:
    """Raises InputError for what cannot work.

    `sizes` has each client's, unless they are dealt in turn. The user's files are read unless `code` holds them.
    """
    strategy = _construct(scenario, data, clients, code)
    strategy.assigned = sizes
    strategy.check()
    return strategy


def strategy_with_every_size(scenario: Scenario, data: FederatedData, clients: int) -> Algorithm:
    """For costing the sizes, before it is known who holds which."""
    strategy = _construct(scenario, data, clients, None)
    strategy.held = sorted(set(strategy.sizes))
    return strategy


def _construct(scenario: Scenario, data: FederatedData, clients: int, code: dict[str, str] | None) -> Algorithm:
    name = scenario.algorithm.name
    code = read_code([scenario.model.name, name]) if code is None else code
    if scenario.model.name:
        refuse_unsuitable("model.name", scenario.model.name, data.spec["name"], data.spec["kind"])
    if is_code(name):
        strategy = custom_strategy(scenario, data, clients, code)
    else:
        strategy = STRATEGIES.get(name, NamedFlowerStrategy)(scenario, data, clients, code)
    refuse_impossible(strategy)
    return strategy
