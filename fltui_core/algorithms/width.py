"""The base of the width methods, which cut a narrower model out of the global one and merge it back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fltui_core.algorithms.averaging import MaskedMean
from fltui_core.algorithms.base import Algorithm, Reply
from fltui_core.algorithms.traits import sends_the_model
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models.axis import Axis
from fltui_core.device.models.spec import ModelSpec
from fltui_core.models.outlines import outline

Windows = dict[str, list[np.ndarray]]  # for each tensor, the positions kept along each dimension


def windows(spec: ModelSpec, whole: Mapping[str, np.ndarray], shift: int) -> Windows:
    """Returns where each of this model's tensors lies in the wider model's, when hidden axes start at unit `shift`."""
    return {
        name: [
            dim.window(size, dim.size(spec.width), shift) if isinstance(dim, Axis) else np.arange(size)
            for dim, size in zip(declared.dims, whole[name].shape, strict=True)
        ]
        for name, declared in outline(spec).declared().items()
    }


def index(window: list[np.ndarray]) -> tuple[Any, ...]:
    """Returns a NumPy index for a window. It uses slices where possible, since they are much faster."""
    gaps = [dim for dim, kept in enumerate(window) if (np.diff(kept) != 1).any()]
    scattered = gaps[-1] + 1 if gaps else 0
    return (*np.ix_(*window[:scattered]), *(slice(kept[0], kept[-1] + 1) for kept in window[scattered:]))


class WidthAlgorithm(Algorithm[float]):
    """The base class of a method that gives weaker devices a narrower model."""

    def width(self, level: float) -> float:
        return self.scenario.model.width * level

    def widths_up_to(self, size: float) -> list[float]:
        return sorted({self.width(level) for level in self.sizes if level <= size})

    def shift(self, server_round: int) -> int:
        return 0

    @sends_the_model
    def payload(self, size: float, arrays: Arrays, server_round: int) -> Arrays:
        kept = windows(self.spec(size), arrays, self.shift(server_round))
        return {name: arrays[name][index(window)] for name, window in kept.items()}

    def contribution(self, reply: Reply, kept: Windows) -> tuple[Arrays, Windows, float]:
        """Returns the values of a reply that are merged, their positions in the global model, and their weight."""
        return reply.arrays, kept, reply.samples

    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        by_size = {size: windows(self.spec(size), arrays, self.shift(server_round)) for size in self.sizes_in_use}
        mean = MaskedMean(arrays)
        for reply in replies:
            values, kept, weight = self.contribution(reply, by_size[reply.size])
            mean.add(values, weight, {name: index(window) for name, window in kept.items()})
        return mean.result()
