"""Looks for damage in a run's files, quickly enough to do so for every run in a list."""

import json
import zipfile
import zlib
from pathlib import Path

from fltui_core.store.bundles import STUDY
from fltui_core.store.folder import DamagedFile
from fltui_core.store.reader import BEFORE_RESUME, DATABASE, Run
from fltui_core.store.record import RunRecord

# A larger file is only checked for being missing or cut short.
MOST_BYTES_READ = 2_000_000


def damage_of(run: Run, record: RunRecord, rounds_completed: int) -> str | None:
    """Says what is wrong with the files of a run whose record can be read, or returns None."""
    if run.is_alive():  # Its files come and go.
        return None
    faults = {DATABASE: _database_fault(run)}
    if not (run.path.parent.parent / STUDY).exists():  # A bundle's runs have only their databases.
        faults["plan.json"] = _plan_fault(run.path / "plan.json")
        last = f"round-{rounds_completed:06}.npz"
        archives = [name for name in (f"models/{last}", "frozen.npz") if (run.path / name).exists()]
        if rounds_completed and "app" not in record.scenario:  # A Flower app has no checkpoints.
            archives.append(f"checkpoints/{last}")
        faults |= {name: _archive_fault(run.path / name) for name in archives}
    return ", and ".join(f"{name} is {fault}" for name, fault in faults.items() if fault) or None


def _database_fault(run: Run) -> str | None:
    if (run.path / BEFORE_RESUME).exists():  # The next resume replaces the database with this copy.
        return None
    size = (run.path / DATABASE).stat().st_size
    if size <= MOST_BYTES_READ:
        try:
            if run.query("PRAGMA main.quick_check(1)")[0]["quick_check"] != "ok":
                return "corrupt"
        except DamagedFile:
            return "corrupt"
    # SQLite itself refuses a file that lacks whole pages.
    return "cut short" if size % run.query("PRAGMA page_size")[0]["page_size"] else None


def _plan_fault(path: Path) -> str | None:
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            if size > MOST_BYTES_READ:
                file.seek(size - 16)
                return None if file.read().rstrip().endswith(b"}") else "cut short"
            json.load(file)
    except FileNotFoundError:
        return "missing"
    except (OSError, ValueError):
        return "corrupt"
    return None


def _archive_fault(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            return "corrupt" if path.stat().st_size <= MOST_BYTES_READ and archive.testzip() else None
    except FileNotFoundError:
        return "missing"
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return "corrupt"
