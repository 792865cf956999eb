"""Asks the user questions on the terminal, if there is one."""

import atexit
import functools
import getpass
import os
import sys
import termios
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from fltui.cli.activity import hidden
from fltui.cli.output import say
from fltui.text import printable

if TYPE_CHECKING:
    from fltui_core.remote.access import NewHostKey


class TerminalPrompter:
    """Asks for confirmations and passwords. `pause` hides a live display while a question is on screen."""

    def __init__(self, pause: Callable[[], AbstractContextManager[object]] = hidden) -> None:
        self._pause = pause

    @property
    def interactive(self) -> bool:
        return os.isatty(0) and os.isatty(2)

    def confirm(self, question: str) -> bool:
        return self._ask(f"{question} [y/N]") in (b"y", b"yes")

    def review_keys(self, keys: Sequence["NewHostKey"]) -> Sequence["NewHostKey"]:
        if len(keys) > 1:
            listed = "".join(f"  {key.host}\n    {key.kind} {key.fingerprint}\n" for key in keys)
            question = f"Trust all {len(keys)}? Type e to decide for each. [y/N/e]"
            answer = self._ask(f"These hosts' keys are not known:\n{listed}{question}")
            if answer in (b"y", b"yes"):
                return keys
            if answer not in (b"e", b"each"):
                return []
        return [
            key
            for key in keys
            if self.confirm(f"The host key of {key.host} is not known: {key.kind} {key.fingerprint}. Trust it?")
        ]

    def _ask(self, question: str) -> bytes:
        with self._pause():
            print(f"{printable(question)} ", end="", file=sys.stderr, flush=True)
            # Unbuffered: a thread that holds stdin's lock would abort Python's exit after Ctrl-C.
            return os.read(sys.stdin.fileno(), 1024).strip().lower()

    def secret(self, prompt: str) -> str:
        # Ctrl-C ends the main thread, so getpass in this one would never turn the echo back on.
        restore = functools.partial(termios.tcsetattr, sys.stdin, termios.TCSANOW, termios.tcgetattr(sys.stdin))
        atexit.register(restore)
        try:
            with self._pause():
                return getpass.getpass(f"{printable(prompt)}: ", sys.stderr)
        except EOFError:
            return ""
        finally:
            atexit.unregister(restore)

    def warn(self, message: str) -> None:
        say(message, "yellow")

    @contextmanager
    def use_terminal(self, reason: str) -> Iterator[bool]:
        with self._pause():
            say(reason)
            yield True
