"""Opens a table's file, finds its headings, and has pandas read its cells a block of rows at a time."""

from __future__ import annotations

import csv
import datetime
import io
import re
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Callable, Collection, Iterator, NamedTuple, Sequence, TextIO

import numpy as np
import pandas as pd

from .phrases import counted, some_of
from .targets import BadData
from .values import as_number, decimal_mark, normalised

INDEX_HEADING = "Unnamed: 0"  # what pandas calls a first column that has no heading
MAX_WORKBOOK_BYTES = 50_000_000

_SPACES = " "
_END_OF_A_DAY = datetime.datetime(1900, 1, 1)  # how a workbook stores the time 24:00
_SAMPLE_CHARACTERS = 4_000_000
_SAMPLE_ROWS = 300
_MOST_TITLE_ROWS = 100
_BLOCK_CELLS = 150_000
_LEAST_BLOCK_ROWS = 1000
_SPARE_COLUMNS = 2  # pandas cuts a row that is too long short without a word, if it is the first of a block.
_MOST_PADDING = 20_000  # A spreadsheet has at most 16,384 columns.
_NO_HEADING = "has a value under no heading"
_HEADING_ADVICE = "Give each column a heading, and put quotes around a value that holds the separator."
# Before 3.1, pandas loses digits of very small numbers unless it is asked not to.
_EXACT_NUMBERS: Any = {"float_precision": "round_trip"}
if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1):
    _EXACT_NUMBERS = {}


class _Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]  # without the blank ones at its end


class OpenTable:
    """One file's headings and cells."""

    headings: list[str]
    separator = ""
    decimal = "."
    row_end = ""  # a mark that ends every row, and is not part of the last cell
    title_lines: Sequence[int] = ()
    other_sheets: Sequence[str] = ()

    def blocks(self, as_text: Collection[int]) -> Iterator[pd.DataFrame]:
        """Yields the rows that are not blank, indexed by line number, in columns that are numbered from 0.

        A column has a numeric type, or else holds text. Blank cells are NaN.
        """
        raise NotImplementedError


def heading_key(heading: str) -> str:
    return normalised(heading).casefold()


def rows_per_block(columns: int) -> int:
    return max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // columns)


def open_table(path: Path, label: str | None = None, columns: Sequence[str] | None = None) -> OpenTable:
    """Opens a table. Its headings are `columns`, or else the first row that has `label`, or else the likeliest row."""
    with _explaining_errors():
        if path.suffix.lower() == ".parquet":
            return _ParquetTable(path)
        if path.suffix.lower() == ".xlsx":
            return _open_workbook(path, label, columns)
        return _TextTable(lambda: path.open(encoding="utf-8-sig", newline=""), label, columns)


@contextmanager
def _explaining_errors(first_line: int = 1) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise BadData("not UTF-8 text", "Save it again as 'CSV UTF-8'.") from None
    except pd.errors.ParserError as error:
        place = re.search(r"in line (\d+)|at row (\d+)", str(error))
        if not place:
            raise BadData("not a valid table", quoting=f"not a valid table: {str(error).strip()}") from None
        if place[1]:
            raise BadData(f"line {int(place[1]) + first_line - 1}: {_NO_HEADING}", _HEADING_ADVICE) from None
        raise BadData(f"line {int(place[2]) + first_line}: a quotation mark is never closed") from None
    except (BadData, ImportError, MemoryError):
        raise
    except OSError as error:
        raise BadData(error.strerror or str(error)) from None
    except Exception as error:  # pyarrow, openpyxl and zipfile raise many kinds of exception for a damaged file.
        raise BadData("cannot be read as a table", quoting=f"cannot be read as a table: {error}") from None


class _TextTable(OpenTable):
    def __init__(self, open_text: Callable[[], TextIO], label: str | None, columns: Sequence[str] | None) -> None:
        self._open_text = open_text
        with open_text() as file:
            lines = list(islice(io.StringIO(file.read(_SAMPLE_CHARACTERS), newline=""), 100_000))
        if any("\0" in line for line in lines[:10]):
            raise BadData("not UTF-8 text", "Save it again as 'CSV UTF-8'.")
        self.separator, rows, start = _find_columns(lines, columns) if columns else _find_headings(lines, label)
        self.title_lines = [row.first_line for row in rows[:start]]
        first = rows[start] if rows else _Row(0, 0, [])
        self._sample = rows[start + 1 :]
        self.headings = list(map(normalised, columns or first.cells))
        self._skipped_lines = first.last_line
        if columns and not _repeats(first.cells, columns):
            self._sample = rows[start:]
            self._skipped_lines = first.first_line - 1
        self._find_row_end()
        if not columns and self._has_row_names(lines):
            self.headings.insert(0, "")
        if self.headings[:1] == [""] and any(row.cells[0] for row in self._sample):
            self.headings[0] = INDEX_HEADING
        self.decimal = decimal_mark([cell for row in self._sample for cell in row.cells], self.separator == ";")
        self._width = max([len(self.headings), *(line.count(self.separator) + 1 for line in lines[:_SAMPLE_ROWS])])
        if self.separator == _SPACES:
            self._width = len(self.headings)

    def _find_row_end(self) -> None:
        for mark in {";", ","} - {self.separator}:
            if sum(row.cells[-1].endswith(mark) for row in self._sample) > len(self._sample) / 2:
                self.row_end = mark
                self.headings = _without_row_end(self.headings, mark)
                self._sample = [row._replace(cells=_without_row_end(row.cells, mark) or [""]) for row in self._sample]

    def _has_row_names(self, lines: list[str]) -> bool:
        """Returns whether each row begins with a name that has no heading, as R writes them."""
        names = [row.cells[0] for row in self._sample]
        one_more = sum(len(row.cells) == len(self.headings) + 1 for row in self._sample)
        if one_more <= len(names) / 2 or len(set(names)) < len(names) or len(names) < 2:
            return False
        is_quoted = all(lines[row.first_line - 1].startswith('"') for row in self._sample)
        return is_quoted or (all(map(str.isdecimal, names)) and sorted(names, key=int) == names)

    def blocks(self, as_text: Collection[int]) -> Iterator[pd.DataFrame]:
        if not self._sample:
            return
        words = (column for column in range(len(self.headings)) if not self._shows_a_number(column))
        text_columns = {*as_text, *words}
        done = 0
        with _explaining_errors(self._skipped_lines + 1):
            while True:
                try:
                    for block in self._blocks_as_written(text_columns):
                        if block.index[-1] > done:
                            yield self._under_headings(block.loc[done + 1 :] if block.index[0] <= done else block)
                            done = block.index[-1]
                    return
                except pd.errors.ParserError as error:
                    # A row may be wider than the first ones only by blank cells, so the file is read again with room.
                    wider = re.search(r"saw (\d+)", str(error))
                    if not wider or int(wider[1]) > _MOST_PADDING:
                        raise
                    self._width = max(int(wider[1]), 2 * self._width)

    def _blocks_as_written(self, text_columns: Collection[int]) -> Iterator[pd.DataFrame]:
        width = self._width + _SPARE_COLUMNS
        with self._open_text() as file:
            for _ in range(self._skipped_lines):
                file.readline()
            for block in pd.read_csv(
                file,
                sep=r"\s+" if self.separator == _SPACES else self.separator,
                header=None,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(text_columns, object),
                decimal="," if self.decimal == "," != self.separator else ".",
                keep_default_na=False,
                # Between spaces no cell can be blank, so there a blank one is kept, to show that its row is short.
                na_values=[] if self.separator == _SPACES else [""],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=rows_per_block(width),
                **_EXACT_NUMBERS,
            ):
                block.index += self._skipped_lines + 1
                yield block

    def _shows_a_number(self, column: int) -> bool:
        """Returns whether pandas may take the column for numbers. It would take the point in 1.200 at its word."""
        if self.decimal == "," == self.separator:
            return False
        with suppress(ValueError):
            cells = (row.cells[column] for row in self._sample if column < len(row.cells))
            return any(as_number(cell, self.decimal) is not None for cell in cells)
        return False

    def _under_headings(self, block: pd.DataFrame) -> pd.DataFrame:
        count = len(self.headings)
        blank = block.isna()
        if self.separator == _SPACES:
            blank |= block.eq("")
        has_values = ~blank.all().to_numpy()
        for column in range(block.shape[1]):
            if (column < count and self.headings[column]) or not has_values[column]:
                continue
            for line, cell in block[column][~blank[column]].items():
                if str(cell).strip() not in ("", self.row_end):
                    raise BadData(f"line {line}: {_NO_HEADING}", _HEADING_ADVICE)
        is_filled = ~blank.all(axis=1)
        if self.separator == _SPACES:
            short_lines = block.index[is_filled & blank[count - 1]]
            if len(short_lines):
                line = short_lines[0]
                found = counted(int((~blank.loc[line]).sum()), "values")
                raise BadData(f"line {line}: has {found} for {count} columns", "Mark each missing one, as NA.")
        return block.iloc[:, :count] if is_filled.all() else block.iloc[is_filled.to_numpy(), :count]


def _without_row_end(cells: list[str], mark: str) -> list[str]:
    last = cells[-1].rstrip(mark).rstrip() if cells else ""
    return [*cells[:-1], last] if last else cells[:-1]


def _rows(lines: list[str], separator: str) -> list[_Row]:
    """Splits the first rows that are not blank into cells."""
    spaced = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(spaced if separator == _SPACES else lines, delimiter=separator, skipinitialspace=True)
    rows: list[_Row] = []
    done = 0
    with suppress(csv.Error):  # With the wrong separator, a quotation mark can swallow the file.
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(_Row(done + 1, reader.line_num, cells))
            done = reader.line_num
            if len(rows) == _SAMPLE_ROWS:
                break
    return rows


def _find_headings(lines: list[str], label: str | None) -> tuple[str, list[_Row], int]:
    """Returns the separator, the first rows, and which of them holds the headings."""
    first = re.sub(r'"[^"]*"', "", next(filter(str.strip, lines), ""))
    likely = sorted(",;\t|", key=first.count, reverse=True)
    separators = (*likely, _SPACES)
    if label:
        for separator in separators:
            rows = _rows(lines, separator)
            for place in range(min(len(rows), _MOST_TITLE_ROWS)):
                if _holds_headings(rows, place, label, separator):
                    return separator, rows, place
    for separator in separators:
        rows = _rows(lines, separator)
        above_numbers = _headings_above_numbers(rows, separator)
        if above_numbers is not None:
            return separator, rows, above_numbers
    separator = _SPACES if label and likely[0] not in first else likely[0]
    return separator, _rows(lines, separator), 0


def _headings_above_numbers(rows: list[_Row], separator: str) -> int | None:
    """Returns the place of the row of words that lies above the first row of data and is about as wide, if any does."""
    widths = [len(row.cells) for row in rows]
    usual = max(Counter(widths[len(widths) // 2 :]).items(), key=lambda pair: pair[::-1], default=(0, 0))[0]
    has_numbers = [_has_numbers(row.cells) for row in rows]
    start = next((place for place, width in enumerate(widths) if width >= usual and has_numbers[place]), 0)
    fitting = [place for place in range(start) if not has_numbers[place] and widths[place] >= max(2, usual - 1)]
    if separator == _SPACES:  # A title is split into its words too, so only the exact width marks the headings.
        return next((place for place in reversed(fitting) if widths[place] == usual), None)
    return max(fitting, key=widths.__getitem__, default=None) if usual > 1 else None


def _has_numbers(cells: list[str]) -> bool:
    return any(re.fullmatch(r"[-+\d.,]+(?:[eE][-+]?\d+)?", cell) for cell in cells)


def _holds_headings(rows: list[_Row], place: int, label: str, separator: str) -> bool:
    cells = rows[place].cells
    if len(cells) < 2 or heading_key(label) not in (heading_key(cell.rstrip(";,")) for cell in cells):
        return False
    if separator == _SPACES and any(abs(len(row.cells) - len(cells)) > 1 for row in rows[place + 1 : place + 2]):
        return False
    # A row of data can hold the label column's name too. It has numbers, and is no wider than a row above it.
    return not _has_numbers(cells) or all(len(row.cells) < len(cells) for row in rows[:place])


def _find_columns(lines: list[str], columns: Sequence[str]) -> tuple[str, list[_Row], int]:
    """Returns the separator that gives most rows one cell for each of `columns`, the rows, and the first such row."""

    def fits(row: _Row) -> bool:
        return len(_without_row_end(row.cells, ";")) == len(columns)

    readings = {separator: _rows(lines, separator) for separator in ("\t", ";", ",", "|", _SPACES)}
    separator = max(readings, key=lambda separator: sum(map(fits, readings[separator])))
    rows = readings[separator]
    if rows and not any(map(fits, rows)):
        cells = max((found[-1 if len(found) < 3 else 2].cells for found in readings.values() if found), key=len)
        problem = f"data.columns names {len(columns)} columns, and its rows have {len(cells)}"
        raise BadData(problem, quoting=f"{problem}: {some_of(cells, 4)}")
    # Only a line with a single cell of words is taken for a title, because a short row of data must not be lost.
    start = next((place for place, row in enumerate(rows) if fits(row) or re.match(r"[-+.\d]", row.cells[0])), 0)
    is_title = separator == _SPACES or all(len(row.cells) == 1 for row in rows[:start])
    return separator, rows, start if is_title else 0


def _repeats(cells: list[str], columns: Sequence[str]) -> bool:
    """Returns whether a row holds the same headings as `columns`, apart from those that it leaves blank."""
    pairs = zip(_without_row_end(cells, ";"), columns)
    return all(heading_key(cell) in ("", heading_key(name)) for cell, name in pairs)


def _open_workbook(path: Path, label: str | None, columns: Sequence[str] | None) -> OpenTable:
    """Opens the first sheet that has the label's column, as the CSV text that it would be saved as."""
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise BadData(f"larger than the limit of {MAX_WORKBOOK_BYTES // 10**6} MB for a workbook", "Save it as CSV.")
    with pd.ExcelFile(path, engine="openpyxl") as workbook:
        tables = {}
        for name in map(str, workbook.sheet_names):
            sheet = pd.read_excel(workbook, name, header=None, dtype=object, keep_default_na=False)
            cells = np.frompyfunc(clock_text, 1, 1)(sheet.to_numpy())
            text = pd.DataFrame(cells, dtype=object).to_csv(header=False, index=False)
            tables[name] = table = _TextTable(lambda text=text: io.StringIO(text, newline=""), label, columns)  # type: ignore[misc]
            if table.headings and (not label or heading_key(label) in map(heading_key, table.headings)):
                break
        else:
            name = next(iter(tables))
        tables[name].other_sheets = [str(other) for other in workbook.sheet_names if other != name]
    return tables[name]


def clock_text(cell: object) -> object:
    """Writes a length of time as hours, minutes and seconds, as a spreadsheet shows it. Other cells are kept."""
    if isinstance(cell, datetime.datetime) and cell == _END_OF_A_DAY:
        return "24:00:00"
    if not isinstance(cell, datetime.timedelta):
        return cell
    minutes, seconds = divmod(cell.total_seconds(), 60)
    return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")


class _ParquetTable(OpenTable):
    def __init__(self, path: Path) -> None:
        from pyarrow import parquet

        self._path = path
        names = parquet.read_schema(path).names
        self.headings = [INDEX_HEADING if name == "__index_level_0__" else normalised(name) for name in names]

    def blocks(self, as_text: Collection[int]) -> Iterator[pd.DataFrame]:
        from pyarrow import parquet, types

        rows = rows_per_block(len(self.headings))
        done = 0
        with _explaining_errors(), self._path.open("rb") as file:  # Python 3.6's pyarrow cannot close a file itself.
            for batch in parquet.ParquetFile(file).iter_batches(rows):
                columns = {}
                for place, cells in enumerate(batch.columns):
                    if place not in as_text and (types.is_integer(cells.type) or types.is_floating(cells.type)):
                        columns[place] = pd.Series(cells.to_numpy(zero_copy_only=False))
                    else:
                        texts = [None if cell is None else str(cell) for cell in cells.to_pylist()]
                        columns[place] = pd.Series(texts, dtype=object)
                block = pd.DataFrame(columns)
                block.index += done + 1
                done += len(block)
                yield block
