"""The runs that effectiveness is measured against: FedAvg with the smallest model on every client."""

from collections.abc import Sequence

from fltui_core.scenario.algorithms import LevelSettings
from fltui_core.scenario.load import Point

BASELINE_VALUES = {"baseline": "smallest model"}
# A score does not depend on these, so that one run serves every constraint and fleet.
_LEFT_OUT = (
    "algorithm.",
    "constraints.",
    "population.",
    "network.",
    "round.",
    "faults.",
    "sensors.",
    "description",
    "engine",
    "clients.devices",
    "clients.profiles",
    "clients.selection",
    "evaluate.",
)


def baselines(points: Sequence[Point], clients: Sequence[int]) -> list[Point]:
    """Returns the baseline runs that the constrained points of a sweep need, without duplicates.

    `clients` holds the number of clients of each point.
    """
    settings = [point.scenario.algorithm for point in points]
    levels = [level for algorithm in settings if isinstance(algorithm, LevelSettings) for level in algorithm.levels]
    smallest = min(levels or LevelSettings().levels)
    found: dict[str, Point] = {}
    for point, count in zip(points, clients, strict=True):
        if (scenario := point.scenario).limits:
            changes = {"name": "smallest model", "clients.count": count, "model.width": scenario.model.width * smallest}
            swept = {key: value for key, value in point.values.items() if not key.startswith(_LEFT_OUT)}
            scoring = scenario.evaluate.model_dump(include={"every", "metric", "patience"}, exclude_none=True)
            changes |= {f"evaluate.{key}": value for key, value in scoring.items()}
            baseline = point.varied(_LEFT_OUT, changes, BASELINE_VALUES | swept)
            found.setdefault(baseline.scenario.model_dump_json(), baseline)
    return list(found.values())
