"""Fits text and tables into a width, without cutting anything off or parting a number from its unit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.cells import cell_len

GAP = 2  # between columns
_NARROWEST_TEXT = 12  # A column of words is not squeezed further.
_COMFORTABLE_TEXT = 36  # In a table that has to be split anyway, text up to this width stays on one line.
_LONGEST_WHOLE_WORD = 16  # In a table, a longer name may break after a hyphen or the like.
_QUANTITY = r"[-+(\[]?\d[\d.,]*%?(?: (?:ms|s|min|h|[mkMGT]?(?:B|bps|J|W)|[GT]FLOPS?)\b)?"
_WORD = re.compile(rf"{_QUANTITY}(?: (?:± |to |of )?{_QUANTITY})*\S* *|\S+ *| +")
_WITHIN_NAME = re.compile(r"(?<=[A-Za-z][-,/_.])")


@dataclass(frozen=True)
class Column:
    header: str
    cells: Sequence[str]
    is_numeric: bool = False

    @cached_property
    def width_of_cells(self) -> int:
        return max((cell_len(line) for cell in self.cells for line in cell.splitlines()), default=0)

    @cached_property
    def full_width(self) -> int:
        return max([self.width_of_cells, *map(cell_len, self.header.splitlines())])

    @cached_property
    def least_width(self) -> int:
        words = (word for text in {self.header, *self.cells} for word in _words(text, split_names=True))
        longest = max((cell_len(word.rstrip()) for word in words), default=0)
        return longest if self.is_numeric else max(longest, min(self.width_of_cells, _NARROWEST_TEXT))

    @cached_property
    def comfortable_width(self) -> int:
        return max([self.least_width, min(self.width_of_cells, _COMFORTABLE_TEXT), *map(cell_len, self.header.split())])


def wrapped(text: str, width: int, split_names: bool = False) -> str:
    """Breaks the lines of `text` between words. A word that is wider than `width` stays whole."""
    lines = []
    for paragraph in text.split("\n"):
        line = ""
        for word in _words(paragraph, split_names):
            if line.strip() and cell_len(line + word.rstrip()) > width:
                lines.append(line.rstrip())
                line = ""
            line += word
        lines.append(line.rstrip())
    return "\n".join(lines)


def fitted(columns: Sequence[Column], width: int, keys: int = 1) -> list[list[Column]]:
    """Returns the columns as one table that fits in `width`, or else as several, to print one below the other.

    Each of those begins with the first `keys` columns, or with the row's number if they would leave too little room.
    """
    if _total([column.full_width for column in columns]) <= width:
        return [list(columns)]
    if _least(columns) <= width:
        return [_squeezed(columns, width)]
    repeated = list(columns[:keys])
    if not repeated or _least(repeated) > width / 2:
        repeated = [Column("row", [str(row + 1) for row in range(len(columns[0].cells))], is_numeric=True)]
        keys = 0
    blocks: list[list[Column]] = []
    for column in columns[keys:]:
        if not blocks or _total([each.comfortable_width for each in (*blocks[-1], column)]) > width:
            blocks.append(list(repeated))
        blocks[-1].append(column)
    return [_squeezed(block, width) for block in blocks]


def _squeezed(columns: Sequence[Column], width: int) -> list[Column]:
    """Wraps the columns into `width`. Spare room goes to cells before headers, and first to those that lack least."""
    widths = [column.least_width for column in columns]
    for measure in ("comfortable_width", "width_of_cells", "full_width"):
        wanted = [getattr(column, measure) for column in columns]
        lacking = sorted((want - widths[place], place) for place, want in enumerate(wanted) if want > widths[place])
        for served, (lack, place) in enumerate(lacking):
            share = max(width - _total(widths), 0) // (len(lacking) - served)
            widths[place] += min(lack, share)
    return [
        Column(
            wrapped(column.header, room, split_names=True),
            [wrapped(cell, room, split_names=True) for cell in column.cells],
            column.is_numeric,
        )
        for column, room in zip(columns, widths, strict=True)
    ]


def _words(text: str, split_names: bool) -> list[str]:
    """Returns the words, each with the spaces after it. A figure such as "1.2 s to 3.4 s" is one word."""
    words: list[str] = []
    for word in _WORD.findall(text):
        is_long = cell_len(word.rstrip()) > _LONGEST_WHOLE_WORD
        words += _WITHIN_NAME.split(word) if split_names and is_long else [word]
    return words


def _least(columns: Sequence[Column]) -> int:
    return _total([column.least_width for column in columns])


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)
