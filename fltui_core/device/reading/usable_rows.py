"""Finds the rows of a table that can be used, puts them in order, and says where each sample begins among them."""

from __future__ import annotations

from typing import Mapping

import numpy as np

from . import ordering, splitting
from .bad_data import BadData
from .columns import NumberColumn, WordColumn
from .dataset import Notes, Options
from .pauses import after_pauses
from .phrases import counted
from .scanning import Scan
from .times import TimeColumns

Columns = Mapping[str, "NumberColumn | WordColumn"]


class UsableRows:
    """Leaves out the rows that lack something, or refuses them, as data.missing says."""

    def __init__(self, scan: Scan, options: Options, notes: Notes, users: np.ndarray) -> None:
        self._scan = scan
        self._options = options
        self._notes = notes
        self._length = options.window or 1
        self._span = self._length + options.horizon
        self._files = scan.by_file(np.arange(len(scan.files), dtype=np.min_scalar_type(len(scan.files))))
        self._groups = self._groups_of(users)

    def _groups_of(self, users: np.ndarray) -> np.ndarray:
        """Numbers the rows that go together: a user's training rows, its test rows, or a file with its own label."""
        files = self._scan.files
        kinds = [
            (file.split not in (None, "train"), file.label or "", place if file.label else 0)
            for place, file in enumerate(files)
        ]
        ranks = {kind: rank for rank, kind in enumerate(sorted(set(kinds)))}
        if len(ranks) == 1:
            return users
        return users.astype(np.int64) * len(ranks) + self._scan.by_file([ranks[kind] for kind in kinds])

    def samples(self, inputs: Columns, labels: Columns) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rows that can be used, in order, and the place among them at which each sample begins."""
        scan = self._scan
        unusable = np.zeros(len(scan.lines), bool)
        for name, column in scan.users.items():
            self._leave_out_missing(name, column.is_missing(), unusable)
        if scan.time:
            self._leave_out_missing("' or '".join(scan.time_headings), scan.time.is_missing(), unusable)
        rows, begins = self._in_order(unusable)
        if self._options.missing != "fill":
            for name, learnt in inputs.items():
                self._leave_out_missing(name, learnt.is_missing(), unusable)
        # A row without a label still gives its readings to the windows that end after it.
        unlabelled = unusable.copy() if self._span > 1 else unusable
        for name, label in labels.items():
            self._leave_out_missing(name, label.is_missing(), unlabelled, is_quiet=self._span > 1)

        is_usable = ~unusable[rows]
        begins[1:] |= ~is_usable[:-1]
        rows = rows[is_usable]
        if self._span == self._options.step == 1:
            starts = np.arange(len(rows), dtype=np.int32)
        else:
            starts = splitting.window_starts(begins[is_usable], self._span, self._options.step).astype(np.int32)
            # A forecast needs its targets, and also the window's last value, which it is compared with repeating.
            lacking = np.flatnonzero(unlabelled[rows]).astype(np.int32)
            first_needed = starts + self._length - 1
            starts = starts[lacking.searchsorted(first_needed) == lacking.searchsorted(starts + self._span)]
        if not len(starts):
            raise self._no_samples(len(rows))
        return rows, starts

    def _no_samples(self, rows: int) -> BadData:
        if rows:
            problem = f"no user has {self._span:,} complete rows in a row"
            fix = "Lower data.window or data.horizon." if self._options.horizon else "Lower data.window."
            if not self._notes.pauses:
                return BadData(problem, fix)
            return BadData(
                f"{problem} between pauses in the recording",
                f"{fix} If windows should span the pauses, keep the rows in order, and move the time's column from "
                "data.time to data.drop.",
            )
        worst = max((entry for entry in self._notes.left_out if entry.what == "rows"), key=lambda entry: entry.count)
        return BadData(
            f"every row has a missing value; in {worst.count:,}, {worst.reason}", 'Try data.missing = "fill".'
        )

    def _leave_out_missing(
        self, name: str, is_missing: np.ndarray, unusable: np.ndarray, is_quiet: bool = False
    ) -> None:
        if not is_missing.any():
            return
        if self._options.missing in (None, "refuse"):
            count = counted(int(is_missing.sum()), "rows")
            raise self._scan.error(
                int(is_missing.argmax()),
                f"'{name}' is blank or missing ({count} in all)",
                'Set data.missing to "drop" or "fill". To say which values are missing, set data.missing_values.',
            )
        newly = is_missing & ~unusable
        if not is_quiet:
            self._notes.leave_out("rows", self._scan.places(newly), f"'{name}' is missing", newly.sum())
        unusable |= newly

    def _in_order(self, unusable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._options.is_ordered or unusable.all():
            rows = np.flatnonzero(~unusable).astype(np.int32)
            return rows, np.zeros(len(rows), bool)
        return ordered_rows(~unusable, self._groups, self._files, self._scan.time, self._span > 1, self._notes)[:2]


def ordered_rows(
    is_placed: np.ndarray,
    groups: np.ndarray,
    files: np.ndarray,
    time: TimeColumns | None,
    has_windows: bool,
    notes: Notes,
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Returns the marked rows in order of group and time, a mask of those that begin a stretch, and their times."""
    rows = np.flatnonzero(is_placed).astype(np.int32)
    groups = groups[rows]
    times = [keys[is_placed[~time.is_missing()]] for keys in time.sort_keys()] if time else []
    order = ordering.in_order(groups, files[rows], times, has_windows)
    if time and time.is_time_of_day and (order != np.argsort(groups, kind="stable")).any():
        fix = 'Name the date\'s column too, as in data.time = ["date", "time"].'
        raise BadData("data.time holds times of day that go backwards, so the order of the days is not known", fix)
    rows = rows[order]
    groups = groups[order]
    times = [keys[order] for keys in times]
    del order
    begins = ordering.recording_starts(groups, files[rows], times)
    if times and has_windows:
        _warn_of_repeats(times, begins, notes)
        follows_a_pause = after_pauses(times, begins)
        notes.pauses = int(follows_a_pause.sum())
        begins |= follows_a_pause
    return rows, begins, times


def _warn_of_repeats(times: list[np.ndarray], begins: np.ndarray, notes: Notes) -> None:
    repeats = np.logical_and.reduce([~begins[1:], *(keys[1:] == keys[:-1] for keys in times)])
    if repeats.sum() > 0.1 * len(repeats):
        notes.warn(
            f"{int(repeats.sum()):,} rows have the same time as the row before, and keep the file's order. "
            "If they come from different devices, windows will mix them: name the devices in data.user."
        )
