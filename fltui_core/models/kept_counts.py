"""Keeps what was counted of a built-in model on disk, so that a later plan or run need not count it again.

Such a count depends only on its question, on fltui's code and on torch. Nothing of a user's data or code is kept.
"""

import json
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import torch
from pydantic import TypeAdapter

from fltui_core import IMPORTED_AT
from fltui_core.common import stamps
from fltui_core.common.cache import Cache
from fltui_core.common.reads import unwatched
from fltui_core.data.last_loaded import LastLoaded
from fltui_core.device import user_code
from fltui_core.device.models.spec import ModelSpec

T = TypeVar("T")

_COUNTS = Cache("counts", most_bytes=32 * 2**20)
_adapter_for = cache(TypeAdapter)


def kept(question: list[Any], spec: ModelSpec, kind: Any, count: Callable[[], T]) -> T:
    """Returns the result of `count`, whose type is `kind`. `question` has all that it depends on, apart from `spec`."""
    # A user's program or file may have changed how torch or a built-in class behaves.
    is_only_fltui = LastLoaded.enabled and not user_code.is_installed()
    if not is_only_fltui or ":" in spec.name or spec.pretrained or not _code_stamp():
        return count()
    kernels = torch.backends.mkldnn.enabled, torch.backends.cpu.get_cpu_capability()
    key = json.dumps([_code_stamp(), kernels, spec.dumps(), question], sort_keys=True)
    adapter: TypeAdapter[T] = _adapter_for(kind)
    if stored := _COUNTS.get(key):
        return adapter.validate_json(stored)
    counted = count()
    _COUNTS.put(key, adapter.dump_json(counted))
    return counted


@cache
def _code_stamp() -> str | None:
    """Returns None if the code has changed on disk since it was loaded."""
    with unwatched():
        files = [*stamps.own_files(), torch.__file__]
        stamp = stamps.digest([torch.__version__, *files, *map(stamps.of_path, files)])
        return None if any(stamps.has_changed_since(file, IMPORTED_AT) for file in files) else stamp
