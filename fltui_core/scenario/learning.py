"""The scenario's [model], [algorithm] and [train] tables."""

import math
from typing import Literal

from pydantic import Field

from fltui_core.documents import Document, Table


class ModelSettings(Table):
    name: Literal["cnn3"] | None = "cnn3"
    width: float = Field(1.0, gt=0, le=4)
    depth: float = Field(1.0, gt=0, le=1)


class AlgorithmSettings(Table):
    name: Literal["fedavg"] = "fedavg"

    @property
    def sizes(self) -> list[float]:
        return [1.0]


class TrainSettings(Table):
    epochs: int = Field(2, ge=1, le=10_000)
    batch_size: int = Field(16, ge=1, le=1_000_000)
    optimizer: Literal["sgd", "adam"] = "sgd"
    lr: float = Field(0.01, gt=0, le=1000)
    momentum: float = Field(0.0, ge=0, lt=1)
    weight_decay: float = Field(0.0, ge=0, le=1000)
    clip_norm: float = Field(0.0, ge=0, le=1e9)
    schedule: Literal["constant", "cosine"] = "constant"
    threads: int | None = Field(None, ge=1, le=1024)
    device: Literal["auto", "cpu", "cuda"] = "auto"

    def lr_at(self, server_round: int, rounds: int) -> float:
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * (server_round - 1) / rounds)) / 2
        return self.lr


def with_defaults(document: Document) -> Document:
    return document
