"""Finds the settings that `ssh` would use for a device. OpenSSH parses its configuration, and we read the result."""

import getpass
import os
import re
import shlex
import shutil
import socket
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from fltui_core.common.errors import DeviceError
from fltui_core.inventory.devices import Device

_CONNECT_TIMEOUT_S = 15
_CONFIG_TIMEOUT_S = 60  # `Match exec` runs the user's commands
_MAX_JUMPS = 8

Options = dict[str, list[str]]


@dataclass(frozen=True)
class Target:
    """The SSH settings of one hop, which is a device or a jump host."""

    alias: str
    arguments: tuple[str, ...]  # the `ssh` arguments for these settings, apart from the alias, known_hosts and jump
    options: Options  # as `ssh -G` prints them
    known_hosts: tuple[Path, ...]  # the user's own; new keys go to the first
    jump: "Target | None" = None

    def option(self, name: str, default: str = "") -> str:
        value = self.options.get(name, ["none"])[0]
        return default if value == "none" else value

    def enabled(self, name: str) -> bool:
        return self.option(name) in ("yes", "true")

    @property
    def host(self) -> str:
        return self.option("hostname")

    @property
    def port(self) -> int:
        return int(self.option("port"))

    @property
    def user(self) -> str:
        return self.option("user")

    @property
    def timeout(self) -> int:
        return int(self.option("connecttimeout", "0")) or _CONNECT_TIMEOUT_S

    @property
    def address(self) -> str:
        return self.host if self.port == 22 else f"{self.host} port {self.port}"

    @property
    def destination(self) -> str:
        """The arguments to type after `ssh` or `ssh-copy-id` to reach this target."""
        config = self.arguments[:2] if self.arguments[:1] == ("-F",) else ()
        port = ("-p", str(self.port)) if self.port != 22 else ()
        return shlex.join(
            [*config, *port, self.alias if "@" in self.alias or "/" in self.alias else f"{self.user}@{self.alias}"]
        )

    @property
    def route(self) -> str:
        """The address and the way to it. The same private address can be a different machine behind each jump host."""
        via = self.jump.account if self.jump else self.proxy_command
        return f"{self.address} via {via}" if via else self.address

    @property
    def account(self) -> str:
        return f"{self.user}@{self.route}"

    @property
    def proxy_command(self) -> str:
        return self.expand(self.option("proxycommand"))

    def paths(self, name: str) -> list[Path]:
        written = (re.sub(r"\$\{\w+\}", lambda m: os.path.expandvars(m[0]), v) for v in self.options.get(name, []))
        return [Path(os.path.expanduser(self.expand(value))) for value in written if value != "none"]

    def expand(self, text: str) -> str:
        """Replaces the tokens, such as %h, that `ssh -G` leaves unexpanded."""
        tokens = {
            "%": "%",
            "h": self.host,
            "p": str(self.port),
            "r": self.user,
            "n": self.alias,
            "k": self.option("hostkeyalias", self.alias),
            "d": str(Path.home()),
            "u": getpass.getuser(),
            "i": str(os.getuid()),
            "l": socket.gethostname(),
            "L": socket.gethostname().partition(".")[0],
        }
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)


def resolve(device: Device) -> Target:
    """Returns the SSH settings of `device`, from its inventory entry and the user's SSH configuration."""
    assert device.host
    for key in ("identity_file", "ssh_config"):
        if (path := getattr(device, key)) and not Path(path).exists():
            raise DeviceError(f"The {key} {path} does not exist.", f"Correct {key} in the inventory.")
    if not shutil.which("ssh"):
        return _without_openssh(device)
    config = ("-F", device.ssh_config) if device.ssh_config else ()
    overrides: list[str] = []
    if device.user:
        overrides += ["-l", device.user]
    if device.port:
        overrides += ["-p", str(device.port)]
    if device.identity_file:
        overrides += ["-o", f"IdentityFile={quoted(device.identity_file)}"]
    target = _resolve_hop(device, device.host, config, tuple(overrides), _MAX_JUMPS)
    return replace(target, known_hosts=(Path(device.known_hosts),)) if device.known_hosts else target


def _resolve_hop(
    device: Device, alias: str, config: tuple[str, ...], overrides: tuple[str, ...], jumps_left: int, via: str = ""
) -> Target:
    if jumps_left < 0:
        raise DeviceError(
            f"ProxyJump for {device.host} goes round in a loop.", "Set `ProxyJump none` for the jump host."
        )
    options = _read_options(alias, config + overrides + (("-J", via) if via else ()))
    jump = None
    if jumps := options.get("proxyjump"):
        earlier, _, last = jumps[0].rpartition(",")
        hop = last if last.startswith("ssh://") or ":" not in last else f"ssh://{last}"
        jump = _resolve_hop(device, hop, config, (), jumps_left - 1, earlier)
    # `ssh -G` joins the files with spaces and no quotes, and makes them absolute.
    files = re.split(r" (?=[/~])", options.get("userknownhostsfile", ["none"])[0])
    known_hosts = tuple(Path(file).expanduser() for file in files if file != "none")
    if device.known_hosts:  # it serves the jump hosts too
        known_hosts = tuple(dict.fromkeys([Path(device.known_hosts), *known_hosts]))
    return Target(alias, config + overrides, options, known_hosts, jump)


def _read_options(alias: str, arguments: tuple[str, ...]) -> Options:
    command = ["ssh", "-G", "-T", *arguments, "--", alias]
    fix = f"Correct the SSH configuration until `ssh -G {alias}` works."
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_CONFIG_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        raise DeviceError("ssh did not finish reading its configuration.", fix) from None
    if done.returncode:
        raise DeviceError(f"ssh cannot read its configuration: {' / '.join(done.stderr.splitlines()[-3:])}", fix)
    options: Options = {}
    for line in done.stdout.splitlines():
        name, _, value = line.partition(" ")
        options.setdefault(name, []).append(value)
    return options


def _without_openssh(device: Device) -> Target:
    if device.ssh_config or device.transport == "openssh":
        raise DeviceError(
            'ssh_config and transport = "openssh" need the ssh program, which is not on this machine.',
            "Install OpenSSH's client (openssh-client on Debian).",
        )
    user, _, host = (device.host or "").rpartition("@")
    usual_keys = [f"~/.ssh/id_{kind}" for kind in ("rsa", "ecdsa", "ed25519")]
    options = {
        "hostname": [host.lower()],
        "port": [str(device.port or 22)],
        "user": [device.user or user or getpass.getuser()],
        "identityfile": [device.identity_file.replace("%", "%%")] if device.identity_file else usual_keys,
    }
    return Target(host, (), options, (Path(device.known_hosts or "~/.ssh/known_hosts").expanduser(),))


def quoted(path: str) -> str:
    """Quotes `path` for use as the value of an ssh option."""
    return '"' + re.sub(r'(["\\])', r"\\\1", path).replace("%", "%%") + '"'
