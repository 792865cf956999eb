"""Finds the pauses in recordings, which no window may span."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import pandas as pd

PAUSE_STEPS = 5  # A longer step than this many usual ones is a pause. A weekend among working days is none.
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_FORMAT_FOR_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def after_pauses(times: Sequence[np.ndarray], begins: np.ndarray) -> np.ndarray:
    """Marks the rows that follow a pause. The rows are in order, and `begins` marks the first of each recording."""
    steps = np.diff(_on_one_scale(times))
    steps[begins[1:]] = 0
    marked = np.zeros(len(begins), bool)
    firsts = np.flatnonzero(begins)
    for first, end in zip(firsts, [*firsts[1:], len(begins)]):
        own = steps[first : end - 1]
        forward = own[own > 0]
        if len(forward):
            # The upper quartile is the usual step. By the median, readings at irregular times would often pause.
            place = 3 * (len(forward) - 1) // 4
            marked[first + 1 : end] = own > PAUSE_STEPS * np.partition(forward, place)[place]
    return marked


def _on_one_scale(times: Sequence[np.ndarray]) -> np.ndarray:
    """Returns one number for each row, such that equal differences are equal lengths of time."""
    dates = _as_dates(times)
    if dates is not None and dates.notna().all():
        return dates.to_numpy("datetime64[us]").view(np.int64)
    total = times[0]
    for part in times[1:]:  # Each column counts within the one before it, as an hour does within a day.
        values = np.unique(part)
        step = np.diff(values).min() if len(values) > 1 else 1
        total = (total - total.min()) * float(values[-1] - values[0] + step) + (part - values[0])
    return total


def _as_dates(times: Sequence[np.ndarray]) -> pd.Series | None:
    """Reads numbers that may spell dates. As plain numbers, they would jump at the end of each month."""
    if not 1900 <= int(str(int(abs(times[0][0])))[:4]) <= 2100:
        return None
    if len(times) > 2:
        return pd.to_datetime(pd.DataFrame(dict(zip(_CALENDAR, times))), errors="coerce")
    form = _FORMAT_FOR_DIGITS.get(len(str(times[0][0])))
    if len(times) > 1 or times[0].dtype.kind != "i" or not form:
        return None
    return pd.to_datetime(pd.Series(times[0]).astype(str), format=form, errors="coerce")
