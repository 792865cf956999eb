"""Writes a report's files into a folder. It replaces only unedited files that an earlier report wrote."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from fltui_core.common.errors import InputError
from fltui_core.common.files import replacing

MANIFEST = ".fltui-report.json"
_ELSEWHERE = "Move it away, or choose another folder with --out."


def write_files(folder: Path, files: Mapping[str, bytes], keep_others: bool = False) -> None:
    """Writes `files`, which are keyed by relative path, and removes an earlier report's other files.

    With `keep_others` it only adds to that report. It writes nothing if any of them would replace a file that was
    edited or is not from a report.
    """
    try:
        owned = _owned(folder)
        for name in files:
            path = folder / name
            if os.path.lexists(path) and name not in owned:
                raise InputError(f"{path} is not from a report, or has been edited since.", _ELSEWHERE)
        for parent in sorted({(folder / name).parent for name in files}):
            parent.mkdir(parents=True, exist_ok=True)
        digests = {name: _digest(content) for name, content in files.items()}
        _record(folder, [*owned.items(), *digests.items()])  # Lists both, in case writing is interrupted.
        for name, content in files.items():
            _replace(folder / name, content)
        if keep_others:
            digests = owned | digests
        for name in owned.keys() - digests.keys():
            (folder / name).unlink()
        _record(folder, list(digests.items()))
    except OSError as error:
        raise InputError(f"Cannot write the report to {error.filename or folder}: {error.strerror}.") from None


def _owned(folder: Path) -> dict[str, str]:
    """Returns the digests of the files that an earlier report wrote and that have not changed since."""
    try:
        listed = {(name, digest) for name, digest in json.loads((folder / MANIFEST).read_bytes())["files"]}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / MANIFEST} is not a report's list of files.", _ELSEWHERE) from None
    return {
        name: digest
        for name, digest in listed
        if _is_inside(folder, folder / str(name)) and _digest((folder / name).read_bytes()) == digest
    }


def _is_inside(folder: Path, path: Path) -> bool:
    return (
        path.is_file() and not path.is_symlink() and Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))
    )


def _record(folder: Path, files: list[tuple[str, str]]) -> None:
    _replace(folder / MANIFEST, json.dumps({"files": files}).encode())


def _replace(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
