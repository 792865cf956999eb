"""One run at a time on a board: a second would spoil both runs' measurements."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from pathlib import Path

import psutil


def claim_board(run: str, holder: str, device: str) -> str | None:
    """Claim the board for `run`, or say who holds it. This run's earlier agent for `device`, if any, is ended.

    A claim is a file that names a process, and lapses with it. A board is what one sshd port leads to, whoever logs in.
    """
    port = os.environ.get("SSH_CONNECTION", "").rpartition(" ")[2]
    shared, prefix = Path(tempfile.gettempdir()), f"fltui-claim-{port}-"
    me = psutil.Process()
    descriptor, name = tempfile.mkstemp(prefix=prefix, suffix=f"-{me.pid}.json")
    with open(descriptor, "w") as file:
        json.dump({"run": run, "holder": holder, "device": device, "process": [me.pid, _age(me)]}, file)
    own = Path(name)
    own.chmod(0o644)
    # Claiming before looking means that two runs that arrive together cannot both proceed.
    for path in set(shared.glob(f"{prefix}*.json")) - {own}:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
            claim = json.loads(path.read_text())
            other = _living(*claim["process"])
            if other is None:
                path.unlink()
            elif claim["run"] != run:
                own.unlink()
                return str(claim["holder"])
            elif claim["device"] == device and path.stat().st_uid == os.getuid():
                other.kill()
                path.unlink()
    return None


def release_board() -> None:
    for path in Path(tempfile.gettempdir()).glob(f"fltui-claim-*-{os.getpid()}.json"):
        with contextlib.suppress(OSError):
            path.unlink()


def _age(process: psutil.Process) -> float:
    """Its start, counted from boot: a board with no battery steps its clock when it finds the network."""
    return process.create_time() - psutil.boot_time()


def _living(pid: int, age: float) -> psutil.Process | None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if abs(_age(process) - age) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None
