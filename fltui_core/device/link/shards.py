"""Holds this device's data shards and a model's frozen tensors in memory, and caches them on disk by hash."""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any, Mapping

import numpy as np

from ..windows import WindowView, packed
from . import wire


def digest(arrays: Mapping[str, Any]) -> str:
    """The SHA-256 of the arrays' names, types, shapes and values. A view of windows counts as the array it stands for.

    A forecast's samples count in their packed form instead, since they may be hundreds of times the size of the data.
    """
    if any(isinstance(values, WindowView) and values.is_flat for values in arrays.values()):
        arrays = packed(arrays)
    hasher = hashlib.sha256(wire.encode_header({}, dict(arrays)))
    for name, values in arrays.items():
        for block in values.blocks() if isinstance(values, WindowView) else [values]:
            for chunk in wire.encode_arrays({name: block}):
                hasher.update(chunk)
    return hasher.hexdigest()


class Shards:
    """The shards that this device holds, each named by its digest. Without a workdir, nothing is cached on disk."""

    def __init__(self, workdir: str | None) -> None:
        self._folder = Path(workdir).expanduser() / "data" if workdir else None
        self.loaded: dict[str, wire.Arrays] = {}

    def load(self, name: str) -> bool:
        """Loads a shard from the disk cache if needed, and returns whether an intact copy is now in memory."""
        if self._folder and name not in self.loaded:
            # However a cached file is damaged, the server sends it again.
            with contextlib.suppress(Exception), np.load(self._folder / f"{name}.npz") as file:
                shard = dict(file)
                if digest(shard) == name:
                    self.loaded[name] = shard
        return name in self.loaded

    def keep(self, name: str, shard: wire.Arrays) -> None:
        """Holds a shard in memory, and writes it to the disk cache if possible."""
        self.loaded[name] = shard
        if not self._folder:
            return
        draft = self._folder / f"{name}.{os.getpid()}.part"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                np.savez(file, **shard)  # type: ignore[arg-type]
            draft.replace(self._folder / f"{name}.npz")
        except OSError:  # A full or read-only disk costs only the cache.
            with contextlib.suppress(OSError):
                draft.unlink()
