"""Chooses the samples to hold out, at random, in time or by user, and cuts ordered rows into windows."""

from __future__ import annotations

import numpy as np

from .bad_data import BadData
from .dataset import Options


def held_out(options: Options, users: np.ndarray | None, classes: np.ndarray | None) -> np.ndarray:
    """Marks the test samples as data.split says, among samples that share no reading.

    It is given each sample's user, its class, or both. In time, the latest samples are those that come last.
    """
    if options.split == "users":
        return whole_users(users, classes, options.test)
    groups = classes if users is None else users
    assert groups is not None
    if options.split == "time":
        return latest_share(np.zeros(len(groups), np.uint8) if users is None else users, options.test, 0)[1]
    return random_share(groups, options.test)


def rows_by_owner(owners: np.ndarray) -> list[np.ndarray]:
    """Returns the rows of each distinct owner, with the owners in sorted order."""
    rows = np.argsort(owners, kind="stable")
    in_order = owners[rows]
    return np.split(rows, np.flatnonzero(in_order[1:] != in_order[:-1]) + 1)


def random_share(groups: np.ndarray, share: float) -> np.ndarray:
    """Marks a share of each group's rows, and always leaves one. Every seed gets the same rows."""
    random = np.random.default_rng(0)
    marked = np.zeros(len(groups), bool)
    for rows in rows_by_owner(groups):
        marked[random.permutation(rows)[: min(len(rows) - 1, round(share * len(rows)))]] = True
    return marked


def whole_users(users: np.ndarray | None, classes: np.ndarray | None, share: float) -> np.ndarray:
    """Marks the samples of a share of the users: at least one of them, and never all. Every seed gets the same."""
    rows_by_user = [] if users is None else rows_by_owner(users)
    if users is None or len(rows_by_user) < 2:
        raise BadData(
            'data.split = "users" holds out whole users, and this data does not have two',
            "Say whose each sample is, with data.user or with {user} in the path. If each board holds one user, "
            "put the other users' files on the boards and name them in data.test.",
        )
    order = np.random.default_rng(0).permutation(len(rows_by_user))
    if classes is not None:  # The users are drawn evenly over their rarest classes, so that both sides have those.
        sizes = np.bincount(classes)
        rarest = np.array([classes[rows[sizes[classes[rows]].argmin()]] for rows in rows_by_user])
        order = order[np.argsort(rarest[order], kind="stable")]
    count = min(max(1, round(share * len(order))), len(order) - 1)
    marked = np.zeros(len(users), bool)
    for user in order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]:
        marked[rows_by_user[user]] = True
    return marked


def latest_share(recordings: np.ndarray, share: float, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """Marks the samples to train on, and the last `share` of each recording. The `gap` between them is in neither."""
    earlier = np.ones(len(recordings), bool)
    latest = np.zeros(len(recordings), bool)
    for rows in rows_by_owner(recordings):
        count = min(round(share * len(rows)), len(rows) - gap - 1)
        if count > 0:
            latest[rows[-count:]] = True
            earlier[rows[-count - gap :]] = False
    return earlier, latest


def window_starts(begins: np.ndarray, length: int, stride: int) -> np.ndarray:
    """Returns the first row of each window. No window reaches across a row that `begins` a new stretch."""
    firsts = np.flatnonzero(begins)
    counts = np.maximum((np.diff(firsts, append=len(begins)) - length) // stride + 1, 0)
    starts = np.arange(counts.sum()) * stride
    starts += np.repeat(firsts - (np.cumsum(counts) - counts) * stride, counts)
    return starts


def rows_covered(starts: np.ndarray, length: int) -> int:
    """Returns how many rows lie in at least one of the windows that begin at `starts`."""
    if length == 1 or not len(starts):
        return len(starts)
    return int(np.minimum(np.diff(np.sort(starts)), length).sum()) + length
