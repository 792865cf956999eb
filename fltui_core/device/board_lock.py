"""Allows only one run at a time on a board, because a second would distort the measurements of both."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from pathlib import Path

import psutil


def claim_board(run: str, holder: str, device: str) -> str | None:
    """Claims the board for `run` and returns None, or returns the holder's name if another run has it.

    If this run has an earlier agent for `device`, that agent is killed. A claim is a file that names a process, and it
    expires when the process ends. A board is identified by its sshd port, whichever user logs in.
    """
    port = os.environ.get("SSH_CONNECTION", "").rpartition(" ")[2]
    shared, prefix = Path(tempfile.gettempdir()), f"fltui-claim-{port}-"
    me = psutil.Process()
    descriptor, name = tempfile.mkstemp(prefix=prefix, suffix=f"-{me.pid}.json")
    with open(descriptor, "w") as file:
        json.dump({"run": run, "holder": holder, "device": device, "process": [me.pid, _start_since_boot(me)]}, file)
    our_claim = Path(name)
    our_claim.chmod(0o644)
    # Claiming before looking means that two runs that arrive together cannot both proceed.
    for path in set(shared.glob(f"{prefix}*.json")) - {our_claim}:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
            claim = json.loads(path.read_text())
            other = _live_process(*claim["process"])
            if other is None:
                path.unlink()
            elif claim["run"] != run:
                our_claim.unlink()
                return str(claim["holder"])
            elif claim["device"] == device and path.stat().st_uid == os.getuid():
                other.kill()
                path.unlink()
    return None


def release_board() -> None:
    """Removes this process's claims."""
    for path in Path(tempfile.gettempdir()).glob(f"fltui-claim-*-{os.getpid()}.json"):
        with contextlib.suppress(OSError):
            path.unlink()


def _start_since_boot(process: psutil.Process) -> float:
    """Returns when the process started, in seconds since boot.

    Wall-clock time is unreliable, because a board with no battery resets its clock when it finds the network.
    """
    return process.create_time() - psutil.boot_time()


def _live_process(pid: int, started: float) -> psutil.Process | None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if abs(_start_since_boot(process) - started) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None
