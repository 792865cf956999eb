"""Each algorithm's server half, as a Flower Strategy."""

from collections.abc import Sequence
from typing import Any

from fltui_core.data.catalog import DATASETS
from fltui_core.data.federated import FederatedData
from fltui_core.errors import InputError
from fltui_core.scenario.algorithms import FedEtSettings, TopologySettings
from fltui_core.scenario.models import MODELS_FOR_KIND, refuse_unsuitable
from fltui_core.scenario.schema import Scenario
from fltui_core.strategies.base import Algorithm
from fltui_core.strategies.depthfl import DepthFl
from fltui_core.strategies.fedavg import FedAvg
from fltui_core.strategies.fedbuff import FedBuff
from fltui_core.strategies.fedepth import FeDepth
from fltui_core.strategies.fedet import FedEt
from fltui_core.strategies.fedproto import FedProto
from fltui_core.strategies.fedprox import FedProx
from fltui_core.strategies.fedrolex import FedRolex
from fltui_core.strategies.fjord import Fjord
from fltui_core.strategies.inclusivefl import InclusiveFl
from fltui_core.strategies.sheterofl import SHeteroFl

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


def create_strategy(scenario: Scenario, data: FederatedData, clients: int, sizes: Sequence[Any] = ()) -> Algorithm:
    """`sizes` has each client's, unless they are dealt in turn. Raises InputError for what cannot work."""
    strategy = _construct(scenario, data, clients)
    strategy.assigned = sizes
    strategy.check()
    return strategy


def strategy_with_every_size(scenario: Scenario, data: FederatedData, clients: int) -> Algorithm:
    """For costing the sizes, before it is known who holds which."""
    strategy = _construct(scenario, data, clients)
    strategy.held = sorted(set(strategy.sizes))
    return strategy


def _construct(scenario: Scenario, data: FederatedData, clients: int) -> Algorithm:
    _check_models(scenario)
    return STRATEGIES[scenario.algorithm.name](scenario, data, clients)


def _check_models(scenario: Scenario) -> None:
    algorithm, dataset = scenario.algorithm, scenario.data.dataset
    if scenario.model.name:
        refuse_unsuitable("model.name", scenario.model.name, dataset)
    if not isinstance(algorithm, TopologySettings):
        return
    if not algorithm.architectures:
        raise InputError(
            f"{algorithm.name} mixes architectures, and {scenario.model.name or dataset} has no family of them.",
            f"List some in algorithm.architectures, from: {', '.join(MODELS_FOR_KIND[DATASETS[dataset].kind])}.",
        )
    for name in algorithm.architectures:
        refuse_unsuitable("algorithm.architectures", name, dataset)
    if isinstance(algorithm, FedEtSettings) and algorithm.server_model:
        refuse_unsuitable("algorithm.server_model", algorithm.server_model, dataset)
