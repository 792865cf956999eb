"""Describes how models shrink in depth.

An architecture is a stem and a list of blocks, and can be cut after any block.
"""

from __future__ import annotations

from typing import Callable, NamedTuple

from torch import Tensor, nn

from .axis import Axis

PADDING = 0  # the token that fills up a short text


class Block(NamedTuple):
    """A group of layers after which the network can be cut."""

    module: nn.Module
    outputs: Axis
    stride: int = 1  # by how much it shrinks the image or signal


class Structure(NamedTuple):
    """The layers that an architecture defines. The network adds pooling and the classifier."""

    stem: nn.Module
    blocks: list[Block]
    neck: Callable[[Axis], Block] | None = None  # builds the layers that follow the last block, wherever that is


class Tokens(NamedTuple):
    """The input and output of a text model's blocks."""

    values: Tensor  # samples x positions x units
    present: Tensor  # samples x positions; false at padding
