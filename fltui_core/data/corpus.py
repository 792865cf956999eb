"""A dataset in memory, before it is dealt to clients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

UNKNOWN_WORD = 1  # In every vocabulary, after the padding.


@dataclass(frozen=True)
class Samples:
    """Inputs and targets, in the forms that docs/data.md lists for each kind of dataset."""

    x: np.ndarray
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(self.x[rows], self.y[rows])

    @staticmethod
    def join(parts: Sequence["Samples"]) -> "Samples":
        return Samples(np.concatenate([part.x for part in parts]), np.concatenate([part.y for part in parts]))


@dataclass(frozen=True)
class Users:
    """The user of each training row, and each user's own test data."""

    train: np.ndarray
    held_out: dict[int, Samples]


@dataclass(frozen=True)
class Corpus:
    train: Samples
    test: Samples
    class_names: list[str]
    vocabulary: int | None = None
    users: Users | None = None
