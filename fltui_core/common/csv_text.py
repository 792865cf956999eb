"""Escapes text in a CSV file so that a spreadsheet does not run it as a formula."""

import re
from typing import TypeVar

Value = TypeVar("Value")

_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")  # such as the class -1, which is no formula


def cell(value: Value) -> Value | str:
    """Puts an apostrophe before text that a spreadsheet would evaluate. Numbers and None are returned unchanged."""
    if isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS)):
        return value if _NEGATIVE_NUMBER.fullmatch(value) else f"'{value}"
    return value
