"""Scores a model on data that never leaves the device. It trains nothing, and returns the task's statistics."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

from ..scoring.task import Statistics, add_up
from .job import Update
from .plain import Trainer

_BATCH = 64


class ScoringTrainer(Trainer):
    """A trainer that only scores its model.

    Its statistics are named PART/NAME, where the part is `test`, `validation` or `baseline`.
    """

    @torch.no_grad()
    def fit(self) -> None:
        self.model.eval()
        self.inputs.augment = False
        self.totals: Statistics = {}
        rows = torch.arange(len(self.inputs))
        tests = self.config["tests"]
        parts = {"test": rows[:tests], "validation": rows[tests:]}
        if self.config.get("only_validation"):
            del parts["test"]
        for part, part_rows in parts.items():
            self._score(part, part_rows, lambda x, y: self.task.statistics(self.model(x), x, y))
        if self.config["baseline"]:
            constant = torch.tensor(self.config["baseline"], device=self.job.processor)
            self._score("baseline", rows[:tests], lambda x, y: self.task.baseline_statistics(constant, x, y))

    def _score(self, part: str, rows: Tensor, statistics: Callable[[Tensor, Tensor], dict[str, Any]]) -> None:
        batches = rows.split(_BATCH) if len(rows) else ()
        totals = add_up(statistics(self.inputs.take(batch), self.labels[batch]) for batch in batches)
        for name, value in self.task.for_upload(totals, self.config["headline"]).items():
            self.totals[f"{part}/{name}"] = value

    def update(self) -> Update:
        return Update(self.totals, {"num-examples": len(self.inputs)}, {})
