"""What a client does when the scenario's faults make it an attacker. It works with any trainer."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable

import numpy as np
import torch
from torch import Tensor

from ..link.wire import Arrays
from ..models.spec import ModelSpec
from ..seeding import seeded
from .job import Job, Update
from .plain import Trainer

# Keys of a job's config.
FLIP_LABELS = "flip_labels"
FLIP_SIGNS = "flip_signs"  # Its value is a scale.


def with_flipped_labels(job: Job) -> Job:
    """Reverses the order of the classes, so that of ten classes 0 becomes 9, and 1 becomes 8."""
    last = ModelSpec.loads(job.config["model"]).classes - 1
    return Job(**{**vars(job), "y": (last - job.y.astype(np.int64)).astype(job.y.dtype)})


class SignFlip:
    """Makes a trainer reply as if it had moved the other way. Create it before the trainer's `fit`.

    The client's state and metrics stay honest. So do BatchNorm's statistics, or a variance could be below 0.
    """

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._scale = trainer.job.config[FLIP_SIGNS]
        self._received = _copied(trainer.job.arrays)  # A trainer may work in place.
        self._start = self._copy_of_parameters()

    def update(self) -> Update:
        """Returns the attacker's reply, in place of the trainer's `update`."""
        model = self._trainer.model
        trained = self._copy_of_parameters()
        weights = _copied(model.arrays())
        honest = self._seeded_update()
        left_alone = (weights.keys() - trained.keys()).union(self._trainer.never_flipped)
        arrays = {name: values for name, values in honest.arrays.items() if name not in left_alone}
        returned = [name for name in arrays if self._was_received(name, arrays[name])]
        plain = [name for name in returned if name in weights and np.array_equal(arrays[name], weights[name])]
        flipped = self._about_received(arrays, returned)

        is_encoded = len(returned) < len(arrays) or not plain or set(plain) != weights.keys() & arrays.keys()
        if is_encoded:
            # Only the trainer knows its encoding, so it encodes again, from weights that moved the other way.
            again = self._encoded_in_reverse(trained)
            following = [name for name in arrays if name not in plain and not np.array_equal(again[name], arrays[name])]
            flipped.update({name: again[name] for name in following})
            # What does not follow the weights was set aside in training: Ditto's copy of them, or a gradient.
            aside = [name for name in returned if name in weights and name not in plain and name not in following]
            if not self._are_weights(arrays, aside):
                flipped.update({name: _like(arrays[name], -self._scale * arrays[name]) for name in aside})
        return replace(honest, arrays={**honest.arrays, **flipped})

    def _copy_of_parameters(self) -> dict[str, Tensor]:
        tensors = self._trainer.model.tensors()
        return {name: tensors[name].detach().clone() for name in self._trainer.model.parameter_names()}

    def _seeded_update(self) -> Update:
        """Returns a copy of the trainer's update. An encoder's random draws are the same in every call."""
        seed = self._trainer.job.seed
        self._trainer.generator.manual_seed(seed)
        with seeded(seed):
            update = self._trainer.update()
        return replace(update, arrays=_copied(update.arrays), state=_copied(update.state))

    def _encoded_in_reverse(self, trained: dict[str, Tensor]) -> Arrays:
        tensors = self._trainer.model.tensors()
        with torch.no_grad():
            for name, values in trained.items():
                start = self._start.get(name, values)
                tensors[name].copy_(start - self._scale * (values - start))
        return self._seeded_update().arrays

    def _was_received(self, name: str, values: np.ndarray) -> bool:
        return name in self._received and self._received[name].shape == values.shape and values.dtype.kind in "fc"

    def _about_received(self, arrays: Arrays, names: Iterable[str]) -> Arrays:
        received = self._received
        return {
            name: _like(arrays[name], received[name] - self._scale * (arrays[name] - received[name])) for name in names
        }

    def _are_weights(self, arrays: Arrays, names: list[str]) -> bool:
        """Returns whether these arrays are nearer to the received weights than to zero, which a gradient is not."""
        to_received = sum(np.linalg.norm(arrays[name] - self._received[name]) ** 2 for name in names)
        to_zero = sum(np.linalg.norm(np.abs(arrays[name]).astype(np.float64)) ** 2 for name in names)
        return bool(to_received <= to_zero)


def _copied(arrays: Arrays) -> Arrays:
    return {name: np.array(values) for name, values in arrays.items()}


def _like(array: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray(values, array.dtype)
