"""Puts a table's rows in order of user and time, and finds where each recording begins.

Each function takes, for each row, the number of its user, the number of its file, and the keys of its time.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np


def in_order(users: np.ndarray, files: np.ndarray, times: Sequence[np.ndarray], has_windows: bool) -> np.ndarray:
    """Returns the rows by user and time. For windows, files that each have a clock of their own are not mixed."""
    order = np.lexsort([*times[::-1], users])
    if not (has_windows and times):
        return order
    is_new_user = _changes(users[order])
    is_new_file = _changes(files[order]) & ~is_new_user
    if not is_new_file.any():
        return order
    counts_from_zero = times[0].min() <= times[0].max() - times[0].min()
    if not (counts_from_zero or (is_new_file & ~_goes_on([keys[order] for keys in times])).any()):
        return order
    recordings = users[order].astype(np.int64) * (int(files.max()) + 1) + files[order]
    _, firsts, which = np.unique(recordings, return_index=True, return_inverse=True)
    return order[np.argsort(firsts[which], kind="stable")]


def recording_starts(users: np.ndarray, files: np.ndarray, times: Sequence[np.ndarray]) -> np.ndarray:
    """Marks the first row of each user, and of each file whose times do not go on from those of the file before it."""
    is_new_file = _changes(files)
    if times:
        is_new_file &= ~_goes_on(times)
    return _changes(users) | is_new_file


def _changes(keys: np.ndarray) -> np.ndarray:
    changes = np.ones(len(keys), bool)
    changes[1:] = keys[1:] != keys[:-1]
    return changes


def _goes_on(times: Sequence[np.ndarray]) -> np.ndarray:
    """Marks the rows whose time is later than that of the row before."""
    is_later = np.zeros(len(times[0]), bool)
    for keys in times[::-1]:
        is_later[1:] = (keys[1:] > keys[:-1]) | ((keys[1:] == keys[:-1]) & is_later[1:])
    return is_later
