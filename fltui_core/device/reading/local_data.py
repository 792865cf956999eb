"""Opens the data that stays on this board, and summarises it for the server."""

from __future__ import annotations

import json
import traceback
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from ..link.shards import digest
from ..link.wire import Arrays
from ..windows import WindowView, by_channel, joined
from .arrays import KEYS
from .dataset import MAX_CLASSES, Dataset, InputColumn, Options, input_names
from .last_value import last_value_errors
from .recordings import validation_parts
from .scales import channel_moments, fill
from .source import read_source
from .targets import BadData, is_named, validation_mask
from .values import key_of


def open_local_data(
    path: str,
    kind: str | None,
    normal: Sequence[str] = (),
    validation: float = 0.0,
    common: dict[str, Any] | None = None,
    **options: Any,
) -> tuple[dict[str, Arrays], dict[str, Any]]:
    """Returns the `train` and `test` shards, and all that the server learns of them.

    `common` has the classes, columns and scales of all the boards together, which the shards are then brought to. The
    validation rows follow the test rows in the test shard, so that one message has both scored.
    """
    dataset = _read(Path(path).expanduser(), Options(kind=kind, normal=normal, on_board=True, **options))
    is_numbered = path.lower().endswith(".npz") and _keep_class_numbers(dataset)
    sha256 = _digest(dataset, with_names=not is_numbered)
    arrays = dataset.arrays
    if normal:
        is_anomaly = (~is_named(dataset.names, normal)).astype(np.int64)
        arrays.update({key: is_anomaly[arrays[key]] for key in ("y_train", "y_test")})
        dataset.names = ["normal", "anomaly"]
    trained, held_out = _hold_out(dataset, validation)
    trained &= arrays["y_train"] == 0 if normal else True
    if not trained.any():
        raise BadData(f"none of its training samples has the label in data.normal, {', '.join(normal)}")
    summary = {**_summary(dataset, trained, held_out), "sha256": sha256}
    if common:
        _bring_to(common, dataset)
    train = {key: arrays[f"{key}_train"] if trained.all() else arrays[f"{key}_train"][trained] for key in "xy"}
    test = {key: joined([arrays[f"{key}_test"], arrays[f"{key}_train"][held_out]]) for key in "xy"}
    return {"train": train, "test": test}, summary


def _read(path: Path, options: Options) -> Dataset:
    """Reads the data. A library's own warnings and errors may quote a cell, so their text stays here."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return read_source(path, options)
    except (BadData, ImportError, MemoryError):
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise BadData(
            f"reading it raised {type(error).__name__} at {Path(place.filename).name}, line {place.lineno}",
            "To see the whole error, run `fltui plan` on a copy of the data.",
        ) from None


def _has_classes(dataset: Dataset) -> bool:
    return dataset.arrays["y_train"].ndim == 1


def _keep_class_numbers(dataset: Dataset) -> bool:
    """Lets labels that are numbers from 0 be the classes' numbers. Returns False if the labels are other names."""
    if not _has_classes(dataset):
        return True
    if not all(name.isdecimal() and str(int(name)) == name and int(name) < MAX_CLASSES for name in dataset.names):
        return False
    _renumber(dataset, list(map(str, range(max(map(int, dataset.names)) + 1))))
    return True


def _renumber(dataset: Dataset, classes: list[str]) -> None:
    places = {name: place for place, name in enumerate(classes)}
    numbers = np.array([places[name] for name in dataset.names], np.int64)
    dataset.arrays.update({key: numbers[dataset.arrays[key]] for key in ("y_train", "y_test")})
    dataset.names = classes


def _digest(dataset: Dataset, with_names: bool) -> str:
    arrays = {key: dataset.arrays[key] for key in KEYS}
    if with_names:
        arrays["names"] = np.frombuffer(json.dumps([dataset.names, input_names(dataset.columns)]).encode(), np.uint8)
    return digest(arrays)


def _hold_out(dataset: Dataset, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Marks the samples to train on, and those to validate on."""
    y = dataset.arrays["y_train"]
    users = dataset.arrays.get("user_train") if dataset.split == "users" else None
    parts = validation_parts(share, dataset.recordings, users, y if _has_classes(dataset) else None)
    if parts:
        return parts
    held_out = validation_mask(y if y.ndim == 1 else y[:, 0], share, np.random.default_rng(0))
    return ~held_out, held_out


def _summary(dataset: Dataset, trained: np.ndarray, held_out: np.ndarray) -> dict[str, Any]:
    x, y, test_y = (dataset.arrays[key] for key in ("x_train", "y_train", "y_test"))
    unused = int((~trained & ~held_out).sum())
    dataset.notes.leave_out("samples", [], "anomalies, or between training and validation data", unused)
    summary = {
        "kind": dataset.kind,
        "shape": x.shape[1:],
        "tests": len(test_y),
        "validations": int(held_out.sum()),
        "columns": [asdict(_hashed(column, lambda *category: category in dataset.rare)) for column in dataset.columns],
        "shifted": list(dataset.shifts),
        "pixel_scale": dataset.pixel_scale,
        "sound": dataset.sound,
        "split": dataset.split,
        "has_test_files": bool(dataset.notes.test_files),
        "pauses": dataset.notes.pauses,
        "time_format": dataset.time_format,
        "left_out": [asdict(entry.without_names()) for entry in dataset.notes.left_out],
        "warnings": dataset.notes.warnings[:100],
        "leaks": dataset.notes.leaks,
        "tallies": dataset.notes.tallies if _has_classes(dataset) else {},
    }
    if dataset.kind == "next-word":
        uses = np.bincount(y[trained][y[trained] > 0], minlength=len(dataset.names))
        return {**summary, "labels": uses.tolist(), "sentences": int(trained.sum()), "channels": [[], [], []]}
    horizon = y.length if isinstance(y, WindowView) else 0
    summary["channels"] = np.array(channel_moments(x, trained, horizon).unshifted(dataset.shifts)).tolist()
    summary["names"] = dataset.names
    if horizon:
        targets = [values[: len(dataset.names)] for values in summary["channels"][1:]]
        errors = last_value_errors(test_y).tolist()
        return {**summary, "labels": [int(trained.sum())], "targets": targets, "last_value_errors": errors}
    if not _has_classes(dataset):
        targets = [y[trained].mean(0).tolist(), y[trained].var(0).tolist()]
        return {**summary, "labels": [int(trained.sum())], "targets": targets}
    parts = {"labels": y[trained], "validation_labels": y[held_out], "test_labels": test_y}
    return {**summary, **{key: np.bincount(part, minlength=len(dataset.names)).tolist() for key, part in parts.items()}}


def _hashed(column: InputColumn, is_hidden: Callable[[str, str], bool]) -> InputColumn:
    """Returns the column with a hash in the place of each category that `is_hidden`, given the heading and the name."""
    if column.categories is None:
        return column
    return replace(column, categories=[key_of(n) if is_hidden(column.name, n) else n for n in column.categories])


def _bring_to(common: dict[str, Any], dataset: Dataset) -> None:
    """Gives this board's data the classes, inputs and units of all the boards, and fills its missing values."""
    columns = [InputColumn(**column) for column in common["columns"]]
    if _has_classes(dataset) and not set(dataset.names) <= set(common["classes"]):
        raise BadData("it has classes that it did not have when this run began", "Put it back as it was.")
    if _has_classes(dataset):
        _renumber(dataset, common["classes"])
    named = {(column.name, name) for column in columns for name in column.categories or ()}
    local = [_hashed(column, lambda *category: category not in named) for column in dataset.columns]
    sources = channel_sources(local, columns) or [(n, True) for n in range(len(common["fill"]))]
    shifts = {channel: (origin, unit) for channel, origin, unit in common["shifts"]}

    def brought(x: np.ndarray) -> np.ndarray:
        if columns != local:
            x = np.ascontiguousarray(x[:, [source for source, _ in sources]])
        for channel, (source, is_here) in enumerate(sources):
            if not is_here:
                x[:, channel] *= 0  # This keeps the rows in which the category is missing marked as such.
            elif channel in shifts:
                origin, unit = dataset.shifts.get(source, (0.0, 1.0))
                common_origin, common_unit = shifts[channel]
                x[:, channel] = (x[:, channel].astype(float) * unit + (origin - common_origin)) / common_unit
        if columns:
            fill(x, common["fill"])
        return x

    arrays = dataset.arrays
    if isinstance(arrays["x_train"], WindowView):  # The test windows are views of the same series.
        series = np.ascontiguousarray(brought(by_channel(arrays["x_train"])).T)
        arrays.update({key: arrays[key].over(series) for key in ("x_train", "x_test")})
    else:
        arrays.update({key: brought(arrays[key]) for key in ("x_train", "x_test")})


def channel_sources(local: Sequence[InputColumn], common: Sequence[InputColumn]) -> list[tuple[int, bool]]:
    """Returns, for each input of the `common` columns, its channel in the `local` ones and True.

    For a category that they lack, it returns a channel of the same column and False. They may have columns to spare,
    which the server has left out.
    """
    channels = {name: channel for channel, name in enumerate(input_names(local))}
    firsts = {column.name: channels[column.inputs[0]] for column in local}
    if not firsts.keys() >= {column.name for column in common}:
        raise BadData("its columns are not those that this run began with", "Put it back as it was.")
    return [(channels.get(name, firsts[column.name]), name in channels) for column in common for name in column.inputs]
