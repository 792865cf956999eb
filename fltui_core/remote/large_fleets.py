"""Moves the links of a large fleet from paramiko to OpenSSH, wherever that needs nothing more from the user.

paramiko's links share one Python process, and so one core. Each `ssh` is a process of its own.
"""

import shutil
from collections.abc import Sequence

from fltui_core.common.errors import DeviceError
from fltui_core.inventory.devices import Device
from fltui_core.remote.parallel import in_parallel
from fltui_core.remote.shell import open_with_openssh
from fltui_core.remote.ssh.openssh import options_in_place_of_paramiko
from fltui_core.remote.ssh.secrets import Access
from fltui_core.remote.ssh.target import Target, resolve

FEWEST_BOARDS = 8  # With fewer, the gain is not worth a further login to each.


def choose_openssh(devices: Sequence[Device], access: Access) -> None:
    """Notes in `access` which accounts `ssh` will serve. `devices` have just logged in without the user's agent."""
    boards = [device for device in devices if not device.emulated and device.transport is None]
    if len(boards) < FEWEST_BOARDS or access.passphrases or not shutil.which("ssh"):
        return
    # A server counts failed logins against this machine, so ssh is tried only where a key file has worked.
    # Behind a jump host, paramiko's links share one login to it.
    targets = {
        target.account: target
        for target in in_parallel(resolve, boards)
        if not (target.account in access.passwords or target.jump or target.proxy_command)
    }
    works = in_parallel(_works_with_openssh, list(targets.values()))
    access.openssh_accounts = [account for account, has_worked in zip(targets, works, strict=True) if has_worked]


def _works_with_openssh(target: Target) -> bool:
    try:
        open_with_openssh(target, "true", *options_in_place_of_paramiko(target)).close()
    except DeviceError:
        return False
    return True
