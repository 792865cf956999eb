"""Says which packages a board needs to read its data."""

from __future__ import annotations

import os

from .files import FUNCTION, IMAGE_SUFFIXES, SOUND_SUFFIXES, TABLE_SUFFIXES

_PANDAS = ["pandas>=2; python_version >= '3.8'", "pandas>=1.1.5; python_version < '3.8'"]
_SOUNDFILE = "soundfile>=0.10"
_EXTRA_LIBRARIES = {".parquet": ["pyarrow"], ".xlsx": ["openpyxl"]}


def libraries_for(path: str) -> list[str] | None:
    """Returns the packages that a board needs to read data at this path, or None if its ending does not tell."""
    suffix = os.path.splitext(path.rstrip("/"))[1].lower()
    if suffix in TABLE_SUFFIXES or FUNCTION.fullmatch(path):
        return [*_PANDAS, *_EXTRA_LIBRARIES.get(suffix, [])]
    if suffix in SOUND_SUFFIXES:
        return [_SOUNDFILE]
    if suffix in IMAGE_SUFFIXES:
        return ["pillow"]
    return [] if suffix == ".npz" else None


def libraries_for_folder(has_sounds: bool) -> list[str]:
    return [_SOUNDFILE] if has_sounds else ["pillow", *_PANDAS]
