"""Plain CNNs and a multilayer perceptron. The CNNs pool before the ReLU, which gives the same values for less work."""

from __future__ import annotations

import math
from typing import Sequence

from torch import nn

from .axis import Axis, Dim
from .layers import Context, Conv, Dense, HalveSignal, LayerNorm, conv_norm, norm
from .structure import Block, Structure

_SMALLEST_UNPADDED_SIDE = 16


def two_convolutions(context: Context, first: int, second: int, dense: Sequence[int]) -> Structure:
    """Builds two 5x5 convolutions with pooling, then dense layers. Images that are too small for that are padded."""
    channels, height, width = context.spec.shape
    padding = 0 if min(height, width) >= _SMALLEST_UNPADDED_SIDE else 2
    blocks = []
    inputs: Dim = channels
    for outputs in Axis(first), Axis(second):
        conv = Conv(context, inputs, outputs, 5, padding=padding, bias=True)
        blocks.append(Block(nn.Sequential(conv, nn.MaxPool2d(2), nn.ReLU(inplace=True)), outputs, 2))
        inputs = outputs
        height = (height + 2 * padding - 4) // 2
        width = (width + 2 * padding - 4) // 2
    inputs = Axis(second, repeat=height * width)
    for outputs in map(Axis, dense):
        layers = nn.Flatten(), Dense(context, inputs, outputs), nn.ReLU(inplace=True)
        blocks.append(Block(nn.Sequential(*layers), outputs))
        inputs = outputs
    return Structure(nn.Identity(), blocks)


def cnn4(context: Context) -> Structure:
    """HeteroFL's network: four 3x3 convolutions with BatchNorm, and pooling between them."""
    blocks = []
    inputs: Dim = context.spec.shape[0]
    for outputs, stride in (Axis(64), 2), (Axis(128), 2), (Axis(256), 2), (Axis(512), 1):
        layers = [Conv(context, inputs, outputs, 3, bias=True), norm(context, outputs)]
        pool = [nn.MaxPool2d(stride)] if stride > 1 else []
        blocks.append(Block(nn.Sequential(*layers, *pool, nn.ReLU(inplace=True)), outputs, stride))
        inputs = outputs
    return Structure(nn.Identity(), blocks)


def har_cnn(context: Context, channels: Sequence[int], kernel: int) -> Structure:
    """One-dimensional convolutions over a window of motion-sensor readings."""
    blocks = []
    inputs: Dim = context.spec.shape[0]
    for outputs in map(Axis, channels):
        layers = conv_norm(context, inputs, outputs, kernel), HalveSignal(), nn.ReLU()
        blocks.append(Block(nn.Sequential(*layers), outputs, 2))
        inputs = outputs
    return Structure(nn.Identity(), blocks)


def perceptron(context: Context, units: Sequence[int]) -> Structure:
    """Builds dense layers for tabular data. Each is normalised, so that a deep network can learn with plain SGD."""
    blocks: list[Block] = []
    inputs: Dim = math.prod(context.spec.shape)
    for outputs in map(Axis, units):
        layers = [Dense(context, inputs, outputs), LayerNorm(context, outputs), nn.ReLU()]
        if not blocks and len(context.spec.shape) > 1:  # A forecast's window is taken as one row.
            layers.insert(0, nn.Flatten())
        blocks.append(Block(nn.Sequential(*layers), outputs))
        inputs = outputs
    return Structure(nn.Identity(), blocks)
