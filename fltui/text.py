"""Keeps users' and devices' text from steering the terminal."""

import re

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with control codes, other than tab and newline, spelled out."""
    return _CONTROL_CODES.sub(lambda code: code[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
