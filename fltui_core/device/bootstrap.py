"""The first code that a device runs. It finds or receives the device package, and then starts the setup service.

The server sends this file as text on each connection. It cannot import its own package, which may not be there yet. See
remote/board.py for the other side.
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
    """Sends the server one message, as a marked line of JSON on stdout."""
    sys.stdout.write(f"{MARKER}{json.dumps(message)}\n")
    sys.stdout.flush()


def receive(path: Path, size: int, sha256: str) -> None:
    """Receives a file from the server and writes it atomically to `path`, unless the same file is already there."""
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


def _belongs_to_another_user(folder: Path) -> bool:
    return folder.exists() and folder.stat().st_uid != os.getuid()


def start(workdir: str, size: int, sha256: str, keep: bool) -> None:
    """Puts the package in place and serves the server's requests. Unless `keep` is set, nothing stays on the device."""
    folder = Path(os.path.expanduser(workdir)).absolute()
    name = f"fltui-{sha256[:32]}.zip"
    scratch = None
    try:
        if _belongs_to_another_user(folder):  # a shared folder: their files cannot be trusted
            folder /= f"fltui-user-{os.getuid()}"
        if _belongs_to_another_user(folder):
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
