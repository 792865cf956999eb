"""Each algorithm's server half, as a Flower Strategy."""

from fltui_core.data.federated import FederatedData
from fltui_core.scenario.schema import Scenario
from fltui_core.strategies.base import Algorithm
from fltui_core.strategies.fedavg import FedAvg

STRATEGIES: dict[str, type[Algorithm]] = {"fedavg": FedAvg}


def create_strategy(scenario: Scenario, data: FederatedData, clients: int) -> Algorithm:
    """Raises InputError, with the reason, for a combination that cannot work."""
    return STRATEGIES[scenario.algorithm.name](scenario, data, clients)
