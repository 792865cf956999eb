"""Reads a CSV file as spreadsheets save it: with or without a BOM, and split by commas, semicolons or tabs."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fltui_core.common.errors import InputError
from fltui_core.common.units import format_size

_SPACED_THOUSANDS = re.compile(r"[-+]?\d{1,3}(\s\d{3})+([.,]\d+)?")
_POINTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]+,\d+")


@dataclass(frozen=True)
class Spreadsheet:
    """The headings and rows of a CSV file."""

    path: Path
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each row's line number, and one cell for each heading
    decimal_comma: bool

    def number_text(self, cell: str) -> str:
        """Returns a numeric cell with a decimal point and without spaces between the thousands.

        In a file that is separated by semicolons, a comma in a number can only be a decimal comma.
        """
        cell = "".join(cell.split()) if _SPACED_THOUSANDS.fullmatch(cell) else cell
        return re.sub(r"^([-+]?\d*),(?=\d)", r"\1.", cell) if self.decimal_comma else cell


def read_spreadsheet(path: Path, max_bytes: int) -> Spreadsheet:
    """Reads a CSV file and strips its cells. Blank rows, and blank columns without a heading, are left out."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {format_size(max_bytes)}")
        with path.open(encoding="utf-8-sig", newline="") as file:
            first = re.sub(r'"[^"]*"', "", next(filter(str.strip, file), ""))
            delimiter = max(",;\t", key=first.count)
            file.seek(0)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            lines = [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text", "Save it again as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num}: not valid CSV: {error}") from None
    if len(lines) < 2:
        raise InputError(f"{path}: needs a row of headings and at least one row under it")
    (_, header), *rows = lines
    named = [heading for heading in header if heading]
    if len({heading.lower() for heading in named}) < len(named):
        raise InputError(f"{path}: two columns have the same heading")
    if delimiter == ";":
        _refuse_ambiguous_points(path, rows)
    return Spreadsheet(path, named, list(_under_headings(path, header, rows)), delimiter == ";")


def _refuse_ambiguous_points(path: Path, rows: list[tuple[int, list[str]]]) -> None:
    pointed = next(((line, cell) for line, cells in rows for cell in cells if _POINTED_THOUSANDS.fullmatch(cell)), None)
    if pointed and any(_DECIMAL_COMMA.fullmatch(cell) for _, cells in rows for cell in cells):
        raise InputError(
            f"{path}: line {pointed[0]}: the point in {pointed[1]:.40} is ambiguous in a file with decimal commas",
            "Save it again without thousands separators.",
        )


def _under_headings(
    path: Path, header: list[str], rows: list[tuple[int, list[str]]]
) -> Iterator[tuple[int, list[str]]]:
    named = [column for column, heading in enumerate(header) if heading]
    for line, cells in rows:
        kept = [cells[column] if column < len(cells) else "" for column in named]
        if sum(map(bool, kept)) < sum(map(bool, cells)):
            raise InputError(
                f"{path}: line {line}: has a value under no heading",
                "Put the headings in the first row, one for each column, and quotes around a value that holds a comma.",
            )
        yield line, kept
