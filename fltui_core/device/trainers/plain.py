"""Local training on the task's loss. Other trainers change its loss, its step or what it returns."""

from __future__ import annotations

import math
from itertools import count, islice
from typing import Any, Callable, Iterable, Iterator, SupportsFloat

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..models import build
from ..models.network import Network
from ..models.spec import ModelSpec
from ..models.structure import PADDING
from ..tasks import create_task
from ..training.batches import Inputs, WindowTensor
from ..training.features import Features
from ..training.optimisers import OPTIMISERS
from ..windows import WindowView
from .job import Job, Update


class Trainer:
    """One client's local training for one round. Subclass it to change how clients train."""

    never_flipped: tuple[str, ...] = ()  # the arrays of its reply that faults.sign_flip leaves alone, such as counts

    def __init__(self, job: Job) -> None:
        self.job = job
        self.config = job.config
        self._logged: dict[str, list[float]] = {}
        torch.manual_seed(job.seed)
        # Batches have their own generator, so that every algorithm sees the same ones.
        self.generator = torch.Generator().manual_seed(job.seed ^ 0x5EED)
        self.spec = ModelSpec.loads(self.config["model"])
        self.task = create_task(self.spec.task_spec)
        self.model = build(self.spec)
        self.model.load(self.starting_arrays(), job.processor)
        x, y = vars(job)["x"], vars(job)["y"]
        self.inputs = Inputs(x, self.config["mean"], self.config["std"], job.processor, self.config["augment"])
        if self.spec.keeps_features:
            at_a_time = self.config.get("features_batch_size", self.config["batch_size"])
            self.inputs = Features(self.model, self.inputs, at_a_time)
        self.labels: Any = (
            WindowTensor(y, job.processor) if isinstance(y, WindowView) else self.task.label_tensor(y, job.processor)
        )
        self.loss_sum = torch.zeros((), device=job.processor)
        self.steps = 0
        self.epoch = 0
        self.total_steps = job.steps or self.config["epochs"] * math.ceil(len(self.inputs) / self.config["batch_size"])

    def starting_arrays(self) -> dict[str, np.ndarray]:
        """Returns the weights that training starts from. These are also scored as the client's own model."""
        return self.job.arrays

    def fit(self) -> None:
        """Trains the model. Override it to train in several phases, each of which is a call of `run_epochs`."""
        self.run_epochs(self.model.parameters(), lambda rows: self.backward(*self.batch(rows)))

    def backward(self, x: Tensor, y: Tensor) -> Tensor:
        """Computes one batch's gradients, leaves them on the parameters, and returns the loss."""
        loss = self.loss(x, y)
        loss.backward()
        return loss

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """Returns the loss of one batch. By default it is the task's loss on the model's outputs."""
        return self.task.loss(self.model(x), y)

    def create_optimiser(self, parameters: Iterable[Tensor]) -> Any:
        """Returns the optimiser for one call of `run_epochs`. It may be one of torch.optim."""
        settings = {key: self.config[key] for key in ("lr", "momentum", "weight_decay", "clip_norm")}
        return OPTIMISERS[self.config["optimizer"]](parameters, **settings)

    def result(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Returns the arrays to send to the server, and the state that the client keeps for its next round."""
        return self.model.arrays(), {}

    def log(self, name: str, value: SupportsFloat) -> None:
        """Records a number for this client and round. A name that is logged several times gets their mean."""
        self._logged.setdefault(str(name), []).append(float(value.detach() if isinstance(value, Tensor) else value))

    def update(self) -> Update:
        """Returns the client's reply, with its arrays, metrics and new state.

        Of the arrays that `result` returns, only those with a name that the server sent go back.
        """
        arrays, state = self.result()
        metrics = {"num-examples": len(self.inputs), "train_loss": self.loss_sum.item() / max(self.steps, 1)}
        logged = {name: sum(values) / len(values) for name, values in self._logged.items() if name not in metrics}
        return Update({name: arrays[name] for name in self.job.arrays if name in arrays}, {**metrics, **logged}, state)

    def run_epochs(self, parameters: Iterable[Tensor], backward: Callable[[Tensor], Tensor]) -> None:
        """Trains `parameters` with a new optimiser, for the config's `steps` or else for all its epochs.

        `backward` is given each batch's row numbers.
        """
        optimiser = self.create_optimiser(parameters)
        for rows in islice(self._batches(), self.job.steps):
            self.loss_sum += backward(rows).detach()
            optimiser.step()
            optimiser.zero_grad()
            self.steps += 1
            self.job.progress(self.steps / self.total_steps)

    def _batches(self) -> Iterator[Tensor]:
        """Yields each batch's row numbers, shuffled afresh in each epoch. With exact steps, the epochs have no end."""
        for self.epoch in count() if self.job.steps else range(self.config["epochs"]):  # noqa: B020
            order = torch.randperm(len(self.inputs), generator=self.generator)
            if self.job.processor.startswith("cuda"):  # Sending each batch's rows would wait for the GPU's queue.
                order = order.to(self.job.processor)
            yield from order.split(self.config["batch_size"])

    def batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the inputs of these rows, and a target for each row that the model will give."""
        x = self.inputs.take(rows, self.generator)
        return x, self.task.targets(x, self.labels[rows])

    def network(self, arrays: dict[str, np.ndarray]) -> Network:
        """Returns another model like this client's, with these weights. It is in eval mode, and needs no gradients."""
        return build(self.spec).load(arrays, self.job.processor).eval().requires_grad_(False)

    def to_tensors(self, arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
        """Returns copies of these arrays as tensors, on the processor that the model is on."""
        return {name: torch.tensor(values, device=self.job.processor) for name, values in arrays.items()}

    def cross_entropy(self, logits: Tensor, y: Tensor) -> Tensor:
        """Returns the mean cross-entropy, leaving out padding. Raises ValueError if the task has no classes."""
        if not self.task.has_classes:
            raise ValueError("cross-entropy needs classes, and this task has none: use self.task.loss(outputs, y)")
        if self.spec.kind == "next-word":
            return self.average(functional.cross_entropy(logits, y, reduction="none"), y)
        return functional.cross_entropy(logits, y)

    def average(self, losses: Tensor, y: Tensor) -> Tensor:
        """Returns the mean of `losses`, which has one loss for each row, leaving out padding."""
        if self.spec.kind == "next-word":
            return (losses * (y != PADDING)).sum() / (y != PADDING).sum().clamp(min=1)
        return losses.mean()
