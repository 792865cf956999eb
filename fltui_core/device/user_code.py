"""Users' own Python files, which travel as text and run from a temporary folder, on the server and on boards alike."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

_folders: dict[str, tempfile.TemporaryDirectory] = {}


def revision_of(files: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()[:16] if files else ""


def install(files: dict[str, str]) -> str:
    """`files` holds texts by relative path. Returns the revision by which `load` finds them."""
    revision = revision_of(files)
    if files and revision not in _folders:
        _folders[revision] = tempfile.TemporaryDirectory(prefix="fltui-code-")
        for name, text in files.items():
            path = Path(_folders[revision].name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    return revision


def load(reference: str, revision: str) -> Any:
    """What `file.py:name` stands for. The file's name may be that of an installed module."""
    file, _, attribute = reference.rpartition(":")
    folder, name = activate(revision), f"own_{Path(file).stem}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, Path(folder, Path(file).name))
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
    """Let this revision's files be imported, in place of any other's. Returns their folder."""
    folder = _folders[revision].name
    if folder not in sys.path:
        others = tuple(own.name for own in _folders.values())
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(others):
                del sys.modules[name]
        sys.path[:] = [*(entry for entry in sys.path if entry not in others), folder]
    return folder


def is_users(file: str) -> bool:
    return file.startswith(tuple(own.name for own in _folders.values()))


def tidied(text: str) -> str:
    """A traceback with users' files under their own names."""
    for own in _folders.values():
        text = text.replace(own.name + os.sep, "")
    return text


def discard() -> None:
    while _folders:
        _folders.popitem()[1].cleanup()
