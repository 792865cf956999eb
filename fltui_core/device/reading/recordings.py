"""Holds out a part of each recording, so that the rest gives none of its answers away.

The same rule first draws the test data from all the samples, and then the validation data from the others.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Tuple

import numpy as np

from .splitting import latest_share, rows_by_owner, whole_users

Parts = Tuple[np.ndarray, np.ndarray]  # masks of the samples to train on, and of those that are held out


@dataclass(frozen=True)
class Recordings:
    """Samples that are in time order within each recording. The latest are held out."""

    owners: np.ndarray  # the recording of each sample
    gap: int = 0  # Two samples share no reading if at least this many lie between them.

    def hold_out(self, share: float) -> Parts:
        return latest_share(self.owners, share, self.gap)


class _WindowRecordings(Recordings):
    def __init__(self, owners: np.ndarray, starts: np.ndarray, length: int, gap: int = 0) -> None:
        super().__init__(owners, gap)
        self._starts = starts  # They rise, and count the rows of all the recordings together.
        self._length = length

    def _around(self, held_out: np.ndarray) -> Parts:
        """Trains on the windows that share no row with one that is held out."""
        held = self._starts[held_out]
        before = held.searchsorted(self._starts - self._length, "right")
        return before == held.searchsorted(self._starts + self._length), held_out


class Blocks(_WindowRecordings):
    """Recordings whose classes come in blocks. The latest samples of each class are held out."""

    def __init__(self, owners: np.ndarray, starts: np.ndarray, length: int, classes: np.ndarray) -> None:
        super().__init__(owners, starts, length)
        self._classes = classes

    def hold_out(self, share: float) -> Parts:
        blocks = self.owners.astype(np.int64) * (int(self._classes.max()) + 1) + self._classes
        trained, held_out = self._around(latest_share(blocks, share, 0)[1])
        # A block so short that all its other windows would overlap held-out ones is kept for training.
        return self._around(held_out & np.isin(blocks, blocks[trained]))


class Lives(_WindowRecordings):
    """Recordings whose end is unlike the rest. Each gives up one stretch, and together those cover every age."""

    def hold_out(self, share: float) -> Parts:
        held_out = np.zeros(len(self.owners), bool)
        recordings = rows_by_owner(self.owners)
        # Boards that hold one recording each must not all choose the same place.
        random = np.random.default_rng(len(self.owners))
        places = (random.permutation(len(recordings)) + random.random()) / len(recordings)
        for rows, place in zip(recordings, places):
            count = min(round(share * len(rows)), len(rows) - 3 * self.gap - 1)
            held_out[np.roll(rows, -int(place * len(rows)))[: max(count, 0)]] = True
        return self._around(held_out)


class Forecasts(_WindowRecordings):
    """Recordings that are cut at a row. Each sample's targets lie on one side, and only its window may reach back."""

    def __init__(self, owners: np.ndarray, starts: np.ndarray, length: int, horizon: int) -> None:
        super().__init__(owners, starts, length)
        self._horizon = horizon

    def hold_out(self, share: float) -> Parts:
        trained = np.ones(len(self.owners), bool)
        held_out = np.zeros(len(self.owners), bool)
        for rows in rows_by_owner(self.owners):
            first_targets = self._starts[rows] + self._length
            end = int(first_targets[-1]) + self._horizon
            cut = end - round(share * (end - int(self._starts[rows[0]])))
            is_earlier = first_targets + self._horizon <= cut
            is_later = first_targets >= cut
            if is_earlier.any() and is_later.any():
                trained[rows] = is_earlier
                held_out[rows] = is_later
        return trained, held_out


def validation_parts(
    share: float, recordings: Recordings | None, users: np.ndarray | None, classes: np.ndarray | None
) -> Parts | None:
    """Holds out whole `users`, if several are given, or else a part of each recording. Returns None for neither."""
    if share and users is not None and users.min() < users.max():
        held_out = whole_users(users, classes, share)
        return ~held_out, held_out
    return recordings.hold_out(share) if recordings else None
