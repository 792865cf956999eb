"""Builds the models, each at any width and depth."""

from __future__ import annotations

from functools import partial
from typing import Callable

from .autoencoder import autoencoder
from .cnn import cnn4, har_cnn, perceptron, two_convolutions
from .custom import build_custom
from .dlinear import DLinear
from .layers import Context
from .mobilenet import V3_LARGE, V3_SMALL, mobilenet_v2, mobilenet_v3
from .network import Network
from .pretrained import Pretrained
from .resnet import resnet
from .spec import ModelSpec
from .structure import Structure
from .transformer import albert, transformer

ARCHITECTURES: dict[str, Callable[[Context], Structure]] = {
    "cnn2-18": partial(two_convolutions, first=10, second=18, dense=(50,)),
    "cnn2-20": partial(two_convolutions, first=10, second=20, dense=(50,)),
    "cnn2-22": partial(two_convolutions, first=10, second=22, dense=(50,)),
    "cnn3": partial(two_convolutions, first=32, second=64, dense=(512,)),
    "cnn4": cnn4,
    "lenet": partial(two_convolutions, first=6, second=16, dense=(120, 84)),
    "har-cnn-tiny": partial(har_cnn, channels=(12, 24, 48), kernel=3),
    "har-cnn-small": partial(har_cnn, channels=(32, 64, 128), kernel=3),
    "har-cnn": partial(har_cnn, channels=(32, 64, 128, 128), kernel=5),
    "har-cnn-large": partial(har_cnn, channels=(32, 64, 128, 128, 256), kernel=7),
    "mlp-small": partial(perceptron, units=(64, 64)),
    "mlp": partial(perceptron, units=(128, 128, 128, 128)),
    "mlp-large": partial(perceptron, units=(256, 256, 256, 256, 256, 256)),
    "autoencoder": autoencoder,
    "resnet18": partial(resnet, stages=(2, 2, 2, 2), expansion=1),
    "resnet34": partial(resnet, stages=(3, 4, 6, 3), expansion=1),
    "resnet50": partial(resnet, stages=(3, 4, 6, 3), expansion=4),
    "resnet101": partial(resnet, stages=(3, 4, 23, 3), expansion=4),
    "mobilenet-v2": mobilenet_v2,
    "mobilenet-v3-small": partial(mobilenet_v3, rows=V3_SMALL, dense=1024),
    "mobilenet-v3-large": partial(mobilenet_v3, rows=V3_LARGE, dense=1280),
    "transformer": partial(transformer, layers=4, heads=4, hidden=512),
    "transformer-lm": partial(transformer, layers=3, heads=8, hidden=2048),
    "albert-base": partial(albert, repeats=12, units=768, heads=12),
    "albert-large": partial(albert, repeats=24, units=1024, heads=16),
    "albert-xxlarge": partial(albert, repeats=12, units=4096, heads=64),
}


def build(spec: ModelSpec) -> Network:
    """Builds the network without values, which is cheap at any size. Its `load` method gives it values."""
    context = Context(spec)
    if spec.pretrained:
        return Pretrained(context)
    if spec.name == "dlinear":
        return DLinear(context)
    return build_custom(context) if ":" in spec.name else Network(context, ARCHITECTURES[spec.name](context))
