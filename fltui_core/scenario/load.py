"""From a scenario's path or name, with overrides, to the checked scenarios that it stands for."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli

from fltui_core.common.documents import Document, read_toml, validate
from fltui_core.common.dotted import flatten
from fltui_core.common.errors import InputError
from fltui_core.scenario.flower_app import App, app_folder, read_app
from fltui_core.scenario.learning import with_defaults
from fltui_core.scenario.references import with_absolute_paths
from fltui_core.scenario.schema import Scenario
from fltui_core.scenario.shipped import find_scenario, shipped_scenarios

MAX_SWEEP_RUNS = 10_000
MAX_EXTENDS = 20

_TEXT_KEYS = ("name", "description", "clients.devices", "population.file", "data.label", "data.user")


@dataclass(frozen=True)
class Point:
    """One run's scenario, and the values that the sweep gave it."""

    scenario: Scenario
    values: dict[str, Any]
    written: Document  # by dotted key, before any default

    def varied(self, without: tuple[str, ...], changes: Document, values: dict[str, Any]) -> "Point":
        """This point less the keys that begin with any of `without`, with `changes`, and with defaults afresh."""
        written = {key: value for key, value in self.written.items() if not key.startswith(without)} | changes
        return Point(_check(written, {}, Path(self.scenario.name)), values, written)


def load_points(source: str | Path, overrides: Sequence[str] = ()) -> list[Point]:
    """One point for each run of the sweep; without a sweep, one point with no values."""
    app = None if Path(f"{source}.toml").is_file() or not (folder := app_folder(source)) else read_app(folder)
    path = app.folder / "pyproject.toml" if app else find_scenario(str(source))
    settings, sources, grids = _settings_of(app) if app else _read_with_parents(path, [])
    for override in overrides:
        key, value = _parse_override(override)
        key = _in_app(key, app) if app else key
        if key == "sweep" or key.startswith("sweep."):
            axes = flatten({key: value})
            grids = [grid | {axis.removeprefix("sweep."): values for axis, values in axes.items()} for grid in grids]
            continue
        for setting, given in with_absolute_paths(flatten({key: value}), Path()).items():
            settings[setting], sources[setting] = given, f"--set {override:.80}"
            grids = [_fixed(grid, setting, given) for grid in grids]

    points: dict[str, Point] = {}
    for values in _expand(grids, path):
        swept = sources | dict.fromkeys(values, f"{path} [sweep]")
        written = settings | with_absolute_paths(values, path.parent)
        scenario = _check(written, swept, path)
        points.setdefault(scenario.model_dump_json(), Point(scenario, values, written))
    return list(points.values())


def load_scenario(source: str | Path, overrides: Sequence[str] = ()) -> Scenario:
    """The scenario at a path or with a shipped name, changed by `KEY=VALUE` overrides."""
    points = load_points(source, overrides)
    if len(points) > 1:
        raise InputError(f"{source} is a sweep of {len(points)} runs.", "Set each swept key to one value.")
    return points[0].scenario


def _settings_of(app: App) -> tuple[Document, dict[str, str], list[Document]]:
    return {"name": app.name, "app.path": str(app.folder)}, {}, [{}]


def _in_app(key: str, app: App) -> str:
    """A key is the run config's, unless only a scenario has it."""
    if key.startswith("sweep."):
        return f"sweep.{_in_app(key.removeprefix('sweep.'), app)}"
    is_ours = key not in app.config and key.partition(".")[0] in (*Scenario.model_fields, "sweep")
    return key if is_ours else f"app.config.{key}"


def _fixed(grid: Document, key: str, value: Any) -> Document:
    """The grid with one key no longer swept. Of a list of tables, those that have the value stay, or else all do."""
    table, _, inner = key.partition(".")
    kept = {axis: values for axis, values in grid.items() if axis != key}
    if isinstance(cases := kept.get(table), list) and all(isinstance(case, dict) for case in cases):
        chosen = [case for case in cases if case.get(inner) == value]
        kept[table] = chosen or [{name: own for name, own in case.items() if name != inner} for case in cases]
    return kept


def _read_with_parents(path: Path, children: list[Path]) -> tuple[Document, dict[str, str], list[Document]]:
    """Settings by dotted key, the file that gave each, and the sweep's grids. A name or sweep is not inherited."""
    if path.resolve() in children or len(children) > MAX_EXTENDS:
        raise InputError(f"{path}: extends: the files extend each other in a circle, or over {MAX_EXTENDS} deep")
    document = read_toml(path)
    settings: Document = {}
    sources: dict[str, str] = {}
    if (parent := document.pop("extends", None)) is not None:
        settings, sources, _ = _read_with_parents(_find_parent(path, parent), [*children, path.resolve()])
    grids = document.pop("sweep", {})
    grids = grids if isinstance(grids, list) and grids else [grids]
    if not all(isinstance(grid, dict) for grid in grids):
        raise InputError(f"{path}: sweep: should be a table of lists, such as seed = [0, 1, 2]")
    shipped = {file.resolve(): name for name, file in shipped_scenarios().items()}
    own = {"name": shipped.get(path.resolve(), path.stem), "description": ""}
    own |= with_absolute_paths(flatten(document), path.parent)
    return settings | own, sources | dict.fromkeys(own, str(path)), [flatten(grid) for grid in grids]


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
        [value] = tomli.loads(f"value = {'0' * text.startswith('.')}{text}").values()
    except (ValueError, RecursionError):
        return key, {"true": True, "false": False}.get(text.lower(), text)  # Shells eat the quotes around text.
    return key, text if key in _TEXT_KEYS and not isinstance(value, str) else value


def _expand(grids: list[Document], path: Path) -> Iterator[Document]:
    for axis, values in (item for grid in grids for item in grid.items()):
        if not isinstance(values, list) or not values:
            raise InputError(f"{path}: sweep.{axis}: should be a list of one or more values, not {values!r:.80}")
    if (runs := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_SWEEP_RUNS:
        raise InputError(f"{path}: sweep: {min(runs, 10**15):,} runs are more than the limit of {MAX_SWEEP_RUNS:,}")
    for grid in grids:
        for combination in itertools.product(*grid.values()):
            yield flatten(dict(zip(grid, combination, strict=True)))


def _check(settings: Document, sources: dict[str, str], path: Path) -> Scenario:
    def source_of(key: str) -> str:
        given = (source for own, source in sources.items() if f"{own}.".startswith(f"{key.split('[')[0]}."))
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
            raise InputError(
                f"{source_of(key)}: {key}: should be a table, as in {key}.{next(iter(table[last]), 'KEY')}"
            )
        table[last] = value
    return validate(Scenario, with_defaults(document), source_of)
