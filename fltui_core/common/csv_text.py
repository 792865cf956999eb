"""Escapes text in a CSV file so that a spreadsheet does not run it as a formula."""

from typing import TypeVar

Value = TypeVar("Value")

_FORMULA_STARTS = ("=", "+", "-", "@")


def cell(value: Value) -> Value | str:
    """Puts an apostrophe before text that a spreadsheet would evaluate. Numbers and None are returned unchanged."""
    if isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{value}"
    return value
