"""Regression of one target or several. Targets are standardised for training, and scored in their own units."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from ..scoring.metrics import METRICS
from ..scoring.task import Scores, Statistics, Task


class Regression(Task):
    reads = "values"
    metrics = tuple(METRICS[name] for name in ("rmse", "mae", "r2", "loss"))
    baseline = "always predicting the mean"

    def targets(self, x: Tensor, y: Tensor) -> Tensor:
        return ((y - self._for_outputs(self.spec.mean, y)) / self._for_outputs(self.spec.std, y)).float()

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(outputs, targets)

    def predictions(self, outputs: Tensor, x: Tensor) -> Tensor:
        outputs = outputs.double()
        return outputs * self._for_outputs(self.spec.std, outputs) + self._for_outputs(self.spec.mean, outputs)

    def statistics(self, outputs: Tensor, x: Tensor, y: Tensor) -> dict[str, Any]:
        errors = self.predictions(outputs, x) - y
        centred = y - self._for_outputs(self.spec.mean, y)
        return {
            **super().statistics(outputs, x, y),
            "squared_error": self._sums(errors.square()),
            "absolute_error": self._sums(errors.abs()),
            "target": self._sums(centred),
            "squared_target": self._sums(centred.square()),
        }

    def _for_outputs(self, by_column: Sequence[float], like: Tensor) -> Tensor:
        values = like.new_tensor(by_column)
        return values[:, None].expand(-1, self.spec.horizon).flatten() if self.spec.horizon else values

    def _sums(self, values: Tensor) -> Tensor:
        """Adds up a batch for each column. A forecast's sample counts as the mean over its horizon."""
        sums = values.sum(0)
        return sums.view(-1, self.spec.horizon).mean(1) if self.spec.horizon else sums

    def scores(self, totals: Statistics) -> Scores:
        """With several targets, each score is the mean of the targets' scores."""
        means = {metric: float(values.mean()) for metric, values in self._by_target(totals).items()}
        return {**means, **super().scores(totals)}

    def breakdown(self, totals: Statistics, names: Sequence[str]) -> Scores:
        by_target = self._by_target(totals) if len(names) > 1 else {}
        return {
            f"{metric}/{name}": float(value)
            for metric, values in by_target.items()
            for name, value in zip(names, values)
        }

    def baseline_outputs(self, label_counts: np.ndarray) -> np.ndarray:
        return np.zeros(self.outputs())

    @staticmethod
    def _by_target(totals: Statistics) -> Statistics:
        count = totals["count"]
        variation = totals["squared_target"] - totals["target"] ** 2 / count
        varies = variation > 1e-12 * totals["squared_target"]  # R2 does not exist for a target that is constant.
        return {
            "rmse": np.sqrt(totals["squared_error"] / count),
            "mae": totals["absolute_error"] / count,
            "r2": 1 - totals["squared_error"] / np.where(varies, variation, np.nan),
        }
