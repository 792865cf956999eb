"""Fed-ET's ensemble transfer: a consensus of the clients' predictions, and the training of the large model on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fltui_core.algorithms.evaluation import Evaluator
from fltui_core.device.models.network import Network
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.models.structure import PADDING
from fltui_core.device.optimisers import Sgd
from fltui_core.device.wire import Arrays
from fltui_core.scenario.schema import Scenario

_MOMENTUM = 0.9
_PREDICTIONS_HELD = 2**25  # values, over all teachers; more than that are worked through in parts


class Teacher(NamedTuple):
    spec: ModelSpec
    path: Path

    @classmethod
    def keep(cls, spec: ModelSpec, arrays: Arrays, path: Path) -> Self:
        np.savez(path, allow_pickle=False, **arrays)
        return cls(spec, path)

    @torch.no_grad()
    def predict(self, x: np.ndarray, evaluator: Evaluator) -> Tensor:
        """Probabilities: samples x positions x classes, with one position unless words are predicted."""
        with np.load(self.path) as arrays:
            model = evaluator.network(self.spec, arrays)
        inputs = evaluator.inputs(x)
        logits = torch.cat([model(inputs.take(rows)) for rows in evaluator.batches(len(x))])
        return logits.softmax(1).unflatten(0, (len(x), -1))


def consensus(predictions: Tensor) -> tuple[Tensor, Tensor]:
    """From clients x ... x classes: the pseudo-labels, and the dissenters' mean, which is zero where there are none.

    A client's say is the variance of its prediction, which grows with its confidence.
    """
    say = predictions.var(-1, keepdim=True, correction=0)
    say = torch.where(say.sum(0) > 0, say, 1.0)
    labels = (say * predictions).sum(0).argmax(-1)
    say = say * (predictions.argmax(-1) != labels).unsqueeze(-1)
    return labels, (say * predictions).sum(0) / say.sum(0).clamp(min=torch.finfo().tiny)


def transfer_loss(logits: Tensor, labels: Tensor, dissent: Tensor, diversity: float) -> Tensor:
    divergence = functional.kl_div(logits.log_softmax(1), dissent, reduction="none").sum(1)
    return functional.cross_entropy(logits, labels, reduction="none") + diversity * divergence


def distil(
    student: Network,
    teachers: Sequence[Teacher],
    public: np.ndarray,
    evaluator: Evaluator,
    scenario: Scenario,
    random: np.random.Generator,
) -> None:
    settings: Any = scenario.algorithm
    spec = student.context.spec
    size = min(settings.server_batch_size, len(public))
    batches = np.stack([random.choice(len(public), size, replace=False) for _ in range(settings.server_steps)])
    positions = spec.shape[0] if spec.kind == "next-word" else 1
    samples_held = _PREDICTIONS_HELD // (len(teachers) * positions * spec.classes)
    at_once = len(batches) if samples_held >= len(public) else max(1, samples_held // size)
    optimiser = Sgd(student.train().parameters(), settings.server_lr, _MOMENTUM)
    with _repeatable(int(random.integers(2**63)), scenario.train.threads):
        for start in range(0, len(batches), at_once):
            used, places = np.unique(batches[start : start + at_once], return_inverse=True)
            labels, dissent = consensus(torch.stack([teacher.predict(public[used], evaluator) for teacher in teachers]))
            inputs = evaluator.inputs(public[used])
            for rows in torch.tensor(places).view(-1, size):
                x = inputs.take(rows)
                targets = labels[rows].flatten(), dissent[rows].flatten(0, 1)
                losses = transfer_loss(student(x), *targets, settings.diversity)
                (losses[x.flatten() != PADDING] if spec.kind == "next-word" else losses).mean().backward()
                optimiser.step()


@contextmanager
def _repeatable(seed: int, threads: int | None) -> Iterator[None]:
    """Dropout follows the seed, and rounding the number of threads, which engines set differently."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    torch.manual_seed(seed)
    try:
        yield
    finally:
        torch.set_num_threads(before)
