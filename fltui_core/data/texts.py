"""Turns texts into rows of numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from fltui_core.data.hub import DEFAULT_TOKENS, Tokenizer
from fltui_core.device.reading.dataset import Dataset
from fltui_core.device.reading.targets import UNKNOWN_WORD

MOST_WORDS = 20_000
_WORD = re.compile(r"[^\W_]+")
WORD_RULES = (
    f"Put a text in Unicode's form NFC and in lower case, and take the first {DEFAULT_TOKENS} matches of the regular "
    f"expression {_WORD.pattern}. A word is 2 more than its place in `words`, or 1 if it is not there. Pad with 0. "
    "A text with no words is a single 1."
)


def encoded(
    train: Sequence[str], test: Sequence[str], tokenizer: Tokenizer | None
) -> tuple[np.ndarray, np.ndarray, int, list[str]]:
    """Returns the training and test texts as rows of numbers, the size of the vocabulary, and its words.

    They are the commonest words of the training texts. A pretrained model's tokenizer has its own, so none are listed.
    """
    if tokenizer:
        return tokenizer.encode(train), tokenizer.encode(test), tokenizer.vocabulary, []
    train_words, test_words = ([_words(text) for text in texts] for texts in (train, test))
    # Words seen once stay unknown, so that the unknown-word token also occurs in training.
    common = [word for word, uses in Counter(chain.from_iterable(train_words)).most_common(MOST_WORDS) if uses > 1]
    numbers = _numbers_of(common)
    return _numbered(train_words, numbers), _numbered(test_words, numbers), len(numbers) + UNKNOWN_WORD + 1, common


def encoder(words: Sequence[str], tokenizer: Tokenizer | None) -> Callable[[Sequence[str]], np.ndarray]:
    """Returns what turns new texts into numbers, as `encoded` did for the texts that gave these words."""
    if tokenizer:
        return tokenizer.encode
    numbers = _numbers_of(words)
    return lambda texts: _numbered(list(map(_words, texts)), numbers)


def encode_texts(dataset: Dataset, tokenizer: Tokenizer | None) -> int:
    """Turns the texts of a table's samples into numbers, and returns the size of the vocabulary."""
    x = dataset.arrays
    x["x_train"], x["x_test"], vocabulary, dataset.words = encoded(list(x["x_train"]), list(x["x_test"]), tokenizer)
    return vocabulary


def _numbers_of(words: Sequence[str]) -> dict[str, int]:
    return {word: number for number, word in enumerate(words, UNKNOWN_WORD + 1)}


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text).lower())[:DEFAULT_TOKENS]


def _numbered(texts: list[list[str]], numbers: dict[str, int]) -> np.ndarray:
    x = np.zeros((len(texts), DEFAULT_TOKENS), np.int32)
    x[:, 0] = UNKNOWN_WORD  # A row of nothing but padding would leave a model nothing to pool.
    used = np.arange(DEFAULT_TOKENS) < np.array([len(words) for words in texts])[:, None]
    x[used] = [numbers.get(word, UNKNOWN_WORD) for word in chain.from_iterable(texts)]
    return x
