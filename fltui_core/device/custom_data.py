"""Brings users' arrays into the form that trainers take. The server uses it for its files, and a board for its own."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np

from .targets import UNKNOWN_WORD, BadData, as_classes, as_values, as_words, is_real_valued

MAX_CLASSES = 100_000
KEYS = ("x_train", "y_train", "x_test", "y_test")
_CHANNELS = (1, 3, 4)


def read_npz(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as file:
            return {key: file[key] for key in (*KEYS, "user_train", "user_test") if key in file}
    except OSError as error:
        raise BadData(error.strerror or str(error)) from None
    except Exception as error:  # NumPy and zipfile raise many kinds of exception for a damaged file.
        reason = "it holds Python objects, which could run code" if "allow_pickle=False" in str(error) else "damaged"
        raise BadData(f"not a usable .npz of plain arrays: {reason}") from None


def checked(arrays: Mapping[str, Any], kind: str | None, reads: str | None) -> tuple[str, dict[str, np.ndarray]]:
    """Returns the kind of data and its four arrays, with inputs as bytes or single precision and channels first.

    `reads` says how the task reads labels. Without it, real-valued labels are read as values and others as classes.
    """
    missing = [key for key in KEYS if key not in arrays]
    if missing:
        raise BadData(f"lacks {', '.join(missing)}")
    given = {key: np.asarray(arrays[key]) for key in KEYS}
    if reads == "words":
        return "next-word", _checked_words(given)
    kind = kind or _kind_of(given["x_train"])
    has_values = reads == "values" if reads else is_real_valued(given["y_train"]) or is_real_valued(given["y_test"])
    for split in ("train", "test"):
        x = given[f"x_{split}"] = _inputs(f"x_{split}", given[f"x_{split}"], kind)
        y = given[f"y_{split}"] = (as_values if has_values else as_classes)(f"y_{split}", given[f"y_{split}"])
        if len(x) != len(y):
            raise BadData(f"x_{split} has {len(x):,} samples and y_{split} has {len(y):,}")
    shapes = [(given[key].shape[1:], given[key].dtype.name) for key in ("x_train", "x_test")]
    if shapes[0] != shapes[1]:
        raise BadData(f"the samples of x_train are {shapes[0]} and those of x_test are {shapes[1]}")
    if given["y_train"].shape[1:] != given["y_test"].shape[1:]:
        raise BadData("y_train and y_test have different numbers of targets")
    return kind, given


def _checked_words(given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    words = {key: as_words(key, values) for key, values in given.items()}
    length = words["x_train"].shape[1]
    for split in ("train", "test"):
        if words[f"x_{split}"].shape != words[f"y_{split}"].shape or words[f"x_{split}"].shape[1] != length:
            raise BadData(f"x_{split} and y_{split} must have the same shape, with {length} words in each row")
    return words


def vocabulary_size(arrays: Mapping[str, np.ndarray]) -> int:
    return 1 + max(UNKNOWN_WORD, *(int(words.max()) for words in arrays.values()))


def _kind_of(x: np.ndarray) -> str:
    if x.ndim == 3 and x.dtype != np.uint8:
        raise BadData('x_train could be grey images, or channels by time; set data.kind to "image" or "signal"')
    return "table" if x.ndim < 3 else "image"


def _inputs(name: str, x: np.ndarray, kind: str) -> np.ndarray:
    if x.dtype.kind not in "biuf":
        raise BadData(f"{name} must hold numbers")
    if x.ndim not in {"table": (2,), "signal": (3,), "image": (3, 4)}[kind] or not x.size:
        raise BadData(f"{name} has the shape {x.shape}, which does not suit {kind} data")
    if kind == "image" and x.ndim == 3:
        x = x[:, None]
    elif kind == "image" and x.shape[3] in _CHANNELS and x.shape[1] not in _CHANNELS:
        x = x.transpose(0, 3, 1, 2)
    x = np.ascontiguousarray(x, np.uint8 if x.dtype == np.uint8 else np.float32)
    if not np.isfinite([x.min(), x.max()]).all():  # These show any NaN, without a mask the size of the data.
        finite = np.isfinite(x).reshape(len(x), -1).all(1)
        raise BadData(f"sample {finite.argmin()} of {name} holds NaN or infinite values")
    return x


def channel_sums(x: np.ndarray) -> np.ndarray:
    """Returns each channel's mean and mean square.

    It reads a few samples at a time, so that the whole of the data is never held as floats.
    """
    channels = x.reshape(*x.shape[:2], -1)
    sums = np.zeros((2, x.shape[1]))
    for start in range(0, len(x), 64):
        block = channels[start : start + 64].astype(np.float64)
        sums += np.einsum("ncv->c", block), np.einsum("ncv,ncv->c", block, block)
    return sums / channels[:, 0].size
