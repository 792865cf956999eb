"""Everything that decides a model's tensors and its forward pass."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class ModelSpec:
    name: str
    kind: str  # image, signal, text or next-word, or table
    shape: tuple[int, ...]  # of one sample
    classes: int
    vocabulary: int = 0
    width: float = 1.0
    blocks: int | None = None  # only the first so many
    scaler: float | None = None  # HeteroFL: the global model's width, by which hidden outputs are rescaled
    static_norm: bool = False  # BatchNorm keeps no running statistics
    norm_widths: tuple[float, ...] = ()  # FjORD: BatchNorm keeps running statistics for each of these
    exits: tuple[int, ...] = ()  # DepthFL: a classifier after each of these numbers of blocks
    full_head: bool = False  # FeDepth: the full-depth model's head, however few blocks there are
    segments: tuple[int, ...] = ()  # a model that repeats one layer starts new weights at these blocks
    features: int | None = None  # the classifier's input size, where architectures must agree on it
    code: str = ""  # the revision of the user's files, for a model that is in one

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> ModelSpec:
        fields: dict = {
            key: tuple(value) if isinstance(value, list) else value for key, value in json.loads(text).items()
        }
        return cls(**fields)
