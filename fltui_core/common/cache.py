"""Keeps results on disk between commands. Any of its files may be deleted or damaged, and is then made again."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from fltui_core.common import paths
from fltui_core.common.reads import unwatched

_BLOCK_BYTES = 4096  # Even a tiny file takes this much of a disk.
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class Cache:
    """A folder under FLTUI_HOME that only its owner can read. When it is full, the least recently used files go."""

    def __init__(self, name: str, most_bytes: int) -> None:
        self._name = name
        self._most_bytes = most_bytes
        self._room: dict[Path, int] = {}  # by folder, what was free when this process last looked, less what it wrote

    def get(self, key: str) -> bytes | None:
        with unwatched(), suppress(OSError):
            path = self._path_of(key)
            stored = path.read_bytes()
            content = stored[_CHECKSUM_BYTES:]
            if stored[:_CHECKSUM_BYTES] == _checksum(path, content):
                path.touch()
                return content
        return None

    def put(self, key: str, content: bytes) -> None:
        """Keeps the content, unless it is too large or the disk refuses it."""
        if len(content) > self._most_bytes // 2:
            return
        with unwatched(), suppress(OSError):
            path = self._path_of(key)
            folder = path.parent
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            size = _CHECKSUM_BYTES + len(content) + _BLOCK_BYTES
            if self._room.get(folder, 0) < size:
                self._room[folder] = self._make_room(folder, size)
            self._room[folder] -= size
            descriptor, draft = tempfile.mkstemp(dir=folder)  # If it is left behind, it ages out as the others do.
            with open(descriptor, "wb") as file:
                file.write(_checksum(path, content) + content)
            os.replace(draft, path)

    def _path_of(self, key: str) -> Path:
        name = hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()
        return paths.home() / "cache" / self._name / name

    def _make_room(self, folder: Path, needed: int) -> int:
        """Deletes the oldest files until this many bytes are free, and returns how many are."""
        files = []
        for path in folder.iterdir():
            with suppress(FileNotFoundError):  # Another process has just deleted it.
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size + _BLOCK_BYTES, path))
        free = self._most_bytes - sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if free >= needed:
                break
            path.unlink(missing_ok=True)
            free += size
        return free


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
