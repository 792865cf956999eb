"""FjORD on a device: ordered dropout, which trains one of the nested widths on each batch."""

from __future__ import annotations

import random

from torch import Tensor
from torch.nn import functional

from .job import Job
from .plain import Trainer


class FjordTrainer(Trainer):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.draws = random.Random(job.seed)

    def backward(self, x: Tensor, y: Tensor) -> Tensor:
        drawn = self.draws.choice(self.config["widths"])
        context = self.model.context
        if drawn == self.spec.width or not self.config["distillation"]:
            context.width = drawn
            return super().backward(x, y)
        context.width = self.spec.width
        teacher = self.model(x)
        loss = self.task.loss(teacher, y)
        loss.backward()
        context.width = drawn
        if self.task.has_classes:
            imitation = functional.cross_entropy(self.model(x), teacher.detach().softmax(1), reduction="none")
        else:
            imitation = (self.model(x) - teacher.detach()).square().mean(1)
        self.average(imitation, y).backward()
        return loss
