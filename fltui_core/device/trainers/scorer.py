"""Scores a model on data that never leaves the device. It trains nothing, and returns no arrays."""

from __future__ import annotations

import torch

from .job import Update
from .plain import Trainer

_BATCH = 64


class Scorer(Trainer):
    @torch.no_grad()
    def fit(self) -> None:
        self.model.eval()
        self.inputs.augment, self.correct = False, 0
        for rows in torch.arange(len(self.inputs)).split(_BATCH):
            x, y = self.batch(rows)
            scores = self.model(x)
            self.loss_sum += self.cross_entropy(scores, y) * len(y)
            self.correct += int((scores.argmax(1) == y).sum())

    def update(self) -> Update:
        count = len(self.inputs)
        metrics = {"num-examples": count, "loss": self.loss_sum.item() / count, "accuracy": self.correct / count}
        return Update({}, metrics, {})
