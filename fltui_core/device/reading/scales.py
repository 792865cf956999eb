"""Measures the inputs' scales, and keeps any scale usable in single precision."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

import numpy as np

from ..windows import Stored, WindowView, by_channel, times_covered

_BLOCK_VALUES = 200_000
_LEAST_SPREAD = 1e-4  # Single precision resolves a spread of this share of the values' size into over 800 steps.
_SMALLEST, _LARGEST = 1e-30, 1e30
_ROUNDING_ERROR = 1e-12  # A spread under this share of the values' size is taken for none.


class Moments(NamedTuple):
    """For each channel: how many of its values are not missing, their mean and their variance."""

    count: np.ndarray  # type: ignore[assignment]
    mean: np.ndarray
    variance: np.ndarray

    @property
    def std(self) -> np.ndarray:
        """Returns what to divide by: the standard deviation, or 1 for a channel that never changes."""
        std = np.sqrt(self.variance)
        return np.where(std > _ROUNDING_ERROR * np.abs(self.mean), std, 1)

    def unshifted(self, shifts: Mapping[int, tuple[float, float]]) -> Moments:
        """Returns the moments in the data's own units."""
        origin, unit = np.array([shifts.get(channel, (0.0, 1.0)) for channel in range(len(self.mean))]).reshape(-1, 2).T
        return Moments(self.count, origin + unit * self.mean, unit**2 * self.variance)


def channel_moments(x: Stored, rows: np.ndarray | None = None, horizon: int = 0) -> Moments:
    """Returns the moments of the samples that the mask `rows` marks, without ever holding all of them as doubles.

    Under a horizon, they are those of the table's rows that the samples and their targets cover, each counted once.
    """
    if isinstance(x, WindowView):
        weights = times_covered(x.starts if rows is None else x.starts[rows], x.length + horizon, x.series.shape[1])
        weights = np.minimum(weights, 1) if horizon else weights
        return Moments(*np.array([_weighted_moments(readings, weights) for readings in x.series]).T)
    channels = x.reshape(*x.shape[:2], -1)
    count, total, squares = np.zeros((3, x.shape[1]))
    origin = np.full(x.shape[1], 0.0 if x.dtype == np.uint8 else np.nan)
    step = max(1, _BLOCK_VALUES // channels[0].size)
    for start in range(0, len(x), step):
        block = channels[start : start + step][slice(None) if rows is None else rows[start : start + step]]
        block = block.astype(np.float64)
        count += len(block) * block.shape[2]
        if x.dtype != np.uint8 and len(block):
            # Sums are taken around one of the channel's values, so that a large mean does not swamp a small spread.
            if np.isnan(origin).any():
                origin = np.where(np.isnan(origin), np.fmax.reduce(block, (0, 2)), origin)
            block -= origin[:, None]
            missing = np.isnan(block)
            if missing.any():
                count -= missing.sum((0, 2))
                block[missing] = 0
        total += np.einsum("ncv->c", block)
        squares += np.einsum("ncv,ncv->c", block, block)
    mean = total / np.maximum(count, 1)
    mean_square = squares / np.maximum(count, 1)
    return Moments(count, np.nan_to_num(origin) + mean, np.maximum(mean_square - mean**2, 0))


def _weighted_moments(readings: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    counts = (weights > 0) & ~np.isnan(readings)
    if not counts.any():
        return 0, 0, 0
    weights = weights[counts].astype(np.float64)
    readings = readings[counts].astype(np.float64)
    origin = readings[0]  # It keeps a large mean from swamping a small spread.
    mean = origin + np.average(readings - origin, weights=weights)
    return weights.sum(), mean, np.average(np.square(readings - mean), weights=weights)


def combined(parts: Sequence[Moments]) -> Moments:
    """Returns the moments of several sets of samples together."""
    counts, means, variances = np.array(parts, float).transpose(1, 0, 2)
    shares = counts / np.maximum(counts.sum(0), 1)
    mean = (shares * means).sum(0)
    return Moments(counts.sum(0), mean, (shares * (variances + (means - mean) ** 2)).sum(0))


def shift_for(low: float, high: float) -> tuple[float, float] | None:
    """Returns an origin and a unit for values in this range if single precision would lose them, or else None."""
    size = max(abs(low), abs(high))
    spread = high - low
    varies = spread > _ROUNDING_ERROR * size
    if (varies and spread < _LEAST_SPREAD * size) or (size and not _SMALLEST < size < _LARGEST):
        return float(low), float(spread if varies else size)
    return None


def fill(samples: Stored, values: Sequence[float]) -> None:
    """Replaces each channel's missing values, in place."""
    x = by_channel(samples)
    fillers = np.array(values, x.dtype).reshape(-1, *[1] * (x.ndim - 2))
    for start in range(0, len(x), 4096):
        block = x[start : start + 4096]
        np.copyto(block, fillers, where=np.isnan(block))
