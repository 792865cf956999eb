"""Connects with the `ssh` program instead of paramiko, for devices with transport = "openssh" in the inventory."""

import hashlib
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from fltui_core.common.errors import DeviceError
from fltui_core.remote.process import ProcessLink, describe_ending
from fltui_core.remote.ssh.connection import CHECK_THE_DEVICE
from fltui_core.remote.ssh.gate import DroppedError, RefusalError, UnreachableError
from fltui_core.remote.ssh.target import Target, quoted

_FAILED = 255
_SHARED_IDLE = "10m"


class NeedsTerminalError(RefusalError):
    """ssh needs a terminal to ask the user something, such as a password."""


class UnknownKeyError(NeedsTerminalError):
    """The host key of the device, or of a jump host on the way to it, is not in known_hosts."""


class OpenSshLink(ProcessLink):
    """A link to a command that the `ssh` program runs on `target`."""

    def __init__(self, target: Target, command: str, *options: str, accept_new: bool = False) -> None:
        self._target = target
        options += _reusing_connection(target)
        super().__init__([*_ssh(target, accept_new, "BatchMode=yes", *options), "--", target.alias, command])

    def exit_reason(self) -> str:
        status = self.exit_status()
        return describe_ending(None if status == _FAILED else status, self.stderr.text())

    def failure(self) -> DeviceError | None:
        """Returns the error if ssh itself failed, and otherwise None."""
        if self.exit_status() != _FAILED:
            return None
        stderr = self.stderr.text()
        address = self._target.address
        last = " / ".join(stderr.splitlines()[-3:])
        if "REVOKED" in stderr or "revoked by" in stderr:
            return DeviceError(f"A host key on the way to {address} has been revoked.", "Give that host new keys.")
        if "HAS CHANGED" in stderr:
            forget = re.search(r"ssh-keygen -f .*", stderr)
            return DeviceError(
                f"A host key on the way to {address} has changed. Someone may be impersonating it.",
                f"If you reinstalled it, forget the old key: {forget[0].strip() if forget else 'ssh-keygen -R HOST'}",
            )
        if "Host key verification failed" in stderr:
            fix = "Run the command in a terminal to confirm it, or pass --accept-new."
            return UnknownKeyError(f"A host key on the way to {address} is not known.", fix)
        if "Permission denied (" in stderr or "Too many authentication failures" in stderr:
            fix = f"Run the command in a terminal, or install your key with `ssh-copy-id {self._target.destination}`."
            agent = os.environ.get("SSH_AUTH_SOCK")
            gone = f" The SSH agent at {agent} is gone." if agent and not os.path.exists(agent) else ""
            return NeedsTerminalError(f"Authentication failed: {last}{gone}", fix)
        if re.search("connect to host|Could not resolve|timed out|open failed", stderr):
            return UnreachableError(f"{address} is unreachable: {last}", CHECK_THE_DEVICE)
        kind = (
            DroppedError if re.search("exchange_identification|Connection (closed|reset) by", stderr) else DeviceError
        )
        return kind(f"ssh failed: {last}", f"See what `ssh -v {self._target.destination}` says.")


def options_in_place_of_paramiko(target: Target) -> list[str]:
    """Returns the options with which ssh does what paramiko would have done, and nothing more."""
    ciphers = sorted(target.option("ciphers").split(","), key=lambda name: "gcm" not in name)
    return [
        f"Ciphers={','.join(ciphers)}",
        "Compression=no",
        "StrictHostKeyChecking=yes",
        "UpdateHostKeys=no",
        "IdentityAgent=none",
        "ControlPath=none",
        "ForwardAgent=no",
        "ForwardX11=no",
        "PermitLocalCommand=no",
    ]


def open_shared_connection(target: Target, accept_new: bool) -> bool:
    """Lets ssh ask its questions on the terminal, and keeps that connection open for later commands.

    Returns whether the login succeeded.
    """
    path = _control_path(target)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    if not _is_private(path.parent):
        raise DeviceError(f"Other users can reach {path.parent}.", "Remove it, or set TMPDIR to a folder of your own.")
    sharing = (f"ControlPath={quoted(str(path))}", "ControlMaster=auto", f"ControlPersist={_SHARED_IDLE}")
    command = [*_ssh(target, accept_new, "BatchMode=no", *sharing), "--", target.alias, "true"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode != _FAILED


def interactive_command(target: Target) -> list[str]:
    """Returns the command that opens a login shell on `target`, in the user's terminal."""
    return [*_ssh(target, False, "BatchMode=no", *_reusing_connection(target)), "-t", "--", target.alias]


def _reusing_connection(target: Target) -> tuple[str, ...]:
    """Returns the option that makes ssh use the shared connection, if one is open."""
    shared = _control_path(target)
    if shared.is_socket() and _is_private(shared.parent):
        return (f"ControlPath={quoted(str(shared))}",)
    return ()


def _control_path(target: Target) -> Path:
    """Returns the path of the shared connection's socket. It is short, because socket paths have a length limit."""
    return Path(tempfile.gettempdir(), f"fltui-{os.getuid()}", hashlib.sha256(target.account.encode()).hexdigest()[:16])


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def _ssh(target: Target, accept_new: bool, batch_mode: str, *options: str) -> list[str]:
    # "no" would let a changed key pass, so it becomes "accept-new".
    checking = target.option("stricthostkeychecking")
    settings = [
        batch_mode,
        *options,
        f"StrictHostKeyChecking={'accept-new' if accept_new or checking == 'false' else checking}",
        f"ConnectTimeout={target.timeout}",
        "ServerAliveInterval=15",
        "ClearAllForwardings=yes",
        "RemoteCommand=none",
        "LogLevel=INFO",
    ]
    if target.known_hosts:
        settings.append(f"UserKnownHostsFile={' '.join(quoted(str(file)) for file in target.known_hosts)}")
    if target.jump:  # spelled out, as ProxyJump would not pass these settings on
        inherited = [option for option in options if not option.startswith("Control")]
        tunnel = [*_ssh(target.jump, accept_new, batch_mode, *inherited), "-W", f"[{target.host}]:{target.port}"]
        settings.append(f"ProxyCommand={shlex.join([*tunnel, '--', target.jump.alias]).replace('%', '%%')}")
    return ["ssh", "-T", *(word for setting in settings for word in ("-o", setting)), *target.arguments]
