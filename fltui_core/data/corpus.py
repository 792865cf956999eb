"""A dataset in memory, before it is dealt to clients."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fltui_core.device.link.shards import digest
from fltui_core.device.reading.dataset import Dataset, InputColumn, Notes, Windows
from fltui_core.device.reading.recordings import Recordings
from fltui_core.device.reading.splitting import rows_by_owner
from fltui_core.device.windows import joined, may_hold_windows, packed

__all__ = ["Corpus", "Recordings", "Samples", "Users", "corpus_of"]


@may_hold_windows
@dataclass(frozen=True)
class Samples:
    """Inputs and targets, in the forms that docs/reference/data.md lists for each kind of dataset."""

    x: np.ndarray
    y: np.ndarray

    def stored(self) -> tuple[Any, Any]:
        """Returns `x` and `y` without copying. Windows that overlap, and a forecast's targets, are a WindowView."""
        return vars(self)["x"], vars(self)["y"]

    def packed(self) -> dict[str, np.ndarray]:
        """Returns the samples as they travel to a worker or a board."""
        return packed(vars(self))

    def __len__(self) -> int:
        return len(self.stored()[0])

    def take(self, rows: np.ndarray) -> "Samples":
        x, y = self.stored()
        return Samples(x[rows], y[rows])

    @staticmethod
    def join(parts: Sequence["Samples"]) -> "Samples":
        x: Any = joined([part.stored()[0] for part in parts])
        y: Any = joined([part.stored()[1] for part in parts])
        return Samples(x, y)


@dataclass(frozen=True)
class Users:
    """The user of each training row, and each user's own test data."""

    train: np.ndarray
    held_out: dict[int, Samples]
    names: list[str] = field(default_factory=list)  # by number, where the numbers are not the names
    total: int | None = None  # how many the dataset has, if only some were read

    def name_of(self, user: int) -> str:
        return self.names[user] if self.names else str(user)


@dataclass(frozen=True)
class Corpus:
    train: Samples
    test: Samples
    class_names: list[str]  # or the names of real-valued targets
    vocabulary: int | None = None
    users: Users | None = None
    sampled: bool = False  # Its users were drawn, by the seed, from a dataset too large to read.
    recordings: Recordings | None = None
    # These say how the user's own data was read. `Dataset` describes them.
    columns: list[InputColumn] = field(default_factory=list)
    shifts: dict[int, tuple[float, float]] = field(default_factory=dict)
    windows: Windows | None = None
    split: str = ""
    time_format: str | None = None
    pixel_scale: float | None = None
    sound: dict[str, int] | None = None
    words: list[str] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)

    @property
    def has_values(self) -> bool:
        """Returns whether the targets are real numbers."""
        return bool(self.train.stored()[1].dtype.kind == "f")

    @cached_property
    def digests(self) -> dict[str, str]:
        """Returns hashes of all the content.

        Users that were drawn by the seed are hashed separately, so that the other hash is the same for every seed.
        """
        fixed = dict(zip(("x_test", "y_test"), self.test.stored(), strict=True))
        fixed["classes"] = np.frombuffer("\0".join(self.class_names).encode(errors="backslashreplace"), np.uint8)
        dealt = dict(vars(self.train))
        if self.users:
            dealt["users"] = self.users.train
            for user, samples in self.users.held_out.items():
                dealt |= {f"{name}_{user}": values for name, values in vars(samples).items()}
        return {"data": digest(fixed), "users": digest(dealt)} if self.sampled else {"data": digest(fixed | dealt)}


def corpus_of(dataset: Dataset) -> Corpus:
    """Returns the user's own data as a corpus."""
    arrays = dataset.arrays
    train, test = (Samples(arrays[f"x_{part}"], arrays[f"y_{part}"]) for part in ("train", "test"))
    users = Users(arrays["user_train"], _test_data_by_user(dataset, test), dataset.users) if dataset.users else None
    return Corpus(
        train,
        test,
        dataset.names,
        vocabulary=len(dataset.names) if dataset.kind == "next-word" else None,
        users=users,
        recordings=dataset.recordings,
        columns=dataset.columns,
        shifts=dataset.shifts,
        windows=dataset.windows,
        split=dataset.split,
        time_format=dataset.time_format,
        pixel_scale=dataset.pixel_scale,
        sound=dataset.sound,
        words=dataset.words,
        notes=dataset.notes,
    )


def _test_data_by_user(dataset: Dataset, test: Samples) -> dict[int, Samples]:
    by_user = dict.fromkeys(range(len(dataset.users)), test.take(np.arange(0)))
    owners = dataset.arrays.get("user_test")
    if owners is not None:
        by_user |= {int(owners[rows[0]]): test.take(rows) for rows in rows_by_owner(owners)}
    return by_user
