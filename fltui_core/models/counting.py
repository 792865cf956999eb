"""Counts the work of a model and of a trainer, on tensors that hold no values wherever those are quicker.

It lies below the algorithms, because a method that trains on the server counts that work itself.
"""

import math
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from fltui_core.device.link.wire import Arrays
from fltui_core.device.models import build
from fltui_core.device.models.custom import is_plain
from fltui_core.device.models.pretrained import Pretrained
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.trainers import Trainer, trainer_class
from fltui_core.device.training.steps import StepCounter
from fltui_core.inventory.work import FIRST_FLOPS, KINDS, Amounts, ForwardWork, TrainingWork, flops_in, total
from fltui_core.models.kept_counts import kept
from fltui_core.models.operators import DENSE_WEIGHTS, counting_operators
from fltui_core.models.outlines import blank_inputs, byte_count, placeholders
from fltui_core.models.trials import blank_trainer, is_users, kept_on_disk, remembered, remembered_loosely

_SAMPLES = 2
_SMALL_MODEL_BYTES = 20e6
_SMALL_SAMPLE = 4096  # values
_LARGEST_TRIAL_BATCH = 1024
_STEPS = KINDS.index("steps")
_ONCE_A_BATCH = ("calls", "launches", "views", "convolution_calls", "convolution_weights")


@cache
def forward_work(spec: ModelSpec) -> ForwardWork:
    """Returns the work of a model's predictions, apart from that of a fixed backbone whose features are kept."""
    return kept(["forward"], spec, ForwardWork, partial(_count_forward, spec))


def _count_forward(spec: ModelSpec) -> ForwardWork:
    model = build(spec).eval()
    x = blank_inputs(spec, _SAMPLES)
    if ":" not in spec.name and _is_small(spec, byte_count(placeholders(spec))):
        model = model.load(placeholders(spec), "cpu")
        x = torch.zeros(x.shape, dtype=x.dtype)  # `zeros_like` of a meta tensor would import SymPy.
    if isinstance(model, Pretrained) and spec.keeps_features:
        x = model.extract(x)
    with counting_operators(is_plain(spec)) as amounts:
        model(x)
    per_batch = {kind: amounts[kind] for kind in _ONCE_A_BATCH} | {"matmul_values": amounts[DENSE_WEIGHTS]}
    return ForwardWork(per_batch, {kind: (amounts[kind] - per_batch.get(kind, 0)) / _SAMPLES for kind in KINDS})


def forward_flops(spec: ModelSpec) -> float:
    """Returns the FLOPs of predicting one sample."""
    return flops_in(forward_work(spec).per_sample)


def inference_work(spec: ModelSpec, batch_size: int) -> Amounts:
    """Returns the work of one forward pass of a batch through the whole model."""
    each = feature_work(spec, batch_size) if spec.keeps_features else {}
    features = {kind: batch_size * amount for kind, amount in each.items()}
    return total([features, forward_work(spec).of(batch_size, batch_size)])


@cache
def feature_work(spec: ModelSpec, batch_size: int) -> Amounts:
    """Returns the work, for each sample, of computing a fixed backbone's features in batches of this size."""
    model = build(spec)
    counted = []
    assert isinstance(model, Pretrained)
    for samples in (1, 2):
        with counting_operators(True) as amounts:
            model.extract(blank_inputs(spec, samples))
        counted.append(amounts)
    one, two = counted
    return {kind: two[kind] - one[kind] + max(0, 2 * one[kind] - two[kind]) / batch_size for kind in KINDS}


def _is_small(spec: ModelSpec, size: int) -> bool:
    """A small model is counted on real values. Operators on meta tensors run in Python, and import torch's compiler."""
    return size < _SMALL_MODEL_BYTES and math.prod(spec.shape) <= _SMALL_SAMPLE and not spec.vocabulary


def training_work(config: dict[str, Any], arrays: Arrays, state: Arrays) -> TrainingWork:
    """Returns the work of a client's training, counted by running the algorithm's trainer on a few blank samples."""
    given = config, arrays, state
    epochs = 2 if _has_later_epochs(config) else 1
    # A user's trainer may do anything with a setting, so one batch of each kind of epoch shows if its work has changed.
    probe = tuple(_count_batch_of_four(*given, epochs)) if is_users(config) else None
    by_step = partial(kept_on_disk, "by step", *given, TrainingWork | None, lambda: _count_by_step(*given))
    work = remembered_loosely(("by step", epochs, probe), config, by_step)
    whole = "whole", config["epochs"], config["batch_size"], probe
    return work or remembered_loosely(whole, config, lambda: _count_whole(*given))


def _has_later_epochs(config: dict[str, Any]) -> bool:
    return config["epochs"] > 1 or "steps" in config


def _count_batch_of_four(config: dict[str, Any], arrays: Arrays, state: Arrays, epochs: int = 1) -> np.ndarray:
    given = config, arrays, state
    return remembered(("batch of four", epochs), *given, lambda: _count(*given, 4, 4, epochs)[-1])


def _count(
    config: dict[str, Any], arrays: Arrays, state: Arrays, samples: int, batch_size: int, epochs: int = 1
) -> list[np.ndarray]:
    """Returns the work that had been done after each step, and at the end."""
    spec = ModelSpec.loads(config["model"])
    with_values = _is_small(spec, byte_count(arrays) + byte_count(state))
    trainer = blank_trainer(config | {"batch_size": batch_size, "epochs": epochs}, arrays, state, samples, with_values)
    tensors = trainer.model.tensors()
    values = sum(tensor.numel() for tensor in tensors.values())
    # An ordinary module draws its values when it is built.
    drawn = values if is_plain(spec) else 0
    loading = {"model_tensors": len(tensors), "model_values": values, "plain_model_values": drawn}
    totals: list[np.ndarray] = []

    def note(_share: float = 1.0) -> None:
        done = {**amounts, **loading, "steps": counter.steps or 0}
        totals.append(np.array([done.get(kind, 0) for kind in KINDS], float))

    trainer.job.progress = note
    with counting_operators(is_plain(spec)) as amounts, StepCounter(trainer) as counter:
        trainer.fit()
    note()
    return totals


def _count_by_step(config: dict[str, Any], arrays: Arrays, state: Arrays) -> TrainingWork | None:
    """Splits the work into its parts by comparing runs that differ in one thing: a sample, a step or an epoch.

    Returns None if more batches of data give the trainer no more steps.
    """
    count = partial(_count, config, arrays, state)
    # The batches are even, because a user's trainer may work on pairs or halves.
    by_step = count(4, 2)
    larger_step = _count_batch_of_four(config, arrays, state)
    one_step = by_step[0]
    two_steps = by_step[-1]
    is_irregular = trains_in_phases(config) or is_users(config)
    if is_irregular:
        one_step = count(2, 2)[-1]
    else:  # The first step has already shuffled the second one's two rows.
        one_step[KINDS.index("other_values")] -= 2
    if one_step[_STEPS] == two_steps[_STEPS] > 0:
        return None
    second_step = np.maximum(two_steps - one_step, 0)
    per_sample = np.clip((larger_step - one_step) / 2, 0, second_step / 2)
    later_epochs = np.ones(len(KINDS))
    if _has_later_epochs(config) and is_irregular:
        np.divide(np.maximum(count(2, 2, epochs=2)[-1] - one_step, 0), second_step, later_epochs, where=second_step > 0)
    return _work_of(one_step - second_step, second_step - 2 * per_sample, per_sample, later_epochs)


def _count_whole(config: dict[str, Any], arrays: Arrays, state: Arrays) -> TrainingWork:
    """Counts a whole round of a trainer that takes a fixed number of steps, on random batches or on all its data."""
    batch_size = min(config["batch_size"], _LARGEST_TRIAL_BATCH)
    one, two = (_count(config, arrays, state, n * batch_size, batch_size, config["epochs"])[-1] for n in (1, 2))
    per_sample = np.maximum(two - one, 0) / batch_size
    per_round = one - batch_size * per_sample
    nothing = np.zeros(len(KINDS))
    flops = flops_in(dict(zip(KINDS, per_round, strict=True)))
    for kind, most in FIRST_FLOPS.items():
        per_round[KINDS.index(kind)] = min(flops, one[_STEPS] * most)
    return _work_of(per_round, nothing, per_sample, nothing)


def _work_of(*parts: np.ndarray) -> TrainingWork:
    return TrainingWork(*(dict(zip(KINDS, part.tolist(), strict=True)) for part in parts))


def trains_in_phases(config: dict[str, Any]) -> bool:
    """Returns whether the trainer does anything other than run its epochs one after another."""
    return trainer_class(config).fit is not Trainer.fit
