"""Two models: an ordinary module, and one that comes in any width and depth."""

from typing import Any

from torch import nn


def plain(shape: tuple, classes: int) -> nn.Module:
    channels, height, width = shape
    return nn.Sequential(
        nn.Conv2d(channels, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(8 * height * width, classes),
    )


def scalable(shape: tuple, classes: int, layers: Any) -> Any:
    blocks, inputs = [], shape[0]
    for outputs in map(layers.Axis, (16, 32, 32, 64)):
        body = nn.Sequential(layers.Conv(inputs, outputs, 3), layers.BatchNorm(outputs), nn.ReLU())
        blocks.append(layers.Block(body, outputs))
        inputs = outputs
    return layers.Structure(nn.Identity(), blocks)
