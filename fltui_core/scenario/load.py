"""Turns a scenario's path or name, with any overrides, into the checked scenarios that it stands for."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tomli
from pydantic_core import to_jsonable_python

from fltui_core.common.documents import Document, read_toml, validate
from fltui_core.common.dotted import flatten
from fltui_core.common.errors import InputError
from fltui_core.scenario.algorithms import Registry
from fltui_core.scenario.cells.settings import with_files
from fltui_core.scenario.flower_app import App, app_folder, read_app
from fltui_core.scenario.references import with_absolute_paths
from fltui_core.scenario.same_optimiser import shared_optimiser, swept_algorithms
from fltui_core.scenario.schema import Scenario, with_all_defaults
from fltui_core.scenario.shipped import find_scenario, shipped_scenarios
from fltui_core.scenario.tuning import OPTIONS, Trial, Tuning, has_selection_settings

MAX_SWEEP_RUNS = 10_000
MAX_EXTENDS = 20

ScenarioSource = str | Path | Mapping[str, Any]
Override = str | tuple[str, Any]  # KEY=VALUE as typed, or a program's key and value

_DICTIONARY = Path("scenario")  # A dictionary is read as if it were a file of this name in the current folder.
_TEXT_KEYS = ("name", "description", "clients.devices", "population.file", "data.user")
_TEXT_OR_LIST_KEYS = ("data.label", "data.normal")


@dataclass(frozen=True)
class Point:
    """One run's scenario, and the values that the sweep gave it."""

    scenario: Scenario
    values: dict[str, Any]
    written: Document  # by dotted key, before any default
    registry: Registry = field(repr=False)
    tuning: Tuning = field(default_factory=Tuning)  # the search that chooses some of its settings

    def varied(self, without: tuple[str, ...], changes: Document, values: dict[str, Any]) -> "Point":
        """Returns a copy of this point without the keys that begin with any of `without`, and with `changes` applied.

        The defaults are worked out again.
        """
        written = {key: value for key, value in self.written.items() if not key.startswith(without)} | changes
        scenario = _check(written, {}, Path(self.scenario.name), self.registry)
        return Point(scenario, values, written, self.registry, self.tuning.for_method(scenario, {}, (), self.registry))

    def trials(self) -> list[Trial]:
        """Returns a trial for each combination of values that [tune] tries for this point."""
        trials = []
        shorter = self.tuning.trial_settings(self.scenario)
        for tried in self.tuning.candidates():
            sources = dict.fromkeys(tried, f"{self.scenario.name} [tune]")
            check = partial(_check, sources=sources, path=Path(self.scenario.name), registry=self.registry)
            scenario = check(self.written | shorter | tried)
            trials.append(Trial(tried, scenario, check(self.written | tried), self.tuning.cuts(scenario)))
        return trials


def read_points(source: ScenarioSource, registry: Registry, overrides: Sequence[Override] = ()) -> list[Point]:
    """Returns one point for each run of the sweep. Without a sweep, it returns one point with no swept values."""
    path, settings, sources, grids, tune, full_key = _read_source(source)
    methods = swept_algorithms(grids)  # A run that --set picks out of a sweep trains as it does within it.
    for override in overrides:
        key, value = _parse_override(override) if isinstance(override, str) else _given(*override)
        origin = f"--set {override:.80}" if isinstance(override, str) else "settings"
        value = str(value) if key in (*_TEXT_KEYS, "data.label") and isinstance(value, int | float) else value
        key = full_key(key)
        if key == "sweep" or key.startswith("sweep."):
            axes = flatten({key: value})
            grids = [grid | {axis.removeprefix("sweep."): values for axis, values in axes.items()} for grid in grids]
            continue
        if key == "tune" or key.startswith("tune."):
            tune = {} if (key, value) == ("tune", False) else tune | _tune_table({key: value}, origin)
            continue
        for setting, given in with_absolute_paths(flatten({key: value}), Path()).items():
            settings[setting] = given
            sources[setting] = origin
            grids = [_fixed(grid, setting, given) for grid in grids]
            tune = {tuned: values for tuned, values in tune.items() if tuned != setting or tuned in OPTIONS}

    def point_of(values: Document, shared: Document) -> Point:
        swept = sources | dict.fromkeys(values, f"{path} [sweep]")
        written = shared | settings | with_absolute_paths(values, path.parent)
        return Point(_check(written, swept, path, registry), values, written, registry)

    points = [point_of(values, {}) for values in _expand(grids, path)]
    if shared := shared_optimiser([(point.written, point.scenario) for point in points], methods, tune, registry):
        points = [point_of(point.values, defaults) for point, defaults in zip(points, shared, strict=True)]
    distinct: dict[str, Point] = {}
    for point in points:
        distinct.setdefault(point.scenario.model_dump_json(), point)
    points = list(distinct.values())
    return _with_tuning(points, Tuning.parse(tune, str(path)), path) if tune else points


def _tune_table(document: Document, source: str) -> Document:
    """Returns the keys of the [tune] table in a document that holds nothing else."""
    if "tune" in (flat := flatten(document)):
        raise InputError(f'{source}: tune: should be a table of lists, such as "train.lr" = [0.01, 0.03, 0.1]')
    return {key.removeprefix("tune."): values for key, values in flat.items()}


def _with_tuning(points: list[Point], tuning: Tuning, path: Path) -> list[Point]:
    for key in tuning.grid:
        if all(key in point.values for point in points):
            raise InputError(f"{path}: tune.{key}: this key is in [sweep] too.", "Either sweep it or tune it.")
        if key.startswith("selection.") and not any(has_selection_settings(point.scenario) for point in points):
            raise InputError(f"{path}: tune.{key}: no selection here has settings.", "Set clients.selection.")
    if tuning.grid and points[0].scenario.app:
        raise InputError(f"{path}: tune: a Flower app has no validation data to tune on.", "Sweep its run config.")
    names = list({point.scenario.algorithm.name for point in points})
    searches = (tuning.for_method(point.scenario, point.values, names, point.registry) for point in points)
    return [replace(point, tuning=search) for point, search in zip(points, searches, strict=True)]


class _Source(NamedTuple):
    """The contents of a scenario file, or of a Flower app's folder, before any override is applied."""

    path: Path
    settings: Document  # by dotted key
    origins: dict[str, str]  # the file that gave each key
    grids: list[Document]
    tune: Document  # by dotted key
    full_key: Callable[[str], str] = str  # turns an override's key into a scenario's


def source_name(source: ScenarioSource) -> str:
    """Returns how messages name a scenario's source."""
    return _DICTIONARY.name if isinstance(source, Mapping) else str(source)


def _plain(value: Any) -> Any:
    """Turns the paths, tuples and NumPy numbers in a program's value into what a TOML file would hold."""
    return to_jsonable_python(value, fallback=lambda odd: odd.tolist() if hasattr(odd, "tolist") else str(odd))


def _given(key: str, value: Any) -> tuple[str, Any]:
    return key, _plain(with_files(value, key))


def _read_source(source: ScenarioSource) -> _Source:
    if isinstance(source, Mapping):
        return _with_parents(_plain(with_files(source)), _DICTIONARY, [])
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A scenario is a path, a shipped name or a dictionary, not {source!r:.80}.")
    if not Path(f"{source}.toml").is_file() and (folder := app_folder(source)):
        app = read_app(folder)
        settings = {"name": app.name, "app.path": str(folder)}
        return _Source(folder / "pyproject.toml", settings, {}, [{}], {}, partial(_in_app, app=app))
    return _read_with_parents(find_scenario(str(source)), [])


def _in_app(key: str, app: App) -> str:
    """Returns the full key for an override of a Flower app.

    The key belongs to the app's run config, unless only a scenario has such a key.
    """
    if key.startswith("sweep."):
        return f"sweep.{_in_app(key.removeprefix('sweep.'), app)}"
    is_ours = key not in app.config and key.partition(".")[0] in (*Scenario.model_fields, "sweep", "tune")
    return key if is_ours else f"app.config.{key}"


def _fixed(grid: Document, key: str, value: Any) -> Document:
    """Returns the grid with `key` no longer swept.

    If the grid sweeps over a list of tables, only those that have this value are kept. If none has it, all are kept,
    without the key.
    """
    table, _, inner = key.partition(".")
    kept = {axis: values for axis, values in grid.items() if axis != key}
    cases = kept.get(table)
    if isinstance(cases, list) and all(isinstance(case, dict) for case in cases):
        chosen = [case for case in cases if case.get(inner) == value]
        kept[table] = chosen or [{name: setting for name, setting in case.items() if name != inner} for case in cases]
    return kept


def _read_with_parents(path: Path, children: list[Path]) -> _Source:
    """Reads a file and those that it extends. A name, a sweep or a [tune] table is not inherited."""
    if path.resolve() in children or len(children) > MAX_EXTENDS:
        raise InputError(f"{path}: extends: the files extend each other in a circle, or over {MAX_EXTENDS} deep")
    return _with_parents(read_toml(path), path, children)


def _with_parents(document: Document, path: Path, children: list[Path]) -> _Source:
    settings: Document = {}
    sources: dict[str, str] = {}
    if (parent := document.pop("extends", None)) is not None:
        _, settings, sources, *_ = _read_with_parents(_find_parent(path, parent), [*children, path.resolve()])
    tune = _tune_table({"tune": document.pop("tune", {})}, str(path))
    grids = document.pop("sweep", {})
    grids = grids if isinstance(grids, list) and grids else [grids]
    if not all(isinstance(grid, dict) for grid in grids):
        raise InputError(f"{path}: sweep: should be a table of lists, such as seed = [0, 1, 2]")
    shipped = {file.resolve(): name for name, file in shipped_scenarios().items()}
    from_file = {"name": shipped.get(path.resolve(), path.stem), "description": ""}
    from_file |= with_absolute_paths(flatten(document), path.parent)
    sources |= dict.fromkeys(from_file, str(path))
    return _Source(path, settings | from_file, sources, [flatten(grid) for grid in grids], tune)


def _find_parent(path: Path, parent: object) -> Path:
    if not isinstance(parent, str):
        raise InputError(f"{path}: extends: should be one scenario's path or name, in quotes")
    try:
        return find_scenario(parent.replace("\\", "/"), beside=path)
    except InputError as error:
        raise InputError(f"{path}: extends: {error.message}", error.fix) from None


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise InputError(f"--set {override}: write KEY=VALUE, such as train.lr=0.05")
    key = key.replace('"', "")
    try:
        [value] = tomli.loads(f"value = 0{text}" if text.startswith(".") else f"value = {text}").values()
    except (ValueError, RecursionError):
        return key, {"true": True, "false": False}.get(text.lower(), text)  # Shells remove the quotes around text.
    is_text = key in _TEXT_KEYS or (key in _TEXT_OR_LIST_KEYS and not isinstance(value, list))
    return key, text if is_text and not isinstance(value, str) else value


def _expand(grids: list[Document], path: Path) -> Iterator[Document]:
    for grid in grids:
        for axis, values in grid.items():
            if not isinstance(values, list) or not values:
                raise InputError(f"{path}: sweep.{axis}: should be a list of one or more values, not {values!r:.80}")
    if (runs := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_SWEEP_RUNS:
        raise InputError(f"{path}: sweep: {min(runs, 10**15):,} runs are more than the limit of {MAX_SWEEP_RUNS:,}")
    for grid in grids:
        for combination in itertools.product(*grid.values()):
            yield flatten(dict(zip(grid, combination, strict=True)))


def _check(settings: Document, sources: dict[str, str], path: Path, registry: Registry) -> Scenario:
    def source_of(key: str) -> str:
        given = (source for setting, source in sources.items() if f"{setting}.".startswith(f"{key.split('[')[0]}."))
        return next(given, str(path))

    document: Document = {"data": {}}
    for key, value in settings.items():
        *parents, last = key.split(".")
        table = document
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise InputError(f"{source_of(key)}: {key}: '{parent}' is not a table")
        if isinstance(table.get(last), dict):
            example = next(iter(table[last]), "KEY")
            raise InputError(f"{source_of(key)}: {key}: should be a table, as in {key}.{example}")
        table[last] = value
    return validate(Scenario, with_all_defaults(document, registry), source_of, context=registry)
