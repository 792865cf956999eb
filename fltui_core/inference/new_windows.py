"""Cuts new tables into windows. The readings wait in a temporary file while the rows are put in order."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO

import numpy as np

from fltui_core.device.reading import ordering, splitting
from fltui_core.device.reading.bad_data import BadData
from fltui_core.device.reading.columns import Cells, WordColumn
from fltui_core.device.reading.dataset import InputColumn, Notes, Options, input_names
from fltui_core.device.reading.files import TableFile
from fltui_core.device.reading.phrases import counted, some_of
from fltui_core.device.reading.times import TimeColumns
from fltui_core.device.reading.usable_rows import ordered_rows
from fltui_core.inference.new_rows import Block, NewRows
from fltui_core.inference.samples import NewSamples, advising, naming

_VALUES_AT_ONCE = 1_000_000
_MOST_USERS = 10**7
_WRITE_TIMES = "Write each time as the training data did, or with its year first, as in 2026-03-01 14:00."


class NewWindows:
    """The windows that training would cut. A forecast also gets the one that ends with each recording."""

    def __init__(
        self, files: Sequence[TableFile], options: Options, columns: Sequence[InputColumn], warn: Callable[[str], None]
    ) -> None:
        self._files = files
        self._options = options
        self._warn = warn
        self._notes = Notes()
        self._length = options.window or 1
        self._channels = len(input_names(columns))
        self._rows = NewRows(options, columns, warn, options.time, [options.user] if options.user else [])
        self._users = WordColumn(self._rows.word_markers, _MOST_USERS, numbers_mark=False)
        self._has_users = False
        self._time: TimeColumns | None = None
        self._is_incomplete: list[np.ndarray] = []
        self._rows_by_file = [0] * len(files)

    def samples(self, only_last: bool) -> Iterator[NewSamples]:
        with tempfile.TemporaryFile() as readings:
            for number, file in enumerate(self._files):
                with naming(file, self._files):
                    for block in self._rows.blocks(file):
                        readings.write(block.x.astype(np.float64).tobytes())
                        self._add(block, file)
                        self._rows_by_file[number] += len(block.x)
            readings.flush()
            if self._is_incomplete:
                yield from self._windows(readings, only_last)

    def _add(self, block: Block, file: TableFile) -> None:
        self._is_incomplete.append(block.is_incomplete)
        if self._options.user in block.cells:
            self._users.add(block.cells[self._options.user])
            self._has_users = True
        else:
            self._users.append(np.zeros(len(block.x), np.int8), [file.user or file.name])
            self._has_users |= bool(file.user)
            if self._options.user:
                self._notes.warn(f"There is no column '{self._options.user}', so a file is taken for one user's.")
        if self._options.time:
            cells = [block.cells[name] for name in self._options.time]
            self._time = self._time or TimeColumns(self._rows.markers, self._time_format(cells[0]))
            with advising(_WRITE_TIMES):
                self._time.add(cells)

    def _time_format(self, cells: Cells) -> str | None:
        """Returns the training data's, unless the new dates begin with their year, which needs none."""
        form = self._options.time_format
        begins_with_year = re.match(r"\d{4}-", cells.distinct()[1][0])
        return None if form and begins_with_year and not form.startswith("%Y") else form

    def _windows(self, readings: IO[bytes], only_last: bool) -> Iterator[NewSamples]:
        names, users = self._users.named()
        files = np.arange(len(self._files), dtype=np.min_scalar_type(len(self._files))).repeat(self._rows_by_file)
        groups = users
        if any(file.label for file in self._files):  # Each such file is a recording of its own.
            groups = users.astype(np.int64) * len(self._files) + files
        is_placed = ~self._users.is_missing()
        if self._time:
            is_placed &= ~self._time.is_missing()
        if not is_placed.any():
            raise BadData("has no row with a user and a time")
        notes = self._notes
        with advising(_WRITE_TIMES):
            rows, begins, times = ordered_rows(is_placed, groups, files, self._time, True, notes)
        ends = np.append(np.flatnonzero(ordering.recording_starts(groups[rows], files[rows], times))[1:], len(rows))
        is_incomplete = np.concatenate(self._is_incomplete)[rows]
        starts = self._starts(begins, is_incomplete, ends, only_last)
        left_out = len(users) - len(rows) + int(is_incomplete.sum())
        if left_out:
            notes.warn(f"Rows with a missing value are in no window: {left_out:,} in all.")
        idle = np.setdiff1d(np.arange(len(names)), users[rows[starts]])
        if len(idle):
            notes.warn(f"There is no window for {some_of([repr(names[user]) for user in idle], 5)}.")
        for warning in notes.warnings:
            self._warn(warning)

        first_rows = np.cumsum([0, *self._rows_by_file])
        user_names = np.array(names, object)
        file_names = np.array([file.name for file in self._files], object)
        at_once = max(1, _VALUES_AT_ONCE // (self._length * self._channels))
        for start in range(0, len(starts), at_once):
            within = starts[start : start + at_once, None] + np.arange(self._length)
            last = rows[within[:, -1]]
            places = {"file": file_names[files[last]]} if len(self._files) > 1 else {}
            places["row"] = last - first_rows[files[last]]
            if self._has_users:
                places["user"] = user_names[users[last]]
            if self._time:
                places["time"] = _shown(self._time, [keys[within[:, -1]] for keys in times])
            # It is mapped anew each time, so that the pages that have been read do not add up.
            stored = np.memmap(readings, np.float64, "r", shape=(len(users), self._channels))
            yield NewSamples(np.asarray(stored[rows[within]]).transpose(0, 2, 1), places)

    def _starts(self, begins: np.ndarray, is_incomplete: np.ndarray, ends: np.ndarray, only_last: bool) -> np.ndarray:
        """Returns where each window begins among the rows in order. Each recording ends just before one of `ends`."""
        length = self._length
        begins = begins | is_incomplete
        begins[1:] |= is_incomplete[:-1]
        starts = np.zeros(0, int) if only_last else splitting.window_starts(begins, length, self._options.step)
        if only_last or self._options.horizon:
            firsts = np.flatnonzero(begins)
            is_whole = (ends - firsts[firsts.searchsorted(ends) - 1] >= length) & ~is_incomplete[ends - 1]
            starts = np.union1d(starts, ends[is_whole] - length)
            if len(starts) and not is_whole.all():
                short = counted(int((~is_whole).sum()), "recordings")
                self._notes.warn(
                    f"There is no window at the end of {short}, for want of {length:,} unbroken rows there."
                )
        starts = starts[~is_incomplete[starts]]
        if not len(starts):
            where = "at the end of any recording" if only_last else "in a row"
            raise BadData(f"does not have the {length:,} complete rows {where} that a window needs, with no pause")
        return starts


def _shown(time: TimeColumns, keys: list[np.ndarray]) -> np.ndarray:
    """Returns times as they go in the table: dates in ISO's form, and numbers as they are."""
    if not (time.has_dates or time.is_time_of_day):
        return (
            keys[0]
            if len(keys) == 1
            else np.array([" ".join(map(str, row)) for row in zip(*keys, strict=True)], object)
        )
    moments = keys[0].astype("datetime64[us]").tolist()
    return np.array([str(moment if time.has_dates else moment.time()) for moment in moments], object)
