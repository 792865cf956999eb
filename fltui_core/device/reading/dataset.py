"""What a reader is asked for, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Sequence

import numpy as np

from .label_twins import Tally

# Raise it whenever the same files and settings would give other samples, so that a resume can say why it is refused.
READING_VERSION = 3
MAX_CLASSES = 100_000
MAX_LISTED = 1000  # Beyond this many, the things that are left out for one reason are only counted.


@dataclass(frozen=True)
class Options:
    """The scenario's [data] keys that decide how data is read. docs/guides/own-data.md describes them."""

    reads: str | None = None  # how the task reads labels; without it, the labels decide
    kind: str | None = None
    test: float = 0.2
    test_files: str | None = None  # data.test, where it is a path or a pattern
    split: str | None = None
    normal: Sequence[str] = ()
    size: int = 32
    duration: float | None = None
    sample_rate: int | None = None
    label: Sequence[str] = ()
    user: str | None = None
    text: str | None = None
    columns: Sequence[str] | None = None
    inputs: Sequence[str] | None = None
    drop: Sequence[str] = ()
    categories: Sequence[str] = ()
    missing: str | None = None
    missing_values: Sequence[str | float] | None = None
    real_values: Sequence[float] = ()
    time: Sequence[str] = ()
    time_format: str | None = None
    window: int | None = None
    stride: int | None = None
    horizon: int = 0
    on_board: bool = False  # The data is one board's part of the whole.

    @property
    def label_columns(self) -> Sequence[str]:
        return self.label or ("label",)

    @property
    def is_ordered(self) -> bool:
        return bool(self.time or self.window or self.split == "time")

    @property
    def step(self) -> int:
        """Returns the rows from the start of one sample to the start of the next."""
        return self.stride or (1 if self.horizon else self.window or 1)


@dataclass(frozen=True)
class LeftOut:
    """Parts of the data that are not used, all for one reason."""

    what: str  # rows, samples, lines, columns, files, sheets or users
    count: int
    reason: str
    which: list[str] = field(default_factory=list)  # their names, or the ranges of their lines

    def without_names(self) -> LeftOut:
        """Returns the entry without the names of users, files and sheets. Headings may be told."""
        return self if self.what == "columns" else replace(self, which=[])


@dataclass
class Notes:
    """What a user should be told about the reading.

    Warnings and reasons leave the boards and end up in reports, so they quote no cell and name no user or file. Such
    details go in `examples` and in `LeftOut.which`, which only the terminal of the machine with the data shows.
    """

    left_out: list[LeftOut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    examples: dict[str, str] = field(default_factory=dict)  # by warning
    test_files: list[str] = field(default_factory=list)  # the tables that are the test set
    pauses: int = 0  # in the recordings; no window spans one
    leaks: dict[str, str] = field(default_factory=dict)  # the reason for each column that would give the answer away
    tallies: dict[str, list[Tally]] = field(default_factory=dict)  # of the columns that may determine a board's labels

    def warn(self, warning: str, example: str = "") -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
        if example:
            self.examples.setdefault(warning, example)

    def leave_out(self, what: str, which: Sequence[str], reason: str, count: int | None = None) -> None:
        count = len(which) if count is None else int(count)
        if count:
            self.left_out.append(LeftOut(what, count, reason, list(which[:MAX_LISTED])))

    def leave_out_leak(self, heading: str, reason: str) -> None:
        self.leaks[heading] = reason
        self.leave_out("columns", [heading], reason)
        self.warn(
            f"'{heading}' is left out: {reason}, so it could give the answer away. "
            "To learn from it all the same, list it in data.inputs with the other inputs."
        )


@dataclass(frozen=True)
class InputColumn:
    """A column of a table that is learnt from. It is one input, or one input for each of its categories."""

    name: str
    categories: list[str] | None = None
    unit: str = ""  # the text beside every number, such as "%"

    @property
    def inputs(self) -> list[str]:
        return [self.name] if self.categories is None else [f"{self.name}={word}" for word in self.categories]


@dataclass(frozen=True)
class Windows:
    """Where each training sample begins, among the rows of a table that have been put in order of user and time."""

    length: int  # the rows of a sample, with those that it forecasts
    train: np.ndarray


def gap_between(length: int, stride: int) -> int:
    """Returns how many windows must lie between two others for those to share no row."""
    return (length - 1) // stride


@dataclass
class Dataset:
    """Data that has been read, checked and split. Inputs that are to be filled are NaN."""

    kind: str
    # x_train, y_train, x_test and y_test; perhaps user_train and user_test. Windows that overlap are a WindowView.
    arrays: dict[str, Any]
    names: list[str]  # of the classes that the labels number, or of the real-valued targets
    users: list[str] = field(default_factory=list)  # the names of the users that the arrays number
    columns: list[InputColumn] = field(default_factory=list)
    rare: set[tuple[str, str]] = field(default_factory=set)  # the columns and names of categories with very few rows
    # A channel that single precision cannot hold is stored as (value - origin) / unit. These are by channel number.
    shifts: dict[int, tuple[float, float]] = field(default_factory=dict)
    windows: Windows | None = None  # It is set if the samples are in time order, also when each is a single row.
    # How samples are held out: "random", "time", "blocks" or "users". It is empty if the source has its own test set
    # and the scenario does not say.
    split: str = ""
    recordings: Any = None  # the `Recordings` that hold out validation data, if that is not at random
    time_format: str | None = None  # the order of day and month that the rows showed
    pixel_scale: float | None = None  # what the values of floating-point images were multiplied by
    sound: dict[str, int] | None = None  # the `rate` and the `samples` that each recording was brought to
    words: list[str] = field(default_factory=list)  # the vocabulary of texts, in the order of their numbers
    notes: Notes = field(default_factory=Notes)


def input_names(columns: Sequence[InputColumn]) -> list[str]:
    return [name for column in columns for name in column.inputs]
