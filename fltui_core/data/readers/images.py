"""Reads the image datasets: digits, MNIST, Fashion-MNIST and CIFAR."""

import gzip
from pathlib import Path

import numpy as np

from fltui_core.data.corpus import Corpus, Samples
from fltui_core.data.files import locate, reading
from fltui_core.data.readers.checks import class_labels
from fltui_core.data.readers.pickled import as_text, read_table
from fltui_core.scenario.datasets import DatasetInfo

_DIGITS_FILE = Path(__file__).parents[1] / "embedded" / "digits.csv.gz"
_DIGIT_NAMES = list("0123456789")
_FASHION_NAMES = ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]


def read_digits(info: DatasetInfo) -> Corpus:
    """Reads the embedded digits dataset. Every fifth image of each digit goes into the test set."""
    rows = np.loadtxt(_DIGITS_FILE, np.uint8, delimiter=",")
    everything = Samples(rows[:, :-1].reshape(-1, *info.shape), rows[:, -1].astype(np.int64))
    tested = np.zeros(len(rows), bool)
    for digit in range(info.classes):
        tested[np.flatnonzero(everything.y == digit)[4::5]] = True
    return Corpus(everything.take(~tested), everything.take(tested), _DIGIT_NAMES)


def read_mnist(info: DatasetInfo) -> Corpus:
    paths = list(locate(info).values())
    names = _FASHION_NAMES if info.name == "fashion-mnist" else _DIGIT_NAMES
    return Corpus(_idx_samples(info, *paths[:2]), _idx_samples(info, *paths[2:]), names)


def _idx_samples(info: DatasetInfo, images: Path, labels: Path) -> Samples:
    with reading(images):
        x = _read_idx(images, info.shape[1:])[:, None]
    with reading(labels):
        return Samples(x, class_labels(_read_idx(labels, ()), len(x), info.classes))


def _read_idx(path: Path, item_shape: tuple[int, ...]) -> np.ndarray:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    magic, count, *shape = np.frombuffer(content, ">u4", 2 + len(item_shape)).tolist()
    if (magic, tuple(shape)) != (0x801 + len(item_shape), item_shape):
        raise ValueError("its IDX header describes other data")
    return np.frombuffer(content, np.uint8, offset=8 + 4 * len(item_shape)).reshape(count, *item_shape)


def read_cifar(info: DatasetInfo) -> Corpus:
    *train, test, meta = locate(info).values()
    prefix = "fine_" if info.name == "cifar100" else ""
    with reading(meta, KeyError, TypeError):
        names = [as_text(name) for name in read_table(meta)[f"{prefix}label_names"]]
        if len(names) != info.classes:
            raise ValueError(f"it names {len(names)} classes, not {info.classes}")
    batches = [_cifar_batch(info, path, prefix) for path in train]
    return Corpus(Samples.join(batches), _cifar_batch(info, test, prefix), names)


def _cifar_batch(info: DatasetInfo, path: Path, prefix: str) -> Samples:
    with reading(path, KeyError, TypeError, OverflowError):
        table = read_table(path)
        x = np.asarray(table["data"], np.uint8).reshape(-1, *info.shape)
        return Samples(x, class_labels(table[f"{prefix}labels"], len(x), info.classes))
