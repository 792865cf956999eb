"""Creates a sweep and starts its process, or restarts the process to resume the sweep."""

import json
import re
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fltui_core.common.errors import InputError
from fltui_core.common.words import counted
from fltui_core.inventory.devices import Device, load_inventory
from fltui_core.launch.runs import require_local_disk
from fltui_core.launch.spawning import send_credentials, spawn
from fltui_core.planning.placement import choose_devices
from fltui_core.planning.scenarios import parse_scenario
from fltui_core.remote.access import Access
from fltui_core.store.folder import DamagedFile, writing_to
from fltui_core.store.manifest import Cluster, Manifest, SweepEntry
from fltui_core.store.migrations import FORMAT_VERSION
from fltui_core.store.race import Race
from fltui_core.store.reader import Run
from fltui_core.store.record import RunRecord
from fltui_core.store.sweeps import MANIFEST, Sweep, list_sweeps, sweeps_folder
from fltui_core.studies.race import enter_race, needs_no_start
from fltui_core.studies.study import Study
from fltui_core.studies.sweep_entries import inventory_of
from fltui_core.studies.sweep_identity import entries_for, hash_of, with_earlier_runs

_PROCESS = "fltui_core.studies.sweep_process"


def start_sweep(
    study: Study,
    access: Access | None = None,
    wait: bool = False,
    cluster: Cluster | None = None,
    warn: Callable[[str], None] = warnings.warn,
    race: Race | None = None,
) -> Sweep:
    """Starts a sweep. If a sweep with the same scenarios, devices and inputs exists, it continues that one.

    With a `race`, only those of the study's runs start that the race needs.
    """
    name = study.points[0].scenario.name
    entries = entries_for(study)
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40]
    prefix = "sweep-advise" if race else "sweep"
    sweep = Sweep(sweeps_folder() / f"{prefix}-{slug}-{hash_of([entry.fingerprint for entry in entries])[:6]}")
    if race and needs_no_start(sweep):
        return sweep
    if not cluster:  # On a cluster, live runs use each node's local disk.
        require_local_disk(sweep.path)
    with writing_to(sweep.path):
        sweep.path.mkdir(parents=True, exist_ok=True)
    with sweep.starting() as lock:
        is_new = not (sweep.path / MANIFEST).exists() and not sweep.log_path.exists()
        if not is_new:
            _mend(sweep, name, entries, warn)
        entries, not_reused = with_earlier_runs(entries, list(filter(_is_runnable, list_sweeps())))
        for warning in not_reused:
            warn(warning)
        if not is_new:
            jobs = {entry.fingerprint: entry.job for entry in sweep.entries()}
            for entry in entries:
                entry.job = jobs.get(entry.fingerprint)
        inventory = str(study.inventory.path.absolute()) if study.inventory.path else None
        manifest = Manifest(name, entries, started_at=time.time(), inventory=inventory, cluster=cluster)
        if race:
            enter_race(sweep, manifest, race, None if is_new else sweep.manifest().race)
        sweep.write(manifest)
        send_credentials(spawn(sweep, _PROCESS, lock), [], access, wait)
    return sweep


def _mend(sweep: Sweep, name: str, entries: list[SweepEntry], warn: Callable[[str], None]) -> None:
    """Replaces a damaged manifest with one that names the sweep's runs, which are found from their own records."""
    try:
        sweep.manifest(to_run=True)
    except DamagedFile as error:
        started = [(run, record) for run, record in sweep.runs_it_started() if run.format_version() == FORMAT_VERSION]
        found = [replace(entry, run_id=_run_of(entry, started)) for entry in entries]
        sweep.write(Manifest(name, found))
        kept = sum(bool(entry.run_id) for entry in found)
        warn(f"{error.message} It is rebuilt, with the {counted(kept, 'runs')} that it had started.")


def _run_of(entry: SweepEntry, started: list[tuple[Run, RunRecord]]) -> str | None:
    """Returns the newest of a sweep's runs that is this entry's. The sweep's id already stands for all its settings."""
    wanted = json.loads(json.dumps([entry.values, entry.is_trial, entry.inputs]))  # as a run would have stored them
    for run, record in reversed(started):
        if [record.sweep_values, record.is_trial, record.fingerprint] == wanted:
            return run.id
    return None


def _is_runnable(sweep: Sweep) -> bool:
    try:
        sweep.manifest(to_run=True)
    except InputError:
        return False
    return True


def resume_sweep(sweep: Sweep, access: Access | None = None, wait: bool = False, inventory: Path | None = None) -> None:
    with sweep.starting() as lock:
        manifest = sweep.manifest(to_run=True)
        manifest.position = 0
        manifest.started_at = time.time()
        if inventory:
            manifest.inventory = str(inventory.absolute())
        if manifest.race:
            manifest.race.deadline = None
        for entry in (*manifest.entries, *manifest.reserve):
            entry.error = None
            entry.bad_input = False
        sweep.write(manifest)
        send_credentials(spawn(sweep, _PROCESS, lock), [], access, wait)


def devices_to_resume(sweep: Sweep, inventory: Path | None = None) -> list[Device]:
    sweep.require_own("resumed")
    manifest = sweep.manifest(to_run=True)
    loaded = load_inventory(inventory) if inventory else inventory_of(manifest)
    scenarios = [parse_scenario(entry.scenario) for entry in manifest.entries]
    on_devices = [scenario for scenario in scenarios if scenario.engine != "sim"]
    used = (device for scenario in on_devices for device in choose_devices(scenario, loaded))
    return list({device.name: device for device in used}.values())
