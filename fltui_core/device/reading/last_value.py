"""Measures the errors of repeating the last value, so that a plan can show what a forecast must beat."""

from __future__ import annotations

import numpy as np

from ..windows import WindowView


def last_value_errors(y: WindowView) -> np.ndarray:
    """Returns each target's mean squared error. `y` lies over the whole series, with the row before each sample."""
    last = y.series[:, y.starts - 1]
    total = np.zeros(len(last))
    for step in range(y.length):
        total += np.square(y.series[:, y.starts + step] - last).mean(1)
    return total / y.length
