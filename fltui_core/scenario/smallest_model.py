"""The runs that effectiveness is measured against: FedAvg with the smallest model of each method's own kind."""

from collections.abc import Callable, Sequence

from fltui_core.common.documents import Document
from fltui_core.scenario.algorithms import LevelSettings, TopologySettings, find_algorithm
from fltui_core.scenario.learning import OPTIMISER_KEYS
from fltui_core.scenario.load import Point
from fltui_core.scenario.models import DLINEAR, default_family, smallest_of
from fltui_core.scenario.schema import Scenario

SWEEP_VALUES = {"baseline": "smallest model"}  # They mark such a run among a sweep's.
# A score does not depend on these, so that one run serves every constraint and fleet.
_LEFT_OUT = (
    "algorithm.",
    "constraints.",
    "population.",
    "network.",
    "compression.",
    "conditions.",
    "round.",
    "faults.",
    "sensors.",
    "description",
    "engine",
    "clients.devices",
    "clients.profiles",
    "clients.selection",
    "selection.",
    "evaluate.",
)


def kind_of(heterogeneity: str | None) -> str:
    """Returns the way in which a method's smallest model is made small. Methods of no other kind get a narrow one."""
    return heterogeneity if heterogeneity in ("depth", "topology") else "width"


def smallest_model_points(
    points: Sequence[Point], clients: Sequence[int], data_kind: Callable[[Scenario], str]
) -> list[Point]:
    """Returns the runs of the smallest model that the constrained points of a sweep need, without duplicates.

    `clients` holds the number of clients of each point, and `data_kind` says what a scenario's dataset holds.
    """
    found: dict[str, Point] = {}
    for point, count in zip(points, clients, strict=True):
        scenario = point.scenario
        entry = find_algorithm(scenario.algorithm.name, point.registry)
        kind = kind_of(entry.heterogeneity if entry else None)
        if scenario.limits and (smallest := _smallest_model(scenario, kind, data_kind)):
            changes = {
                "name": SWEEP_VALUES["baseline"],
                "clients.count": count,
                **smallest,
                **_same_treatment(point),
            }
            swept = {key: value for key, value in point.values.items() if not key.startswith(_LEFT_OUT)}
            added = point.varied(_LEFT_OUT, changes, SWEEP_VALUES | {"kind": kind} | swept)
            found.setdefault(added.scenario.model_dump_json(), added)
    return list(found.values())


def _smallest_model(scenario: Scenario, kind: str, data_kind: Callable[[Scenario], str]) -> Document:
    settings = scenario.algorithm
    model = scenario.model
    if model.hub:  # A smaller model would have no published weights.
        return {}
    if model.name == DLINEAR:  # It has no smaller size.
        return {}
    if isinstance(settings, TopologySettings):
        family = settings.architectures or default_family(scenario.data.dataset, data_kind(scenario), model.name)
        return {"model.name": smallest_of(family)} if family else {}
    level = min(settings.levels if isinstance(settings, LevelSettings) else LevelSettings().levels)
    return {"model.depth": model.depth * level} if kind == "depth" else {"model.width": model.width * level}


def _same_treatment(point: Point) -> Document:
    """Returns the settings that a method has by default, and that its smallest model must share."""
    scenario = point.scenario
    scoring = scenario.evaluate.model_dump(exclude={"target", "devices_every"}, exclude_none=True)
    same = {f"evaluate.{key}": value for key, value in scoring.items()} | {"data.public": scenario.data.public}
    optimiser = scenario.train.model_dump(include=set(OPTIMISER_KEYS), exclude_none=True)
    return same | {f"train.{key}": value for key, value in optimiser.items() if f"train.{key}" not in point.tuning.grid}
