"""Counts what a model costs. It uses tensors that hold no values, so any size is quick and takes no memory."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from fltui_core.device.models import build
from fltui_core.device.models.custom import is_plain
from fltui_core.device.models.layers import Layer
from fltui_core.device.models.network import Network
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.tasks import create_task
from fltui_core.device.trainers import Job, Trainer, trainer_for
from fltui_core.device.wire import Arrays

_SAMPLES = 2
_SMALL_MODEL_BYTES = 20e6
_SMALL_SAMPLE = 4096  # values
_FREE_KEYS = ("round", "lr", "mean", "std", "epochs", "model_seed")
_counted: dict[str, float] = {}


@dataclass(frozen=True)
class Variant:
    """The costs of one model size or architecture, as one algorithm trains it."""

    label: str
    parameters: int
    bytes: int  # the size of what a client is sent
    state_bytes: int
    flops_per_sample: float  # per epoch, with every pass and phase


def outline(spec: ModelSpec) -> Network:
    """Returns the model, only to read its tensors' names and shapes. A built-in one has no values, and is shared."""
    return build(spec) if ":" in spec.name else _shared_outline(spec)


_shared_outline = lru_cache(maxsize=128)(build)


def placeholders(spec: ModelSpec) -> Arrays:
    """Returns arrays that have the names, shapes and types of the model's tensors, but take no memory."""
    return _placeholders(outline(spec).tensors().items())


def parameter_placeholders(spec: ModelSpec) -> Arrays:
    """Returns placeholders for the model's parameters only, without BatchNorm's statistics."""
    model = outline(spec)
    tensors = model.tensors()
    return _placeholders((name, tensors[name]) for name in model.parameter_names())


def _placeholders(tensors: Iterable[tuple[str, torch.Tensor]]) -> Arrays:
    return {
        name: np.broadcast_to(torch.zeros((), dtype=tensor.dtype).numpy(), tensor.shape) for name, tensor in tensors
    }


def placeholders_like(arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {name: np.broadcast_to(np.zeros((), values.dtype), values.shape) for name, values in arrays.items()}


def parameter_count(spec: ModelSpec) -> int:
    return sum(parameter.numel() for parameter in outline(spec).parameters())


def byte_count(arrays: Mapping[str, np.ndarray]) -> int:
    return sum(values.nbytes for values in arrays.values())


def blank_inputs(spec: ModelSpec, count: int) -> torch.Tensor:
    processor = "cpu" if is_plain(spec) else "meta"
    return torch.zeros(count, *spec.shape, dtype=torch.int64 if spec.vocabulary else torch.float32, device=processor)


def block_memory(spec: ModelSpec, batch_size: int) -> list[int]:
    """Returns, for each block, how many values training it adds to memory.

    These are its layers' outputs for one batch, its gradients and its momentum.
    """
    model, x, memory = build(spec).eval(), blank_inputs(spec, batch_size), [0]

    def count(layer: torch.nn.Module, inputs: object, output: torch.Tensor) -> None:
        memory[-1] += output.numel() + 2 * sum(parameter.numel() for parameter in layer.parameters())

    for layer in model.modules():
        if isinstance(layer, Layer):
            layer.register_forward_hook(count)
    for block in range(len(model.blocks)):
        memory.append(0)
        x = model.through(x, block, block + 1)
    return memory[1:]


@cache
def forward_flops(spec: ModelSpec) -> float:
    return _flops_per_sample(lambda: build(spec).eval()(blank_inputs(spec, _SAMPLES)))


def training_flops(config: dict[str, Any], arrays: Arrays, state: Arrays) -> float:
    """Returns the training FLOPs per sample, counted by running the algorithm's trainer on one batch."""
    # The optimiser's arithmetic is not counted, so the simplest will do.
    simplest = {"batch_size": _SAMPLES, "optimizer": "sgd", "momentum": 0.0, "weight_decay": 0.0, "clip_norm": 0.0}
    if (key := step_identity(config | simplest)) not in _counted:
        # Operators on meta tensors run in Python, so a small model is quicker with real values. Attention is not
        # counted on the CPU, where it is one fused operator.
        spec = ModelSpec.loads(config["model"])
        with_values = not spec.vocabulary and byte_count(arrays) + byte_count(state) < _SMALL_MODEL_BYTES
        with_values = with_values and math.prod(spec.shape) <= _SMALL_SAMPLE
        train = partial(blank_trainer, config | simplest, arrays, state, _SAMPLES, with_values)
        _counted[key] = _flops_per_sample(lambda: train().fit())
    return _counted[key]


def trial_reply(config: dict[str, Any], arrays: Arrays, state: Arrays) -> Arrays | None:
    """Returns what a user's trainer sends back after one batch of zeros, or None if it cannot train on zeros."""
    with torch.random.fork_rng(devices=[]), suppress(Exception):  # The dry run reports a real mistake.
        trainer = blank_trainer(config, arrays, state, _SAMPLES)
        trainer.fit()
        return placeholders_like(trainer.update().arrays)
    return None


def step_identity(config: dict[str, Any]) -> str:
    """Returns a key that is equal for training steps that cost the same."""
    return json.dumps({key: value for key, value in config.items() if key not in _FREE_KEYS}, sort_keys=True)


def blank_trainer(
    config: dict[str, Any], arrays: Arrays, state: Arrays, samples: int, with_values: bool = False
) -> Trainer:
    """Returns the algorithm's trainer, set up for one epoch on blank samples."""
    spec = ModelSpec.loads(config["model"])
    x = np.zeros((samples, *spec.shape), np.uint8)
    y = create_task(spec.task_spec).blank_labels(x)
    one_epoch = {**config, "epochs": 1, "augment": False}
    runs_user_code = is_plain(spec) or "code" in config or spec.task_spec.code
    processor = "cpu" if with_values or runs_user_code else "meta"  # Users' code may look at values.
    return trainer_for(Job(one_epoch, arrays, state, x, y, 0, processor, progress=lambda share: None))


def _flops_per_sample(work: Callable[[], object]) -> float:
    mapping = {torch.ops.aten.convolution_backward: _convolution_backward_flops}
    with torch.random.fork_rng(devices=[]), FlopCounterMode(display=False, custom_mapping=mapping) as counter:
        work()
    return counter.get_total_flops() / _SAMPLES


def _convolution_backward_flops(
    output: Sequence[int], _input: Sequence[int], weight: Sequence[int], *rest: Any, **_: Any
) -> int:
    """Returns the FLOPs of a convolution's backward pass, as one forward pass for each gradient.

    It replaces torch's formula, which counts a depthwise convolution as a full one.
    """
    input_wanted, weight_wanted, _bias_wanted = rest[-1]
    return 2 * math.prod(output) * math.prod(weight[1:]) * (input_wanted + weight_wanted)
