"""Refuses the [data] keys that would have no effect on a kind of data."""

from __future__ import annotations

from .bad_data import BadData
from .dataset import Options
from .files import TABLE_KEYS


def refuse_table_keys(options: Options) -> None:
    if options.text:
        raise BadData("data.text names a column, and this is not a table")
    for key in TABLE_KEYS:
        if getattr(options, key):
            raise BadData(f"data.{key} is for tables, and this is not one")


def refuse_sound_keys(options: Options) -> None:
    for key in ("duration", "sample_rate"):
        if getattr(options, key):
            raise BadData(f"data.{key} is for sound files, and this has none")


def refuse_other_kind(options: Options, kind: str) -> None:
    if options.kind not in (None, kind):
        raise BadData(f"data.kind is {options.kind}, and this is read as {kind} data", "Remove data.kind.")
