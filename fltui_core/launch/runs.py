"""Creates a run's folder and starts its process, or starts it again."""

import os
import platform
import secrets
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import tomli_w

from fltui_core.common.errors import InputError
from fltui_core.common.files import write_json
from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.common.workers import most_workers
from fltui_core.data.description import without_names
from fltui_core.device.board import hardware
from fltui_core.device.user_code import revision_of
from fltui_core.inventory.devices import Device, load_inventory
from fltui_core.launch.code_updates import CodeUpdate
from fltui_core.launch.programs import program_for
from fltui_core.launch.spawning import send_credentials, spawn
from fltui_core.planning.fingerprint import require_planned_inputs
from fltui_core.planning.forecast import expected_round_s
from fltui_core.planning.plan import Plan, read_plan
from fltui_core.planning.planner import planned_data
from fltui_core.probes.data_summary import require_same_reading
from fltui_core.remote.access import Access
from fltui_core.store.checkpoints import Checkpoints
from fltui_core.store.folder import writing_to
from fltui_core.store.reader import Run, id_prefix, runs_folder
from fltui_core.store.tuning import TuningResult
from fltui_core.store.undo import prepare_undo, undo_resume
from fltui_core.store.writer import Store

_NETWORK_FILESYSTEMS = ("nfs", "cifs", "smb", "afs", "ceph", "lustre", "gpfs", "beegfs", "glusterfs", "sshfs")


class PlaceInSweep(NamedTuple):
    sweep_id: str
    values: dict[str, Any]  # those that the sweep gave this run
    training_from: Run | None  # the run whose training this one shares
    tuning: TuningResult | None = None  # the trials that chose its settings
    is_trial: bool = False
    cuts: Sequence[int] = ()  # the rounds after which a trial stops if it is behind
    until: int | None = None  # the round that a trial trains up to for now


def start_run(
    plan: Plan,
    devices: Sequence[Device] = (),
    access: Access | None = None,
    wait: bool = False,
    inventory: Path | None = None,
    sweep: PlaceInSweep | None = None,
    folder: Path | None = None,
    training: str | None = None,
) -> Run:
    """Starts `plan` in a separate process. Runs with an equal `training` key may later share this one's training."""
    with create_run(plan, inventory, sweep, folder, training) as (run, lock):
        _start_process(run, lock, devices, access, wait)
    return run


@contextmanager
def create_run(
    plan: Plan,
    inventory: Path | None = None,
    sweep: PlaceInSweep | None = None,
    folder: Path | None = None,
    training: str | None = None,
) -> Iterator[tuple[Run, int]]:
    """Writes a new run's folder, and yields the run with the file descriptor of its lock."""
    now = datetime.now(UTC)
    run_id = id_prefix(now) + secrets.token_hex(1)
    draft = Run((folder or runs_folder()) / f".{run_id}")  # The folder stays hidden until it is complete.
    require_local_disk(draft.path)
    with writing_to(draft.path.parent):
        draft.path.mkdir(parents=True)
    try:
        with draft.starting() as lock:
            _write_folder(draft, plan, now, inventory, sweep, training)
            yield Run(draft.path.rename(draft.path.with_name(run_id))), lock
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)


def _write_folder(
    draft: Run, plan: Plan, now: datetime, inventory: Path | None, sweep: PlaceInSweep | None, training: str | None
) -> None:
    (draft.path / "scenario.toml").write_text(tomli_w.dumps(plan.scenario.to_document()), encoding="utf-8")
    write_json(draft.path / "plan.json", replace(plan, data=without_names(plan.data)).to_document())
    for name, text in plan.code.items():
        (draft.path / "code" / name).parent.mkdir(parents=True, exist_ok=True)
        (draft.path / "code" / name).write_text(text, encoding="utf-8")
    store = Store(draft.path)
    store.insert({"devices": _device_rows(plan), "assignments": _assignment_rows(plan)})
    if plan.conditions:
        store.insert({"conditions": [{"inputs": plan.conditions}]})
    store.set_meta(
        scenario=plan.scenario.to_document(),
        rounds=sweep.until if sweep and sweep.until else plan.scenario.rounds,
        status="running",
        timing=plan.timing,
        takes_turns=plan.takes_turns,
        asynchronous=bool(plan.buffer),
        warnings=plan.warnings,
        sizes=list(plan.size_counts().items()),
        one_model=plan.one_model,
        scoring=plan.scoring.to_document(),
        keeps_model=plan.keeps_model,
        pool=plan.pool,
        budgets=plan.budgets,
        pooled_clients=plan.pooled_clients,
        privacy=plan.privacy,
        frozen_bytes=plan.frozen_bytes,
        server_data=plan.server_data,
        samples=plan.samples,
        test_split=plan.data.get("split", ""),
        tuning=sweep.tuning.to_document() if sweep and sweep.tuning else None,
        is_trial=bool(sweep and sweep.is_trial),
        cuts=sweep.cuts if sweep else [],
        code=revision_of(plan.code) or None,
        fingerprint=plan.fingerprint,
        resumes=0,
        created_at=now.isoformat(timespec="seconds"),
        sweep_id=sweep.sweep_id if sweep else None,
        sweep_values=sweep.values if sweep else None,
        training=training,
        training_from=sweep.training_from.id if sweep and sweep.training_from else None,
        versions=installed_versions(),
        class_names=plan.class_names,
        forecast_round_s=expected_round_s(plan),
        server=hardware.describe(),
        inventory=str(inventory.absolute()) if inventory else None,
    )
    store.close(at_rest=False)


def resume_run(
    run: Run,
    devices: Sequence[Device] = (),
    access: Access | None = None,
    wait: bool = False,
    rounds: int | None = None,
    update_code: bool = False,
) -> None:
    """Continues a run from its last checkpoint. If `rounds` is given, it becomes the run's total.

    With `update_code`, it goes on with the user's files as they are now.
    If it is refused, or ends before it has finished a round, the run is left as it was.
    """
    with reopened(run, devices, access, rounds, update_code) as lock:
        _start_process(run, lock, devices, access, wait)


@contextmanager
def reopened(
    run: Run,
    devices: Sequence[Device] = (),
    access: Access | None = None,
    rounds: int | None = None,
    update_code: bool = False,
) -> Iterator[int]:
    """Checks that a run can go on, marks it as resumed, and yields the file descriptor of its lock."""
    require_local_disk(run.path)
    with run.starting() as lock:
        undo_resume(run)  # An earlier resume may have been killed.
        check_resumable(run, rounds)
        plan = read_plan(run)
        done = run.summary()["rounds_completed"]
        Checkpoints(run.path).to_resume_from(done)
        update = CodeUpdate(plan, done) if update_code else None
        if update:
            plan = update.plan
        with reporting_user_errors(*plan.scenario.custom_code):
            require_planned_inputs(plan, planned_data(plan), needs_weights=not done)
        require_same_reading(plan, devices, access)
        prepare_undo(run, update.files if update else ())
        if update:
            update.write(run)
        _mark_resumed(run, done, rounds)
        yield lock


def _mark_resumed(run: Run, done: int, rounds: int | None) -> None:
    record = run.record()
    store = Store(run.path)
    if record.versions != installed_versions():
        message = f"Resumed on other versions, so the weights may differ from an unbroken run's: {installed_versions()}"
        store.add_event(done, "warning", message, None, None)
    for device in run.devices():
        store.update_device(device["device"], state="starting", detail=None, progress=None)
    store.flush()
    store.set_meta(status="running", error=None, resumes=record.resumes + 1, rounds=rounds or record.rounds)
    store.close(at_rest=False)


def check_resumable(run: Run, rounds: int | None) -> None:
    most_workers()  # The run's own process would meet a bad value too late to explain it.
    summary = run.summary()
    scenario = run.record().scenario
    done = summary["rounds_completed"]
    if reason := program_for(scenario).why_not_resumable:
        raise InputError(f"{run.id} {reason}.", "Run it again.")
    if summary["status"] == "completed" and (reason := run.record().nobody_left):
        raise InputError(f"{run.id} cannot go on: {reason}.", "Start a new run with other [conditions].")
    if (rounds or summary["rounds"]) <= done and (rounds or summary["status"] == "completed"):
        raise InputError(f"{run.id} has completed {done} rounds.", f"To extend it, give a total: --rounds {done * 2}")
    planned = scenario.get("planned_rounds", scenario["rounds"])
    if rounds and rounds > planned and scenario["train"]["schedule"] == "cosine":
        raise InputError(f"{run.id} cannot be extended: its cosine schedule ends at round {planned}.")


def devices_to_resume(run: Run, inventory: Path | None = None) -> list[Device]:
    """Reads a run's devices from the inventory again, because a run never stores how to reach them."""
    plan = read_plan(run)
    recorded = run.record().inventory
    if plan.scenario.engine == "sim":
        return []
    path = inventory or (Path(recorded) if recorded and Path(recorded).exists() else None)
    loaded = load_inventory(path, required=any(device.host for device in plan.devices.values()))
    known = {device.name: device for device in loaded.devices}
    devices = []
    for name, planned in plan.devices.items():
        device = known.get(name)
        if planned.host and not (device and device.host):
            raise InputError(f"{loaded.path} has no host for {name}, which {run.id} uses.", "Pass its --inventory.")
        same_kind = device and device.emulated == (planned.host is None)
        devices.append(device if device and same_kind else Device(name=name, type=planned.type))
    return devices


def require_local_disk(path: Path) -> None:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)]
    kind = max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
    if kind.removeprefix("fuse.").startswith(_NETWORK_FILESYSTEMS):
        raise InputError(
            f"{path.parent} is on a network filesystem ({kind}), where a live run's database is not safe.",
            "Set FLTUI_HOME to a folder on a local disk, such as /var/tmp/fltui. Finished runs can be copied anywhere.",
        )


def _start_process(run: Run, lock: int, devices: Sequence[Device], access: Access | None, wait: bool) -> None:
    process = spawn(run, "fltui_core.launch.run_process", lock)  # A fork must not inherit an open database.
    try:
        store = Store(run.path)
        # This is the last write here, because the new process starts writing once it has its credentials.
        store.set_meta(pid=process.pid)
        store.close(at_rest=False)
    except BaseException:
        os.kill(process.pid, signal.SIGKILL)
        raise
    send_credentials(process, devices, access, wait)


@cache
def installed_versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("fltui", "flwr", "torch", "numpy")}
    return packages | {"python": platform.python_version()}


def _device_rows(plan: Plan) -> list[dict[str, Any]]:
    return [
        {"device": device.name, "device_type": device.type, "host": device.host, "profile": asdict(device.profile)}
        for device in plan.devices.values()
    ]


def _assignment_rows(plan: Plan) -> list[dict[str, Any]]:
    columns = ("client", "device", "device_type", "samples", "classes", "model", "parameters", "bytes", "labels")
    return [{column: getattr(client, column) for column in columns} for client in plan.clients]
