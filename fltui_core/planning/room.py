"""Checks that this machine has room for a run. Importing this loads nothing heavy."""

import shutil

import psutil

from fltui_core.common import paths
from fltui_core.common.errors import InputError
from fltui_core.common.units import format_size


def require_disk_and_memory(disk_bytes: int, memory_bytes: int) -> None:
    existing_folder = next(folder for folder in (paths.home(), *paths.home().parents) if folder.exists())
    free = shutil.disk_usage(existing_folder).free
    if disk_bytes > free:
        raise InputError(
            f"The run needs about {format_size(disk_bytes)} of disk, "
            f"and {existing_folder} has {format_size(free)} free.",
            "Free some, set FLTUI_HOME to a larger disk, or use fewer clients or a smaller model.",
        )
    memory = psutil.virtual_memory().total
    if memory_bytes > memory:
        raise InputError(
            f"The run needs about {format_size(memory_bytes)} of memory; this machine has {format_size(memory)}.",
            "Use a smaller model, or --engine sim in place of many emulated devices.",
        )
