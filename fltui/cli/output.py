"""Prints results to stdout and everything else to stderr. Text from users and devices is never parsed as markup."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fltui.cli.activity import end_activity, hidden
from fltui.cli.layout import Column, fitted, wrapped
from fltui.text import printable

_PIPE_WIDTH = 250


class _Results(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        end_activity()
        super().print(*objects, **options)


_has_width = sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdigit()
out = _Results(markup=False, emoji=False, highlight=False, width=None if _has_width else _PIPE_WIDTH)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(message: str, style: str = "") -> None:
    """Prints a progress message, warning or error to stderr."""
    with hidden():
        err.print(printable(message), style=style, soft_wrap=True)


def warn(warning: object) -> None:
    text = f"Warning: {warning}"
    say(wrapped(text, err.width) if err.is_terminal else text, "yellow")


def print_json(row: dict[str, Any]) -> None:
    print(json.dumps(row, allow_nan=False), flush=True)


def print_text(text: str, style: str = "") -> None:
    """Prints sentences to stdout. In a pipe they are not wrapped, so that a search finds a whole phrase."""
    text = printable(text)
    out.print(wrapped(text, out.width) if out.is_terminal else text, style=style, soft_wrap=True)


def print_facts(facts: Mapping[str, object]) -> None:
    """Prints each name with its value beside it, and a dash for a missing value."""
    indent = max(map(len, facts)) + 2
    for name, value in facts.items():
        text = wrapped(_cell_text(value), out.width - indent).replace("\n", "\n" + " " * indent)
        out.print(Text.assemble((name.ljust(indent), "bold"), text), soft_wrap=True)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = (), keys: int = 1
) -> None:
    """Prints a table to stdout, with a dash for each missing value. `right` names the columns to align right.

    A table that is too wide is printed in parts, each with the first `keys` columns, which tell its rows apart.
    """
    given = list(rows)
    columns = [
        Column(
            printable(header), [_cell_text(row[place]) if place < len(row) else "" for row in given], header in right
        )
        for place, header in enumerate(headers)
    ]
    styles = {cell.plain: cell.style for row in given for cell in row if isinstance(cell, Text)}
    for number, block in enumerate(fitted(columns, out.width, keys)):
        if number:
            out.print()
        table = Table(box=None, header_style="bold", pad_edge=False)
        for column in block:
            table.add_column(Text(column.header), justify="right" if column.is_numeric else "left", overflow="fold")
        for cells in zip(*(column.cells for column in block), strict=True):
            table.add_row(*(Text(cell, styles.get(cell, "")) for cell in cells))
        out.print(table)


def is_redirected_to_file() -> bool:
    """Whether stdout can be written while an activity is shown. What goes into a pipe may come out on the terminal."""
    return sys.stdout.seekable() and not sys.stdout.isatty()


def _cell_text(value: object) -> str:
    return "-" if value is None else printable(str(value))
