"""Loads users' Python files. They travel as text and run from a temporary folder, on the server and on boards."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import inspect
import json
import os
import sys
import tempfile
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_folders: dict[str, tempfile.TemporaryDirectory] = {}
_originals: dict[str, str] = {}  # the path of the user's own file, by the path of its temporary copy


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), _originals.get(self.path, self.path))


class _Placeholder(type):
    def __getitem__(cls, _: Any) -> _Placeholder:
        return cls


class _AbsentLibrary(ModuleType):
    """Stands in for `fltui_core` on a board, so that a trainer's file can also define a strategy, which is not run."""

    def __getattr__(self, name: str) -> _Placeholder:
        if name.startswith("_"):
            raise AttributeError(name)
        return _Placeholder(name, (), {"defaults": {}, "__init__": lambda *_, **__: None})


def revision_of(files: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()[:16] if files else ""


def install(files: dict[str, str]) -> str:
    """Writes the files to a temporary folder, and returns the revision by which `load` finds them.

    `files` maps each relative path to the file's text.
    """
    revision = revision_of(files)
    if files and revision not in _folders:
        _folders[revision] = tempfile.TemporaryDirectory(prefix="fltui-code-")
        for name, text in files.items():
            path = Path(_folders[revision].name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    return revision


def name_originals(revision: str, paths: dict[str, str]) -> None:
    """Has debuggers show the user's own files in place of the copies. `paths` has their absolute paths, by name."""
    folder = _folders[revision].name
    _originals.update({os.path.join(folder, name): path for name, path in paths.items()})
    sys.path_importer_cache[folder] = FileFinder(folder, (_Loader, [".py"]))


def is_installed() -> bool:
    return bool(_folders)


def load(reference: str, revision: str) -> Any:
    """Returns the object that `file.py:name` refers to. The file may have the same name as an installed module."""
    file, _, attribute = reference.rpartition(":")
    folder = activate(revision)
    name = f"own_{Path(file).stem}"
    if name not in sys.modules:
        if not __name__.startswith("fltui_core."):
            sys.modules.setdefault("fltui_core", _AbsentLibrary("fltui_core"))
        path = os.path.join(folder, Path(file).name)
        spec = importlib.util.spec_from_file_location(name, path, loader=_Loader(name, path))
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    if not hasattr(sys.modules[name], attribute):
        raise AttributeError(f"{Path(file).name} defines no '{attribute}'")
    return getattr(sys.modules[name], attribute)


def activate(revision: str) -> str:
    """Makes this revision's files importable, in place of any other revision's. Returns their folder."""
    folder = _folders[revision].name
    if folder not in sys.path:
        unload()
        sys.path.append(folder)
    return folder


def unload() -> None:
    """Forgets the users' modules, so that the next `load` runs their files afresh, as a new process would."""
    if not _folders:  # In a fork, looking at every module would copy the memory of each.
        return
    folders = tuple(directory.name for directory in _folders.values())
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(folders):
            del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if entry not in folders]


def is_users(file: str) -> bool:
    return file.startswith(tuple(directory.name for directory in _folders.values())) or file in _originals.values()


def tidied(text: str) -> str:
    """Removes the temporary folders from a traceback, so that users' files appear under their usual names."""
    for directory in _folders.values():
        text = text.replace(directory.name + os.sep, "")
    for path in _originals.values():
        text = text.replace(path, os.path.basename(path))
    return text


def place_of(definition: Any) -> str:
    """Returns where a user's function or class is defined, such as "mine.py, line 7", or else its name."""
    try:
        definition = inspect.unwrap(definition)
        file = inspect.getfile(definition)
        return f"{os.path.basename(file)}, line {inspect.getsourcelines(definition)[1]}"
    except (OSError, TypeError):
        return str(getattr(definition, "__name__", definition))


def discard() -> None:
    """Deletes the copies of users' files. Their modules go first, or a later file of the same name would get them."""
    unload()
    _originals.clear()
    while _folders:
        _folders.popitem()[1].cleanup()
