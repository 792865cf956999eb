"""Prints results to stdout and everything else to stderr. Text from users and devices is never parsed as markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fltui.text import printable

out = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 250)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(message: str, style: str = "") -> None:
    """Prints a progress message, warning or error to stderr."""
    err.print(printable(message), style=style, soft_wrap=True)


def print_json(row: dict[str, Any]) -> None:
    print(json.dumps(row, allow_nan=False), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """Prints a table to stdout, with a dash for each missing value. `right` names the columns to align right."""
    table = Table(box=None, header_style="bold", pad_edge=False)
    for header in headers:
        table.add_column(Text(printable(header)), justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(c if isinstance(c, Text) else Text("-" if c is None else printable(str(c))) for c in row))
    out.print(table)
