"""Turns the rows of one or more tables into samples, and splits them into training and test data."""

from __future__ import annotations

from typing import Iterator, Sequence

import numpy as np
import psutil

from ..windows import WindowView, times_covered
from . import markers, splitting, values, word_warnings
from .columns import MISSING, InferredColumn, NumberColumn, WordColumn
from .dataset import Dataset, InputColumn, Notes, Options, Windows, input_names
from .files import TableFile, doubtful_test_files
from .inputs import InputChoice
from .phrases import some_of
from .scales import shift_for
from .scanning import Scan
from .table_split import TableSplit
from .targets import BadData, is_named
from .usable_rows import UsableRows

_MOST_OF_MEMORY = 0.5
_LEAST_ROWS_OF_A_CATEGORY = 5  # A rarer word may be a remark or a name, which a board must not send.


def read_tables(files: Sequence[TableFile], options: Options, is_one_file: bool) -> Dataset:
    if options.reads == "words":
        raise BadData("a table cannot hold next-word data", "Give word numbers in an .npz file or from a function.")
    notes = Notes()
    unused = [file.name for file in files if file.split == "unused"]
    notes.leave_out("files", unused, "named as test data, and not in data.test")
    files = [file for file in files if file.split != "unused"]
    if any(file.split == "test" for file in files):
        unused = [file.name for file in files if file.split == "validation"]
        notes.leave_out("files", unused, "validation data is drawn from the training data, with data.validation")
        files = [file for file in files if file.split != "validation"]
    notes.test_files = [file.name for file in files if file.split in ("test", "validation")]
    doubtful = [] if options.test_files else doubtful_test_files(files)
    if doubtful:
        notes.warn(
            "Some files are the test set because of a word in their names. If they are not test data, rename them.",
            f"They are {some_of(doubtful, 5)}.",
        )
    return _Sampler(Scan(files, options, notes, is_one_file), options, notes).dataset()


def _is_letter(label: str) -> bool:
    """Returns whether a label is a single letter, whose case may really matter."""
    return len(label) == 1 and label.isalpha()


class _Sampler:
    def __init__(self, scan: Scan, options: Options, notes: Notes) -> None:
        self._scan = scan
        self._options = options
        self._notes = notes
        self._declared = options.missing_values is not None
        self._length = options.window or 1
        self._span = self._length + options.horizon
        self._labels = {name: self._filled(name, label) for name, label in scan.labels.items()}
        self._user_names, self._users = self._find_users()
        self._inputs = InputChoice(scan, self._labels, self._users, options, notes).columns
        self._refuse_markers()

    def dataset(self) -> Dataset:
        options = self._options
        rows, starts = UsableRows(self._scan, options, self._notes, self._users).samples(self._inputs, self._labels)
        last_rows = rows[starts + self._length - 1] if self._length > 1 else rows[starts]
        names, y = self._targets(last_rows)
        dataset = Dataset("signal" if options.window else "table", {}, names, self._user_names, notes=self._notes)
        arrays = dataset.arrays
        parts = self._split(dataset, last_rows, starts, y)
        for part, chosen in parts.items():
            arrays[f"y_{part}"] = y[chosen].astype(np.float64 if y.ndim == 2 else np.int64)
            users = self._users[last_rows[chosen]]
            if users.max() < len(self._user_names):
                arrays[f"user_{part}"] = users
        del last_rows, y
        starts_by_part = {part: starts[chosen] for part, chosen in parts.items()}
        del starts
        self._note_unused(rows, starts_by_part, dataset)
        if options.is_ordered:
            dataset.windows = Windows(self._span, starts_by_part["train"])
        if self._scan.time:
            dataset.time_format = self._scan.time.format
        if options.horizon:
            series = np.stack([label.numbers()[rows] for label in self._numeric_labels()])
            for part, first in starts_by_part.items():
                arrays[f"y_{part}"] = WindowView(series, first + self._length, options.horizon, is_flat=True)
        if options.text:  # The server turns the texts into numbers, since that depends on the model.
            [column] = self._inputs.values()
            assert isinstance(column, WordColumn)
            dataset.kind = "text"
            arrays.update({f"x_{part}": column.texts()[rows[first]] for part, first in starts_by_part.items()})
        else:
            self._add_inputs(dataset, rows, starts_by_part)
        return dataset

    def _numeric_labels(self) -> list[NumberColumn]:
        return [label for label in self._labels.values() if isinstance(label, NumberColumn)]

    @staticmethod
    def _filled(name: str, label: InferredColumn) -> NumberColumn | WordColumn:
        if label.column is None:
            raise BadData(f"the label '{name}' is missing on every row")
        return label.column

    def _refuse_markers(self) -> None:
        """Stops at a number that surely marks a missing value, until the scenario says what it is."""
        options = self._options
        if self._declared and not options.missing_values:
            return
        found: list[markers.Found] = []
        for heading, column in {**self._labels, **self._inputs}.items():
            if isinstance(column, NumberColumn):
                found += markers.sure_markers(heading, column.numbers(), column.low, column.high)
            elif heading in self._labels and values.are_numbers(column.words):
                numbers = np.array([*column.words, "nan"], float)[column.codes()]
                found += markers.sure_markers(heading, numbers, np.nanmin(numbers), np.nanmax(numbers))
        found = [each for each in found if each.value not in options.real_values]
        if found:
            raise self._scan.error(found[0].first_row, *markers.refusal(found, options, self._scan.markers.seen))

    def _find_users(self) -> tuple[list[str], np.ndarray]:
        """Returns the users' names, and each row's user. They come from data.user, or else from the files' names."""
        if self._scan.users:
            heading, column = next(iter(self._scan.users.items()))
            names, users = column.named()
            if len(names) < len(column.words):
                self._notes.warn(f"Some users in '{heading}' are one number written in two ways, as 7 and 07.")
            word_warnings.warn_of_words(self._notes, heading, names, self._declared)
            return names, users
        by_file = [values.normalised(file.user) for file in self._scan.files]
        names = values.sorted_names(filter(None, by_file)) if len(set(by_file)) > 1 else []
        word_warnings.warn_of_spelling(self._notes, "Among the files", names)
        places = {name: place for place, name in enumerate(names)}
        # A test file that is nobody's gets the number after the last user's.
        numbers = np.array([places.get(name, len(names)) for name in by_file], np.min_scalar_type(len(names)))
        return names, self._scan.by_file(numbers)

    def _targets(self, last_rows: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Returns the classes' names and each sample's class, or the targets' names and each sample's row of them."""
        targets = []
        for heading, label in self._labels.items():
            if isinstance(label, NumberColumn):
                targets.append(label.numbers()[last_rows])
                continue
            names, classes = label.named(last_rows)
            if self._options.reads is None and values.are_numbers(names) and any("." in name for name in names):
                targets.append(np.array(names, float)[classes[last_rows]])
                continue
            twins = [pair for pair in values.case_pairs(names) if not _is_letter(pair[0])]
            if twins:
                first, second = twins[0]
                row = max(int((classes == names.index(name)).argmax()) for name in (first, second))
                quoting = f"{first!r:.40} and {second!r:.40} differ only in case"
                problem = f"'{heading}' differs only in case from an earlier row's"
                raise self._scan.error(row, problem, "Spell the label one way.", quoting)
            words = [name for name in names if not _is_letter(name)]
            word_warnings.warn_of_words(self._notes, heading, words, self._declared)
            return names, classes[last_rows]
        return list(self._labels), np.stack(targets, axis=1)

    def _split(
        self, dataset: Dataset, last_rows: np.ndarray, starts: np.ndarray, y: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Marks the training and the test samples, and tells the dataset how its validation data is to be held out."""
        scan = self._scan
        if self._options.normal and self._options.is_ordered:
            y = is_named(dataset.names, self._options.normal).astype(np.int8)[y]
        blocks = None
        if all(file.label for file in scan.files):
            labels = np.unique([str(file.label) for file in scan.files], return_inverse=True)[1]
            blocks = scan.by_file(labels)[last_rows]
        users = self._users[last_rows]
        if not self._notes.test_files:
            split = TableSplit(self._options, self._notes, users, starts, y, blocks)
            train, test = split.parts(bool(self._user_names))
            dataset.recordings = split.recordings(train)
        else:
            test = scan.by_file([file.split != "train" for file in scan.files])[last_rows]
            train = ~test
            if not (train.any() and test.any()):
                fix = "Lower data.window." if self._options.window else ""
                raise BadData(f"its {'test' if train.any() else 'training'} files hold no whole sample", fix)
            blocks = None if blocks is None else blocks[train]
            split = TableSplit(self._options, self._notes, users[train], starts[train], y[train], blocks)
            dataset.recordings = split.recordings(slice(None))
        dataset.split = split.name
        return {"train": train, "test": test}

    def _note_unused(self, rows: np.ndarray, starts: dict[str, np.ndarray], dataset: Dataset) -> None:
        used = np.concatenate(list(starts.values()))
        unused = len(rows) - splitting.rows_covered(used, self._span)
        if unused:
            is_unused = np.zeros(len(self._scan.lines), bool)
            is_unused[rows[times_covered(used, self._span, len(rows)) == 0]] = True
            reason = "in no whole window with a label, or between training and test data"
            self._notes.leave_out("rows", self._scan.places(is_unused), reason, unused)
        if not self._user_names:
            return
        counts = np.bincount(dataset.arrays["user_train"], minlength=len(self._user_names))
        if dataset.split == "users" and not self._notes.test_files:
            counts += np.bincount(dataset.arrays["user_test"], minlength=len(self._user_names))
        idle = [self._user_names[user] for user in np.flatnonzero(counts == 0)]
        self._notes.leave_out("users", idle, "no training samples")
        if idle and not self._notes.test_files:
            warning = f"Users with too few complete rows do not train: {len(idle):,} in all."
            self._notes.warn(warning, f"They are {some_of(idle, 8)}.")

    def _add_inputs(self, dataset: Dataset, rows: np.ndarray, starts: dict[str, np.ndarray]) -> None:
        for name, column in self._inputs.items():
            if isinstance(column, WordColumn):
                names, codes = column.named(rows)
                dataset.columns.append(InputColumn(name, names))
                counts = np.bincount(codes[rows].astype(np.int32) - MISSING, minlength=len(names) + 1)[1:]
                dataset.rare.update((name, names[code]) for code in np.flatnonzero(counts < _LEAST_ROWS_OF_A_CATEGORY))
            else:
                dataset.columns.append(InputColumn(name, unit=column.unit))
        channels = len(input_names(dataset.columns))
        overlap = self._options.step < self._length or self._options.horizon
        samples = sum(map(len, starts.values()))
        self._refuse_too_large(4 * channels * (len(rows) if overlap else samples * self._length))
        if overlap:
            series = np.empty((channels, len(rows)), np.float32)
            for channel, readings in enumerate(self._channels(dataset, rows)):
                series[channel] = readings
            for part, first in starts.items():
                dataset.arrays[f"x_{part}"] = WindowView(series, first, self._length)
            return
        x = {part: np.empty((len(first), channels, self._length), np.float32) for part, first in starts.items()}
        for channel, readings in enumerate(self._channels(dataset, rows)):
            for part, first in starts.items():
                x[part][:, channel] = np.asarray(WindowView(readings[None], first, self._length))[:, 0]
        dataset.arrays.update({f"x_{part}": x[part] if self._options.window else x[part][:, :, 0] for part in x})

    def _channels(self, dataset: Dataset, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yields each input for the rows in order, and frees each column as it goes."""
        channel = 0
        for described in dataset.columns:
            yield from self._series(described, self._inputs.pop(described.name), rows, dataset, channel)
            channel += len(described.inputs)

    def _series(
        self,
        described: InputColumn,
        column: NumberColumn | WordColumn,
        rows: np.ndarray,
        dataset: Dataset,
        channel: int,
    ) -> Iterator[np.ndarray]:
        """Yields each of a column's inputs, for the rows in order."""
        if isinstance(column, WordColumn):
            names, codes = column.named(rows)
            word_warnings.warn_of_words(self._notes, described.name, names, self._declared)
            codes = codes[rows]
            for code in range(len(names)):
                yield np.where(codes == MISSING, np.float32("nan"), codes == code)
            return
        numbers = column.numbers()
        shift = shift_for(np.nanmin(numbers), np.nanmax(numbers))
        if shift:
            dataset.shifts[channel] = shift
            numbers = (numbers - shift[0]) / shift[1]
        yield numbers.astype(np.float32)[rows]

    def _refuse_too_large(self, size: int) -> None:
        memory = psutil.virtual_memory().total
        if size > _MOST_OF_MEMORY * memory:
            raise BadData(
                f"its samples would take {size / 1e9:.1f} GB, over half of the {memory / 1e9:.1f} GB of memory",
                "Learn from fewer columns or rows.",
            )
