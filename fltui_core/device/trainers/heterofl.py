"""HeteroFL and FedRolex on a device: masked cross-entropy, at one width or (slimmable) at every width it has."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from .job import Job
from .plain import Trainer


class HeteroFlTrainer(Trainer):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.lacking = None
        if self.config["mask_classes"]:
            lacking = np.isin(np.arange(self.spec.classes), job.y, invert=True)
            self.lacking = torch.tensor(lacking, device=job.processor) if lacking.any() else None

    def backward(self, x: Tensor, y: Tensor) -> Tensor:
        for width in self.config["widths"]:
            self.model.context.width = width
            loss = super().backward(x, y)
        return loss

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        logits = self.model(x)
        return self.task.loss(logits if self.lacking is None else logits.masked_fill(self.lacking, 0.0), y)
