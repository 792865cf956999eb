"""Brings users' arrays into the form that trainers take. The server uses it for its files, and a board for its own."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np

from .shards import digest

MAX_CLASSES = 100_000
KEYS = ("x_train", "y_train", "x_test", "y_test")
_CHANNELS = (1, 3, 4)


class BadData(ValueError):
    """Its message says what is wrong, and needs only the file's name before it."""


def read_npz(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as file:
            return {key: file[key] for key in (*KEYS, "user_train", "user_test") if key in file}
    except OSError as error:
        raise BadData(error.strerror or str(error)) from None
    except Exception as error:  # NumPy and zipfile have many for a damaged file.
        reason = "it holds Python objects, which could run code" if "allow_pickle=False" in str(error) else "damaged"
        raise BadData(f"not a usable .npz of plain arrays: {reason}") from None


def checked(arrays: Mapping[str, Any], kind: str | None) -> tuple[str, dict[str, np.ndarray]]:
    """The kind of data, and its four arrays: channels first, bytes or single precision, one label for each sample."""
    missing = [key for key in KEYS if key not in arrays]
    if missing:
        raise BadData(f"lacks {', '.join(missing)}")
    given = {key: np.asarray(arrays[key]) for key in KEYS}
    kind = kind or _kind_of(given["x_train"])
    for split in ("train", "test"):
        x = given[f"x_{split}"] = _inputs(f"x_{split}", given[f"x_{split}"], kind)
        y = given[f"y_{split}"] = _labels(f"y_{split}", given[f"y_{split}"])
        if len(x) != len(y):
            raise BadData(f"x_{split} has {len(x):,} samples and y_{split} has {len(y):,}")
    shapes = [(given[key].shape[1:], given[key].dtype.name) for key in ("x_train", "x_test")]
    if shapes[0] != shapes[1]:
        raise BadData(f"the samples of x_train are {shapes[0]} and those of x_test are {shapes[1]}")
    return kind, given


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


def _labels(name: str, y: np.ndarray) -> np.ndarray:
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and y.dtype.kind in "biuf" and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
        y = y.argmax(1)
    if y.ndim != 1 or (y.dtype.kind == "f" and not (np.isfinite(y) & (y == y.round())).all()):
        raise BadData(f"{name} must hold one class for each sample: a whole number or a name")
    return y.astype(np.int64 if y.dtype.kind in "biuf" else str)


def channel_sums(x: np.ndarray) -> np.ndarray:
    """Each channel's mean and mean square, a few samples at a time so that the data is never all held as floats."""
    channels = x.reshape(*x.shape[:2], -1)
    sums = np.zeros((2, x.shape[1]))
    for start in range(0, len(x), 64):
        block = channels[start : start + 64].astype(np.float64)
        sums += np.einsum("ncv->c", block), np.einsum("ncv,ncv->c", block, block)
    return sums / channels[:, 0].size


def open_on_device(path: str, kind: str | None) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays, and all that the server learns of them."""
    kind, arrays = checked(read_npz(Path(path).expanduser()), kind)
    labels = np.concatenate([arrays["y_train"], arrays["y_test"]])
    if labels.dtype.kind != "i" or labels.min() < 0 or labels.max() >= MAX_CLASSES:
        raise BadData("labels must be class numbers from 0, so that all boards agree on them")
    return arrays, {
        "kind": kind,
        "shape": arrays["x_train"].shape[1:],
        "labels": np.bincount(arrays["y_train"], minlength=labels.max() + 1).tolist(),
        "tests": len(arrays["y_test"]),
        "moments": channel_sums(arrays["x_train"]).tolist(),
        "sha256": digest(arrays),
    }
