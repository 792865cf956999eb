"""Describes data that stays on the boards. The server knows it only from each board's summary."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from fltui_core.common import paths
from fltui_core.common.errors import InputError
from fltui_core.common.files import write_json
from fltui_core.data.corpus import Samples
from fltui_core.data.federated import FederatedData, normalisation
from fltui_core.data.tasks import TaskChoice
from fltui_core.device.targets import MAX_TARGETS
from fltui_core.inventory.devices import Device
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import ON_DEVICE

_Count = Annotated[int, Field(ge=0, lt=2**31)]


class DataSummary(BaseModel, allow_inf_nan=False):
    """The sizes and statistics that one board reports about its data."""

    kind: Literal["image", "signal", "table", "next-word"]
    shape: list[Annotated[int, Field(ge=1, le=100_000)]] = Field(min_length=1, max_length=3)
    labels: list[_Count] = Field(min_length=1, max_length=100_000)  # in training: of each class or word, or in all
    sentences: _Count = 0  # the training samples of next-word data, whose labels count words
    tests: _Count
    validations: _Count = 0
    moments: tuple[list[float], list[float]]  # each channel's mean, and mean square
    targets: tuple[list[float], list[Annotated[float, Field(ge=0)]]] | None = None  # each one's mean, and variance
    sha256: str = Field(max_length=64)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        channels = 0 if self.kind == "next-word" else self.shape[0]
        if {len(values) for values in self.moments} != {channels} or not self.samples or not self.tests:
            raise ValueError("its sizes disagree")
        if self.targets and not 0 < len(self.targets[0]) == len(self.targets[1]) <= MAX_TARGETS:
            raise ValueError("its targets disagree")
        return self

    @property
    def samples(self) -> int:
        return self.sentences or sum(self.labels)

    @property
    def target_text(self) -> str:
        if self.targets:
            return f"{len(self.targets[0])} real-valued target{'s' * (len(self.targets[0]) > 1)}"
        return f"{sum(map(bool, self.labels))} {'words' if self.sentences else 'classes'}"


def reading_of(settings: DataSettings, code: dict[str, str] | None = None) -> dict[str, Any]:
    """Returns what a board must know to read and split its data. It is empty for a scenario that sets none of it."""
    given = {"reads": TaskChoice(settings, code).reads, "normal": settings.normal, "validation": settings.validation}
    return {key: value for key, value in given.items() if value}


def save_summary(device: Device, reading: dict[str, Any], summary: DataSummary) -> None:
    write_json(_path(device, reading), summary.model_dump())


def load_summary(device: Device, reading: dict[str, Any]) -> DataSummary:
    try:
        return DataSummary.model_validate_json(_path(device, reading).read_bytes())
    except (OSError, ValueError):
        command = "fltui data survey --scenario FILE" if reading else "fltui data survey"
        raise InputError(f"The data on {device.name} is not known yet.", f"Run `{command}`.") from None


def _path(device: Device, reading: dict[str, Any]) -> Path:
    if not device.data:
        raise InputError(f"{device.name} has no data.", 'Give it one in the inventory: data = "~/data.npz"')
    identity = json.dumps([device.name, device.host, device.port, device.data, *reading.items()])
    return paths.home() / "on-device" / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"


def load_on_device(settings: DataSettings, devices: Sequence[Device], code: dict[str, str]) -> "OnDeviceData":
    """Describes the devices' data from the summaries that the last survey kept."""
    reading = reading_of(settings, code)
    return OnDeviceData([load_summary(device, reading) for device in devices], settings, code)


class OnDeviceData(FederatedData):
    """Federated data that stays on the devices, where client i is device i."""

    def __init__(self, summaries: Sequence[DataSummary], settings: DataSettings, code: dict[str, str]) -> None:
        _require_alike(summaries)
        self.summaries, self.clients, self.public, first = summaries, len(summaries), None, summaries[0]
        self.reading, choice = reading_of(settings, code), TaskChoice(settings, code)
        choice.check(ON_DEVICE, first.kind, bool(first.targets))
        if settings.validation and not any(summary.validations for summary in summaries):
            raise InputError(f"data.validation: {settings.validation:g} of each board's data is less than one sample.")
        count = len(first.targets[0]) if first.targets else max(len(summary.labels) for summary in summaries)
        self.class_names = ["normal", "anomaly"] if settings.normal else list(map(str, range(count)))
        self.test = self.validation = Samples(np.zeros((0, *first.shape), np.float32), np.zeros(0, np.int64))

        sizes = [summary.samples for summary in summaries]
        inputs: dict[str, Any] = {"vocabulary": count if first.kind == "next-word" else None}
        inputs |= normalisation(np.average([summary.moments for summary in summaries], 0, sizes))
        moments = _pooled(np.array([summary.targets for summary in summaries]), sizes) if first.targets else None
        self._describe(ON_DEVICE, first.kind, first.shape, inputs, choice, moments)
        self.warnings = [] if first.targets else choice.warnings("the devices", first.kind, self.class_names)

    def digests(self) -> dict[str, str]:
        return {"data": hashlib.sha256(" ".join(summary.sha256 for summary in self.summaries).encode()).hexdigest()}

    def shard(self, client: int) -> Samples:
        """Returns no samples, since the real ones never come here."""
        return self.test

    def size(self, client: int) -> int:
        return self.summaries[client].samples

    def label_counts(self, client: int) -> np.ndarray:
        counts = self.summaries[client].labels
        return np.pad(counts, (0, len(self.class_names) - len(counts))) if self.task.has_classes else np.zeros(0, int)

    def held_out(self, client: int) -> None:
        return None


def _require_alike(summaries: Sequence[DataSummary]) -> None:
    shapes = {f"{summary.kind} {'x'.join(map(str, summary.shape))}" for summary in summaries}
    if len(shapes) > 1:
        raise InputError(f"The boards' samples differ: {', '.join(sorted(shapes))}.", "`fltui data survey` says whose.")
    targets = {summary.target_text if summary.targets else "classes" for summary in summaries}
    if len(targets) > 1:
        raise InputError(
            f"The boards' labels differ: {', '.join(sorted(targets))}.",
            "`fltui data survey` says whose. If some boards' targets happen to be whole numbers, set data.task.",
        )


def _pooled(moments: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Returns the mean and variance over all boards, from those of each."""
    means, variances = moments[:, 0], moments[:, 1]
    mean = np.average(means, 0, sizes)
    return np.array([mean, np.average(variances + (means - mean) ** 2, 0, sizes)])
