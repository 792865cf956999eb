"""Asks on the terminal, when there is one."""

import getpass
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from fltui.cli.output import say
from fltui.text import printable


class TerminalPrompter:
    """`pause` clears a live display for the length of a question."""

    def __init__(self, pause: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
        self._pause = pause

    @property
    def interactive(self) -> bool:
        return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())

    def confirm(self, question: str) -> bool:
        with self._pause():
            print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
            return sys.stdin.readline().strip().lower() in ("y", "yes")

    def secret(self, prompt: str) -> str:
        with self._pause():
            try:
                return getpass.getpass(f"{printable(prompt)}: ", sys.stderr)
            except EOFError:
                return ""

    def warn(self, message: str) -> None:
        say(message, "yellow")

    @contextmanager
    def lend_terminal(self, reason: str) -> Iterator[bool]:
        with self._pause():
            say(reason)
            yield True
