"""Errors that are shown to the user as they are, without a traceback."""

import difflib
from collections.abc import Iterable


class FltuiError(Exception):
    """A failure to report to the user. `message` gives the cause, and `fix` says what to do about it."""

    exit_status = 1

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(f"{message}\n{fix}" if fix else message)
        self.message = message
        self.fix = fix


class InputError(FltuiError):
    """A file, flag or name from the user is wrong."""

    exit_status = 2


class DeviceError(FltuiError):
    """One device cannot be reached or cannot do its work."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the choice closest to `word`, or lists some choices if none is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    listed = list(by_lower_case.values())
    return f"Choose from: {', '.join(listed[:20])}{', ...' if len(listed) > 20 else ''}." if listed else ""
