"""Draws a sweep's rankings, with the same content as `fltui compare`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from fltui.dashboard.drawing.lines import Line, say, widest, wrap
from fltui.dashboard.drawing.table import ListColumn, table

if TYPE_CHECKING:
    from fltui_core.reports.tables.model import Table

# Columns by importance. When room is short, the last ones are dropped first. The score is kept longest.
_KEPT = ("place", "algorithm", "could_be_best", "target_net_s", "effectiveness", "stability", "sizes", "level")


def rankings(tables: Sequence["Table"], width: int, height: int) -> list[Line]:
    lines: list[Line] = []
    for ranking in tables:
        rows = ranking.cells()
        score = next((column for column in ranking.shown_columns if column.numeric), None)  # Its key is the metric's.
        columns: list[ListColumn[list[str]]] = [
            ListColumn(
                column.title,
                widest([column.title, *(row[index] for row in rows)]) + 1,
                partial(_cell, index),
                rank=0 if column is score else _KEPT.index(column.key) if column.key in _KEPT else len(_KEPT),
                numeric=column.numeric,
            )
            for index, column in enumerate(ranking.shown_columns)
        ]
        shape = table(columns, width)
        lines += [*wrap(ranking.title, width, "bold"), shape.header or [], *(shape.draw(row, False)[0] for row in rows)]
        lines += [line for note in ranking.notes for line in wrap(note, width, "accent")]
        lines += [*wrap(ranking.caption, width, "muted"), []]
    return lines


def _cell(index: int, row: list[str], room: int) -> Line:
    return say(row[index])
