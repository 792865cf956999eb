"""Asks each board what data it holds. Only names, counts, means and a checksum come back."""

from collections.abc import Sequence

from fltui_core.common.errors import DeviceError
from fltui_core.data.on_device import DataSummary, notes_on_all, reading_of, save_summary
from fltui_core.inventory.devices import Device
from fltui_core.planning.earlier_reading import (
    differences,
    newly_left_out,
    refusal,
    validates_differently,
    was_read_by_earlier_rules,
)
from fltui_core.planning.plan import Plan
from fltui_core.probes.standalone_agent import standalone_agent
from fltui_core.remote.access import Access, Login
from fltui_core.remote.board import Progress
from fltui_core.remote.device_commands import DeviceResult, ProgressListener, run_on_devices
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import ON_DEVICE

_SHOWN = {"kind", "shape", "labels", "names", "tests", "validations", "columns", "left_out", "warnings", "sha256"}


def summarise_all(
    devices: Sequence[Device],
    login: Login | None = None,
    watcher: ProgressListener | None = None,
    kind: str | None = None,
    settings: Sequence[DataSettings] = (),
) -> list[DeviceResult]:
    """Asks each board to read its data as each of these [data] tables would, and saves the summaries for planning."""
    distinct = {(data.reading_keys(), data.validation): data for data in settings if data.dataset == ON_DEVICE}
    readings = [(data.kind or kind, reading_of(data)) for data in distinct.values()] or [(kind, {})]

    def summarise(device: Device, access: Access, progress: Progress, outcome: DeviceResult) -> None:
        if not device.data:
            raise DeviceError("It has no data.", 'Give it one in the inventory: data = "~/data.npz"')
        with standalone_agent(device, access, progress) as session:
            for data_kind, reading in readings:
                summary = session.open_data(device.data, data_kind, reading)
                save_summary(device, reading, summary)
        outcome.details["data"] = summary.model_dump(include=_SHOWN)
        shape = "x".join(map(str, summary.shape))
        outcome.summary = (
            f"{summary.samples:,} training and {summary.tests:,} test samples of {shape}, {summary.target_text}"
        )

    return run_on_devices(devices, login, watcher, summarise, data=None)


def require_same_reading(plan: Plan, devices: Sequence[Device], access: Access | None) -> None:
    """Raises InputError if the boards would now read their data otherwise than when an earlier fltui began the run.

    A board that cannot be reached is checked by the run, when it joins.
    """
    if not plan.summaries or not was_read_by_earlier_rules(plan):
        return
    then = dict(zip(plan.devices, plan.summaries, strict=True))
    reading = {key: value for key, value in plan.data_reading.items() if key != "common"}
    now: dict[str, DataSummary] = {}
    errors: list[str] = []

    def summarise(device: Device, access: Access, progress: Progress, _: DeviceResult) -> None:
        with standalone_agent(device, access, progress) as session:
            try:
                now[device.name] = session.open_data(device.data or "", then[device.name]["kind"], reading)
            except DeviceError as error:
                errors.append(f"On {device.name}: {error.message}")

    run_on_devices(devices, Login(access=access), None, summarise)
    notes = notes_on_all(list(now.values()))
    changed = [name for name, summary in now.items() if summary.sha256 != then[name]["sha256"]]
    splits = [summary.split for summary in now.values()]
    if errors or changed or newly_left_out(plan, notes) or validates_differently(plan, splits):
        pauses = sum(summary.pauses for summary in now.values())
        raise refusal(plan, errors or differences(plan, notes, splits, pauses))
