"""Asks each board what data it holds. Only counts, means and a checksum come back."""

from collections.abc import Sequence

from fltui_core.common.errors import DeviceError
from fltui_core.data.on_device import save_summary
from fltui_core.inventory.devices import Device
from fltui_core.probes.standalone_agent import standalone_agent
from fltui_core.remote.access import Access, Login
from fltui_core.remote.board import Progress
from fltui_core.remote.device_commands import DeviceResult, ProgressListener, run_on_devices


def summarise_all(
    devices: Sequence[Device],
    login: Login | None = None,
    watcher: ProgressListener | None = None,
    kind: str | None = None,
) -> list[DeviceResult]:
    """The summaries are kept, for plans."""

    def survey(device: Device, access: Access, progress: Progress, outcome: DeviceResult) -> None:
        if not device.data:
            raise DeviceError("It has no data.", 'Give it one in the inventory: data = "~/data.npz"')
        with standalone_agent(device, access, progress) as session:
            summary = session.open_data(device.data, kind)
        save_summary(device, summary)
        outcome.details["data"] = summary.model_dump(exclude={"moments"})
        shape, classes = "x".join(map(str, summary.shape)), sum(map(bool, summary.labels))
        outcome.summary = (
            f"{sum(summary.labels):,} training and {summary.tests:,} test samples of {shape}, {classes} classes"
        )

    return run_on_devices(devices, login, watcher, survey, data=None)
