"""FedProto on a device: trains a private model towards the global class prototypes, and returns its own."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from ..models.structure import PADDING
from .job import Job
from .plain import Trainer


class FedProtoTrainer(Trainer):
    """FedProto's trainer. The client's state is its model.

    Only the prototypes travel: one row for each class, and a mask that says which of the rows are known.
    """

    never_flipped = ("known",)

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.prototypes = torch.tensor(job.arrays["prototypes"], device=job.processor)
        self.known = torch.tensor(job.arrays["known"], device=job.processor)
        self.sums = torch.zeros_like(self.prototypes)
        self.counts = torch.zeros_like(self.known)
        # The prototypes come from the last epoch's worth of steps.
        self.gathers_from = self.total_steps - math.ceil(len(self.inputs) / self.config["batch_size"])

    def starting_arrays(self) -> dict[str, np.ndarray]:
        return self.job.state or self.model.initial_arrays(self.config["model_seed"])

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        features = self.model.features(x)
        if self.steps >= self.gathers_from:
            self.sums.index_add_(0, y, features.detach())
            self.counts.index_add_(0, y, torch.ones_like(y, dtype=self.counts.dtype))
        distance = self.average((features - self.prototypes[y]).square().mean(1) * self.known[y], y)
        return self.task.loss(self.model.head.classifier(features), y) + self.config["prototype_weight"] * distance

    def result(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        if self.spec.kind == "next-word":
            self.sums[PADDING] = 0
            self.counts[PADDING] = 0
        means = self.sums / self.counts.clamp(min=1)[:, None]
        arrays = {"prototypes": means.cpu().numpy(), "known": self.counts.clamp(max=1).cpu().numpy()}
        return arrays, self.model.arrays()
