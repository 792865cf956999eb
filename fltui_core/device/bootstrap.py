"""The first thing a device runs, sent as text on each connection: it finds or receives the package, then calls it.

It cannot import its own package, which may not be there yet. See remote/board.py for the other side.
"""

from __future__ import annotations

import errno
import hashlib
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

PACKAGE = "fltui_device"
MARKER = "@fltui "


def tell(**message: Any) -> None:
    sys.stdout.write(f"{MARKER}{json.dumps(message)}\n")
    sys.stdout.flush()


def receive(path: Path, size: int, sha256: str) -> None:
    """Put a file from the server at `path`, whole or not at all. One that is already there is not sent."""
    if path.is_file() and _digest(path) == sha256:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(prefix="fltui-", suffix=".part", dir=path.parent)
    try:
        with open(handle, "wb") as file:
            tell(send=True)
            while size:
                chunk = sys.stdin.buffer.read(min(size, 2**20))
                if not chunk:
                    raise EOFError
                size -= file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        if _digest(Path(partial)) != sha256:
            raise OSError(f"{path.name} arrived damaged")
        os.replace(partial, path)
    except BaseException:
        os.unlink(partial)
        raise


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for chunk in iter(lambda: file.read(2**20), b""):
            digest.update(chunk)
    return digest.hexdigest()


def _is_foreign(folder: Path) -> bool:
    return folder.exists() and folder.stat().st_uid != os.getuid()


def start(workdir: str, size: int, sha256: str, keep: bool) -> None:
    """Unless `keep`, nothing stays on the device."""
    folder = Path(os.path.expanduser(workdir)).absolute()
    name = f"fltui-{sha256[:32]}.zip"
    scratch = None
    try:
        if _is_foreign(folder):  # a shared folder: trust nothing of another user's
            folder /= f"fltui-user-{os.getuid()}"
        if _is_foreign(folder):
            raise PermissionError(errno.EPERM, f"{folder} belongs to another user")
        code = folder / "code" / name
        if not keep:
            scratch = tempfile.TemporaryDirectory(prefix="fltui-")
            code = Path(scratch.name, name)
        receive(code, size, sha256)
    except OSError as error:
        tell(error=str(error), errno=error.errno)
        return
    sys.path.insert(0, str(code))
    importlib.import_module(f"{PACKAGE}.setup.service").serve(folder, code)
