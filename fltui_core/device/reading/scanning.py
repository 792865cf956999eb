"""Reads the files of a table into its columns, each in the role that the scenario gives it."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import contextmanager, suppress
from typing import Iterator, Sequence

import numpy as np
import pandas as pd

from . import columns as kinds
from .cells import INDEX_HEADING, OpenTable, heading_key, open_table
from .columns import Cells, InferredColumn, WordColumn
from .dataset import MAX_LISTED, Notes, Options
from .files import TableFile
from .frames import FrameTable
from .markers import Markers
from .phrases import some_of, suggest
from .targets import BadData
from .times import TimeColumns

MAX_BYTES = 2_000_000_000
FORECAST_IT = "To forecast the label from its own past, set data.window and data.horizon."
_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")
_MOST_TEXTS = 10**8


class Scan:
    """The columns of all the files together, and the file and line that each row came from."""

    def __init__(self, files: Sequence[TableFile], options: Options, notes: Notes, is_one_file: bool) -> None:
        self._options = options
        self._notes = notes
        self._is_one_file = is_one_file
        self._all_files = files
        self.markers = Markers(options.missing_values)
        self.headings: list[str] = []
        self.files: list[TableFile] = []
        self._lines: list[np.ndarray] = []
        self._rows_by_file: list[int] = []
        self._unlabelled: list[TableFile] = []
        _refuse_too_large(files)
        titles = []
        sheets = []
        empty = []
        for file in files:
            with self._naming(file):
                table = self._open(file)
                rows = self._read(table, self._label_of(file, table)) if table.headings else 0
            titles += [f"{self._prefix(file)}line {line}" for line in table.title_lines]
            sheets += [f"{self._prefix(file)}{sheet}" for sheet in table.other_sheets]
            if rows:
                self.files.append(file)
                self._rows_by_file.append(rows)
            else:
                empty.append(file.name)
        if not self.files:
            raise BadData("needs a row of headings and at least one row under it")
        self._check_unlabelled()
        notes.leave_out("lines", titles, "above the table")
        notes.leave_out("sheets", sheets, "only the first sheet with the label's column is read")
        notes.leave_out("files", empty, "no rows")
        if empty:
            notes.warn(f"Files with no rows are left out: {len(empty):,} in all.", f"They are {some_of(empty, 5)}.")
        self.lines = np.concatenate(self._lines)
        self._lines.clear()

    def by_file(self, values: Sequence[int] | np.ndarray) -> np.ndarray:
        """Repeats one value for each file, to give one for each row."""
        return np.repeat(values, self._rows_by_file)

    def error(self, row: int, message: str, fix: str, quoting: str = "") -> BadData:
        """Returns an error that begins with the row's file and line."""
        line = f"line {self.lines[row]}"
        return self._in_file(self._file_of(row), BadData(f"{line}: {message}", fix, f"{line}: {quoting or message}"))

    def _file_of(self, row: int) -> TableFile:
        return self.files[int(np.searchsorted(np.cumsum(self._rows_by_file), row, "right"))]

    def _place(self, row: int) -> str:
        return f"{self._prefix(self._file_of(row))}line {self.lines[row]}"

    def places(self, is_chosen: np.ndarray) -> list[str]:
        """Returns the lines of the marked rows, with neighbours joined into ranges."""
        rows = np.flatnonzero(is_chosen)
        follows = (np.diff(rows) == 1) & (np.diff(self.lines[rows]) == 1)
        firsts = rows[np.append(True, ~follows)[: len(rows)]]
        lasts = rows[np.append(~follows, True)[: len(rows)]]
        return [
            self._place(first) if first == last else "lines".join(self._place(first).rsplit("line", 1)) + f"-{line}"
            for first, last, line in zip(firsts[:MAX_LISTED], lasts, self.lines[lasts])
        ]

    def _prefix(self, file: TableFile) -> str:
        return "" if self._is_one_file else f"{file.name}: "

    @contextmanager
    def _naming(self, file: TableFile) -> Iterator[None]:
        try:
            yield
        except BadData as error:
            raise self._in_file(file, error) from None

    def _in_file(self, file: TableFile, error: BadData) -> BadData:
        """A file's name is often a user's, so the message that may travel gives its place in order of name."""
        if self._is_one_file:
            return error
        number = sorted(each.name for each in self._all_files).index(file.name) + 1
        place = f"file {number} of {len(self._all_files)}, in order of name"
        return BadData(f"{place}: {error}", error.fix, f"{file.name}: {error.quoting}")

    def _open(self, file: TableFile) -> OpenTable:
        if file.frame is not None:
            return FrameTable(file.frame, self._options.columns)
        label = self._options.label_columns[0]
        columns = self._options.columns
        if columns and self._may_lack_labels(file):
            with suppress(BadData):  # Its rows may well have a cell for the label too.
                return open_table(
                    file.path, None, [name for name in columns if heading_key(name) != heading_key(label)]
                )
        return open_table(file.path, None if file.label else label, columns)

    def _may_lack_labels(self, file: TableFile) -> bool:
        """Data for anomaly detection often has labels only in its test files, since the others are all normal."""
        return bool(self._options.normal) and not file.label and not self._is_one_file and file.split in (None, "train")

    def _label_of(self, file: TableFile, table: OpenTable) -> str | None:
        """Returns the label of all the file's rows, or None if a column holds their labels."""
        has_column = heading_key(self._options.label_columns[0]) in map(heading_key, table.headings)
        if has_column or not self._may_lack_labels(file):
            return file.label
        self._unlabelled.append(file)
        return self._options.normal[0]

    def _check_unlabelled(self) -> None:
        if {file.name for file in self.files} <= {file.name for file in self._unlabelled}:
            raise self._no_column("data.label", self._options.label_columns[0], self.headings[:-1])
        unsure = [file.name for file in self._unlabelled if not file.split]
        if unsure:
            warning = f"Files without the label's column are taken to be all normal: {len(unsure):,} in all."
            self._notes.warn(warning, f"They are {some_of(unsure, 5)}.")

    def _with_label_heading(self, headings: list[str]) -> list[str]:
        """Returns the headings of a file whose path gives its label, and then one for the label."""
        label = self._options.label_columns[0]
        keys = list(map(heading_key, headings))
        if heading_key(label) in keys and heading_key(label) not in map(heading_key, self._options.drop):
            raise BadData(
                f"has a column '{label}', and {{label}} in its path gives the label too",
                f"To go by the path, name '{label}' in data.drop. To go by the column, write * for {{label}}.",
            )
        return [*("" if key == heading_key(label) else heading for heading, key in zip(headings, keys)), label]

    def _read(self, table: OpenTable, label: str | None) -> int:
        """Reads one file. `label` is that of all its rows, unless a column holds their labels."""
        as_written = self._with_label_heading(table.headings) if label else table.headings
        headings = numbered_if_repeated(as_written)
        if not self.headings:
            self.headings = [heading for heading in headings if heading]
            self._assign_roles(as_written)
        last = len(table.headings) - 1
        places = {name: place for name, place in self._places_of(headings).items() if place <= last}
        as_text = [places[name] for name in (*self.labels, *self.time_headings, *self._named_words) if name in places]
        rows = 0
        for block in table.blocks(as_text):
            cells = {
                name: Cells(name, block[place], table.decimal, table.row_end if place == last else "")
                for name, place in places.items()
            }
            if label:
                heading = next(iter(self.labels))
                cells[heading] = Cells(heading, pd.Series(label, block.index, object), ".", "")
            for name, column in self._columns.items():
                column.add(cells[name])
            if self.time:
                self.time.add([cells[name] for name in self.time_headings])
            self._lines.append(block.index.to_numpy(np.int32))
            rows += len(block)
        return rows

    def _places_of(self, headings: list[str]) -> dict[str, int]:
        """Returns where this file has each column that is used. Files may have them in different orders."""
        places = {heading_key(heading): place for place, heading in enumerate(headings) if heading}
        used = [*self.labels, *self.users, *self.time_headings, *self.inputs]
        lacking = [name for name in used if heading_key(name) not in places]
        known = {*map(heading_key, (*self.headings, *self._options.drop, INDEX_HEADING))}
        extra = (
            []
            if self._options.inputs or self._options.text
            else [name for name in headings if name and heading_key(name) not in known]
        )
        label = next(iter(self.labels))
        if label in lacking and self._unlabelled:
            raise self._no_column("data.label", label, headings)
        if lacking or extra:
            difference = f"lacks {some_of(lacking, 5)}" if lacking else f"also has {some_of(extra, 5)}"
            fix = "Name the columns that all the files have in data.inputs, or narrow the pattern."
            if label in lacking and not self._options.normal:
                fix = "If files without labels hold only normal samples, give the normal label in data.normal."
            raise BadData(f"its columns are not those of the first file: it {difference}", fix)
        return {name: places[heading_key(name)] for name in used}

    def _assign_roles(self, as_written: list[str]) -> None:
        options = self._options
        markers = self.markers
        word_markers = word_markers_for(options, markers)
        labels = self._find("data.label", options.label_columns)
        self.labels = {name: kinds.label_column(markers, options.reads) for name in labels}
        users = self._find("data.user", [options.user] if options.user else [])
        self.users = {name: WordColumn(word_markers, 10**7, numbers_mark=False) for name in users}
        self.time_headings = self._find("data.time", options.time)
        self.time = TimeColumns(markers, options.time_format) if options.time else None
        roles = {**dict.fromkeys(self.time_headings, "time"), **dict.fromkeys(users, "user")}
        roles.update(dict.fromkeys(labels, "label"))
        if len(roles) < len(labels) + len(users) + len(self.time_headings):
            raise BadData("data.label, data.user and data.time must name different columns")
        self._check_repeats(as_written, roles)

        categories = self._find("data.categories", options.categories)
        dropped = self._find("data.drop", options.drop)
        texts = self._find("data.text", [options.text] if options.text else [])
        inputs = texts or self._find("data.inputs", options.inputs or [])
        are_listed = bool(inputs)
        if options.horizon:  # The labels' past is an input in any case.
            inputs = [name for name in inputs if name not in labels]
        for key, names in (("text", texts), ("inputs", inputs), ("categories", categories)):
            for name in names:
                if name in roles:
                    problem = f"data.{key} names '{name}', which is data.{roles[name]} and so cannot be an input"
                    may_forecast = key == "inputs" and name in labels
                    raise BadData(problem, FORECAST_IT if may_forecast else "")
        others = [name for name in self.headings if name not in roles]
        index = [name for name in others if _PANDAS_INDEX.fullmatch(name) and name not in (*inputs, *dropped)]
        chosen = inputs if are_listed else [name for name in others if name not in (*dropped, *index)]
        self._notes.leave_out("columns", index, "an index of the rows, as pandas and R write one")
        unused = [name for name in others if name not in (*chosen, *index)]
        self._notes.leave_out(
            "columns", unused, "not data.text" if texts else "not in data.inputs" if are_listed else "in data.drop"
        )
        advice = "That is too many for data.categories."
        self.inputs: dict[str, InferredColumn | WordColumn] = {
            name: WordColumn(word_markers, kinds.MAX_NAMED_CATEGORIES, advice)
            if name in categories
            else kinds.input_column(markers, word_markers)
            for name in chosen
        }
        self.inputs.update({name: WordColumn(word_markers, _MOST_TEXTS, numbers_mark=False) for name in texts})
        self._columns: dict[str, InferredColumn | WordColumn] = {**self.labels, **self.users, **self.inputs}
        self._named_words = [*users, *texts, *(name for name in chosen if name in categories)]

    def _find(self, key: str, names: Sequence[str]) -> list[str]:
        """Returns the headings that the names stand for. Case does not matter."""
        by_key = {heading_key(heading): heading for heading in self.headings}
        unknown = [name for name in names if heading_key(name) not in by_key]
        if unknown:
            raise self._no_column(key, unknown[0], self.headings)
        return list(dict.fromkeys(by_key[heading_key(name)] for name in names))

    def _no_column(self, key: str, name: str, headings: list[str]) -> BadData:
        # Until the label's heading is found, the first row may be a row of data.
        may_be_data = self._options.on_board and key == "data.label" and not self._options.columns
        fix = f"Set {key}." if may_be_data else f"Set {key}. {suggest(name, headings)}"
        numbers = sum(bool(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", heading)) for heading in headings)
        if numbers >= len(headings) / 2:
            fix = 'Its first row looks like data. If it has no headings, give them: data.columns = ["a", "label"]'
        elif key == "data.label" and not self._is_one_file:
            fix += ' If the paths give the labels, say where, as in data.dataset = "logs/{label}/{user}.csv".'
        return BadData(f"has no column '{name}'.", fix)

    def _check_repeats(self, headings: list[str], roles: dict[str, str]) -> None:
        counts = Counter(map(heading_key, filter(None, headings)))
        repeated = [name for name in self.headings if counts[heading_key(name)] > 1]
        for name in repeated:
            if name in roles:
                raise BadData(f"two columns have the heading '{name}', which is data.{roles[name]}", "Rename one.")
            self._notes.warn(f"Several columns have the heading '{name}'. The second is read as '{name}.1'.")


def word_markers_for(options: Options, markers: Markers) -> Markers:
    """NA has always been a word among words, as for North America. It stays one unless the scenario says otherwise."""
    return markers if options.missing or options.missing_values is not None else Markers([])


def numbered_if_repeated(headings: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for heading in headings:
        earlier = seen[heading_key(heading)]
        numbered.append(f"{heading}.{earlier}" if heading and earlier else heading)
        seen[heading_key(heading)] += 1
    return numbered


def _refuse_too_large(files: Sequence[TableFile]) -> None:
    try:
        size = sum(file.path.stat().st_size for file in files)
    except OSError as error:
        raise BadData(error.strerror or str(error)) from None
    if size > MAX_BYTES:
        raise BadData(f"{size / 1e9:.2f} GB is more than the limit of {MAX_BYTES // 10**9} GB for tables")
