"""A dataset in memory, before it is dealt to clients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fltui_core.device.shards import digest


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
class Recordings:
    """Says that the training rows are in time order within each recording."""

    train: np.ndarray  # the recording of each training row
    gap: int = 0  # how many rows must lie between two, for them to share no reading


@dataclass(frozen=True)
class Corpus:
    train: Samples
    test: Samples
    class_names: list[str]  # or the names of real-valued targets
    vocabulary: int | None = None
    users: Users | None = None
    sampled: bool = False  # Its users were drawn, by the seed, from a dataset too large to read.
    recordings: Recordings | None = None

    @property
    def has_values(self) -> bool:
        """Whether its targets are real numbers."""
        return self.train.y.dtype.kind == "f"

    @cached_property
    def digests(self) -> dict[str, str]:
        """Hashes of all its content. Users that the seed drew are hashed apart, so that seeds share the rest."""
        fixed = {"x_test": self.test.x, "y_test": self.test.y}
        fixed["classes"] = np.frombuffer("\0".join(self.class_names).encode(errors="backslashreplace"), np.uint8)
        dealt = {"x": self.train.x, "y": self.train.y}
        if self.users:
            dealt["users"] = self.users.train
            for user, samples in self.users.held_out.items():
                dealt |= {f"x_{user}": samples.x, f"y_{user}": samples.y}
        return {"data": digest(fixed), "users": digest(dealt)} if self.sampled else {"data": digest(fixed | dealt)}
