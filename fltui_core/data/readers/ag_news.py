"""Reads AG News. Each sample is an article's title and summary, labelled with one of four topics."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from fltui_core.data.corpus import Corpus, Samples
from fltui_core.data.files import locate, reading
from fltui_core.device.targets import UNKNOWN_WORD
from fltui_core.scenario.datasets import DatasetInfo

MOST_WORDS = 20_000
_TOPICS = ["world", "sports", "business", "science"]
_MARKUP = re.compile(r"&lt;.{0,300}?&gt;|#\d+;|quot;|amp;")
_WORD = re.compile(r"[^\W_]+")


def read(info: DatasetInfo) -> Corpus:
    (train, train_labels), (test, test_labels) = (_articles(path, info.shape[0]) for path in locate(info).values())
    # Words seen once stay unknown, so that the unknown-word token also occurs in training.
    common = [word for word, uses in Counter(chain.from_iterable(train)).most_common(MOST_WORDS) if uses > 1]
    numbers = {word: number for number, word in enumerate(common, UNKNOWN_WORD + 1)}
    return Corpus(
        Samples(_encode(train, numbers, info.shape[0]), train_labels),
        Samples(_encode(test, numbers, info.shape[0]), test_labels),
        _TOPICS,
        vocabulary=len(numbers) + UNKNOWN_WORD + 1,
    )


def _articles(path: Path, length: int) -> tuple[list[list[str]], np.ndarray]:
    """Returns the first `length` words of each article, and the articles' topic labels."""
    articles, labels = [], []
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        for topic, *texts in _rows(file):
            text = unicodedata.normalize("NFC", " ".join(texts)).lower()
            articles.append(_WORD.findall(_MARKUP.sub(" ", text))[:length])
            labels.append(int(topic) - 1)
        if not articles:
            raise ValueError("it holds no articles")
    return articles, np.array(labels)


def _rows(lines: Iterable[str]) -> Iterator[list[str]]:
    rows = csv.reader(lines, strict=True, skipinitialspace=True)
    try:
        for row in rows:
            if not any(map(str.strip, row)) or row[0].lower() == "class index":  # Some copies add that header.
                continue
            if len(row) < 3 or row[0].strip() not in ("1", "2", "3", "4"):
                raise csv.Error(f"it starts with {row[0][:40]!r}")
            yield row
    except csv.Error as error:
        layout = "a class from 1 to 4, a title and a text, separated by commas"
        raise ValueError(f"line {rows.line_num} is not {layout} ({error})") from None


def _encode(articles: list[list[str]], numbers: dict[str, int], length: int) -> np.ndarray:
    x = np.zeros((len(articles), length), np.int32)
    x[:, 0] = UNKNOWN_WORD  # A row of nothing but padding would leave a model nothing to pool.
    used = np.arange(length) < np.array([len(words) for words in articles])[:, None]
    x[used] = [numbers.get(word, UNKNOWN_WORD) for word in chain.from_iterable(articles)]
    return x
