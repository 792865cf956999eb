"""The models, each at any width and depth."""

from __future__ import annotations

from functools import partial
from typing import Callable

from .cnn import cnn4, har_cnn, two_convolutions
from .layers import Context
from .network import Network
from .spec import ModelSpec
from .structure import Structure

ARCHITECTURES: dict[str, Callable[[Context], Structure]] = {
    "cnn2-18": partial(two_convolutions, first=10, second=18, dense=50),
    "cnn2-20": partial(two_convolutions, first=10, second=20, dense=50),
    "cnn2-22": partial(two_convolutions, first=10, second=22, dense=50),
    "cnn3": partial(two_convolutions, first=32, second=64, dense=512),
    "cnn4": cnn4,
    "har-cnn-small": partial(har_cnn, channels=(32, 64, 128), kernel=3),
    "har-cnn": partial(har_cnn, channels=(32, 64, 128, 128), kernel=5),
    "har-cnn-large": partial(har_cnn, channels=(32, 64, 128, 128, 256), kernel=7),
}


def build(spec: ModelSpec) -> Network:
    """The network without values, which is cheap at any size. `load` gives it values."""
    context = Context(spec)
    return Network(context, ARCHITECTURES[spec.name](context))
