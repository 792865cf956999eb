"""Creates a sweep and starts its process, or starts that again."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from fltui_core.inventory.devices import Device, Inventory, load_inventory
from fltui_core.inventory.profiles import Profiles
from fltui_core.launch.programs import program_for
from fltui_core.launch.runs import require_local_disk
from fltui_core.launch.spawning import send_credentials, spawn
from fltui_core.launch.sweep_entries import inventory_of
from fltui_core.planning.measurements import Measurements
from fltui_core.planning.placement import choose_devices, plan_devices
from fltui_core.planning.scenarios import parse_scenario
from fltui_core.planning.study import Study
from fltui_core.remote.access import Access
from fltui_core.scenario.schema import Scenario
from fltui_core.store.reader import FORMAT_VERSION, Row
from fltui_core.store.sweeps import MANIFEST, Sweep, list_sweeps, sweeps_folder

_PROCESS = "fltui_core.launch.sweep_process"


def start_sweep(study: Study, access: Access | None = None, wait: bool = False, cluster: Row | None = None) -> Sweep:
    """The same scenarios on the same devices are the same sweep, so starting it again continues it."""
    inventory, name = study.inventory, study.points[0].scenario.name
    profiles: dict[str, Profiles] = {
        own: Profiles(own, inventory) for own in {point.scenario.clients.profiles for point in study.points}
    }
    entries: list[Row] = []
    fleets: dict[object, str] = {}
    for point, devices in zip(study.points, study.devices, strict=True):
        scenario = point.scenario
        if (key := (id(devices), scenario.network, scenario.constraints)) not in fleets:
            fleets[key] = _hash(_identities(devices, scenario, inventory, profiles[scenario.clients.profiles]))
        document = scenario.to_document()
        fingerprint = _hash([document | {"description": ""}, fleets[key], _own_files(scenario)])
        entries.append({"values": point.values, "scenario": document, "fingerprint": fingerprint, "error": None})

    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40]
    sweep = Sweep(sweeps_folder() / f"sweep-{slug}-{_hash([entry['fingerprint'] for entry in entries])[:6]}")
    if not cluster:  # There, runs are live on each node's own disk.
        require_local_disk(sweep.path)
    sweep.path.mkdir(parents=True, exist_ok=True)
    lock = sweep.lock()
    started = {own["fingerprint"]: own["run_id"] for other in list_sweeps() for own in other.entries() if own["run_id"]}
    jobs = {own["fingerprint"]: own.get("job") for own in sweep.entries()} if (sweep.path / MANIFEST).exists() else {}
    manifest: Row = {
        "format": FORMAT_VERSION,
        "name": name,
        "position": 0,  # Entries before this one have had their turn.
        "inventory": inventory.path and str(inventory.path.absolute()),
        "cluster": cluster,
        "entries": [
            entry | {"run_id": started.get(entry["fingerprint"]), "job": jobs.get(entry["fingerprint"])}
            for entry in entries
        ],
    }
    sweep.write(manifest)
    send_credentials(spawn(sweep, _PROCESS, lock), [], access, wait)
    return sweep


def resume_sweep(sweep: Sweep, access: Access | None = None, wait: bool = False, inventory: Path | None = None) -> None:
    lock, manifest = sweep.lock(), sweep.manifest()
    manifest["position"] = 0
    manifest["entries"] = [entry | {"error": None} for entry in manifest["entries"]]
    sweep.write(manifest | ({"inventory": str(inventory.absolute())} if inventory else {}))
    send_credentials(spawn(sweep, _PROCESS, lock), [], access, wait)


def devices_to_resume(sweep: Sweep, inventory: Path | None = None) -> list[Device]:
    manifest = sweep.manifest()
    loaded = load_inventory(inventory) if inventory else inventory_of(manifest)
    scenarios = [parse_scenario(entry["scenario"]) for entry in manifest["entries"]]
    used = (device for own in scenarios if own.engine != "sim" for device in choose_devices(own, loaded))
    return list({device.name: device for device in used}.values())


def _identities(devices: Sequence[Device], scenario: Scenario, inventory: Inventory, profiles: Profiles) -> list[Row]:
    """What about each device can change a run's results. A real board's speed can only by deciding its model."""
    identities = []
    for device, planned in zip(devices, plan_devices(devices, scenario, inventory, profiles), strict=True):
        identity = asdict(planned) | ({"port": device.port} if planned.host else {})
        if scenario.limits:
            identity["pool"] = repr(Measurements(device).found if device.host else {})
        elif planned.host:
            identity["profile"] = None
        identities.append(identity)
    return identities


def _own_files(scenario: Scenario) -> list[object]:
    """Changes when the user's code, weights or data file does, so that a sweep then runs again."""
    paths = [Path(own) for own in (scenario.model.weights, scenario.data.dataset) if own and os.path.isabs(own)]
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.exists()]
    return [program_for(scenario.to_document()).read_code(scenario), stamps]


def _hash(parts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
