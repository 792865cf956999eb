"""Reads the user's data from an .npz file, a table, a folder of images or a function."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np

from fltui_core.common.errors import InputError
from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.data.corpus import Corpus, Samples, Users
from fltui_core.data.custom.folders import read_images
from fltui_core.data.custom.tables import read_table
from fltui_core.data.partitions import rows_by_owner
from fltui_core.device import custom_data, user_code
from fltui_core.device.targets import BadData, is_real_valued
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import DatasetInfo, Kind
from fltui_core.scenario.references import is_code, read_code, short_name

DEFAULT_TEST_SHARE = 0.2


def read_custom(settings: DataSettings, reads: str | None = None) -> tuple[DatasetInfo, Corpus]:
    """Reads and checks the user's dataset, and splits off a test set if it has none.

    `reads` says how the task reads labels. Without it, real-valued labels are targets and others are classes.
    """
    labels = settings.label if isinstance(settings.label, list) else [settings.label or "label"]
    reads = reads or ("values" if len(labels) > 1 else None)
    try:
        arrays = _read(settings, labels, reads)
        if "x" in arrays:
            arrays = _split(arrays, settings.test or DEFAULT_TEST_SHARE, reads)
        kind, checked = custom_data.checked(arrays, settings.kind, reads)
        vocabulary = custom_data.vocabulary_size(checked) if reads == "words" else None
        if vocabulary:
            names = list(map(str, range(vocabulary)))
        elif checked["y_train"].ndim == 2:
            columns = checked["y_train"].shape[1]
            names = labels if settings.label and len(labels) == columns else list(map(str, range(columns)))
        else:
            names = _number_classes(checked, fewest=1 if reads == "normal" else 2)
        train, test = (Samples(checked[f"x_{part}"], checked[f"y_{part}"]) for part in ("train", "test"))
        users = _users(arrays, len(train), test) if "user_train" in arrays else None
    except BadData as error:
        raise InputError(f"{settings.dataset}: {error}") from None
    shape = train.x.shape[1:]
    info = DatasetInfo(short_name(settings.dataset), cast(Kind, kind), shape, len(names), "", has_users=bool(users))
    return info, Corpus(train, test, names, vocabulary, users)


def _number_classes(arrays: dict[str, np.ndarray], fewest: int) -> list[str]:
    """Replaces the labels by class numbers, and returns the classes' names."""
    names = np.union1d(arrays["y_train"], arrays["y_test"])
    if not fewest <= len(names) <= custom_data.MAX_CLASSES:
        raise BadData(f"has {len(names):,} classes; there must be 2 to {custom_data.MAX_CLASSES:,}")
    for key in ("y_train", "y_test"):
        arrays[key] = names.searchsorted(arrays[key].astype(names.dtype, copy=False))
    return list(map(str, names))


def _read(settings: DataSettings, labels: list[str], reads: str | None) -> Mapping[str, Any]:
    """Returns the dataset's arrays. They are either split into train and test, or are `x`, `y` and perhaps `user`."""
    path = Path(settings.dataset)
    if is_code(settings.dataset):
        import fltui_core.device.trainers  # noqa: F401  # The same file may define a trainer, from `fltui_trainer`.

        with reporting_user_errors(short_name(settings.dataset)):
            arrays = user_code.load(settings.dataset, user_code.install(read_code([settings.dataset])))()
        if not isinstance(arrays, Mapping):
            raise BadData(f"must return a dictionary with {', '.join(custom_data.KEYS)}")
        return arrays
    if path.is_dir():
        return read_images(path, settings.size)
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_table(path, labels, settings.user, reads == "values")
    if path.suffix.lower() == ".npz" or not path.exists():
        return custom_data.read_npz(path)
    raise BadData("expected an .npz or .csv file, a folder of images, or a function as in data.py:load")


def _split(arrays: Mapping[str, Any], share: float, reads: str | None) -> dict[str, np.ndarray]:
    """Holds out a share of each user's samples for testing, or of each class's if there are no users.

    The split is the same for every seed.
    """
    whole = {key: np.asarray(arrays[key]) for key in ("x", "y", "user") if key in arrays}
    if "y" not in whole or len({values.shape[:1] for values in whole.values()}) > 1:
        raise BadData("x, y and user must have one entry for each sample")
    random, held_out = np.random.default_rng(0), np.zeros(len(whole["x"]), bool)
    has_classes = reads in ("classes", "normal") if reads else not is_real_valued(whole["y"])
    groups = whole.get("user", whole["y"] if has_classes else np.zeros(len(held_out)))
    for rows in rows_by_owner(np.unique(groups, return_inverse=True, axis=0)[1].ravel()):
        held_out[random.permutation(rows)[: min(len(rows) - 1, round(share * len(rows)))]] = True
    if not held_out.any():
        advice = '; if its labels are amounts, set data.task = "regression"' * (has_classes and "user" not in whole)
        raise BadData(f"has too few samples of each class or user to hold any out for testing{advice}")
    parts = {"train": ~held_out, "test": held_out}
    return {f"{key}_{part}": values[rows] for key, values in whole.items() for part, rows in parts.items()}


def _users(arrays: Mapping[str, Any], samples: int, test: Samples) -> Users:
    train_users, test_users = np.ravel(arrays["user_train"]), np.ravel(arrays.get("user_test", []))
    if len(train_users) != samples or len(test_users) not in (0, len(test)):
        raise BadData("user_train and user_test must have one user for each sample")
    names, owners = np.unique(train_users, return_inverse=True)
    return Users(owners, {user: test.take(np.flatnonzero(test_users == name)) for user, name in enumerate(names)})
