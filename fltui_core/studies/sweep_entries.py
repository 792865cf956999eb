"""Carries out one entry of a sweep, either in the sweep's process or in a cluster job."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fltui_core.common.errors import FltuiError, InputError
from fltui_core.inventory.devices import Inventory, load_inventory
from fltui_core.launch import runs
from fltui_core.launch.programs import program_for
from fltui_core.launch.stopping import stop_and_wait
from fltui_core.planning import forecast
from fltui_core.planning.fingerprint import require_same
from fltui_core.planning.placement import choose_devices
from fltui_core.planning.plan import Plan, read_plan
from fltui_core.planning.scenarios import parse_scenario
from fltui_core.remote.access import Access
from fltui_core.store.manifest import Manifest, SweepEntry
from fltui_core.store.reader import Run, runs_folder
from fltui_core.store.sweeps import Sweep
from fltui_core.studies.plans import plan_to_start
from fltui_core.studies.sharing import training_key


def inventory_of(manifest: Manifest) -> Inventory:
    return load_inventory(Path(manifest.inventory)) if manifest.inventory else Inventory()


def is_complete(entry: SweepEntry) -> bool:
    """Returns whether an entry needs no more work. For a trial, `halving.waves` decides that."""
    if not entry.run_id:
        return False
    try:
        summary = Run(runs_folder() / entry.run_id).summary()
    except InputError:  # Resuming the run meets the same error, and the entry then records it.
        return False
    return bool(summary["status"] == "completed")


def start_or_resume(
    sweep: Sweep,
    manifest: Manifest,
    entry: SweepEntry,
    access: Access | None,
    wait: bool,
    folder: Path | None = None,
    await_turn: Callable[[Plan, bool], Run | None] = lambda _plan, _is_new: None,
    pause: Callable[[], None] | None = None,
) -> Run:
    """Starts or resumes an entry's run. The run is stored in `folder`, which defaults to the usual runs folder.

    `await_turn` returns once the run may start, with the run whose training a new one is to share, if any.
    `pause` is called while the run is being planned, and may raise to give it up.
    """
    inventory = inventory_of(manifest)
    if entry.run_id:
        run = Run((folder or runs_folder()) / entry.run_id)
        if run.is_alive() or not program_for(entry.scenario).why_not_resumable:  # Otherwise a new run replaces it.
            await_turn(read_plan(run), False)
            record = run.record()
            rounds = entry.until if entry.until and record.may_go_on and record.rounds < entry.until else None
            if not run.is_alive() and (rounds or run.summary()["status"] != "completed"):
                runs.resume_run(run, runs.devices_to_resume(run, inventory.path), access, wait, rounds)
            return run
    scenario = parse_scenario(entry.scenario)
    devices = choose_devices(scenario, inventory)
    plan = plan_to_start(scenario, devices, inventory, pause=pause)
    require_same(entry.inputs, plan.fingerprint, scenario, "sweep")
    forecast.require_room(forecast.forecast(plan))
    if entry.tuning:
        plan = replace(plan, warnings=plan.warnings + entry.tuning.warnings)
    source = await_turn(plan, True)
    place = runs.PlaceInSweep(sweep.id, entry.values, source, entry.tuning, entry.is_trial, entry.cuts, entry.until)
    return runs.start_run(plan, devices, access, wait, inventory.path, place, folder, training_key(plan))


def record_failure(entry: SweepEntry, error: FltuiError) -> None:
    """Records in the entry why its run cannot start."""
    entry.error = str(error)
    entry.bad_input = isinstance(error, InputError)


def wait_or_stop(run: Run, should_stop: Callable[[], bool]) -> None:
    while run.is_alive() and not should_stop():
        time.sleep(0.1)
    stop_and_wait(run)
