"""Checks users' arrays, splits them if need be, and brings them into the form that trainers take."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np

from .dataset import Dataset, Options
from .files import find_test_data, matches
from .phrases import some_of
from .recordings import Recordings
from .scales import shift_for
from .splitting import held_out
from .targets import UNKNOWN_WORD, BadData, as_classes, as_values, as_words, is_real_valued
from .values import normalised
from .word_warnings import warn_of_spelling

KEYS = ("x_train", "y_train", "x_test", "y_test")
_SPLIT_KEYS = (*KEYS, "user_train", "user_test")
_UNSPLIT_KEYS = ("x", "y", "user")
_PARTS = ("train", "test")
_CHANNELS = (1, 3, 4)


def read_npz(path: Path, part: str = "train") -> dict[str, np.ndarray]:
    """Reads a file that holds at least the samples of `part`."""
    try:
        with np.load(path, allow_pickle=False) as file:
            keys = _SPLIT_KEYS if f"x_{part}" in file else _UNSPLIT_KEYS
            found = {key: file[key] for key in keys if key in file}
            others = list(file)
    except OSError as error:
        raise BadData(error.strerror or str(error)) from None
    except Exception as error:  # NumPy and zipfile raise many kinds of exception for a damaged file.
        reason = "it holds Python objects, which could run code" if "allow_pickle=False" in str(error) else "damaged"
        raise BadData(f"not a usable .npz of plain arrays: {reason}") from None
    if not found.keys() & {"x", f"x_{part}"}:
        fix = f"It needs x and y, or {', '.join(KEYS)}."
        raise BadData("holds no samples", fix, quoting=f"holds {some_of(others, 8) or 'nothing'}")
    return found


def with_test_file(arrays: Mapping[str, Any], source: Path, options: Options) -> Mapping[str, Any]:
    """Returns the arrays from `source` as training data, beside those of the file that data.test names, if it does."""
    if not options.test_files:
        return arrays
    if "x_test" in arrays:
        raise BadData("has a test set of its own in x_test", "Remove data.test.")
    files = matches(find_test_data(source, options.test_files))
    if len(files) > 1 or files[0].suffix.lower() != ".npz" or files[0].resolve() == source.resolve():
        raise BadData("the test set of arrays must be one other .npz file", "Correct data.test.")
    try:
        tests = read_npz(files[0], "test")
    except BadData as error:
        raise BadData(f"data.test: {error}", error.fix, f"data.test: {error.quoting}") from None
    both = {}
    for part, given in (("train", arrays), ("test", tests)):
        suffix = "" if "x" in given else f"_{part}"
        both.update({f"{key}_{part}": given[key + suffix] for key in _UNSPLIT_KEYS if key + suffix in given})
    return both


def from_arrays(arrays: Mapping[str, Any], options: Options) -> Dataset:
    """Takes the four arrays of KEYS and perhaps their users, or else `x`, `y` and perhaps `user`."""
    has_test_set = "x" not in arrays
    arrays = arrays if has_test_set else _split(arrays, options)
    given = {key: np.asarray(arrays[key]) for key in _SPLIT_KEYS if key in arrays}
    if options.normal and "y_train" not in given and given.keys() >= {"x_train", "y_test"}:
        given["y_train"] = _all_normal(given, options.normal[0])
    missing = [key for key in KEYS if key not in given]
    if missing:
        raise BadData(f"lacks {', '.join(missing)}")
    dataset = _words(given) if options.reads == "words" else _numbers(given, options)
    if "user_train" in given:
        users = {f"user_{part}": np.ravel(given[f"user_{part}"]) for part in _PARTS if f"user_{part}" in given}
        users = {key: names for key, names in users.items() if len(names) or key == "user_train"}
        if any(len(names) != len(given[key.replace("user", "x")]) for key, names in users.items()):
            raise BadData("user_train and user_test must have one user for each sample")
        dataset.users = _number(users)
        dataset.arrays.update(users)
        warn_of_spelling(dataset.notes, "Among the users", dataset.users)
    dataset.split = options.split or ("" if has_test_set else "random")
    if options.split == "time":
        dataset.recordings = Recordings(dataset.arrays.get("user_train", np.zeros(len(given["x_train"]), np.uint8)))
    return dataset


def _all_normal(given: dict[str, np.ndarray], normal: str) -> np.ndarray:
    """Returns labels for training samples that have none, as those for anomaly detection often do."""
    is_number = given["y_test"].dtype.kind in "biuf" and normal.lstrip("-").isdecimal()
    return np.full(given["x_train"].shape[:1], int(normal) if is_number else normal)


def _split(arrays: Mapping[str, Any], options: Options) -> dict[str, np.ndarray]:
    """Holds out test samples as data.split says. Arrays are taken to be in order of time."""
    whole = {key: np.asarray(arrays[key]) for key in _UNSPLIT_KEYS if key in arrays}
    if "y" not in whole or len({values.shape[:1] for values in whole.values()}) > 1 or not whole["x"].ndim:
        raise BadData("x, y and user must have one entry for each sample")
    has_classes = options.reads in ("classes", "normal") if options.reads else not is_real_valued(whole["y"])
    users = _codes(whole["user"]) if "user" in whole else None
    is_test = held_out(options, users, _codes(whole["y"] if has_classes else np.zeros(len(whole["x"]))))
    if not is_test.any():
        fix = 'If its labels are amounts, set data.task = "regression".' if has_classes and "user" not in whole else ""
        raise BadData("has too few samples of each class or user to hold any out for testing", fix)
    parts = {"train": ~is_test, "test": is_test}
    return {f"{key}_{part}": values[rows] for key, values in whole.items() for part, rows in parts.items()}


def _codes(names: np.ndarray) -> np.ndarray:
    return np.unique(names.astype(str) if names.dtype == object else names, return_inverse=True, axis=0)[1].ravel()


def _numbers(given: dict[str, np.ndarray], options: Options) -> Dataset:
    kind = options.kind or _kind_of(given["x_train"])
    reads = options.reads
    has_values = reads == "values" if reads else is_real_valued(given["y_train"]) or is_real_valued(given["y_test"])
    x = {f"x_{part}": shaped(f"x_{part}", given[f"x_{part}"], kind) for part in _PARTS}
    y = {f"y_{part}": (as_values if has_values else as_classes)(f"y_{part}", given[f"y_{part}"]) for part in _PARTS}
    for part in _PARTS:
        if len(x[f"x_{part}"]) != len(y[f"y_{part}"]):
            raise BadData(f"x_{part} has {len(x[f'x_{part}']):,} samples and y_{part} has {len(y[f'y_{part}']):,}")
    shapes = [(inputs.shape[1:], "uint8" if inputs.dtype == np.uint8 else "float32") for inputs in x.values()]
    if shapes[0] != shapes[1]:
        raise BadData(f"the samples of x_train are {shapes[0]} and those of x_test are {shapes[1]}")
    if y["y_train"].shape[1:] != y["y_test"].shape[1:]:
        raise BadData("y_train and y_test have different numbers of targets")
    if has_values:
        count = y["y_train"].shape[1]
        names = list(options.label) if len(options.label) == count else list(map(str, range(count)))
    else:
        names = _number(y)
    shifts = _shifts(x["x_train"])
    return Dataset(kind, {**{key: _compact(key, x[key], shifts) for key in x}, **y}, names, shifts=shifts)


def _number(arrays: dict[str, np.ndarray]) -> list[str]:
    """Replaces the names in the arrays by their places in sorted order, and returns the names."""
    found, codes = np.unique(np.concatenate(list(arrays.values())), return_inverse=True)
    if found.dtype.kind == "U":
        found, merged = np.unique([normalised(name) for name in found], return_inverse=True)
        codes = merged[codes]
    ends = np.cumsum([len(values) for values in arrays.values()])
    arrays.update(zip(list(arrays), np.split(codes.ravel(), ends[:-1])))
    return list(map(str, found))


def _words(given: dict[str, np.ndarray]) -> Dataset:
    words = {key: as_words(key, given[key]) for key in KEYS}
    length = words["x_train"].shape[1]
    for part in _PARTS:
        if words[f"x_{part}"].shape != words[f"y_{part}"].shape or words[f"x_{part}"].shape[1] != length:
            raise BadData(f"x_{part} and y_{part} must have the same shape, with {length} words in each row")
    vocabulary = 1 + max(UNKNOWN_WORD, *(int(values.max()) for values in words.values()))
    return Dataset("next-word", words, list(map(str, range(vocabulary))))


def _kind_of(x: np.ndarray) -> str:
    if x.ndim == 3 and x.dtype != np.uint8:
        raise BadData('x_train could be grey images, or channels by time; set data.kind to "image" or "signal"')
    return "table" if x.ndim < 3 else "image"


def shaped(name: str, x: np.ndarray, kind: str) -> np.ndarray:
    if x.dtype.kind not in "biuf":
        raise BadData(f"{name} must hold numbers")
    if x.ndim not in {"table": (2,), "signal": (3,), "image": (3, 4)}[kind] or not x.size:
        raise BadData(f"{name} has the shape {x.shape}, which does not suit {kind} data")
    if kind == "image" and x.ndim == 3:
        return x[:, None]
    channels_last = kind == "image" and x.shape[3] in _CHANNELS and x.shape[1] not in _CHANNELS
    return x.transpose(0, 3, 1, 2) if channels_last else x


def _shifts(x: np.ndarray) -> dict[int, tuple[float, float]]:
    if x.dtype.itemsize < 4 or x.dtype == np.float32:
        return {}
    others = (0, *range(2, x.ndim))
    ranges = zip(x.min(others).astype(float), x.max(others).astype(float))
    shifts = {channel: shift_for(low, high) for channel, (low, high) in enumerate(ranges) if np.isfinite(high - low)}
    return {channel: shift for channel, shift in shifts.items() if shift}


def _compact(name: str, x: np.ndarray, shifts: dict[int, tuple[float, float]]) -> np.ndarray:
    """Returns the inputs as bytes or in single precision."""
    with np.errstate(over="ignore"):
        compact = np.ascontiguousarray(x, np.uint8 if x.dtype == np.uint8 else np.float32)
        for channel, (origin, unit) in shifts.items():
            compact[:, channel] = (x[:, channel] - origin) / unit
    if not np.isfinite(
        [compact.min(), compact.max()]
    ).all():  # These show any NaN, without a mask the size of the data.
        finite = np.isfinite(compact).reshape(len(x), -1).all(1)
        raise BadData(f"sample {finite.argmin()} of {name} holds NaN or infinite values")
    return compact
