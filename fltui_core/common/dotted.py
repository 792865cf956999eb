"""Nested tables by dotted key, as in `train.lr`."""

from collections.abc import Mapping
from typing import Any

_DEEPEST_TABLE = 8


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, dict) and prefix.count(".") < _DEEPEST_TABLE
        flat |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat
