"""Escapes control codes in text from users and devices, so that the text cannot control the terminal."""

import re

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Returns `text` with every control code, except tab and newline, replaced by its escape sequence."""
    return _CONTROL_CODES.sub(lambda code: code[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
