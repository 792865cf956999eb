"""Chooses how a table's samples are held out, when the scenario does not say.

Samples in order are split in time, unless the latest part is so unlike the rest that its score would mislead.
"""

from __future__ import annotations

from typing import Iterable, Sequence

import numpy as np

from .bad_data import BadData
from .dataset import Notes, Options
from .splitting import latest_share, rows_by_owner

_MOST_USERS = 0.75  # What this share of the users do, the data does.
_TREND = 0.8  # the correlation with time from which a target is taken to follow it
_LARGE_CLASS = 0.05  # A smaller class may be missing from the latest part by chance.
_MOST_ONE_SIDED = 0.25  # the share of the samples whose class their own user may have on one side only
_LEAST_HEALTHY = 0.6  # A machine spends at least this share of its life in its first class.
_LEAST_SAMPLES = 5
_LATEST_SHARE = 0.2
_TRENDS = "the label keeps rising or falling"
_NAME_MACHINES = "If the rows come from several machines, name their column in data.user."
_LINES = {
    "users": '  data.split = "users"    # machines that wear out: test on whole ones that were never trained on',
    "time": '  data.split = "time"     # test on the latest part all the same',
    "random": '  data.split = "random"   # the order of the rows means nothing',
}


def split_for_classes(users: np.ndarray, classes: np.ndarray, options: Options) -> str:
    """Takes samples that are in order of user and time. To detect anomalies, the classes are normal and not."""
    recordings = [classes[rows] for rows in rows_by_owner(users)]
    if not options.normal and _end_in_failure(recordings):
        return "users"
    if not _come_in_blocks(recordings):
        return "time"
    is_latest = latest_share(users, options.test, 0)[1]
    pairs = np.unique(users.astype(np.int64) * (int(classes.max()) + 1) + classes, return_inverse=True)[1]
    lacks_a_class = _one_sided_shares(classes, is_latest, options).max() >= _LARGE_CLASS
    return "blocks" if lacks_a_class or _one_sided_shares(pairs, is_latest, options).sum() > _MOST_ONE_SIDED else "time"


def _end_in_failure(recordings: Sequence[np.ndarray]) -> bool:
    """Returns whether several users spend most of their time in one class, and leave it for good for the same one."""
    changing = [each for each in recordings if each.min() < each.max()]
    if len(changing) < 2 or len({(each[0], each[-1]) for each in changing}) > 1:
        return False
    # Machines that are still running stay in the first class.
    if len(changing) < len(recordings) / 2 and any(each[0] != changing[0][0] for each in recordings):
        return False
    if any(_changes(each) >= len(np.unique(each)) for each in changing):
        return False
    return bool(np.mean(np.concatenate(changing) == changing[0][0]) > _LEAST_HEALTHY)


def _changes(classes: np.ndarray) -> int:
    return int(np.count_nonzero(classes[1:] != classes[:-1]))


def _come_in_blocks(recordings: Sequence[np.ndarray]) -> bool:
    """Returns whether the class changes less than half as often as it would if the samples were shuffled."""
    by_chance = sum(len(each) - np.square(np.bincount(each)).sum() / len(each) for each in recordings)
    return bool(sum(map(_changes, recordings)) < by_chance / 2)


def _one_sided_shares(groups: np.ndarray, is_latest: np.ndarray, options: Options) -> np.ndarray:
    """Returns each group's share of the samples, or 0 for a group that is on both sides."""
    sizes = np.bincount(groups)
    tested = np.bincount(groups[is_latest], minlength=len(sizes))
    is_one_sided = tested == 0
    if not options.normal:  # Anomalies are never trained on in any case.
        is_one_sided |= tested == sizes
    return sizes * is_one_sided / len(groups)


def split_for_targets(users: np.ndarray, targets: np.ndarray, notes: Notes, has_test_files: bool) -> str:
    """Takes samples that are in order of user and time. Raises BadData if they cannot show which split is meant."""
    columns = _changing_targets(users, targets)
    if any(len(column) > 1 and _most(map(_counts_down, column)) for column in columns):
        return "users"
    trending = [column for column in columns if _follow_time(column)]
    if has_test_files or not trending:
        return "time"
    problem = f"{_TRENDS}, so the latest part holds only its highest or lowest values"
    if any(map(_end_alike, trending)):
        raise BadData(problem, _offer("users", "time"))
    has_one_user = users.min() == users.max()
    if has_one_user and any(_counts_down_to_zero(column[0]) for column in trending):
        raise BadData(problem, f"{_NAME_MACHINES}\n{_offer('time', 'random')}")
    otherwise = f'"random". {_NAME_MACHINES}' if has_one_user else '"users" or "random".'
    notes.warn(
        f"The test data is the latest part, and {_TRENDS}, so the score is for values beyond those that were trained "
        f'on. Set data.split to "time" if you mean that, or else to {otherwise}'
    )
    return "time"


def are_countdowns(users: np.ndarray, targets: np.ndarray) -> bool:
    """Returns whether several users' targets count in equal steps, as remaining lives do. The rows have no times."""

    def is_steady(values: np.ndarray) -> bool:
        steps = np.diff(values)
        return _counts_down(values) and bool(np.allclose(steps[steps < 0], steps.min())) and steps[-1] < 0

    if users.min() == users.max():
        return False
    columns = [column for column in _changing_targets(users, targets) if len(column) > 1]
    return any(_most(map(is_steady, column)) or _count_out_lives(column) for column in columns)


def _count_out_lives(recordings: Sequence[np.ndarray]) -> bool:
    """Returns whether recordings of different lengths hold each value of a count once, in any order, up to a cap."""

    def is_a_count(values: np.ndarray) -> bool:
        steps = np.trim_zeros(np.diff(np.sort(values)))
        return len(steps) >= _LEAST_SAMPLES and bool(np.allclose(steps, steps[0], atol=0))

    return _differ_in_length(recordings) and _most(map(is_a_count, recordings))


def _changing_targets(users: np.ndarray, targets: np.ndarray) -> list[list[np.ndarray]]:
    """Returns, for each target, the values of each user in whom it changes. A healthy machine's may not."""
    recordings = [targets[rows] for rows in rows_by_owner(users) if len(rows) >= _LEAST_SAMPLES]
    columns = ([each[:, column] for each in recordings] for column in range(targets.shape[1]))
    return [[values for values in column if values.min() < values.max()] for column in columns]


def _most(findings: Iterable[bool]) -> bool:
    found = list(findings)
    return bool(found) and sum(found) >= _MOST_USERS * len(found)


def _counts_down(values: np.ndarray) -> bool:
    return bool(values[-1] < values[0] and (np.diff(values) <= 0).all())


def _counts_down_to_zero(values: np.ndarray) -> bool:
    return _counts_down(values) and bool(0 <= values[-1] <= values[0] / 10)


def _follow_time(recordings: Sequence[np.ndarray]) -> bool:
    """Returns whether most of the recordings rise, or most of them fall."""
    return _most(map(_rises, recordings)) or _most(_rises(-each) for each in recordings)


def _rises(values: np.ndarray) -> bool:
    """Returns whether the values rise throughout, or end above all that came before, as wear that sets in late does."""
    latest = round(_LATEST_SHARE * len(values))
    if latest >= _LEAST_SAMPLES and np.median(values[-latest:]) > values[:-latest].max():
        return True
    return bool(np.corrcoef(np.arange(len(values)), values)[0, 1] > _TREND)


def _end_alike(recordings: Sequence[np.ndarray]) -> bool:
    """Returns whether recordings of different lengths end at about one value, as machines fail at about one wear."""
    change = np.mean([abs(each[-1] - each[0]) for each in recordings])
    return _differ_in_length(recordings) and bool(np.std([each[-1] for each in recordings]) < change / 8)


def _differ_in_length(recordings: Sequence[np.ndarray]) -> bool:
    return min(map(len, recordings)) < 0.9 * max(map(len, recordings))


def _offer(*splits: str) -> str:
    lines = "\n".join(_LINES[split] for split in splits)
    return f'Add one of these lines, to say what to test on:\n{lines}\nInside a [data] table, leave "data." out of it.'
