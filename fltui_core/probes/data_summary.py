"""Asks each board what data it holds. Only counts, means and a checksum come back."""

from collections.abc import Sequence

from fltui_core.common.errors import DeviceError
from fltui_core.data.on_device import remember
from fltui_core.inventory.devices import Device
from fltui_core.probes.standalone_agent import visit
from fltui_core.remote.access import Access, Login
from fltui_core.remote.board import Progress
from fltui_core.remote.device_commands import Outcome, Watcher, on_each


def survey_all(
    devices: Sequence[Device], login: Login | None = None, watcher: Watcher | None = None, kind: str | None = None
) -> list[Outcome]:
    """The summaries are kept, for plans."""

    def survey(device: Device, access: Access, progress: Progress, outcome: Outcome) -> None:
        if not device.data:
            raise DeviceError("It has no data.", 'Give it one in the inventory: data = "~/data.npz"')
        with visit(device, access, progress) as session:
            summary = session.open_data(device.data, kind)
        remember(device, summary)
        outcome.details["data"] = summary.model_dump(exclude={"moments"})
        shape, classes = "x".join(map(str, summary.shape)), sum(map(bool, summary.labels))
        outcome.summary = (
            f"{sum(summary.labels):,} training and {summary.tests:,} test samples of {shape}, {classes} classes"
        )

    return on_each(devices, login, watcher, survey, data=None)
