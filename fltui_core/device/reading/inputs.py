"""Chooses the columns of a table that are learnt from, and says why it leaves the others out."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from . import clocks, label_twins
from .columns import MISSING, InferredColumn, NumberColumn, UnnamedCategories, WordColumn
from .dataset import Notes, Options
from .label_twins import Tally
from .scanning import FORECAST_IT, Scan
from .targets import BadData, is_named
from .values import key_of


class InputChoice:
    """`columns` holds those that are learnt from."""

    def __init__(
        self,
        scan: Scan,
        labels: Mapping[str, NumberColumn | WordColumn],
        users: np.ndarray,
        options: Options,
        notes: Notes,
    ) -> None:
        self._options = options
        self._notes = notes
        self.columns: dict[str, NumberColumn | WordColumn] = {}
        for name, given in scan.inputs.items():
            self._add(name, given.column if isinstance(given, InferredColumn) else given)
        are_named = options.inputs or options.text
        if not are_named:
            self._leave_out_clocks(scan, users)
        if options.horizon:  # No column's past gives away what is still to come. Tasks and models rely on this order.
            self.columns = {**labels, **self.columns}
        elif not are_named:
            for label in labels.values():
                if isinstance(label, NumberColumn):
                    self._leave_out_copies(label.numbers())
                self._leave_out_twins(label)
        if not self.columns:
            raise BadData("has no column to learn from", " ".join(notes.warnings[:3]) or FORECAST_IT)

    def _add(self, name: str, column: NumberColumn | WordColumn | None) -> None:
        kind = column.why_not_categories(name) if isinstance(column, UnnamedCategories) else None
        if isinstance(column, UnnamedCategories) and kind:
            self._leave_out_words(name, kind, column.words[0])
        elif column is None or column.is_missing().all():
            self._notes.leave_out("columns", [name], "no values")
            self._notes.warn(f"'{name}' has no values, so it is left out.")
        else:
            self.columns[name] = column

    def _leave_out_words(self, name: str, kind: str, example: str) -> None:
        other_key = "data.time" if kind == clocks.TIMES else "data.user"
        advice = f"Name it in data.drop or {other_key}, or learn from it by naming it in data.categories."
        if self._options.inputs:
            problem = f"data.inputs names '{name}', which holds {kind}"
            raise BadData(problem, advice, quoting=f"{problem}, such as {example!r:.40}")
        self._notes.leave_out("columns", [name], f"it holds {kind}")
        self._notes.warn(f"'{name}' holds {kind}, so it is left out. {advice}", f"Its first value is {example!r:.40}.")

    def _leave_out_leak(self, name: str, reason: str) -> None:
        del self.columns[name]
        self._notes.leave_out_leak(name, reason)

    def _leave_out_clocks(self, scan: Scan, users: np.ndarray) -> None:
        numeric = {name: column for name, column in self.columns.items() if isinstance(column, NumberColumn)}
        files = scan.by_file(np.arange(len(scan.files), dtype=np.int32))
        divisions = [clocks.Division(files)]
        if scan.users:
            divisions.append(clocks.Division(users.astype(np.int64) * len(scan.files) + files))
        date = clocks.parts_of_a_date({name: (column.low, column.high) for name, column in numeric.items()})
        for name, column in numeric.items():
            if name in date:
                self._leave_out_leak(name, "it holds a part of the date")
                continue
            kind = clocks.kind_of_clock(name, column.unit, column.numbers(), divisions)
            if kind:
                self._leave_out_leak(name, f"it holds {kind}")

    def _leave_out_copies(self, targets: np.ndarray) -> None:
        for name, column in list(self.columns.items()):
            if isinstance(column, NumberColumn) and label_twins.is_copy(column.numbers(), targets):
                self._leave_out_leak(name, label_twins.COPY)

    def _leave_out_twins(self, label: NumberColumn | WordColumn) -> None:
        rows = np.flatnonzero(~label.is_missing())
        has_classes = isinstance(label, WordColumn)
        if not len(rows) or not (has_classes or any(isinstance(each, WordColumn) for each in self.columns.values())):
            return
        label_names, labels = self._coded_label(label, rows)
        for name, column in list(self.columns.items()):
            holds_numbers = isinstance(column, NumberColumn)
            if isinstance(column, NumberColumn) and not (
                has_classes and label_twins.may_be_codes(name, column.numbers(), label_names)
            ):
                continue
            names, categories = _coded(column, rows)
            tallies = label_twins.tallies_of(categories, labels)
            if tallies is None:
                continue
            # What holds on one board may not hold on all, so the server decides. It cannot undo dropped rows, though.
            decides_rows = self._options.missing != "fill" and column.is_missing().any()
            if self._options.on_board and has_classes and not decides_rows:
                self._notes.tallies[name] = [
                    Tally(key_of(str(names[category])), key_of(str(label_names[code])), count)
                    for category, code, count in tallies
                ]
            elif label_twins.determines_label(name, holds_numbers, tallies):
                self._leave_out_leak(name, label_twins.REASON)

    def _coded_label(self, label: NumberColumn | WordColumn, rows: np.ndarray) -> tuple[Sequence[object], np.ndarray]:
        """Returns the label as the task sees it. To detect anomalies, all that matters is which rows are normal."""
        if isinstance(label, NumberColumn):
            return _coded(label, rows)
        names, classes = label.named()
        if self._options.normal:
            return [False, True], is_named(names, self._options.normal).astype(np.int8)[classes[rows]]
        return names, classes[rows]


def _coded(column: NumberColumn | WordColumn, rows: np.ndarray) -> tuple[Sequence[object], np.ndarray]:
    """Returns a column's different values, and which of them each row holds. Being missing is a value too."""
    if isinstance(column, WordColumn):
        names, codes = column.named()
        return ["", *names], codes[rows].astype(np.int32) - MISSING
    numbers = column.numbers()[rows]
    distinct, codes = np.unique(np.where(np.isnan(numbers), np.inf, numbers), return_inverse=True)
    return distinct.tolist(), codes
