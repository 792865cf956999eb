"""Measures the dashboard's live inventory with 64 boards on a loopback sshd. Run: python -m benchmarks.live_inventory

It takes about a minute, and exits 1 if the target is missed. The `ssh` processes count towards the dashboard's CPU.
"""

import os
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

import psutil

from benchmarks.dashboard import DEVICES, Terminal
from tests.support.sshd import Sshd, write_inventory

CORE_SHARE = 0.05  # the target
SETTLE_S = 6
MEASURED_S = 20


def cpu_s(dashboard: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in (dashboard, *dashboard.children(recursive=True)))


def steady_share(sshd: Sshd, transport: str) -> float:
    write_inventory(sshd.device(f"pi-[01:{DEVICES}]", transport=transport))
    with closing(Terminal()) as terminal:
        terminal.press("", f"{DEVICES} up".encode())
        terminal.wait()
        time.sleep(SETTLE_S)
        began = time.monotonic()
        before = cpu_s(terminal.process)
        time.sleep(MEASURED_S)
        return (cpu_s(terminal.process) - before) / (time.monotonic() - began)


def main() -> None:
    shares = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["FLTUI_HOME"] = folder
        sshd = Sshd(Path(folder), "KexAlgorithms curve25519-sha256@libssh.org")
        try:
            for transport in ("paramiko", "openssh"):
                shares.append(steady_share(sshd, transport))
                print(f"{transport:9} {shares[-1]:.1%} of a core with {DEVICES} boards (target {CORE_SHARE:.0%})")
        finally:
            sshd.stop()
    sys.exit(0 if max(shares) < CORE_SHARE else "The target was missed.")


if __name__ == "__main__":
    main()
