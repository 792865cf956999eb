"""Opens a shell on a device in the user's terminal."""

import shutil
import subprocess

from fltui_core.common.errors import DeviceError
from fltui_core.inventory.devices import Device
from fltui_core.remote.access import Prompter
from fltui_core.remote.ssh.openssh import interactive_command
from fltui_core.remote.ssh.target import resolve

_SSH_FAILED = 255


def open_login_shell(device: Device, prompter: Prompter) -> None:
    """Hands the terminal to `ssh`, with the inventory's settings, until the user leaves the shell."""
    if device.emulated:
        raise DeviceError(f"{device.name} is emulated on this machine, so there is nothing to log in to.")
    if not shutil.which("ssh"):
        raise DeviceError("A shell needs the ssh program.", "Install OpenSSH's client (openssh-client on Debian).")
    target = resolve(device)
    with prompter.use_terminal(f"A shell on {device.name}. Type exit to return to the dashboard.") as granted:
        if not granted:
            raise DeviceError("This terminal cannot be handed to ssh.", f"Run `ssh {target.destination}` yourself.")
        status = subprocess.run(interactive_command(target)).returncode
    if status == _SSH_FAILED:
        raise DeviceError(f"ssh could not reach {device.name}, or lost it.", "Doctor can say why.")
