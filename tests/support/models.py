"""Models and inputs small enough to run in a test."""

import torch

from fltui_core.device.models import build
from fltui_core.device.models.spec import ModelSpec
from fltui_core.scenario.models import MODELS_FOR_KIND

SHAPES = {"image": (3, 8, 8), "signal": (9, 32), "table": (7,), "text": (6,), "next-word": (6,)}
VOCABULARY = 30
# The widths at which these are small.
NARROW = {"albert-base": 1 / 16, "albert-large": 1 / 16, "albert-xxlarge": 1 / 64}
NARROW |= dict.fromkeys(["resnet18", "resnet34", "resnet50", "resnet101"], 1 / 16)


def small_spec(name, kind=None, **changes):
    kind = kind or next((kind for kind, names in MODELS_FOR_KIND.items() if name in names), "image")
    vocabulary = VOCABULARY if kind in ("text", "next-word") else 0
    classes = vocabulary if kind == "next-word" else 5
    return ModelSpec(name, kind, SHAPES[kind], classes, vocabulary, **{"width": NARROW.get(name, 0.25)} | changes)


def loaded(spec, arrays=None):
    model = build(spec)
    return model.load(arrays or model.initial_arrays(0), "cpu")


def inputs_for(spec, count=4):
    generator = torch.Generator().manual_seed(1)
    if spec.vocabulary:
        return torch.randint(1, spec.vocabulary, (count, *spec.shape), generator=generator)
    return torch.randn(count, *spec.shape, generator=generator)
