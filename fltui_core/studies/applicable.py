"""Says which built-in algorithms are worth a place in a race, from what they declare. `plan` may still refuse one."""

from fltui_core.scenario.algorithms import AlgorithmEntry, Registry, find_algorithm
from fltui_core.scenario.schema import Scenario

POOLS_DATA = "needs all the data in one place"
_SIZE_THE_MODEL = ("width", "depth", "topology", "rank")


def why_not_applicable(entry: AlgorithmEntry, scenario: Scenario, registry: Registry) -> str | None:
    """Returns a few words on why an algorithm is no candidate for this scenario, or None if it is one."""
    settings = entry.settings
    if settings.pools_data:
        return POOLS_DATA
    if scenario.algorithm.is_private:
        return "would not keep this scenario's privacy"
    if settings.is_private:
        return "for differential privacy"
    if settings.resists_attacks:
        return None if scenario.faults.label_flip or scenario.faults.sign_flip else "for attacks"
    if entry.heterogeneity is None:
        return "the server's optimiser would need its own tuning"
    if entry.heterogeneity == "personal":
        own = find_algorithm(scenario.algorithm.name, registry)
        return None if own and own.heterogeneity == "personal" else "for personal models"
    if entry.heterogeneity not in _SIZE_THE_MODEL:
        return None
    if not (scenario.constraints and scenario.constraints.limits):
        return "for devices with limits"
    if entry.heterogeneity == "rank":
        return None if scenario.model.is_from_hub else "for pretrained models"
    return "cannot resize a pretrained model" if scenario.model.is_from_hub else None
