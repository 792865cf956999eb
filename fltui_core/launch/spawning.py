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
    """Starts `module` on `folder` in a process that is detached from this terminal and shares the lock.

    The process waits until `send_credentials` is called.
    """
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
    """Sends the devices and their login details to the process through a pipe, because they can hold secrets."""
    credentials = {
        "devices": [device.model_dump() for device in devices],
        "access": (access or Access()).dumps(),
        "wait": wait,
    }
    assert process.stdin
    with process.stdin:
        process.stdin.write(json.dumps(credentials).encode())
