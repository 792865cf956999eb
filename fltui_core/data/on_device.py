"""Data that stays on the boards, as the server knows it: from each board's summary."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from fltui_core.common import paths
from fltui_core.common.errors import InputError
from fltui_core.common.files import write_json
from fltui_core.data.corpus import Samples
from fltui_core.data.federated import FederatedData, normalisation
from fltui_core.inventory.devices import Device

_Count = Annotated[int, Field(ge=0, lt=2**31)]


class DataSummary(BaseModel, allow_inf_nan=False):
    kind: Literal["image", "signal", "table"]
    shape: list[Annotated[int, Field(ge=1, le=100_000)]] = Field(min_length=1, max_length=3)
    labels: list[_Count] = Field(min_length=1, max_length=100_000)
    tests: _Count
    moments: tuple[list[float], list[float]]  # each channel's mean, and mean square
    sha256: str = Field(max_length=64)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if {len(own) for own in self.moments} != {self.shape[0]} or not sum(self.labels) or not self.tests:
            raise ValueError("its sizes disagree")
        return self


def save_summary(device: Device, summary: DataSummary) -> None:
    write_json(_path(device), summary.model_dump())


def load_summary(device: Device) -> DataSummary:
    try:
        return DataSummary.model_validate_json(_path(device).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"The data on {device.name} is not known yet.", "Run `fltui data survey`.") from None


def _path(device: Device) -> Path:
    if not device.data:
        raise InputError(f"{device.name} has no data.", 'Give it one in the inventory: data = "~/data.npz"')
    identity = json.dumps([device.name, device.host, device.port, device.data])
    return paths.home() / "on-device" / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"


class OnDeviceData(FederatedData):
    """Client i is device i."""

    def __init__(self, summaries: Sequence[DataSummary]) -> None:
        if len({(own.kind, *own.shape) for own in summaries}) > 1:
            shapes = sorted({f"{own.kind} {'x'.join(map(str, own.shape))}" for own in summaries})
            raise InputError(f"The boards' samples differ: {', '.join(shapes)}.", "`fltui data survey` says whose.")
        self.summaries, first = summaries, summaries[0]
        classes = max(len(own.labels) for own in summaries)
        self.class_names, self.public = list(map(str, range(classes))), None
        self.test = Samples(np.zeros((0, *first.shape), np.float32), np.zeros(0, np.int64))
        moments = np.average([own.moments for own in summaries], 0, [sum(own.labels) for own in summaries])
        self.spec = {"name": "on-device", "kind": first.kind, "shape": first.shape, "classes": classes}
        self.spec |= {"vocabulary": None} | normalisation(moments)

    def digests(self) -> dict[str, str]:
        return {"data": hashlib.sha256(" ".join(summary.sha256 for summary in self.summaries).encode()).hexdigest()}

    def shard(self, client: int) -> Samples:
        """Blank, since the real one never comes here."""
        return self.test

    def size(self, client: int) -> int:
        return sum(self.summaries[client].labels)

    def label_counts(self, client: int) -> np.ndarray:
        counts = self.summaries[client].labels
        return np.pad(counts, (0, len(self.class_names) - len(counts)))

    def held_out(self, client: int) -> None:
        return None
