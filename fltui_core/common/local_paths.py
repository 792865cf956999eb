"""Takes this machine's folders out of what is published."""

import os
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from fltui_core.device.reading.patterns import PLACEHOLDER

_PATH_VALUE = re.compile(r"(?:hf:|timm:)?(/.*)", re.DOTALL)
_FOLDERS = re.compile(r"""(?<![^\s'"(=])/(?:[^\s/'"]+/)+""")


def paths_in(document: Any) -> Iterator[str]:
    """Yields the absolute paths among the values of nested tables and lists."""
    if isinstance(document, dict | list):
        values = document.values() if isinstance(document, dict) else document
        for value in values:
            yield from paths_in(value)
    elif isinstance(document, str) and (found := _PATH_VALUE.fullmatch(document)):
        yield found[1]


def with_texts(document: Any, change: Callable[[str], str]) -> Any:
    """Returns nested tables and lists with `change` applied to each value that is text."""
    if isinstance(document, dict):
        return {key: with_texts(value, change) for key, value in document.items()}
    if isinstance(document, list):
        return [with_texts(value, change) for value in document]
    return change(document) if isinstance(document, str) else document


def _least_names(names: tuple[str, ...]) -> int:
    """Returns how many of a path's last names must be kept. A pattern is kept whole, with the folder that it is in."""
    patterns = [place for place, name in enumerate(names) if re.search(rf"[*?]|{PLACEHOLDER}", name)]
    return len(names) - patterns[0] + 1 if patterns else 1


class ShortPaths:
    """Shortens each of some paths to its name, with only as many folders as tell it from the others.

    A name that is in `reserved` would be read as something else, so it gets "./" in front.
    """

    def __init__(self, paths: Iterable[str], reserved: Container[str] = ()) -> None:
        parts = {path: PurePosixPath(path).parts[1:] for path in set(paths)}
        uses = Counter(names[-count:] for names in parts.values() for count in range(1, len(names) + 1))
        self.short: dict[str, str] = {}
        for path, names in parts.items():
            ends = (names[-count:] for count in range(_least_names(names), len(names)))
            short = "/".join(next((end for end in ends if uses[end] == 1), names))
            self.short[path] = f"./{short}" if short in reserved else short
        known = sorted((path for path, short in self.short.items() if short), key=len, reverse=True)
        self._known = re.compile("|".join(map(re.escape, known)) or r"(?!)")

    def __call__(self, text: str) -> str:
        """Returns the text with those paths shortened, and with any other path cut to its name."""
        text = self._known.sub(lambda found: self.short[found[0]], text)
        home = os.path.expanduser("~").rstrip("/")
        return _FOLDERS.sub("", text.replace(f"{home}/", "/home/") if " " in home else text)
