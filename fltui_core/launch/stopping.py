"""Stops runs and sweeps, whatever they are doing, and waits for them to end."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

from fltui_core.common.errors import FltuiError
from fltui_core.launch import ctrl_c_watcher
from fltui_core.store.folder import Folder
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep

GRACE_S = 10.0  # After this long, a run's process ends itself without waiting for the code that it is running.
_TIMEOUT_S = 120.0


class SweepStopped(BaseException):
    """The user asked the sweep to stop before a run had started. Handlers of errors must let it pass."""


def stop_and_wait(target: Run | Sweep, patience_s: float | None = None) -> bool:
    """Stops a run, or a sweep and its runs. Returns whether any of them was running."""
    runs = target.known_runs() if isinstance(target, Sweep) else []
    return stop_all([*runs, target], patience_s)


def stop_all(folders: Iterable[Folder], patience_s: float | None = None) -> bool:
    """Asks them to stop, and kills whatever has not ended after `patience_s`, or when the user presses Ctrl-C.

    By default it waits for twice GRACE_S.
    """
    running = [folder for folder in folders if folder.is_alive()]
    for folder in running:
        folder.request_stop()
    deadline = time.monotonic() + (patience_s or 2 * GRACE_S)
    with suppress(FltuiError, KeyboardInterrupt):
        for folder in running:
            folder.wait(deadline - time.monotonic())
    for folder in running:
        if folder.is_alive():
            _kill_holders(folder)
    for folder in running:
        folder.wait(_TIMEOUT_S)
    return bool(running)


def _kill_holders(folder: Folder) -> None:
    """Kills this machine's processes that hold a folder's lock, with all that they started.

    They cannot always end themselves, as when a library's loop holds Python's lock.
    """
    lock = os.path.realpath(folder.lock_path)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            # A reader opens the lock too, but not for writing. Only Linux tells the two apart.
            modes = [getattr(file, "mode", "r+") for file in process.open_files() if file.path == lock]
            if "r+" in modes and process.pid != os.getpid():
                _kill([process, *process.children(recursive=True)])


def end_children(patience_s: float) -> None:
    """Kills what this process has started, unless it ends soon. A worker that is stuck would otherwise stay."""
    deadline = time.monotonic() + patience_s
    children = psutil.Process().children(recursive=True)
    while any(map(_is_working, children)) and time.monotonic() < deadline:
        time.sleep(0.01)
    _kill(children)


def _is_working(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def _kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def obeying_ctrl_c() -> Iterator[None]:
    """Kills this process if it is still in the `with` block GRACE_S after a Ctrl-C.

    Python cannot interrupt a library's loop, and the user's code may catch the interrupt. The watcher is a process,
    since a thread would wait for Python's lock, and would keep this process from forking. It is a new program, since
    a plain fork is not safe on a Mac.
    """
    signals, wakeup = os.pipe()
    command = [sys.executable, "-I", "-S", ctrl_c_watcher.__file__, str(os.getpid()), str(GRACE_S)]
    watcher = subprocess.Popen(command, stdin=signals, stdout=subprocess.DEVNULL, start_new_session=True)
    os.close(signals)
    os.set_blocking(wakeup, False)
    earlier = signal.set_wakeup_fd(wakeup)  # Each signal's number is written there, even while Python is stuck.
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        os.close(wakeup)
        watcher.kill()
        watcher.wait()
