"""Starts the process of a run or a sweep, so that it outlives the command that asked for it."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence

from fltui_core.inventory.devices import Device
from fltui_core.remote.access import Access
from fltui_core.store.folder import Folder


def spawn(folder: Folder, module: str, lock: int) -> subprocess.Popen[bytes]:
    """Starts `module` on `folder`, away from this terminal, sharing the lock. It waits for `send_credentials`."""
    with folder.log_path.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, folder.path],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
            # Idle OpenMP threads would otherwise spin on the cores that the workers need.
            env={"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "PYTHONIOENCODING": "utf-8"},
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def send_credentials(
    process: subprocess.Popen[bytes], devices: Sequence[Device], access: Access | None, wait: bool
) -> None:
    """Through a pipe, as they can hold secrets."""
    credentials = {
        "devices": [own.model_dump() for own in devices],
        "access": (access or Access()).dumps(),
        "wait": wait,
    }
    assert process.stdin
    with process.stdin:
        process.stdin.write(json.dumps(credentials).encode())
