"""A CSV table with a column of labels, and perhaps one of users."""

import math
from pathlib import Path

import numpy as np

from fltui_core.common.errors import InputError, suggest
from fltui_core.common.spreadsheet import Spreadsheet, read_spreadsheet

MAX_BYTES = 200_000_000
MAX_CATEGORIES = 100


def read_table(path: Path, label: str | None, user: str | None) -> dict[str, np.ndarray]:
    sheet = read_spreadsheet(path, MAX_BYTES)
    named = {"y": _find(sheet, "data.label", label or "label")}
    _refuse_two_spellings(sheet, named["y"])
    named |= {"user": _find(sheet, "data.user", user)} if user else {}
    features = [_feature(sheet, column) for column in range(len(sheet.header)) if column not in named.values()]
    if not features:
        raise InputError(f"{path}: has no column to learn from")
    return {"x": np.hstack(features)} | {key: _names(_cells(sheet, column)) for key, column in named.items()}


def _find(sheet: Spreadsheet, key: str, heading: str) -> int:
    headings = [own.lower() for own in sheet.header]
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
    """Walk and walk would silently be two classes. Single letters may really differ by case."""
    seen: dict[str, str] = {}
    for line, row in sheet.rows:
        if len(cell := row[column]) > 1 and (first := seen.setdefault(cell.casefold(), cell)) != cell:
            raise InputError(f"{sheet.path}: line {line}: {cell!r:.40} and {first!r:.40} differ only in case")


def _names(cells: list[str]) -> np.ndarray:
    """Numbers where all are, so that 1 and 1.0 are one class and 10 follows 9."""
    numbers = list(map(_number, cells))
    return np.array(cells if None in numbers else numbers)


def _feature(sheet: Spreadsheet, column: int) -> np.ndarray:
    """A column of numbers, or one column of 0 and 1 for each value of a column of words."""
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
