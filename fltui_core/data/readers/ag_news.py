"""Reads AG News. Each sample is an article's title and summary, labelled with one of four topics."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fltui_core.data.corpus import Corpus, Samples
from fltui_core.data.files import locate, reading
from fltui_core.data.readers.request import ReadRequest
from fltui_core.data.sources import Source, from_address
from fltui_core.data.texts import encoded
from fltui_core.scenario.datasets import DatasetInfo

_TOPICS = ["world", "sports", "business", "science"]
_MARKUP = re.compile(r"&lt;.{0,300}?&gt;|#\d+;|quot;|amp;", re.IGNORECASE)


def sources(info: DatasetInfo) -> list[Source]:
    folder = "https://raw.githubusercontent.com/mhjabreel/CharCnn_Keras/master/data/ag_news_csv"
    return [
        from_address(f"{folder}/train.csv", "md5:b1a00f826fdfbd249f79597b59e1dc12", ("train.csv",)),
        from_address(f"{folder}/test.csv", "md5:d52ea96a97a2d943681189a97654912d", ("test.csv",)),
    ]


def read(info: DatasetInfo, request: ReadRequest) -> Corpus:
    (train, train_labels), (test, test_labels) = map(_articles, locate(info).values())
    train_x, test_x, vocabulary, words = encoded(train, test, request.tokenizer)
    return Corpus(Samples(train_x, train_labels), Samples(test_x, test_labels), _TOPICS, vocabulary, words=words)


def _articles(path: Path) -> tuple[list[str], np.ndarray]:
    """Returns the articles' texts, and their topic labels."""
    articles = []
    labels = []
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        for topic, *texts in _rows(file):
            # The files have a backslash where a line ended.
            articles.append(_MARKUP.sub(" ", " ".join(texts)).replace("\\", " "))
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
