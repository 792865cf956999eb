"""Reads a file's label and user from its path, by a pattern such as `{label}_*/sub_{user}.csv`."""

from __future__ import annotations

import fnmatch
import re
from typing import Match, NamedTuple

from .bad_data import BadData

PLACEHOLDER = r"\{(?:label|user)\}"
_TOKEN = re.compile(rf"(?<![^/])\*\*(?:/|$)|{PLACEHOLDER}|\[!?\]?[^]/]*\]|.", re.DOTALL)
_UNBOUNDED = re.compile(rf"{PLACEHOLDER}(?:\*|{PLACEHOLDER})|\*{PLACEHOLDER}")
_ENDING = re.compile(r"(?<=\.)[A-Za-z]+$")
_SPELL_IT_OUT = "Write more of the name in the pattern, as in {label}_{user}_[0-9].wav, or rename the files."


class Fields(NamedTuple):
    label: str | None
    user: str
    rest: str  # the name without the label and the user
    is_guess: bool  # A longer label or user would fit too.


class PathPattern:
    """A pattern of names. A placeholder stands for some text within one name, and the ending may be in any case."""

    def __init__(self, text: str) -> None:
        self._text = text
        any_case = _ENDING.sub(lambda ending: "".join(f"[{c.lower()}{c.upper()}]" for c in ending[0]), text)
        self.glob = re.sub(rf"(?:\*?{PLACEHOLDER})+\*?", "*", any_case)
        # Any other way to divide a name lies between these two, so if they agree, there is only one.
        self._earliest = _compiled(any_case, "?")
        self._latest = _compiled(any_case, "")

    def fits(self, name: str) -> bool:
        """Returns whether a path fits the pattern, or lies in a folder that does. A folder's path must end in /."""
        return bool(self._earliest.fullmatch(name))

    def read(self, name: str) -> Fields | None:
        """Returns what a path says, or None if it does not fit. Raises BadData if it can be read in several ways."""
        unbounded = _UNBOUNDED.search(self._text)
        if unbounded:
            raise BadData(f"nothing shows where one part of {unbounded[0]} ends and the next begins", _SPELL_IT_OUT)
        first = self._earliest.fullmatch(name)
        last = self._latest.fullmatch(name)
        if not first or not last:
            return None
        is_guess = first.groupdict() != last.groupdict()
        if not is_guess or _lies_within(first, last):
            return _fields(first, is_guess)
        if _lies_within(last, first):
            return _fields(last, is_guess)
        one, other = (", ".join(f"{key} {text!r}" for key, text in way.groupdict().items()) for way in (first, last))
        raise BadData(
            "the name of a file fits the pattern in more than one way",
            _SPELL_IT_OUT,
            quoting=f"{name} fits the pattern in more than one way: with {one}, or with {other}",
        )


def _compiled(text: str, laziness: str) -> re.Pattern:
    parts: list[str] = []
    seen = set()
    for token in _TOKEN.findall(text):
        if re.fullmatch(PLACEHOLDER, token):
            key = token[1:-1]
            parts.append(f"(?P={key})" if key in seen else f"(?P<{key}>[^/]+{laziness})")
            seen.add(key)
        elif token.startswith("**"):
            parts.append(f"(?:[^/]+/)*{laziness}")
        elif token == "*":
            parts.append(f"[^/]*{laziness}")
        elif token == "?" or len(token) > 1:  # It stands for one character, as [0-4] does.
            parts.append("(?!/)" + fnmatch.translate(token)[: -len(r"\Z")])
        else:
            parts.append(re.escape(token))
    # A pattern that ends in a placeholder names folders, or else a file's ending would become part of its label.
    contents = "/.*" if re.search(f"{PLACEHOLDER}$", text) else ".*" if text.endswith("**") else "(?:/.*)?"
    return re.compile("".join(parts) + contents, re.DOTALL)


def _lies_within(inner: Match[str], outer: Match[str]) -> bool:
    return all(outer.start(key) <= inner.start(key) and inner.end(key) <= outer.end(key) for key in inner.groupdict())


def _fields(found: Match[str], is_guess: bool) -> Fields:
    rest = found.string
    for start, end in sorted(map(found.span, found.groupdict()), reverse=True):
        rest = f"{rest[:start]} {rest[end:]}"
    texts = found.groupdict()
    return Fields(texts.get("label"), texts.get("user", ""), rest, is_guess)
