"""Presents a pandas DataFrame as a table, so that it is read by the same rules as a file."""

from __future__ import annotations

from typing import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from .bad_data import BadData
from .cells import OpenTable, clock_text, rows_per_block
from .values import normalised


class FrameTable(OpenTable):
    """Its rows are numbered from 1. An index is a column too, if it has a name or holds times."""

    def __init__(self, frame: pd.DataFrame, columns: Sequence[str] | None = None) -> None:
        if columns and len(columns) != frame.shape[1]:
            raise BadData(f"data.columns names {len(columns)} columns, and its DataFrame has {frame.shape[1]}")
        self.headings = list(map(_heading, columns or frame.columns))
        self._columns = [frame.iloc[:, place] for place in range(frame.shape[1])]
        self._rows = len(frame)
        for level, name in enumerate(frame.index.names):
            index = frame.index.get_level_values(level)
            heading = _heading("index" if name is None else name)
            if (name is not None or index.dtype.kind in "mM") and heading not in self.headings:
                self.headings.append(heading)
                self._columns.append(pd.Series(index))
        self._columns = list(map(_without_long_durations, self._columns))

    def blocks(self, as_text: Collection[int]) -> Iterator[pd.DataFrame]:
        step = rows_per_block(len(self.headings))
        for start in range(0, self._rows, step):
            parts = (column.iloc[start : start + step] for column in self._columns)
            block = pd.DataFrame({place: _cells(part, place in as_text) for place, part in enumerate(parts)})
            block.index += start + 1
            yield block.dropna(how="all")


def _heading(name: object) -> str:
    """Joins the levels of a heading, such as those that `pivot` and `agg` make."""
    return "_".join(filter(None, map(normalised, name))) if isinstance(name, tuple) else normalised(name)


def _without_long_durations(column: pd.Series) -> pd.Series:
    """Turns lengths of time into seconds, unless they may be times of day."""
    is_long = column.dtype.kind == "m" and not column.dropna().dt.days.eq(0).all()
    return column.dt.total_seconds() if is_long else column


def _cells(column: pd.Series, as_text: bool) -> pd.Series:
    if column.dtype.kind in "iuf" and not as_text:
        return pd.Series(column.astype(np.float64).to_numpy())
    cells = zip(column, column.isna())
    return pd.Series([None if is_missing else _text(cell) for cell, is_missing in cells], dtype=object)


def _text(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(clock_text(cell))
