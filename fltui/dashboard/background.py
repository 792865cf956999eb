"""Slow work away from the keyboard, and the questions that such work may have for the user."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from textual.app import App, SuspendNotSupported
from textual.widgets import Input

from fltui.dashboard.dialogs import Ask, Confirm, Dialog
from fltui.text import printable

T = TypeVar("T")


async def in_background(work: Callable[..., T], *arguments: Any) -> T:
    """As asyncio.to_thread, but quitting does not wait for a board or a disk that hangs."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work(*arguments))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


def tell(app: App[Any], message: str, severity: Any = "information") -> None:
    """A passing note, from any thread."""
    app.notify(printable(message), severity=severity, timeout=15 if severity == "error" else 5, markup=False)


class DialogPrompter:
    """Asks for host keys and passwords in dialogs. Called from other threads only."""

    interactive = True

    def __init__(self, app: App[Any]) -> None:
        self._app = app

    def confirm(self, question: str) -> bool:
        return bool(self._ask(lambda: Confirm("Yes", question)))

    def secret(self, prompt: str) -> str:
        return self._ask(lambda: Ask("Log in", prompt, Input(password=True, compact=True))) or ""

    def warn(self, message: str) -> None:
        tell(self._app, message, "warning")

    @contextmanager
    def lend_terminal(self, reason: str) -> Iterator[bool]:
        lent: Future[bool] = Future()
        returned = threading.Event()

        def stand_back() -> None:  # It holds up the event loop, which must not draw meanwhile.
            try:
                with self._app.suspend():
                    print(printable(reason), flush=True)
                    lent.set_result(True)
                    returned.wait()
            except SuspendNotSupported:
                lent.set_result(False)

        self._app.call_later(stand_back)
        try:
            yield lent.result()
        finally:
            returned.set()

    def _ask(self, dialog: Callable[[], Dialog[T]]) -> T | None:
        answer: Future[T | None] = Future()

        def show() -> None:
            self._app.push_screen(dialog(), answer.set_result)

        self._app.call_later(show)
        return answer.result()
