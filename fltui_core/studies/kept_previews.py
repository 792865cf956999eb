"""Gives the preview of a study, from an earlier command if nothing that it depends on has changed.

Its key covers the command, the environment and the machine, and `common/reads.py` covers the files and the code.
Importing this loads neither torch nor pydantic.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fltui_core.common import reads
from fltui_core.common.cache import Cache
from fltui_core.common.errors import InputError
from fltui_core.planning.room import require_disk_and_memory
from fltui_core.studies.preview import StudyPreview

if TYPE_CHECKING:
    from fltui_core.studies.plans import Downloading

_PREVIEWS = Cache("plans", most_bytes=64 * 2**20)
_SHELL_VARIABLES = {"_", "OLDPWD", "SHLVL", "COLUMNS", "LINES"}  # A shell changes these by itself.


def preview(
    source: str,
    overrides: Sequence[str],
    engine: str | None,
    devices: str | None,
    inventory: Path | None,
    downloading: Downloading,
) -> StudyPreview:
    """Takes the arguments of `load_study`. Only one of fltui's commands may call it, since it may fork."""
    key = repr([source, list(overrides), engine, devices, inventory, *_surroundings()])
    if kept := _kept(key):
        return kept

    def make() -> StudyPreview:
        from fltui_core.launch.forking import allow_forking
        from fltui_core.studies.study import load_study

        allow_forking()
        study = load_study(source, overrides, engine, devices, inventory)
        from fltui_core.studies.previewing import preview_study  # A scenario's mistakes show before torch has loaded.

        return preview_study(study, downloading)

    made, stamps = reads.watch(make)
    text = json.dumps(made)
    if stamps and _may_keep(made):
        _PREVIEWS.put(key, f"{json.dumps(stamps)}\n{text}".encode())
    as_if_kept: StudyPreview = json.loads(text)
    return as_if_kept


def _surroundings() -> list[object]:
    """Returns what planning can learn without looking at a file. A library may read any variable, so all count."""
    variables = sorted(item for item in os.environ.items() if item[0] not in _SHELL_VARIABLES)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    gpus = sorted(Path("/dev").glob("nvidia*"))
    return [os.getcwd(), variables, os.getuid(), os.uname(), cores, gpus, sys.version, sys.executable, sys.path]


def _kept(key: str) -> StudyPreview | None:
    stamps, _, text = (_PREVIEWS.get(key) or b"").partition(b"\n")
    if not text or not reads.still_hold(json.loads(stamps)):
        return None
    kept: StudyPreview = json.loads(text)
    forecasts = [run["row"]["forecast"] for run in kept["runs"]]
    try:
        require_disk_and_memory(*(max(costs[need] for costs in forecasts) for need in ("disk_bytes", "memory_bytes")))
    except InputError:  # Planning afresh says which runs have no room.
        return None
    return kept


def _may_keep(made: StudyPreview) -> bool:
    """A refusal may have a cause that passes, and a warning's example quotes a cell of the user's data."""
    quotes_data = any(run["row"]["data"] and run["row"]["data"]["examples"] for run in made["runs"])
    return not made["refusals"] and not quotes_data
