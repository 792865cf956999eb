"""The scenario's [model], [algorithm] and [train] tables."""

from typing import Literal

from pydantic import Field

from fltui_core.documents import Table


class ModelSettings(Table):
    name: Literal["cnn3"] | None = None


class AlgorithmSettings(Table):
    name: Literal["fedavg"] = "fedavg"


class TrainSettings(Table):
    epochs: int = Field(2, ge=1, le=10_000)
    batch_size: int = Field(16, ge=1)
    lr: float = Field(0.01, gt=0)
    momentum: float = Field(0.0, ge=0, lt=1)
    weight_decay: float = Field(0.0, ge=0)
    schedule: Literal["constant", "cosine"] = "constant"
    threads: int | None = Field(None, ge=1, le=1024)
    device: Literal["auto", "cpu", "cuda"] = "auto"
