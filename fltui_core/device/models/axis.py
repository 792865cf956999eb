"""The width mechanism: a tensor's dimension is either a fixed size or an Axis that shrinks with the width."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Union

import numpy as np
from torch import Tensor


def share_of(count: int, share: float) -> int:
    """The ceiling of share x count, at least 1. Rounding first keeps 0.6 x 5 from becoming 4."""
    return max(1, math.ceil(round(share * count, 6)))


@dataclass(frozen=True)
class Axis:
    """Hidden units, laid out as groups x units x repeat. Only `units` shrinks.

    Which units are kept depends on their number alone, so dimensions that must agree (a residual stream, a
    depthwise convolution and its norm, a gate and its channels) do.
    """

    units: int
    groups: int = 1  # attention heads, each of which is narrowed by itself
    repeat: int = 1  # the columns that one channel becomes when it is flattened

    def size(self, width: float) -> int:
        return self.groups * share_of(self.units, width) * self.repeat

    def window(self, whole: int, part: int, shift: int) -> np.ndarray:
        """Where a dimension of size `part` lies in one of size `whole`, when it starts at unit `shift` and wraps."""
        positions = np.arange(whole).reshape(self.groups, -1, self.repeat)
        kept = (shift + np.arange(part // (self.groups * self.repeat))) % positions.shape[1]
        return positions[:, kept].ravel()

    def narrow(self, tensor: Tensor, dim: int, width: float) -> Tensor:
        """The leading units of `tensor` along `dim`. Gradients flow back to them."""
        grouped = tensor.unflatten(dim, (self.groups, -1))
        return grouped.narrow(dim + 1, 0, self.size(width) // self.groups).flatten(dim, dim + 1)


Dim = Union[Axis, int]


def size_at(dim: Dim, width: float) -> int:
    return dim.size(width) if isinstance(dim, Axis) else dim
