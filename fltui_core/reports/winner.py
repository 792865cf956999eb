"""Writes a race's suggestion as a scenario file."""

import hashlib
import os
from itertools import count
from pathlib import Path

import tomli_w

from fltui_core.common.documents import Document
from fltui_core.common.files import replacing
from fltui_core.common.local_paths import paths_in
from fltui_core.common.words import file_name
from fltui_core.scenario.references import with_absolute_paths


def write_winner(scenario: Document, sweep_id: str, wanted: Path | None = None) -> Path:
    """Writes a scenario that is given by dotted key, and returns the file.

    By default that is NAME-advised.toml in the current folder. If another file has the name, it adds a number. It
    replaces only a file that it wrote for the same sweep, earlier in the race, and that nobody has changed.
    """
    name = f"{file_name(scenario['name'])[:100] or 'scenario'}-advised"
    wanted = wanted or Path()
    if wanted.is_dir():
        wanted /= f"{name}.toml"
    tables: Document = {}
    for key, value in (scenario | {"name": name, "description": None}).items():
        *parents, last = key.split(".")
        table = tables
        for parent in parents:
            table = table.setdefault(parent, {})
        if value is not None:
            table[last] = _from_folder(key, value, wanted.absolute().parent)
    body = tomli_w.dumps(tables).encode()
    wanted.parent.mkdir(parents=True, exist_ok=True)
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted for number in count(1))
    return next(path for path in numbered if _try_to_write(path, body, sweep_id))


def _from_folder(key: str, value: object, folder: Path) -> object:
    """Makes a path relative if it lies within the file's folder, so that the two can be moved together."""
    for path in paths_in(value) if isinstance(value, str) else ():
        relative = str(value).replace(path, f"./{os.path.relpath(path, folder)}")
        if Path(path).is_relative_to(folder) and with_absolute_paths({key: relative}, folder)[key] == value:
            return relative
    return value


def _try_to_write(path: Path, body: bytes, sweep_id: str) -> bool:
    if os.path.lexists(path):
        if not path.is_file():
            return False
        existing = path.read_bytes()
        if existing != _signed(existing.partition(b"\n")[2], sweep_id):
            return False
    with replacing(path) as file:
        file.write(_signed(body, sweep_id))
    return True


def _signed(body: bytes, sweep_id: str) -> bytes:
    checksum = hashlib.sha256(body).hexdigest()[:8]
    return f"# The advice of {sweep_id}, with the checksum {checksum}.\n".encode() + body
