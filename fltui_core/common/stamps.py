"""A stamp is a short text that changes whenever a file, a folder's list of names or the installed code does."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

PACKAGE = Path(__file__).parents[1]
# A file system's clock can tick this slowly. A file that changes twice within one tick may keep its times.
CLOCK_TICK_S = 2.0

_INSTALLED = (".py", ".so", ".pth", ".dist-info", ".egg-info")


def of_path(path: str) -> str:
    """Says where a path leads and what is there. For a file that includes the time of its last change of any kind."""
    target = ""
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(path)
            status = os.stat(path)
    except (OSError, ValueError) as error:
        return f"{target} {type(error).__name__}"
    if stat.S_ISDIR(status.st_mode):
        return f"{target} folder"
    return f"{target} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def of_content(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def of_listing(folder: str) -> str:
    return digest(names_in(folder))


def of_pattern(pattern: str) -> str:
    root = Path(Path(pattern).anchor)
    return digest(sorted(map(str, root.glob(str(Path(pattern).relative_to(root))))))


def of_installed(folder: str) -> str:
    """Says which modules and packages a folder of `sys.path` offers. Its other files do not count."""
    names = names_in(folder)
    return digest(n for n in names if n.endswith(_INSTALLED) or os.path.exists(os.path.join(folder, n, "__init__.py")))


def of_memory(_: str) -> str:
    return str(psutil.virtual_memory().total)


BY_KIND: dict[str, Callable[[str], str]] = {
    "path": of_path,
    "content": of_content,
    "listing": of_listing,
    "pattern": of_pattern,
    "installed": of_installed,
    "memory": of_memory,
}


def names_in(folder: str) -> list[str]:
    with suppress(OSError, ValueError):
        return sorted(os.listdir(folder))
    return []


def own_files() -> Iterator[str]:
    """Yields fltui's code and the files that ship with it."""
    for parent, folders, names in os.walk(PACKAGE):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        yield from (os.path.join(parent, name) for name in sorted(names))


def has_changed_since(path: str, moment: float) -> bool:
    """Returns whether a file may have changed since this time of the wall clock."""
    with suppress(OSError, ValueError):
        return os.stat(path).st_ctime > moment - CLOCK_TICK_S
    return False


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogateescape")).hexdigest()
