"""Turns a user's scenario into the study of a race: its candidates, their one grid, and their seeds."""

import json
from collections.abc import Sequence
from dataclasses import replace

from pydantic_core import to_jsonable_python

from fltui_core.common.documents import Document
from fltui_core.common.errors import InputError
from fltui_core.common.intervals import LEAST_SEEDS
from fltui_core.scenario.algorithms import LevelSettings, find_algorithm
from fltui_core.scenario.identity import role_of
from fltui_core.scenario.learning import OPTIMISER_KEYS, TrainSettings
from fltui_core.scenario.load import Override, Point
from fltui_core.scenario.references import short_name
from fltui_core.scenario.roles import Role
from fltui_core.scenario.same_optimiser import shared_optimiser
from fltui_core.scenario.smallest_model import SWEEP_VALUES
from fltui_core.scenario.tuning import VALIDATION, Tuning, distinct
from fltui_core.store.race import Candidate, Race
from fltui_core.studies.applicable import POOLS_DATA, why_not_applicable
from fltui_core.studies.race_rule import MOST_SEEDS
from fltui_core.studies.study import Study
from fltui_core.studies.tuning import Searches

DEFAULT_SEEDS = 10
SMALLEST_MODEL = "fedavg (smallest model)"
_TUNING_SEED = 1000
_AROUND_A_GIVEN_RATE = (0.1, 0.3, 1, 3, 10)
_AROUND_A_DEFAULT_RATE = (0.3, 1, 3, 10, 30)  # The defaults are cautious.

LeftOut = dict[str, list[str]]  # names, by the reason


def as_race(given: Study, overrides: Sequence[Override] = (), most_seeds: int | None = None) -> tuple[Study, Race]:
    """Returns a study with every seed of every candidate, and the race that decides which of those run.

    `overrides` are those that the given study was loaded with.
    """
    points = [point for point in given.points if not SWEEP_VALUES.items() <= point.values.items()]
    if points[0].scenario.app:
        raise InputError(
            "A Flower app brings its own method and has no validation data, so there is nothing to choose.",
            "To compare its settings, sweep its run config with `fltui run`, and then use `fltui compare`.",
        )
    _require_one_problem(points)
    seeds = _seeds(points, most_seeds)
    methods = _with_swept_optimiser_tuned(_without(points, "seed"))
    grid = _default_grid(methods, overrides)
    seed = _tuning_seed(methods[0].tuning, seeds)
    methods = [replace(each, tuning=replace(each.tuning, grid=grid or each.tuning.grid, seed=seed)) for each in methods]
    named, left_out = _from_list(methods) if any(each.values for each in methods) else _applicable(methods[0])

    candidates = []
    for name, point in named.items():
        # The seeds are scored on the data that the trials hold out, and so must hold it out too.
        named[name] = point.varied((), {"data.validation": point.scenario.data.validation or VALIDATION}, point.values)
        fits_with = _narrowing(named) if name == SMALLEST_MODEL else []
        written = named[name].written | {"algorithm.name": point.scenario.algorithm.name, "seed": seeds[0]}
        candidates.append(Candidate(name, point.values, to_jsonable_python(written), fits_with))
    runs = [each.varied((), {"seed": seed}, {"seed": seed} | each.values) for seed in seeds for each in named.values()]
    study = replace(given, points=runs, devices=[given.devices[0]] * len(runs), tuning=Searches.of(runs))
    return study, Race(candidates, seeds, left_out)


def _differing(points: Sequence[Point]) -> list[str]:
    keys = dict.fromkeys(key for point in points for key in point.written)
    return [key for key in keys if any(point.written.get(key) != points[0].written.get(key) for point in points)]


def _require_one_problem(points: Sequence[Point]) -> None:
    for key in _differing(points):
        if key != "seed" and role_of(key) in (Role.PROBLEM, Role.TIMING):
            value = next(point.written[key] for point in points if key in point.written)
            example = value if isinstance(value, str) else json.dumps(value)
            raise InputError(
                f"This scenario sweeps {key}, and the advice is for one set of data, devices and limits.",
                f"Choose one value, as with --set {key}={example}, and ask again for each of the others.",
            )


def _seeds(points: Sequence[Point], most: int | None) -> list[int]:
    """Returns the scenario's seeds, and as many of those that follow them as the race may need."""
    if most is not None and not (type(most) is int and LEAST_SEEDS <= most <= MOST_SEEDS):
        raise InputError(f"The number of seeds must be from {LEAST_SEEDS} to {MOST_SEEDS}, not {most!r:.80}.")
    listed = distinct([point.scenario.seed for point in points])
    count = most or (max(len(listed), LEAST_SEEDS) if len(listed) > 1 else DEFAULT_SEEDS)
    following = range(max(listed) + 1, max(listed) + count)
    return [*listed, *following][:count]


def _without(points: Sequence[Point], key: str) -> list[Point]:
    """Returns one point for each group that differs only in this key, which is no longer among its swept values."""
    found: dict[str, Point] = {}
    for point in points:
        rest = {name: value for name, value in point.written.items() if name != key}
        values = {name: value for name, value in point.values.items() if name != key}
        found.setdefault(repr(sorted(rest.items())), replace(point, values=values))
    return list(found.values())


def _with_swept_optimiser_tuned(methods: list[Point]) -> list[Point]:
    """Moves into the grid each setting of the optimiser that every method sweeps alike, since it makes no method."""
    for key in (f"train.{name}" for name in OPTIMISER_KEYS):
        if all(key in method.values for method in methods):
            values = distinct([method.values[key] for method in methods])
            fewer = _without(methods, key)
            if len(fewer) * len(values) == len(methods):
                methods = [_with_grid(each, {**each.tuning.grid, key: values}) for each in fewer]
    return methods


def _with_grid(point: Point, grid: Document) -> Point:
    return replace(point, tuning=replace(point.tuning, grid=grid))


def _tuning_seed(tuning: Tuning, seeds: Sequence[int]) -> int:
    """Returns a seed that does not race, since the luck that chose a setting would otherwise count for it again."""
    seed = _TUNING_SEED if tuning.seed is None else tuning.seed
    while seed in seeds:
        seed += _TUNING_SEED
    return seed


def _default_grid(methods: Sequence[Point], overrides: Sequence[Override]) -> Document:
    """Returns a grid of learning rates, or nothing if the user has a grid, has fixed the rate or wants no tuning."""
    overridden = {each.partition("=")[0].strip(' "') if isinstance(each, str) else each[0] for each in overrides}
    is_decided = any(method.tuning.grid or "train.lr" in method.values for method in methods)
    if is_decided or overridden & {"tune", "train.lr"}:
        return {}
    train = methods[0].scenario.train
    if "train.lr" in methods[0].written:
        rates = [train.lr * factor for factor in _AROUND_A_GIVEN_RATE]
    else:
        default = train.lr if train.optimizer == "adam" else TrainSettings().lr
        rates = [default * factor for factor in _AROUND_A_DEFAULT_RATE]
    return {"train.lr": [float(f"{rate:.6g}") for rate in rates]}


def _from_list(methods: Sequence[Point]) -> tuple[dict[str, Point], LeftOut]:
    named = {}
    left_out: LeftOut = {}
    for number, method in enumerate(methods, 1):
        name = _name(method, methods)
        if name in named:  # Their files have one name, in different folders.
            name = f"{name} #{number}"
        if method.scenario.algorithm.pools_data:
            left_out.setdefault(POOLS_DATA, []).append(name)
        else:
            named[name] = method
    if not named:
        raise InputError(f"The scenario lists only a method that {POOLS_DATA}.", "List some that are federated.")
    return named, left_out


def _name(method: Point, methods: Sequence[Point]) -> str:
    """Returns the algorithm's name, with the settings that tell it from other candidates that have that name."""
    name = short_name(method.scenario.algorithm.name)
    alike = [other for other in methods if short_name(other.scenario.algorithm.name) == name]
    keys = [key for key in _differing(alike) if key in method.written and key not in ("seed", "algorithm.name")]
    settings = [f"{key.removeprefix('algorithm.')}={short_name(str(method.written[key]))}" for key in keys]
    return f"{name} ({', '.join(settings)})" if settings else name


def _applicable(own: Point) -> tuple[dict[str, Point], LeftOut]:
    """Returns the scenario's own algorithm with its settings, and the built-in ones that apply with their defaults."""
    own_name = own.scenario.algorithm.name
    named = {}
    left_out: LeftOut = {}
    if not own.scenario.algorithm.pools_data:
        named[short_name(own_name)] = replace(own, values={"algorithm.name": own_name})
    shared_grid = {key: values for key, values in own.tuning.grid.items() if not key.startswith("algorithm.")}
    plain = _with_grid(own, shared_grid)
    for name, entry in own.registry.items():
        if name in named:
            continue
        reason = why_not_applicable(entry, own.scenario, own.registry)
        if not reason:
            try:
                named[name] = plain.varied(("algorithm.",), {"algorithm.name": name}, {"algorithm.name": name})
            except InputError as error:
                reason = error.message.rpartition(": ")[2]
        if reason:
            left_out.setdefault(reason, []).append(name)
    named = _with_one_optimiser(named)
    # Where some clients sit out, even the smallest model may be too much for them.
    if _narrowing(named) and own.scenario.constraints and own.scenario.constraints.unfit != "sit-out":
        named[SMALLEST_MODEL] = _smallest_model(named["fedavg"])
    return named, left_out


def _with_one_optimiser(named: dict[str, Point]) -> dict[str, Point]:
    first = next(iter(named.values()))
    runs = [(point.written, point.scenario) for point in named.values()]
    shared = shared_optimiser(runs, set(), first.tuning.grid, first.registry)
    if not shared:
        return named
    pairs = zip(named.items(), shared, strict=True)
    return {name: point.varied((), defaults | point.written, point.values) for (name, point), defaults in pairs}


def _narrowing(named: dict[str, Point]) -> list[str]:
    """Returns the candidates whose smallest model is as narrow as that of `_smallest_model`, or wider."""
    found = []
    for name, point in named.items():
        entry = find_algorithm(point.scenario.algorithm.name, point.registry)
        if entry and entry.heterogeneity == "width" and "algorithm.levels" not in point.written:
            found.append(name)
    return found


def _smallest_model(fedavg: Point) -> Point:
    """It has no limits, because a percentage would become a share of its own cost. It fits if a width method does."""
    scenario = fedavg.scenario
    width = {"model.width": scenario.model.width * min(LevelSettings().levels)}
    changes: Document = width | {"evaluate.calibration_samples": scenario.evaluate.calibration_samples}
    grid = {key: values for key, values in fedavg.tuning.grid.items() if key not in width}
    return _with_grid(fedavg, grid).varied(("constraints.",), changes, fedavg.values | width)
