"""Measures the server's CPU cost of an SSH link by sending 600 MB to an sshd on the loopback interface.

That is enough to pass paramiko's key renewal at 512 MiB. Run from the repository's root: python -m benchmarks.ssh_link
"""

import os
import tempfile
import time
from pathlib import Path

from fltui_core.inventory.devices import Device
from fltui_core.remote.access import Access
from fltui_core.remote.shell import open_shell
from tests.support.sshd import Sshd

MEGABYTES = 600


def measure(device: Device) -> str:
    block = os.urandom(10**6)
    before, began = sum(os.times()[:4]), time.monotonic()
    with open_shell(device, Access(), f"head -c {MEGABYTES * len(block)} | wc -c") as link:
        for _ in range(MEGABYTES):
            link.write(block)
        assert int(link.read_until(b"\n", 600)) == MEGABYTES * len(block)
    cpu_s, wall_s = sum(os.times()[:4]) - before, time.monotonic() - began
    return f"{MEGABYTES / cpu_s:.0f} MB per second of the server's CPU, {MEGABYTES / wall_s:.0f} MB/s"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sshd = Sshd(Path(folder))
        try:
            sshd.ssh_config.write_text(sshd.host_block("behind", "ProxyJump jump") + sshd.host_block("jump"))
            print("paramiko:", measure(sshd.loaded(host="jump")))
            print("paramiko through a jump host:", measure(sshd.loaded(host="behind")))
            print("openssh:", measure(sshd.loaded(host="jump", transport="openssh")))
        finally:
            sshd.stop()


if __name__ == "__main__":
    main()
