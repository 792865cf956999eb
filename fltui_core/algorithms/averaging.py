"""The masked mean that most algorithms merge with, folded one reply at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fltui_core.device.wire import Arrays


class MaskedMean:
    """Each entry's weighted mean over those who held it. An entry that nobody held keeps its previous value."""

    def __init__(self, previous: Mapping[str, np.ndarray]) -> None:
        self.previous = previous
        self._sums: Arrays = {}
        self.whole_weights: dict[str, float] = {}
        self._entry_weights: Arrays = {}

    def add(self, arrays: Mapping[str, np.ndarray], weight: float, places: Mapping[str, Any] | None = None) -> None:
        """`places` indexes where an array lies in the whole tensor, for those that are only part of one."""
        for name, values in arrays.items():
            shape = self.previous[name].shape
            if name not in self._sums:
                self._sums[name] = np.zeros(shape)
            weighted = np.multiply(values, weight, dtype=np.float64)
            if places and name in places:
                if name not in self._entry_weights:
                    self._entry_weights[name] = np.zeros(shape)
                self._sums[name][places[name]] += weighted
                self._entry_weights[name][places[name]] += weight
            else:
                self._sums[name] += weighted
                self.whole_weights[name] = self.whole_weights.get(name, 0.0) + weight

    def result(self) -> Arrays:
        merged = dict(self.previous)
        for name, total in self._sums.items():
            weights = self._entry_weights.get(name, 0.0) + self.whole_weights.get(name, 0.0)
            if name in self._entry_weights or not weights:
                merged[name] = np.divide(total, weights, out=merged[name].copy(), where=weights > 0)
            else:  # A mask would make it several times slower.
                merged[name] = np.divide(total, weights, out=np.empty_like(merged[name], order="C"))
        return merged
