"""Reads a CSV table that has a column of labels, and perhaps a column of users."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fltui_core.common.errors import InputError, suggest
from fltui_core.common.spreadsheet import Spreadsheet, read_spreadsheet

MAX_BYTES = 200_000_000
MAX_CATEGORIES = 100


def read_table(path: Path, labels: Sequence[str], user: str | None, as_values: bool) -> dict[str, np.ndarray]:
    """Returns the table as the arrays `x`, `y` and, if `user` names a column, `user`.

    Several `labels` are read as real-valued targets. A single one is read that way only if `as_values` is true.
    """
    sheet = read_spreadsheet(path, MAX_BYTES)
    targets = [_find(sheet, "data.label", label) for label in labels]
    if as_values or len(targets) > 1:
        arrays = {"y": np.stack([_values(sheet, column) for column in targets], axis=1)}
    else:
        _refuse_two_spellings(sheet, targets[0])
        arrays = {"y": _names(_cells(sheet, targets[0]))}
    users = [_find(sheet, "data.user", user)] if user else []
    features = [_feature(sheet, column) for column in range(len(sheet.header)) if column not in (*targets, *users)]
    if not features:
        raise InputError(f"{path}: has no column to learn from")
    return arrays | {"x": np.hstack(features)} | ({"user": _names(_cells(sheet, users[0]))} if users else {})


def _values(sheet: Spreadsheet, column: int) -> np.ndarray:
    numbers = list(map(_number, cells := _cells(sheet, column)))
    if None in numbers:
        odd = numbers.index(None)
        where = f"{sheet.path}: line {sheet.rows[odd][0]}: '{sheet.header[column]}' holds {cells[odd]!r:.40}"
        raise InputError(f"{where}, and a target to regress must be a number", "Correct it, or drop the row.")
    return np.array(numbers)


def _find(sheet: Spreadsheet, key: str, heading: str) -> int:
    headings = [name.lower() for name in sheet.header]
    if heading.lower() not in headings:
        raise InputError(f"{sheet.path}: has no column '{heading}'.", f"Set {key}. {suggest(heading, sheet.header)}")
    return headings.index(heading.lower())


def _cells(sheet: Spreadsheet, column: int) -> list[str]:
    for line, row in sheet.rows:
        if not row[column]:
            raise InputError(
                f"{sheet.path}: line {line}: '{sheet.header[column]}' is blank", "Fill it, or drop the row."
            )
    return [sheet.number_text(row[column]) for _, row in sheet.rows]


def _refuse_two_spellings(sheet: Spreadsheet, column: int) -> None:
    """Raises InputError if two labels differ only in case, since "Walk" and "walk" would silently be two classes.

    Single letters are allowed, because their case may really matter.
    """
    seen: dict[str, str] = {}
    for line, row in sheet.rows:
        if len(cell := row[column]) > 1 and (first := seen.setdefault(cell.casefold(), cell)) != cell:
            raise InputError(f"{sheet.path}: line {line}: {cell!r:.40} and {first!r:.40} differ only in case")


def _names(cells: list[str]) -> np.ndarray:
    """Returns the cells as numbers if they all are numbers, so that 1 and 1.0 are one class and 10 follows 9."""
    numbers = list(map(_number, cells))
    return np.array(cells if None in numbers else numbers)


def _feature(sheet: Spreadsheet, column: int) -> np.ndarray:
    """Returns a column of numbers as it is, and a column of words as one column of 0 and 1 for each distinct word."""
    cells, heading = _cells(sheet, column), sheet.header[column]
    numbers = list(map(_number, cells))
    if None not in numbers:
        return np.array(numbers, np.float32)[:, None]
    odd = numbers.index(None)
    where = f"{sheet.path}: line {sheet.rows[odd][0]}: '{heading}' holds {cells[odd]!r:.40}"
    if _number(cells[odd].replace(",", "")) is not None:
        raise InputError(f"{where}, whose comma is ambiguous", "Write decimals with a point, and thousands plainly.")
    if numbers.count(None) < len(numbers):
        raise InputError(f"{where} among numbers", "Correct it, or drop the row.")
    values, codes = np.unique(cells, return_inverse=True)
    if len(values) > MAX_CATEGORIES:
        raise InputError(f"{where} and over {MAX_CATEGORIES} other words", "Drop the column, or turn it into numbers.")
    return np.eye(len(values), dtype=np.float32)[codes]


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
