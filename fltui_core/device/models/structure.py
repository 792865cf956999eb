"""The depth mechanism: an architecture is a stem and a list of blocks, which can be cut after any block."""

from __future__ import annotations

from typing import Callable, NamedTuple

from torch import Tensor, nn

from .axis import Axis

PADDING = 0  # the token that fills up a short text


class Block(NamedTuple):
    module: nn.Module
    outputs: Axis
    stride: int = 1  # by how much it shrinks the image or signal


class Structure(NamedTuple):
    """All that an architecture states. The network adds pooling and the classifier."""

    stem: nn.Module
    blocks: list[Block]
    neck: Callable[[Axis], Block] | None = None  # builds the layers that follow the last block, wherever that is


class Tokens(NamedTuple):
    """What a text model's blocks take and give."""

    values: Tensor  # samples x positions x units
    present: Tensor  # samples x positions; false at padding
