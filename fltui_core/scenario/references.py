"""Handles the values that point at users' files, such as `net.py:build`, a dataset's path or starting weights."""

import ast
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from fltui_core.common.documents import Document
from fltui_core.common.errors import InputError
from fltui_core.common.files import read_text
from fltui_core.common.paths import data_home
from fltui_core.common.units import format_size
from fltui_core.device.reading.files import FUNCTION, matches
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE
from fltui_core.scenario.pretrained import hub_reference

MAX_CODE_BYTES = 1_000_000
SHIPPED_PROFILES = ("default", "iot-edge-paper")
# The keys whose value may be `file.py:name`. A dataset's function is apart, since its file is not sent to devices.
CODE_KEYS = ("model.name", "algorithm.name", "data.task", "clients.selection", "network.compression")
_FILE_KEYS = ("population.file", "model.weights", "app.path", "conditions.links", "conditions.file")
_DATA_HOME = "$FLTUI_DATA/"


def is_code(value: object) -> bool:
    return isinstance(value, str) and bool(FUNCTION.fullmatch(value))


def is_path(value: str) -> bool:
    """Returns whether a value that could be a built-in name looks like a path instead."""
    return bool(re.search(r"[./\\]", value))


def short_name(name: str) -> str:
    """Returns a name as it is shown and sent to devices. For a file, that is its name without its folders."""
    if (reference := hub_reference(name)) and os.path.isabs(reference.source):
        return f"{name.partition(':')[0]}:{os.path.basename(reference.source)}"
    return os.path.basename(name) if os.path.isabs(name) else name


def with_absolute_paths(settings: Document, folder: Path) -> Document:
    """Returns the settings with every file's path made absolute.

    A scenario names files relative to its own folder, and a run's process must still be able to find them.
    """
    found = {}
    for key, value in settings.items():
        if isinstance(value, str) and value and "\0" not in value:
            path = os.path.abspath(folder / os.path.expanduser(value.replace("\\", "/")))
            if value.startswith(_DATA_HOME):
                path = os.path.abspath(data_home() / value.removeprefix(_DATA_HOME))
            custom_data = key == "data.dataset" and value not in (*DATASETS, ON_DEVICE)
            custom_data = custom_data and (is_path(value) or os.path.isdir(path))
            custom_code = key in CODE_KEYS and is_code(value)
            custom_profiles = key == "clients.profiles" and is_path(value)
            # Test files that are not found from here are looked for beside the data, which may be on a board.
            test_files = key == "data.test" and settings.get("data.dataset") != ON_DEVICE and matches(Path(path))
            if key in ("model.name", "model.weights") and (reference := hub_reference(value)):
                local = os.path.abspath(folder / os.path.expanduser(reference.source))
                if os.path.isdir(local) or reference.source.startswith((".", "/", "~")):
                    found[key] = f"{value.partition(':')[0]}:{local}"
            elif key in _FILE_KEYS or custom_data or custom_code or custom_profiles or test_files:
                found[key] = path
    return settings | found


def read_code(references: Iterable[str | None]) -> dict[str, str]:
    """Returns the text of the files that the references name, by file name.

    It includes the files in the same folder that those import or name in turn.
    """
    files: dict[str, str] = {}
    origins: dict[str, Path] = {}
    waiting = [Path(str(reference).rpartition(":")[0]) for reference in references if is_code(reference)]
    while waiting:
        path = waiting.pop()
        if origins.setdefault(path.name, path) != path:
            raise InputError(f"{origins[path.name]} and {path} have the same name.", "Rename one.")
        if path.name not in files:
            files[path.name] = read_source(path, files)
            neighbours = [path.parent / name for name in _files_named(path, files[path.name])]
            waiting += [neighbour for neighbour in neighbours if neighbour.is_file()]
    return files


def read_source(path: Path, others: Mapping[str, str]) -> str:
    """Reads one more of the user's files. Raises InputError if it and the `others` together exceed the size limit."""
    room = MAX_CODE_BYTES - sum(map(len, others.values()))
    return read_text(path, room, f"your code is larger than the limit of {format_size(MAX_CODE_BYTES)} in all")


def _files_named(path: Path, text: str) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(text, path)))
    except SyntaxError as error:
        raise InputError(f"{path}: line {error.lineno}: {error.msg}", (error.text or "").strip()) from None
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    named = [str(node.value) for node in nodes if isinstance(node, ast.Constant) and is_code(node.value)]
    referenced = [reference.rpartition(":")[0] for reference in named if len(reference) < 200]
    return [f"{module}.py" for module in modules] + referenced
