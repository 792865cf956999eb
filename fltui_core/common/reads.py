"""Notes everything on disk that a piece of work looks at, so that its result can be kept until any of that changes.

Nothing needs to declare what it reads. Python's audit events report each file that is opened and each folder that is
listed, and the functions that only ask about a path are wrapped. A file that a library opens in C is covered once
Python has listed its folder or asked about it. Work that does anything whose effect cannot be stamped is not kept.
"""

import glob
import inspect
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, wraps
from types import FrameType
from typing import Any, TypeVar

from fltui_core import IMPORTED_AT
from fltui_core.common import stamps
from fltui_core.device import user_code

T = TypeVar("T")
Stamps = dict[str, dict[str, str]]  # by kind, and then by path

_ASKING = ("stat", "lstat", "access", "readlink")  # These raise no audit event.
_ASKED = "asked"
_UNKNOWABLE_EVENTS = {
    "builtins.input",
    "os.exec",
    "os.posix_spawn",
    "os.system",
    "socket.connect",
    "socket.getaddrinfo",
    "sqlite3.connect",
    "subprocess.Popen",
    "tempfile.mkdtemp",  # Users' code runs from such a folder. It may read the clock, or a file from C.
}
_EVENTS = {"open", "os.listdir", "os.scandir", "pathlib.Path.glob", "os.fork", *_UNKNOWABLE_EVENTS}
_IMPORT_MACHINERY = vars(sys.modules["_frozen_importlib"])
_NOT_ON_DISK = ("/proc/", "/sys/")
_MEMORY = "/proc/meminfo"  # Readers refuse data that is too large for the machine.
_MOST_HASHED_BYTES = 2**28


@dataclass
class Reads:
    stamps: Stamps = field(default_factory=lambda: {kind: {} for kind in stamps.BY_KIND})
    unknowable: str | None = None  # the first thing that the work did whose effect cannot be stamped
    unheard_forks: int = 0

    @property
    def is_complete(self) -> bool:
        return not self.unknowable and not self.unheard_forks

    def note(self, kind: str, path: str) -> bool:
        """Takes a stamp, and returns whether it is new. The first one counts, since it was taken before any reading."""
        if path in self.stamps[kind]:
            return False
        self.stamps[kind][path] = stamps.BY_KIND[kind](path)
        return True

    def note_path(self, path: str) -> None:
        is_new = self.note("path", path)
        if is_new and os.path.isfile(path) and stamps.has_changed_since(path, time.time()):
            if os.path.getsize(path) > _MOST_HASHED_BYTES:
                self.give_up(path)
            else:
                self.note("content", path)

    def note_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _UNKNOWABLE_EVENTS:
            self.give_up(event)
        elif event == "os.fork":
            self.unheard_forks += 1
        elif event == "pathlib.Path.glob":  # From Python 3.13 on, it asks about paths without the wrapped functions.
            folder, pattern = arguments
            self.note("pattern", os.path.join(glob.escape(os.path.join(os.getcwd(), folder)), pattern))
        elif arguments[0] == _MEMORY:
            self.note("memory", _MEMORY)
        elif path := _absolute(arguments[0]):
            self._note_look(event, path)

    def _note_look(self, event: str, path: str) -> None:
        if path.startswith(_NOT_ON_DISK):
            if event != _ASKED:  # filelock asks about this process after each fork.
                self.give_up(path)
            return
        self.note_path(path)
        if event == "open" and _is_stream(path):
            self.give_up(path)
        elif event in ("os.listdir", "os.scandir") and self.note("listing", path):
            for name in stamps.names_in(path):
                self.note_path(os.path.join(path, name))

    def note_code(self) -> None:
        """Takes stamps of fltui, of every module that has been loaded, and of what is installed."""
        if user_code.is_installed():
            self.give_up("the user's code")
        loaded = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
        for path in (*stamps.own_files(), *(file for file in loaded if isinstance(file, str))):
            self.note("path", path)
            if stamps.has_changed_since(path, IMPORTED_AT):  # What ran may be the code from before that.
                self.give_up(path)
        for folder in sys.path:
            self.note("installed", os.path.abspath(folder))

    def give_up(self, reason: str) -> None:
        self.unknowable = self.unknowable or reason


class _Thread(threading.local):
    is_unwatched = False


_thread = _Thread()
_current: Reads | None = None
_watching_frame: FrameType | None = None


def watch(work: Callable[[], T]) -> tuple[T, Stamps | None]:
    """Does the work. Returns its result, with the stamps of all that it read, or None if that cannot be known."""
    global _current, _watching_frame
    _listen_to_events()
    reads = Reads()
    _current = reads
    _watching_frame = inspect.currentframe()
    originals = {name: getattr(os, name) for name in _ASKING}
    for name, function in originals.items():
        setattr(os, name, _noting(function))
    try:
        result = work()
    finally:
        _current = None
        _watching_frame = None
        for name, function in originals.items():
            setattr(os, name, function)
    reads.note_code()
    return result, reads.stamps if reads.is_complete else None


def still_hold(taken: Stamps) -> bool:
    return all(stamps.BY_KIND[kind](path) == stamp for kind in taken for path, stamp in taken[kind].items())


@contextmanager
def unwatched() -> Iterator[None]:
    """Leaves what this thread reads out of the notes. It is for what cannot change a result, such as a cache."""
    was_unwatched = _thread.is_unwatched
    _thread.is_unwatched = True
    try:
        yield
    finally:
        _thread.is_unwatched = was_unwatched


def of_this_fork() -> Reads | None:
    """Returns what a fork has read, which its parent must pass to `add_from_fork`. It is None if nothing is watched."""
    if _current:
        with unwatched():
            _current.note_code()
    return _current


def add_from_fork(theirs: Reads | None) -> None:
    if not (_current and theirs):
        return
    _current.unheard_forks += theirs.unheard_forks - 1
    if theirs.unknowable:
        _current.give_up(theirs.unknowable)
    for kind, taken in theirs.stamps.items():
        for path, stamp in taken.items():
            if _current.stamps[kind].setdefault(path, stamp) != stamp:
                _current.give_up(path)


@cache
def _listen_to_events() -> None:
    """A hook cannot be removed, so it is added only once."""
    sys.addaudithook(_on_event)
    os.register_at_fork(after_in_child=_forget_forks)


def _forget_forks() -> None:
    if _current:
        _current.unheard_forks = 0


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        _note(event, arguments)


def _noting(function: Callable[..., T]) -> Callable[..., T]:
    @wraps(function)
    def noting(path: Any, *arguments: Any, **options: Any) -> T:
        _note(_ASKED, (path,))
        return function(path, *arguments, **options)

    return noting


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    reads = _current
    if reads and not _thread.is_unwatched and not _is_importing():
        with unwatched():
            try:
                reads.note_event(event, arguments)
            except (OSError, ValueError):  # Watching must not change what the work does.
                reads.give_up(event)


def _is_importing() -> bool:
    """Returns whether the work is importing a module. What that reads is part of the code, which has its own stamps."""
    frame = inspect.currentframe()
    while frame and frame is not _watching_frame:
        if frame.f_globals is _IMPORT_MACHINERY:  # Asking for a frame's code would raise an audit event.
            return True
        frame = frame.f_back
    return False


def _is_stream(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and path != os.devnull


def _absolute(path: object) -> str | None:
    """Returns None for a file descriptor, whose file was noted when it was opened."""
    if path is None:
        return os.getcwd()
    return os.path.join(os.getcwd(), os.fsdecode(path)) if isinstance(path, str | bytes | os.PathLike) else None
