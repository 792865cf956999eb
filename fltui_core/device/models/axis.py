"""Describes how models shrink in width. Each dimension of a tensor is a fixed size, or an Axis that shrinks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Union

import numpy as np
from torch import Tensor


def share_of(count: int, share: float) -> int:
    """Returns `share` x `count` rounded up, and at least 1.

    Rounding to six decimals first stops floating-point error from turning 0.6 x 5 into 4.
    """
    return max(1, math.ceil(round(share * count, 6)))


@dataclass(frozen=True)
class Axis:
    """A dimension of hidden units, laid out as groups x units x repeat. Only `units` shrinks with the width.

    Which units are kept depends only on how many there are. Dimensions that must match therefore keep the same units: a
    residual stream, a depthwise convolution and its norm, or a gate and its channels.
    """

    units: int
    groups: int = 1  # attention heads, each of which is narrowed by itself
    repeat: int = 1  # the columns that one channel becomes when it is flattened

    def size(self, width: float) -> int:
        return self.groups * share_of(self.units, width) * self.repeat

    def window(self, whole: int, part: int, shift: int) -> np.ndarray:
        """Returns the indices that a sub-model's dimension of size `part` takes in the full one of size `whole`.

        The window starts at unit `shift` and wraps around at the end.
        """
        positions = np.arange(whole).reshape(self.groups, -1, self.repeat)
        kept = (shift + np.arange(part // (self.groups * self.repeat))) % positions.shape[1]
        return positions[:, kept].ravel()

    def narrow(self, tensor: Tensor, dim: int, width: float) -> Tensor:
        """Returns the leading units of `tensor` along `dim` that `width` keeps. Gradients flow back to them."""
        grouped = tensor.unflatten(dim, (self.groups, -1))
        return grouped.narrow(dim + 1, 0, self.size(width) // self.groups).flatten(dim, dim + 1)


Dim = Union[Axis, int]


def size_at(dim: Dim, width: float) -> int:
    return dim.size(width) if isinstance(dim, Axis) else dim
