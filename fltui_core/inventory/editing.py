"""Adds, changes and removes devices in the inventory's file, and keeps its comments and layout."""

import codecs
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli
import tomlkit
from filelock import FileLock

from fltui_core.common import paths
from fltui_core.common.documents import MAX_FILE_BYTES, Document
from fltui_core.common.errors import InputError
from fltui_core.common.files import read_text, replacing
from fltui_core.common.words import some_of
from fltui_core.inventory.devices import (
    DEFAULT_INVENTORY,
    MAX_DEVICES,
    RANGE,
    Device,
    InventoryFile,
    expand_range,
    load_inventory,
    read_entry,
    refuse_table,
)

_NEW_FILE = "# The devices that fltui may use. `fltui devices add` adds more, and keeps your comments.\n"
# One [[devices]] table and its subtables, without the comments after its last key, which belong to what follows.
# tomlkit gets one table at a time, because it moves all the tables of an array together when it writes a whole file.
_TABLE = re.compile(
    r"""^[ \t]*\[\[[ \t]*devices[ \t]*\]\].*\n
    (?: (?:[ \t]*(?:\#.*)?\n)*  [ \t]*(?:[^\s\#\[]|\[[ \t]*devices[ \t]*\.).*\n )*""",
    re.MULTILINE | re.VERBOSE,
)


class InventoryEditor:
    """An inventory's text while it is being changed. Get one from `editing`."""

    def __init__(self, path: Path, text: str, devices: Sequence[Device]) -> None:
        self.path = path
        self.devices = list(devices)  # as they were before the changes
        self._text = text if text.endswith("\n") or not text else f"{text}\n"
        self._document = tomli.loads(text)
        self._file = InventoryFile.model_validate(self._document)
        self.defaults = self._file.defaults

    def preview(self, entry: Document) -> list[Device]:
        """Returns the devices that a new entry would make, or raises InputError."""
        room = MAX_DEVICES - len(self.devices)
        return read_entry(entry, self._file, self.path.parent, room, f"Cannot add '{entry['name']:.100}'")

    def add(self, entries: Sequence[Document]) -> None:
        """Adds the entries after those that are there."""
        names = [device.name for entry in entries for device in self.preview(entry)]
        existing = {device.name for device in self.devices}
        if taken := [name for name in names if name in existing]:
            raise InputError(
                f"{self.path} already has {some_of(taken, 5)}.",
                "Choose another name, or first remove the old device with `fltui devices remove`.",
            )
        if len(existing) + len(names) > MAX_DEVICES:
            raise InputError(f"{self.path} would have more than the limit of {MAX_DEVICES:,} devices.")
        if "devices" in self._document and not self._tables():
            written: Any = tomlkit.parse(self._text)
            for entry in entries:
                written["devices"].append(entry)
            self._text = tomlkit.dumps(written)
        else:
            self._text = "\n".join([self._text, *map(_as_table, entries)]).lstrip("\n")
        self._document.setdefault("devices", []).extend(entries)

    def change(self, changes: Mapping[str, Document | None]) -> None:
        """Sets keys of the named devices, and removes those whose change is None.

        An entry with a range is split if its devices no longer agree.
        """
        entries = self._document.get("devices", [])
        tables = self._tables()
        for index in reversed(range(len(entries))):
            pieces = _changed(entries[index], self.defaults.host, changes)
            if pieces == [entries[index]]:
                continue
            if tables:
                table = tables[index]
                kept = [*map(_as_table, pieces[:-1]), _replace_entry(table[0], 0, pieces[-1:])] if pieces else []
                after = self._text[table.end() :]
                self._text = self._text[: table.start()] + "\n".join(kept) + (after if kept else after.lstrip("\n"))
            else:
                self._text = _replace_entry(self._text, index, pieces)
            entries[index : index + 1] = pieces

    def finished_text(self) -> str:
        """Returns the text, after checking that it says exactly what was meant."""
        try:
            is_right = {"devices": []} | tomli.loads(self._text) == {"devices": []} | self._document
        except ValueError:
            is_right = False
        if not is_right:
            raise InputError(f"{self.path} is laid out in a way that fltui cannot edit.", "Change it in an editor.")
        return self._text

    def _tables(self) -> list[re.Match[str]]:
        """Returns each entry's [[devices]] table, or none if the entries are written another way, such as in a list."""
        tables = list(_TABLE.finditer(self._text))
        return tables if len(tables) == len(self._document.get("devices", [])) else []


@contextmanager
def editing(path: Path | None, create: bool = False) -> Iterator[InventoryEditor]:
    """Yields an editor of the inventory, and then replaces the file in one step. An error leaves it as it was."""
    file = path or DEFAULT_INVENTORY
    refuse_table(file)
    paths.home().mkdir(parents=True, exist_ok=True)
    with FileLock(paths.home() / "inventory.lock"):  # A script may add several boards at the same time.
        if create and not file.exists():
            editor = InventoryEditor(file, _NEW_FILE, [])
        else:
            devices = load_inventory(path).devices
            editor = InventoryEditor(file, read_text(file, MAX_FILE_BYTES, "too large"), devices)
        yield editor
        _save(file, editor.finished_text())


def set_types(path: Path | None, types: Mapping[str, str]) -> None:
    """Writes each named device's type into the inventory."""
    with editing(path) as editor:
        editor.change({name: {"type": kind} for name, kind in types.items()})


def remove_devices(path: Path | None, names: Sequence[str]) -> None:
    with editing(path) as editor:
        editor.change(dict.fromkeys(names))


def _save(path: Path, text: str) -> None:
    """Writes through a symbolic link, and keeps the file's permissions, line ends and byte order mark."""
    real = path.resolve()
    old = real.read_bytes() if real.exists() else b""
    if b"\r\n" in old:
        text = text.replace("\n", "\r\n")
    content = text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8")
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} would be larger than the limit of 1 MB.", "Use ranges, such as pi4-[01:64].")
    if real.exists() and not os.access(real, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    try:
        with replacing(real) as file:
            file.write(content)
            if real.exists():
                os.fchmod(file.fileno(), real.stat().st_mode)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _as_table(entry: Document) -> str:
    return tomlkit.dumps({"devices": [entry]})


def _replace_entry(text: str, index: int, pieces: Sequence[Document]) -> str:
    """Puts `pieces` in the place of an entry. The last of them is the entry itself, edited, with its comments."""
    try:
        written: Any = tomlkit.parse(text)
    except ValueError:
        return text  # `finished_text` refuses it.
    entries = written["devices"]
    if pieces:
        for key, value in pieces[-1].items():
            if entries[index].get(key) != value:
                entries[index][key] = value
        for piece in reversed(pieces[:-1]):
            entries.insert(index, piece)
    else:
        del entries[index]
    return tomlkit.dumps(written)


def _changed(entry: Document, default_host: str | None, changes: Mapping[str, Document | None]) -> list[Document]:
    """Returns the entries that take the place of `entry`: one for each stretch of its devices that changes alike."""
    names = expand_range(entry["name"])
    ranged = {"name": entry["name"], "host": entry.get("host", default_host) or ""}
    ranged = {key: text for key, text in ranged.items() if RANGE.search(text)}
    stretches = [
        (change, list(places))
        for change, places in itertools.groupby(range(len(names)), lambda place: changes.get(names[place], {}))
    ]
    if len(stretches) == 1:
        change = stretches[0][0]
        return [] if change is None else [entry | change]
    if any(len(RANGE.findall(text)) > 1 for text in ranged.values()):  # A part of a grid is not a range.
        stretches = [(change, [place]) for change, places in stretches for place in places]
    return [
        entry | {key: _narrowed(text, places) for key, text in ranged.items()} | change
        for change, places in stretches
        if change is not None
    ]


def _narrowed(text: str, places: Sequence[int]) -> str:
    """Narrows the range in `text` to these consecutive places in it."""
    if len(places) == 1:
        return expand_range(text)[places[0]]
    [(start, _)] = RANGE.findall(text)
    first, last = (f"{int(start) + place:0{len(start)}}" for place in (places[0], places[-1]))
    return RANGE.sub(f"[{first}:{last}]", text)
