"""Values that point at users' files: `net.py:build`, a dataset's path, starting weights."""

import ast
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from fltui_core.common.documents import Document
from fltui_core.common.errors import InputError
from fltui_core.common.files import read_text
from fltui_core.common.units import format_size
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE

MAX_CODE_BYTES = 1_000_000
_FILE_KEYS = ("population.file", "model.weights", "app.path")
_CODE = re.compile(r"(.+\.py):([A-Za-z_]\w*)", re.DOTALL)


def is_code(value: object) -> bool:
    return isinstance(value, str) and bool(_CODE.fullmatch(value))


def short_name(name: str) -> str:
    """A name as it is shown and as it travels: a file's without its folders."""
    return os.path.basename(name) if os.path.isabs(name) else name


def with_absolute_paths(settings: Document, folder: Path) -> Document:
    """Files are named relative to the scenario that names them, and must still be found from a run's process."""
    found = {}
    for key, value in settings.items():
        if isinstance(value, str) and value and "\0" not in value:
            path = os.path.abspath(folder / os.path.expanduser(value.replace("\\", "/")))
            own_data = key == "data.dataset" and value not in (*DATASETS, ON_DEVICE)
            own_data = own_data and bool(re.search(r"[./\\]", value) or os.path.isdir(path))
            if (
                key in _FILE_KEYS
                or own_data
                or (key in ("model.name", "algorithm.name", "data.task") and is_code(value))
            ):
                found[key] = path
    return settings | found


def read_code(references: Iterable[str | None]) -> dict[str, str]:
    """By file name: the files that these name, and those beside them that they import or name in turn."""
    files: dict[str, str] = {}
    origins: dict[str, Path] = {}
    waiting = [Path(str(own).rpartition(":")[0]) for own in references if is_code(own)]
    while waiting:
        path = waiting.pop()
        if origins.setdefault(path.name, path) != path:
            raise InputError(f"{origins[path.name]} and {path} have the same name.", "Rename one.")
        if path.name not in files:
            files[path.name] = read_source(path, files)
            waiting += [own for name in _files_named(path, files[path.name]) if (own := path.parent / name).is_file()]
    return files


def read_source(path: Path, others: Mapping[str, str]) -> str:
    """One more of the user's files, within the limit that it shares with the `others`."""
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
    return [f"{module}.py" for module in modules] + [own.rpartition(":")[0] for own in named if len(own) < 200]
