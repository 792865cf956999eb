"""Starts the run or sweep of a checked study. Both the command line and the library use it."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from fltui_core.common.errors import FltuiError, InputError
from fltui_core.data.fetch import Progress, fetch
from fltui_core.launch.runs import start_run
from fltui_core.launch.stopping import stop_and_wait
from fltui_core.planning import forecast
from fltui_core.planning.fingerprint import Fingerprinter
from fltui_core.planning.plan import Plan
from fltui_core.planning.plan_warnings import plan_warnings
from fltui_core.remote.access import Access, Login, authenticate
from fltui_core.scenario.cells.settings import with_origins
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE
from fltui_core.scenario.load import Override, ScenarioSource
from fltui_core.store.manifest import Cluster
from fltui_core.store.race import Race
from fltui_core.store.reader import Run, Runs
from fltui_core.store.sweeps import Sweep
from fltui_core.studies.bundled import data_fingerprints
from fltui_core.studies.plans import plan_to_start
from fltui_core.studies.progress_line import follow, is_in_notebook, say_errors
from fltui_core.studies.sharing import training_key
from fltui_core.studies.study import Study, load_study
from fltui_core.studies.sweeps import start_sweep


def start(
    study: Study,
    log_in: Callable[[], Access],
    warn: Callable[[str], None],
    wait_for_boards: bool = False,
    on_download: Progress | None = None,
    cluster: Cluster | None = None,
    race: Race | None = None,
) -> Run | Sweep:
    """Starts the study's run or sweep, and returns it.

    `log_in` is called as late as possible, so that nobody types a password for a plan that is then refused.
    """
    log_in = cache(log_in)
    datasets = dict.fromkeys(point.scenario.data.dataset for point in study.points)
    if ON_DEVICE in datasets and study.devices_to_reach:
        _summarise_device_data(study, log_in())
    if study.bundle and ON_DEVICE not in datasets:
        _check_bundled_data(study, data_fingerprints(study.bundle), warn, on_download)
    if study.is_sweep or cluster:
        published = [name for name in datasets if name in DATASETS]
        for name in published:
            try:
                fetch(DATASETS[name], on_download)
            except FltuiError as error:
                warn(f"the runs on {name} will fail. {error}")
        return start_sweep(study, log_in(), wait_for_boards, cluster, warn, race)
    plan = plan_to_start(study.points[0].scenario, study.devices[0], study.inventory, on_download)
    check_plan(plan, warn)
    inventory = study.inventory.path
    return start_run(plan, study.devices_to_reach, log_in(), wait_for_boards, inventory, training=training_key(plan))


def check_plan(plan: Plan, warn: Callable[[str], None]) -> None:
    """Refuses a run that the disk has no room for, and gives the plan's warnings."""
    forecast.require_room(forecast.forecast(plan))
    for warning in plan_warnings(plan):
        warn(warning)


def _check_bundled_data(
    study: Study, expected: set[str], warn: Callable[[str], None], on_download: Progress | None
) -> None:
    if not expected:
        return
    reader = Fingerprinter()
    other = set()
    for point, devices in zip(study.points, study.devices, strict=True):
        if info := DATASETS.get(point.scenario.data.dataset):
            fetch(info, on_download)
        if not point.scenario.app and reader.of(point.scenario, devices)["data"] not in expected:
            other.add(point.scenario.data.dataset)
    for dataset in sorted(other):
        warn(f"this copy of {dataset} is not the data that the bundle's runs learnt from, so the results will differ.")


def _summarise_device_data(study: Study, access: Access) -> None:
    from fltui_core.probes.data_summary import summarise_all

    settings = [point.scenario.data for point in study.points]
    for outcome in summarise_all(study.devices_to_reach, Login(access=access), settings=settings):
        if outcome.problems:
            problem = outcome.problems[0]
            raise InputError(f"{outcome.device}: {problem.message}", problem.fix)


def run_scenario(
    source: ScenarioSource,
    settings: Mapping[str, Any] | None = None,
    *,
    engine: str | None = None,
    devices: str | None = None,
    inventory: str | Path | None = None,
    detach: bool = False,
    progress: bool | None = None,
) -> Runs:
    """Runs a scenario as `fltui run` does, and returns its runs when they have ended, even if they failed.

    `source` is a path, a shipped name, or a dictionary with a scenario file's keys. `settings` change it by dotted
    key. With `detach` it returns at once, with the runs that have started. By default it shows its `progress` only in
    a notebook. Ctrl-C stops it where it can be resumed.
    """
    if progress is None:
        progress = is_in_notebook()
    with naming_cells():
        study = load_study(source, overrides_from(settings), engine, devices, Path(inventory) if inventory else None)
        started = start(study, lambda: authenticate(study.devices_to_reach, None)[0], warn_program)
    if not detach:
        _wait_for(started, progress)
    runs = Runs([started] if isinstance(started, Run) else started.runs())
    if isinstance(started, Sweep):
        for entry in started.entries():
            if entry.error and not entry.is_trial:
                warn_program(f"The run with {entry.values} could not start: {entry.error}")
    if progress and not detach:
        for run in runs:
            say_errors(run)
    return runs


def overrides_from(settings: Mapping[str, Any] | None) -> list[Override]:
    if not isinstance(settings or {}, Mapping):
        raise InputError(f"settings must be a dictionary, such as {{'train.lr': 0.05}}, not {settings!r:.80}.")
    return list((settings or {}).items())


@contextmanager
def naming_cells() -> Iterator[None]:
    """Makes an error in a program's own code name the cell or the file that the code came from."""
    try:
        yield
    except InputError as error:
        error.args = (with_origins(str(error)),)
        raise


def _wait_for(started: Run | Sweep, progress: bool) -> None:
    try:
        if progress:
            follow(started)
        started.wait()
    except KeyboardInterrupt as interrupt:
        stop_and_wait(started)
        interrupt.add_note(f"{started.id} has stopped. To continue it: fltui resume {started.id}")
        raise


def warn_program(warning: str) -> None:
    warnings.warn(with_origins(warning), stacklevel=2)
