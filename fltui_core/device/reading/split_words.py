"""Recognises the words in files' and folders' names that stand for training, test and validation data."""

from __future__ import annotations

import re
from collections import Counter
from typing import Sequence

_SPLIT_WORDS = {
    "train": "(?:data)?train(?:ing)?(?:set|data)?",
    "test": "(?:data)?test(?:ing)?(?:set|data)?",
    "validation": "val|valid|validation|valset|eval|evaluation|holdout|heldout",
}
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")  # It splits northTest2 too, and leaves "latest" whole.
_WORD_BREAK = re.compile(r"[\s/_.-]+")


def split_named(name: str) -> tuple[str | None, str]:
    """Returns the split that a word of a file's or folder's name stands for, and the rest of the name."""
    return _readings(name)[0]


def _readings(name: str) -> list[tuple[str | None, str]]:
    """Returns a split and the rest of the name for each word that may stand for one, and last the name as it is."""
    readings: list[tuple[str | None, str]] = []
    for word in WORD.finditer(name):
        for split, spellings in _SPLIT_WORDS.items():
            if re.fullmatch(spellings, word[0].lower()):
                readings.append((split, joined(f"{name[: word.start()]} {name[word.end() :]}")))
    return [*readings, (None, name)]


def splits_named(names: Sequence[str]) -> list[tuple[str | None, str]]:
    """Reads the names of a dataset's files together, since one such as test_rig_train has several such words."""
    readings = list(map(_readings, names))
    while len({each[0][0] for each in readings}) == 1 and readings[0][0][0]:  # A word that all have tells no split.
        readings = [each[1:] for each in readings]
    holders = Counter(rest for each in readings for rest in {joined(rest) for _, rest in each})
    # The word that tells the split is the one without which the name is another file's too.
    return [next((one for one in each[:-1] if holders[joined(one[1])] > 1), each[0]) for each in readings]


def joined(name: str) -> str:
    return "_".join(filter(None, _WORD_BREAK.split(name)))
