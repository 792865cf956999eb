"""Chooses each client's validation rows, and the test rows that are like its training data."""

from collections.abc import Sequence

import numpy as np

from fltui_core.data.corpus import Corpus
from fltui_core.device.reading.recordings import Parts
from fltui_core.device.reading.targets import validation_mask
from fltui_core.device.windows import Stored, WindowView

TARGET_RANGES = 10  # Real-valued targets fall into this many equally common ranges, which stand in for classes.


def groups_of(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Returns a group number for each training row and each test row: its class, or its first target's range."""
    train, test = corpus.train.stored()[1], corpus.test.stored()[1]
    if corpus.has_values:
        edges = np.quantile(_first_target(train), np.arange(1, TARGET_RANGES) / TARGET_RANGES)
        return edges.searchsorted(_first_target(train)), edges.searchsorted(_first_target(test))
    return (train, test) if train.ndim == 1 else (np.zeros(len(train), int), np.zeros(len(test), int))


def _first_target(y: Stored) -> np.ndarray:
    return y.series[0, y.starts] if isinstance(y, WindowView) else y[:, 0]


def hold_out(
    parts: Sequence[np.ndarray], groups: np.ndarray, drawn: Parts | None, share: float, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits each client's rows into its training rows and its validation rows.

    `drawn` marks those of all the clients, where that is not at random.
    """
    if not share:
        return [(rows, rows[:0]) for rows in parts]
    if drawn:
        trained, validated = drawn
        return [(rows[trained[rows]], rows[validated[rows]]) for rows in parts]
    masks = (
        validation_mask(groups[rows], share, np.random.default_rng([seed, client, *b"validation"]))
        for client, rows in enumerate(parts)
    )
    return [(rows[~mask], rows[mask]) for rows, mask in zip(parts, masks, strict=True)]


def rows_like(
    wanted: np.ndarray, rows_by_group: Sequence[np.ndarray], size: int, random: np.random.Generator
) -> np.ndarray:
    """Draws about `size` test rows whose groups have the proportions of the counts in `wanted`.

    It draws fewer if a group has too few rows to keep the proportions.
    """
    available = np.array([len(rows) for rows in rows_by_group])
    wanted = wanted * (available > 0)
    if not wanted.any():
        return np.zeros(0, int)
    shares = wanted / wanted.sum()
    possible = (available[shares > 0] / shares[shares > 0]).min()
    edges = np.floor(np.cumsum(shares) * min(size, possible) + random.random())
    counts = np.minimum(np.diff(edges, prepend=0).astype(int), available)
    drawn = [
        random.choice(rows_by_group[group], counts[group], replace=False) for group in np.flatnonzero(counts).tolist()
    ]
    return np.sort(np.concatenate(drawn))
