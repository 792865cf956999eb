"""Converts nested tables to dotted keys, such as `train.lr`."""

from collections.abc import Mapping
from typing import Any

_MAX_DEPTH = 8


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, dict) and prefix.count(".") < _MAX_DEPTH
        flat |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat
