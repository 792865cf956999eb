"""Says what a command is doing, in one line of a terminal's stderr that is erased afterwards.

The line does not move. A spinner would need a thread, and a command that has one cannot fork its run.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import click

_FOR_A_PROGRAM = "fltui.for_a_program"
_ERASE_LINE = "\r\x1b[K"

_shown = ""


@contextmanager
def doing(activity: str) -> Iterator[None]:
    """Shows `activity` until the block ends or a result is printed. It also serves as a command's decorator."""
    before = _shown
    _show(activity if activity and _is_watched() else "")
    try:
        yield
    finally:
        _show(before)


def hidden() -> AbstractContextManager[None]:
    """Frees the line for a message, a question or a progress bar, and then shows the activity again."""
    return doing("")


def end_activity() -> None:
    _show("")


def note_json(context: click.Context, as_json: bool) -> bool:
    """The callback of --json, with which no activity is shown."""
    context.meta[_FOR_A_PROGRAM] = as_json
    return as_json


def _is_watched() -> bool:
    context = click.get_current_context(silent=True)
    if context and context.meta.get(_FOR_A_PROGRAM):
        return False
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _show(activity: str) -> None:
    global _shown
    if activity != _shown:
        _shown = activity
        print(_ERASE_LINE + (f"{activity}... " if activity else ""), end="", file=sys.stderr, flush=True)
