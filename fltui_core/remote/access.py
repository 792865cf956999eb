"""Logs in to devices before a run starts, while a terminal is still available for passwords and confirmations."""

import shlex
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Protocol

from fltui_core.common.errors import DeviceError
from fltui_core.inventory.devices import Device
from fltui_core.remote.key_review import KeyReview, NewHostKey
from fltui_core.remote.large_fleets import choose_openssh
from fltui_core.remote.parallel import in_parallel
from fltui_core.remote.shell import LOGIN_SCRIPT_S, open_shell, open_with_openssh
from fltui_core.remote.ssh import hostkeys
from fltui_core.remote.ssh.connection import connect
from fltui_core.remote.ssh.keys import Keyring, LockedKeyError, load_key
from fltui_core.remote.ssh.openssh import NeedsTerminalError, UnknownKeyError, open_shared_connection
from fltui_core.remote.ssh.secrets import Access
from fltui_core.remote.ssh.target import Target, resolve
from fltui_core.remote.ssh.userauth import LoginRefusedError

__all__ = ["Access", "Login", "NewHostKey", "Prompter", "authenticate"]

_TRIES = 3


class Prompter(Protocol):
    """Asks the user questions during login. Any thread may call it, but only one question is asked at a time."""

    @property
    def interactive(self) -> bool:
        """Whether a user is there to answer. If not, only `warn` is called."""

    def confirm(self, question: str) -> bool: ...

    def review_keys(self, keys: Sequence[NewHostKey]) -> Sequence[NewHostKey]:
        """Shows new host keys, and returns those that the user trusts."""

    def secret(self, prompt: str) -> str:
        """Asks for a password or passphrase. Returns an empty string if the user declines."""

    def warn(self, message: str) -> None: ...

    def use_terminal(self, reason: str) -> AbstractContextManager[bool]:
        """Hands the terminal to ssh so that it can ask its own questions. Yields False if there is no terminal."""


class Login:
    """Logs in to devices from many threads, and stores the user's answers in `access`.

    No connection is kept open while a question waits for its answer.
    """

    def __init__(
        self, prompter: Prompter | None = None, accept_new: bool = False, access: Access | None = None
    ) -> None:
        self.access = access or Access()
        self._warn: Callable[[str], None] = prompter.warn if prompter else lambda _: None
        self._user = prompter if prompter and prompter.interactive else None
        self._accept_new = accept_new
        self._asking = threading.Lock()
        self._review = KeyReview(self._ask_about_keys, self._asking)
        self._declined: set[str] = set()  # accounts and key files
        self._answers: dict[str, bool] = {}  # to the questions that are asked once for all devices
        self._tries = Counter[str]()
        self._last_password: str | None = None

    def log_in(self, device: Device, detaching: bool = False) -> bool:
        """Logs in to `device`, or raises DeviceError.

        With `detaching`, it returns whether a later login depends on the user's session, such as their SSH agent.
        """
        if device.emulated:
            return False
        with self._review.login():
            target = resolve(device)
            if device.transport == "openssh":
                return self._with_openssh(target, detaching)
            return self._with_paramiko(device, target)

    def _with_paramiko(self, device: Device, target: Target) -> bool:
        while True:
            try:
                connection = connect(target, self.access)
                break
            except hostkeys.UnknownHostKeyError as unknown:
                if not self._trust(unknown):
                    raise
            except LoginRefusedError as refusal:
                with self._asking:
                    if not (self._unlock_any(refusal.locked_keys) or self._get_password(refusal)):
                        raise
        connection.close()
        if connection.method == "password":
            self._offer_key(device, target)
        return connection.needs_agent

    def _trust(self, unknown: hostkeys.UnknownHostKeyError) -> bool:
        target = unknown.target
        policy = target.option("stricthostkeychecking", "ask")
        if self._accept_new or policy in ("accept-new", "false"):
            with self._asking:
                if target.route not in self.access.host_keys:
                    shown = f"{unknown.key.get_name()} {unknown.key.fingerprint}"
                    self._warn(f"Trusting the new host key of {target.address}: {shown}")
                    self._record(unknown)
        elif policy == "ask" and self._user:
            self._review.submit(unknown)
        return target.route in self.access.host_keys

    def _ask_about_keys(self, batch: Sequence[hostkeys.UnknownHostKeyError]) -> None:
        assert self._user
        trusted = self._user.review_keys(sorted(map(NewHostKey.of, batch)))
        for unknown in batch:
            if NewHostKey.of(unknown) in trusted:
                self._record(unknown)

    def _record(self, unknown: hostkeys.UnknownHostKeyError) -> None:
        self.access.host_keys[unknown.target.route] = unknown.key.get_base64()
        try:
            hostkeys.record(unknown.target, unknown.key)
        except OSError as error:
            self._warn(f"The key is trusted for this command only, as it cannot be saved: {error}")

    def _unlock_any(self, files: list[Path]) -> bool:
        return any(str(file) in self.access.passphrases for file in files) or any(map(self._unlock, files))

    def _unlock(self, file: Path) -> bool:
        if not self._user or str(file) in self._declined:
            return False
        self._declined.add(str(file))
        for attempt in range(_TRIES):
            complaint = "Wrong passphrase. " if attempt > 0 else ""
            passphrase = self._user.secret(f"{complaint}Passphrase for {file}")
            if not passphrase:
                break
            with suppress(LockedKeyError, ValueError):
                load_key(file, passphrase)
                self.access.passphrases[str(file)] = passphrase
                return True
        return False

    def _get_password(self, refusal: LoginRefusedError) -> bool:
        target = refusal.target
        account = refusal.target.account
        if not self._user or not refusal.takes_password or account in self._declined:
            return False
        if self.access.passwords.get(account) != refusal.password:  # another device has asked meanwhile
            return True
        question = "Try the password that you just typed on the other hosts that ask for one?"
        if refusal.password is None and self._last_password and self._confirm_once("reuse", question):
            self.access.passwords[account] = self._last_password
            return True
        self._tries[account] += 1
        complaint = "" if refusal.password is None else "Wrong password. "
        prompt = f"{complaint}Password for {target.user}@{target.address}"
        if (
            self._last_password not in (None, refusal.password)
            and self._answers.get("reuse")
            and self._tries[account] == 1
        ):
            password = self._last_password  # corrected since this host tried it
        elif self._tries[account] > _TRIES or not (password := self._user.secret(prompt)):
            self._declined.add(account)
            self.access.passwords.pop(account, None)  # or a run would keep trying it, and get itself locked out
            return False
        assert password
        self.access.passwords[account] = self._last_password = password
        return True

    def _confirm_once(self, topic: str, question: str) -> bool:
        if topic not in self._answers:
            self._answers[topic] = bool(self._user and self._user.confirm(question))
        return self._answers[topic]

    def _offer_key(self, device: Device, target: Target) -> None:
        with closing(Keyring(target, self.access.passphrases)) as keyring, self._asking:
            plain = [(name, key) for name, key in keyring.keys.items() if not key.public_blob]
            if not plain:
                if self._answers.setdefault("explain keys", True):
                    self._answers["explain keys"] = False
                    self._warn(
                        "To stop typing passwords, make a key with `ssh-keygen`; fltui will offer to install it."
                    )
                return
            name, key = plain[0]
            question = f"Install the public key of {name} on {device.name} and any other device that took a password?"
            if not self._confirm_once(name, question):
                return
        line = shlex.quote(f"{key.get_name()} {key.get_base64()}")
        file = '"$HOME/.ssh/authorized_keys"'
        script = (
            f'umask 077; mkdir -p "$HOME/.ssh" && touch {file} && {{ grep -qF {line} {file} || '
            f'{{ [ -z "$(tail -c 1 {file})" ] || echo; echo {line}; }} >> {file}; }} && echo installed'
        )
        with open_shell(device, self.access, script) as shell:
            try:
                shell.read_until(b"installed", LOGIN_SCRIPT_S)
            except (EOFError, TimeoutError):
                self._warn(f"The key could not be installed on {device.name}. {shell.exit_reason()}")

    def _with_openssh(self, target: Target, detaching: bool) -> bool:
        try:
            self._try_openssh(target)
        except NeedsTerminalError:
            if not self._user:
                raise
            with self._asking, self._user.use_terminal(f"Logging in to {target.alias}") as granted:
                if not (granted and open_shared_connection(target, self._accept_new)):
                    raise
        if detaching:
            try:
                open_with_openssh(target, "true", "IdentityAgent=none", "ControlPath=none").close()
            except DeviceError:
                return True
        return False

    def _try_openssh(self, target: Target) -> None:
        try:
            open_with_openssh(target, "true", accept_new=self._accept_new).close()
        except UnknownKeyError:
            if not self._user:
                raise
            self._review_route(target)
            open_with_openssh(target, "true", accept_new=self._accept_new).close()

    def _review_route(self, target: Target) -> None:
        """Has the user review the new keys on the way to `target`. paramiko fetches them, as ssh does not give them."""
        while target.route not in self.access.host_keys:
            try:
                connect(target, self.access).close()
                return
            except hostkeys.UnknownHostKeyError as unknown:
                if not self._trust(unknown):
                    raise
            except DeviceError:
                return  # paramiko cannot get that far, so ssh will ask on the terminal.


def authenticate(
    devices: Sequence[Device], prompter: Prompter | None, accept_new: bool = False, detaching: bool = False
) -> tuple[Access, dict[str, DeviceError]]:
    """Logs in to all `devices` at once. Returns the credentials, and the error of each failed device by name."""
    login = Login(prompter, accept_new)
    failures: dict[str, DeviceError] = {}

    def depends_on_session(device: Device) -> bool:
        try:
            return login.log_in(device, detaching)
        except DeviceError as error:
            failures[device.name] = error
            return False

    depending = in_parallel(depends_on_session, devices)
    at_risk = [device.name for device, depends in zip(devices, depending, strict=True) if depends]
    left_out = {*at_risk, *failures}
    choose_openssh([device for device in devices if device.name not in left_out], login.access)
    if at_risk and detaching and prompter:
        others = " and others" if len(at_risk) > 3 else ""
        prompter.warn(
            f"Logging in to {', '.join(at_risk[:3])}{others} depends on your SSH agent or "
            "on an open ssh connection. Those may end when you log out (a forwarded agent always does), and the run "
            "could then not reconnect. Name a key file on this machine as identity_file to avoid that."
        )
    return login.access, {device.name: failures[device.name] for device in devices if device.name in failures}
