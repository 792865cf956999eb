"""Forecasting: regression of the next rows of some columns, whose own past is the first channels of the input."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch import Tensor

from .regression import Regression


class Forecasting(Regression):
    baseline = "repeating the last value"

    def baseline_outputs(self, label_counts: np.ndarray) -> np.ndarray:
        """Returns only a sign that there is a baseline, since its outputs depend on the input."""
        return np.zeros(1)

    def baseline_statistics(self, constant: Tensor, x: Tensor, y: Tensor) -> dict[str, Any]:
        last = x[:, : len(self.spec.mean), -1:]  # A target is standardised as its own past is.
        return self.statistics(last.expand(-1, -1, self.spec.horizon).flatten(1), x, y)
