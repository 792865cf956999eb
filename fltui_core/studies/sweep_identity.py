"""Decides which of a sweep's runs already exist, meaning that a run has the same settings, devices and inputs."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from fltui_core.common.errors import FltuiError
from fltui_core.conditions.inputs import fingerprint_of, read_inputs
from fltui_core.inventory.devices import Device, Inventory
from fltui_core.inventory.profile_lookup import Profiles
from fltui_core.launch.code_updates import EARLIER_CODE
from fltui_core.launch.programs import program_for
from fltui_core.planning.fingerprint import Fingerprinter
from fltui_core.planning.measurements import Measurements
from fltui_core.planning.placement import device_plans
from fltui_core.policies.picker import is_adaptive
from fltui_core.scenario.identity import run_settings
from fltui_core.scenario.references import is_code
from fltui_core.scenario.schema import Scenario
from fltui_core.store.folder import DamagedFile
from fltui_core.store.manifest import SweepEntry
from fltui_core.store.migrations import FORMAT_VERSION
from fltui_core.store.reader import Row
from fltui_core.store.sweeps import Sweep
from fltui_core.studies.study import Study


def entries_for(study: Study) -> list[SweepEntry]:
    """Returns an entry for each trial, and then one for each point."""
    tried = study.tuning.trial_points(study.points)
    points = [point for _, point in tried] + study.points
    devices = [study.devices[number] for number, _ in tried] + study.devices
    entries = _entries_of(Study(points, devices, study.inventory))
    study.tuning.link(entries)
    for entry in entries:  # The trials come first, so each has its own hash before another entry's includes it.
        if entry.is_trial:  # A trial is no result, so it never serves as one.
            _identify(entry, [entry.setup, "trial", *entry.cuts])
        elif entry.trials:
            _identify(entry, [entry.setup, [entries[place].setup for place in entry.trials]])
    return entries


def _entries_of(study: Study) -> list[SweepEntry]:
    """Returns an entry for each point. Raises the first error if the inputs of none of them can be read."""
    reader = Fingerprinter()
    entries = []
    errors = []
    for point, devices, fleet in zip(study.points, study.devices, _fleet_hashes(study), strict=True):
        document = point.scenario.to_document()
        entry = SweepEntry(point.values, scenario=document, run_format=FORMAT_VERSION)
        try:
            entry.inputs = program_for(document).fingerprint(point.scenario, devices, reader)
            entry.inputs |= fingerprint_of(read_inputs(point.scenario, devices))
        except FltuiError as error:  # The run hits the same error when it starts, and reports it then.
            errors.append(error)
        _identify(entry, [run_settings(document), fleet, FORMAT_VERSION])
        entries.append(entry)
    if len(errors) == len(entries):
        raise errors[0]
    return entries


def _identify(entry: SweepEntry, setup: list[object]) -> None:
    entry.setup = hash_of(setup)
    entry.fingerprint = hash_of([entry.setup, entry.inputs])


def with_earlier_runs(entries: list[SweepEntry], earlier: Sequence[Sweep]) -> tuple[list[SweepEntry], list[str]]:
    """Gives each entry the `run_id` of an equal entry in an earlier sweep, or None.

    It also returns warnings about earlier runs that are not reused. Those of an older store format never are, because
    the release that raised the format may have corrected their numbers.
    """
    wanted = {entry.fingerprint for entry in entries}
    reusable: dict[str, str] = {}  # run ids, by fingerprint
    changed: dict[str | None, str] = {}  # what an earlier sweep did otherwise, by setup
    outdated: dict[str, str] = {}  # the sweeps of older formats, by their scenarios' names
    for sweep in earlier:
        for old in sweep.entries():
            if not old.run_id:
                continue
            if old.run_format != FORMAT_VERSION:
                outdated[old.scenario["name"]] = (
                    f"{sweep.id} is from an earlier release of fltui, and this one corrects some of its numbers"
                )
            elif old.fingerprint not in wanted:
                changed[old.setup] = f"{sweep.id} ran the same settings with other data or code"
            elif reason := _why_spoilt(sweep, old.run_id):
                changed[old.setup] = reason
            else:
                reusable[old.fingerprint] = old.run_id
    found = [replace(entry, run_id=reusable.get(entry.fingerprint)) for entry in entries]
    afresh = (entry for entry in found if not entry.run_id)
    reasons = dict.fromkeys(changed.get(entry.setup) or outdated.get(entry.scenario["name"]) for entry in afresh)
    return found, [f"{reason}, so those runs start afresh." for reason in reasons if reason]


def hash_of(parts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _why_spoilt(sweep: Sweep, run_id: str) -> str | None:
    """Returns why an entry's run is no longer the run that the entry asked for, or None if it still is."""
    try:
        record = sweep.run(run_id).record()
    except DamagedFile:
        return f"Some runs of {sweep.id} are damaged"
    if EARLIER_CODE in record.fingerprint:
        return f"`resume --update-code` has changed the code of some runs of {sweep.id}"
    rounds = record.rounds if record.resumes else record.scenario["rounds"]
    planned = record.scenario["rounds"]
    may_stop_early = "patience" in record.scenario["evaluate"] or record.nobody_left or record.cuts
    if rounds > planned or (rounds < planned and not may_stop_early):
        return f"`resume --rounds` has changed the length of some runs of {sweep.id}"
    return None


def _fleet_hashes(study: Study) -> Iterator[str]:
    """Yields the hash of each point's devices."""
    names = {point.scenario.clients.profiles for point in study.points}
    profiles: dict[str, Profiles] = {name: Profiles(name, study.inventory) for name in names}
    hashes: dict[object, str] = {}
    for point, devices in zip(study.points, study.devices, strict=True):
        scenario = point.scenario
        key = (id(devices), scenario.network, scenario.constraints, scenario.clients.profiles, _may_ask_costs(scenario))
        if key not in hashes:
            hashes[key] = hash_of(_identities(devices, scenario, study.inventory, profiles[scenario.clients.profiles]))
        yield hashes[key]


def _may_ask_costs(scenario: Scenario) -> bool:
    algorithm = scenario.algorithm
    return is_adaptive(scenario) or is_code(algorithm.name) or getattr(algorithm, "balance", False)


def _identities(devices: Sequence[Device], scenario: Scenario, inventory: Inventory, profiles: Profiles) -> list[Row]:
    """Returns the properties of each device that can change a run's results.

    A real board's speed counts only under constraints, where it decides which model the board gets, and for a
    method that may ask for its costs.
    """
    constraints = scenario.constraints if scenario.limits else None
    plans = device_plans(devices, inventory, profiles, scenario.network, constraints, scenario.engine == "sim")
    identities = []
    for device, planned in zip(devices, plans, strict=True):
        identity = asdict(planned)
        if planned.host:
            identity["port"] = device.port
        if scenario.limits:
            identity["pool"] = repr(Measurements(device).found if device.host else {})
        elif planned.host and not _may_ask_costs(scenario):
            identity["profile"] = None
        identities.append(identity)
    return identities
