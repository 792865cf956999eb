"""Lets fltui's own processes fork their runs, which then start with torch, Flower and the data already loaded.

A fork copies only the thread that calls it, and CUDA does not survive one. The user's code may have changed anything.
So a process forks only while it has one thread, no GPU and none of the user's code.
"""

import gc
import importlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, TypeVar

from fltui_core.common import reads
from fltui_core.common.errors import FltuiError
from fltui_core.data.last_loaded import LastLoaded
from fltui_core.device import user_code
from fltui_core.device.mistakes import skip_breakpoints

T = TypeVar("T")

_USUAL_GC_THRESHOLD = gc.get_threshold()[0]
_IMPORTING_GC_THRESHOLD = 200_000  # Importing torch and planning make many objects, and little garbage.

_allowed = False
_torch_threads: int | None = None  # how many torch had before it was held to one
_children: set[int] = set()


def allow_forking() -> None:
    """Declares that this process is one of fltui's commands, and not a user's program. Call it before torch loads."""
    global _allowed
    _allowed = sys.platform == "linux"
    LastLoaded.enabled = True
    gc.set_threshold(_IMPORTING_GC_THRESHOLD)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Idle threads would spin on the cores that workers need.


def can_fork() -> bool:
    return _allowed and threading.active_count() == 1 and not user_code.is_installed() and not _has_gpu()


def load_libraries() -> None:
    """Loads what every run needs, and holds torch to one thread, since a child would hang on OpenMP's lost threads."""
    global _torch_threads
    if not _allowed or _torch_threads:
        return
    for module in ("fltui_core.launch.run_process", "fltui_core.rounds.serving"):
        importlib.import_module(module)
    gc.freeze()  # A collection in a child would otherwise copy them all, page by page.
    gc.set_threshold(_USUAL_GC_THRESHOLD)
    if not _has_gpu():
        import torch

        _torch_threads = torch.get_num_threads()
        torch.set_num_threads(1)


def _has_gpu() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].cuda.device_count() > 0


def in_children(works: Sequence[Callable[[], T]], pause: Callable[[], None] | None = None) -> list[T]:
    """Calls the functions at once, each in a fork that then ends, so that users' code leaves this process as it was.

    `pause` is called again and again until they have answered. If it raises, the forks are killed.
    """
    context = get_context("fork")
    children = []
    try:
        for work in works:
            receiving, sending = context.Pipe(duplex=False)
            with sending:
                child = context.Process(target=_answer, args=(work, sending))
                child.start()
            children.append((child, receiving))
        return [_answer_of(child, pipe, pause) for child, pipe in children]
    finally:
        for child, _ in children:
            child.kill()  # The user's code may have left threads running.


def _answer(work: Callable[[], object], pipe: Connection) -> None:
    skip_breakpoints()
    gc.set_threshold(_IMPORTING_GC_THRESHOLD)
    try:
        answer = work()
    except (FltuiError, OSError, KeyboardInterrupt) as error:
        answer = error
    finally:
        user_code.discard()
    sys.stdout.flush()
    pipe.send((answer, reads.of_this_fork()))


def _answer_of(child: BaseProcess, pipe: Connection, pause: Callable[[], None] | None) -> Any:
    try:
        with pipe:
            while pause and not pipe.poll():
                pause()
            answer, what_it_read = pipe.recv()
    except EOFError:
        child.join()
        raise FltuiError(f"Planning ended with status {child.exitcode}, before it had an answer.") from None
    reads.add_from_fork(what_it_read)
    if isinstance(answer, BaseException):
        raise answer
    return answer


def fork(module: str, folder: Path, log: BinaryIO, lock: int) -> tuple[int, BinaryIO]:
    """Runs `module` as `python -m` would, in a session of its own. Returns its process id and its standard input."""
    _children.difference_update([pid for pid in _children if _has_ended(pid)])
    reading, writing = os.pipe()
    pid = os.fork()
    if not pid:
        _become(module, folder, reading, log.fileno(), lock)
    os.close(reading)
    _children.add(pid)
    return pid, os.fdopen(writing, "wb")


def _has_ended(pid: int) -> bool:
    with suppress(ChildProcessError):
        return os.waitpid(pid, os.WNOHANG)[0] == pid
    return True


def _become(module: str, folder: Path, stdin: int, log: int, lock: int) -> NoReturn:
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for standard, descriptor in enumerate((stdin, log, log)):
            os.dup2(descriptor, standard)
        # The parent's other files, such as its own lock, are replaced and not closed, as its objects still name them.
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, lock, nothing}:
            os.dup2(nothing, descriptor, inheritable=False)
        sys.stdin = os.fdopen(0, closefd=False)
        sys.argv = [module, str(folder)]
        sys.stdout, sys.stderr = (os.fdopen(n, "w", 1, "utf-8", "backslashreplace", closefd=False) for n in (1, 2))
        _children.clear()
        gc.freeze()  # what the parent has made since it loaded its libraries
        gc.set_threshold(_USUAL_GC_THRESHOLD)
        _release_threads()
        importlib.import_module(module).main()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _release_threads() -> None:
    global _torch_threads
    if _torch_threads:
        sys.modules["torch"].set_num_threads(_torch_threads)
    _torch_threads = None
