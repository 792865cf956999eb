"""Splits a table's samples into training and test data, as data.split says or as the data shows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from . import split_choice, splitting
from .bad_data import BadData
from .dataset import Notes, Options, gap_between
from .recordings import Blocks, Forecasts, Lives, Recordings


class TableSplit:
    """Takes, for each sample, its user, its first row, and its class or its targets. `name` is the split that it uses.

    `blocks` numbers the samples' labels where the files' paths give them, so that each file is a block.
    """

    def __init__(
        self,
        options: Options,
        notes: Notes,
        users: np.ndarray,
        starts: np.ndarray,
        y: np.ndarray,
        blocks: np.ndarray | None,
    ) -> None:
        self._options = options
        self._notes = notes
        self._users = users
        self._starts = starts
        self._y = y
        self._classes = y if y.ndim == 1 else None
        self._blocks = self._classes if blocks is None else blocks
        self._length = options.window or 1
        self._gap = gap_between(self._length, options.step)
        if blocks is not None and options.is_ordered and options.split in (None, "time") and not options.horizon:
            self.name = "blocks"
        else:
            self.name = options.split or self._default(y)
        if self.name == "random" and self._gap:
            notes.warn(
                "The split is at random and the windows overlap, so held-out windows share readings with training "
                'ones and the score is too good. Set data.split to "time" or "users", or raise data.stride.'
            )

    def _default(self, y: np.ndarray) -> str:
        options = self._options
        if options.horizon:
            return "time"
        if not options.is_ordered:
            return "users" if y.ndim == 2 and split_choice.are_countdowns(self._users, y) else "random"
        if y.ndim == 1:
            return split_choice.split_for_classes(self._users, y, options)
        return split_choice.split_for_targets(self._users, y, self._notes, bool(self._notes.test_files))

    def parts(self, has_users: bool) -> tuple[np.ndarray, np.ndarray]:
        """Marks the training samples and the test samples."""
        options = self._options
        if self.name in ("time", "blocks"):
            recordings = self.recordings(slice(None))
            assert recordings
            train, test = recordings.hold_out(options.test)
        else:
            users = self._users if has_users or self._classes is None else None
            classes = self._target_changes() if self.name == "users" and self._classes is None else self._classes
            test = splitting.held_out(replace(options, split=self.name), users, classes)
            train = ~test
        if not (train.any() and test.any()):
            raise BadData("has too few samples of each class or user to hold any out for testing", self._fix(has_users))
        return train, test

    def _target_changes(self) -> np.ndarray:
        """Gives 1 to the samples of users whose target changes, so that not only healthy machines are tested on."""
        changes = np.zeros(len(self._y), np.uint8)
        for rows in splitting.rows_by_owner(self._users):
            changes[rows] = np.ptp(self._y[rows], axis=0).any()
        return changes

    def _fix(self, has_users: bool) -> str:
        if self._options.horizon:
            return "The share in data.test must hold a whole horizon. Raise it, or lower data.horizon or data.window."
        if self._options.window:
            return "Lower data.window or data.stride."
        if self._classes is not None and not has_users:
            return 'If its labels are amounts, set data.task = "regression".'
        return ""

    def recordings(self, chosen: np.ndarray | slice) -> Recordings | None:
        """Returns the rule by which a part of these samples is held out, or None if that is at random.

        Under a split by users, it serves where each user must train, and so cannot be held out for validation.
        """
        options = self._options
        if self.name == "random" or not options.is_ordered:
            return None
        users = self._users[chosen]
        starts = self._starts[chosen]
        if options.horizon:
            return Forecasts(users, starts, self._length, options.horizon)
        if self.name == "time":
            return Recordings(users, self._gap)
        if self._blocks is None:
            return Lives(users, starts, self._length, self._gap)
        return Blocks(users, starts, self._length, self._blocks[chosen])
