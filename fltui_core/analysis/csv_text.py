"""Keeps text in a CSV file from running as a spreadsheet formula."""

from typing import TypeVar

Value = TypeVar("Value")

_FORMULA_STARTS = ("=", "+", "-", "@")


def cell(value: Value) -> Value | str:
    """Text that a spreadsheet would evaluate gets a leading apostrophe. Numbers and None pass as they are."""
    if isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{value}"
    return value
