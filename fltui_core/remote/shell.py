"""Runs a shell script on a device, and skips whatever the login printed before the script's output."""

import resource
import shlex
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from fltui_core.common.errors import DeviceError
from fltui_core.inventory.devices import Device
from fltui_core.remote.link import Link
from fltui_core.remote.process import ProcessLink
from fltui_core.remote.ssh.channel import ChannelLink
from fltui_core.remote.ssh.gate import pass_gate
from fltui_core.remote.ssh.openssh import OpenSshLink, options_in_place_of_paramiko
from fltui_core.remote.ssh.secrets import Access
from fltui_core.remote.ssh.target import Target, resolve

LOGIN_SCRIPT_S = 30.0
KEPT_BYTES = 2**20

_OPEN_FILES = 1024
_STARTED = "@fltui-started"


class Shell:
    """A link that can also read up to a marker, with a time limit."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._unread = b""
        self.close = link.close
        self.write = link.write
        self.exit_reason = link.exit_reason

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(self, limit: int) -> bytes:
        if not self._unread:
            return self._link.read(limit)
        data = self._unread[:limit]
        self._unread = self._unread[limit:]
        return data

    def read_into(self, buffer: memoryview) -> int:
        if not self._unread:
            return self._link.read_into(buffer)
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read_until(self, marker: bytes, seconds: float | None) -> bytes:
        """Reads up to `marker` and returns the last megabyte before it.

        Raises EOFError if the link ends first. After `seconds`, it closes the link and raises TimeoutError.
        """
        deadline = time.monotonic() + (seconds or float("inf"))
        with self.closing_after(None if marker in self._unread else seconds):
            while marker not in self._unread:
                if not (chunk := self._link.read(65536)):
                    raise TimeoutError if time.monotonic() >= deadline else EOFError
                self._unread = self._unread[-KEPT_BYTES:] + chunk
        before, _, self._unread = self._unread.partition(marker)
        return before

    def expect_little_traffic(self) -> None:
        """Makes the link cheap to keep open. Its connection may then outlast `close` by some seconds."""
        if isinstance(self._link, ChannelLink):
            self._link.wake_rarely()

    def take_unread(self) -> bytes:
        """Returns and clears the buffered bytes, such as those that arrived instead of an expected marker."""
        unread = self._unread
        self._unread = b""
        return unread

    @contextmanager
    def closing_after(self, seconds: float | None) -> Iterator[None]:
        """Closes the link if the `with` block takes longer than `seconds`."""
        watchdog = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self.close) if seconds else None
        if watchdog:
            watchdog.daemon = True
            watchdog.start()
        try:
            yield
        finally:
            if watchdog:
                watchdog.cancel()


def open_shell(device: Device, access: Access, script: str) -> Shell:
    """Start `script` under sh with the device's `env`, and return once it runs."""
    exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in device.env.items())
    if "\0" in exports + script:
        raise DeviceError("A command cannot hold a NUL character.", "Correct env or python in the inventory.")
    _allow_many_links()
    if device.emulated:
        return Shell(ProcessLink(["/bin/sh", "-c", exports + script]))
    target = resolve(device)
    if device.transport == "openssh":
        return open_with_openssh(target, exports + script)
    if device.transport != "paramiko" and target.account in access.openssh_accounts:
        return open_with_openssh(target, exports + script, *options_in_place_of_paramiko(target))
    return _await_start(ChannelLink(target, access, _for_any_login_shell(exports + script)), target)


def _allow_many_links() -> None:
    """Gives this process as many open files as Linux does. A Mac starts with 256, which a large fleet uses up."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < _OPEN_FILES <= hard:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, hard))


def open_with_openssh(target: Target, script: str, *options: str, accept_new: bool = False) -> Shell:
    def attempt() -> Shell:
        link = OpenSshLink(target, _for_any_login_shell(script), *options, accept_new=accept_new)
        return _await_start(link, target)

    return pass_gate(target.route, attempt)


def _for_any_login_shell(script: str) -> str:
    return "/bin/sh -c " + shlex.quote(f"echo {_STARTED}; {script}")


def _await_start(link: Link, target: Target) -> Shell:
    shell = Shell(link)
    fix = f"`ssh {target.destination} true` must return by itself: look at the login scripts, such as ~/.bashrc."
    try:
        shell.read_until(f"{_STARTED}\n".encode(), LOGIN_SCRIPT_S + target.timeout)
    except TimeoutError:
        raise DeviceError(f"The login on {target.address} does not get as far as running a command.", fix) from None
    except EOFError:
        with shell:
            if isinstance(link, OpenSshLink) and (failure := link.failure()):
                raise failure from None
            printed = shell.take_unread()[-200:].decode(errors="replace").strip()
            raise DeviceError(
                f"The login ended before the command ran. {link.exit_reason()} {printed}".strip(), fix
            ) from None
    return shell
