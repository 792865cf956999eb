"""Runs slow work in background threads, and lets that work ask the user questions."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from textual.app import App, SuspendNotSupported
from textual.widgets import Input

from fltui.dashboard.dialogs import Ask, Confirm, Dialog
from fltui.dashboard.host_keys import ReviewKeys
from fltui.text import printable

if TYPE_CHECKING:
    from fltui_core.remote.access import NewHostKey

T = TypeVar("T")


async def in_background(work: Callable[..., T], *arguments: Any) -> T:
    """Like asyncio.to_thread, but uses a daemon thread, so quitting does not wait for a board or disk that hangs."""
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
    """Shows a brief notification. It may be called from any thread."""
    app.notify(printable(message), severity=severity, timeout=15 if severity == "error" else 5, markup=False)


class DialogPrompter:
    """Asks about host keys and passwords in dialogs. Call it only from background threads."""

    interactive = True

    def __init__(self, app: App[Any]) -> None:
        self._app = app

    def confirm(self, question: str) -> bool:
        return bool(self._ask(lambda: Confirm("Yes", question)))

    def review_keys(self, keys: Sequence["NewHostKey"]) -> Sequence["NewHostKey"]:
        return self._ask(lambda: ReviewKeys(keys)) or []

    def secret(self, prompt: str) -> str:
        return self._ask(lambda: Ask("Log in", prompt, Input(password=True, compact=True))) or ""

    def warn(self, message: str) -> None:
        tell(self._app, message, "warning")

    @contextmanager
    def use_terminal(self, reason: str) -> Iterator[bool]:
        """Suspends the dashboard so that the caller can use the terminal. Yields whether that was possible."""
        granted: Future[bool] = Future()
        returned = threading.Event()

        def suspend_app() -> None:  # Blocks the event loop on purpose, so that nothing is drawn meanwhile.
            on_interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the other program.
            try:
                with self._app.suspend():
                    print(printable(reason), flush=True)
                    granted.set_result(True)
                    returned.wait()
            except SuspendNotSupported:
                granted.set_result(False)
            finally:
                signal.signal(signal.SIGINT, on_interrupt)

        self._app.call_later(suspend_app)
        try:
            yield granted.result()
        finally:
            returned.set()

    def _ask(self, dialog: Callable[[], Dialog[T]]) -> T | None:
        answer: Future[T | None] = Future()

        def show() -> None:
            self._app.push_screen(dialog(), answer.set_result)

        self._app.call_later(show)
        return answer.result()
