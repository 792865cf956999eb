"""The user's own data: an .npz file, a table, a folder of images, or a function."""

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
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import DatasetInfo, Kind
from fltui_core.scenario.references import is_code, read_code, short_name

DEFAULT_TEST_SHARE = 0.2


def read_custom(settings: DataSettings) -> tuple[DatasetInfo, Corpus]:
    try:
        arrays = _read(settings)
        if "x" in arrays:
            arrays = _split(arrays, settings.test or DEFAULT_TEST_SHARE)
        kind, own = custom_data.checked(arrays, settings.kind)
        names = np.union1d(own["y_train"], own["y_test"])
        if not 1 < len(names) <= custom_data.MAX_CLASSES:
            raise custom_data.BadData(f"has {len(names):,} classes; there must be 2 to {custom_data.MAX_CLASSES:,}")
        train, test = (
            Samples(own[f"x_{part}"], names.searchsorted(own[f"y_{part}"].astype(names.dtype, copy=False)))
            for part in ("train", "test")
        )
        users = _users(arrays, len(train), test) if "user_train" in arrays else None
    except custom_data.BadData as error:
        raise InputError(f"{settings.dataset}: {error}") from None
    shape = train.x.shape[1:]
    info = DatasetInfo(short_name(settings.dataset), cast(Kind, kind), shape, len(names), "", has_users=bool(users))
    return info, Corpus(train, test, list(map(str, names)), None, users)


def _read(settings: DataSettings) -> Mapping[str, Any]:
    """Either split already, or `x`, `y` and perhaps `user`."""
    path = Path(settings.dataset)
    if is_code(settings.dataset):
        import fltui_core.device.trainers  # noqa: F401  # The same file may define a trainer, from `fltui_trainer`.

        with reporting_user_errors(short_name(settings.dataset)):
            arrays = user_code.load(settings.dataset, user_code.install(read_code([settings.dataset])))()
        if not isinstance(arrays, Mapping):
            raise custom_data.BadData(f"must return a dictionary with {', '.join(custom_data.KEYS)}")
        return arrays
    if path.is_dir():
        return read_images(path, settings.size)
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_table(path, settings.label, settings.user)
    if path.suffix.lower() == ".npz" or not path.exists():
        return custom_data.read_npz(path)
    raise custom_data.BadData("expected an .npz or .csv file, a folder of images, or a function as in data.py:load")


def _split(arrays: Mapping[str, Any], share: float) -> dict[str, np.ndarray]:
    """Holds out a share of each user's samples, or else of each class's. It is the same under every seed."""
    whole = {key: np.asarray(arrays[key]) for key in ("x", "y", "user") if key in arrays}
    if "y" not in whole or len({values.shape[:1] for values in whole.values()}) > 1:
        raise custom_data.BadData("x, y and user must have one entry for each sample")
    random, held_out = np.random.default_rng(0), np.zeros(len(whole["x"]), bool)
    for rows in rows_by_owner(np.unique(whole.get("user", whole["y"]), return_inverse=True, axis=0)[1].ravel()):
        held_out[random.permutation(rows)[: min(len(rows) - 1, round(share * len(rows)))]] = True
    if not held_out.any():
        raise custom_data.BadData("has too few samples of each class or user to hold any out for testing")
    parts = {"train": ~held_out, "test": held_out}
    return {f"{key}_{part}": values[rows] for key, values in whole.items() for part, rows in parts.items()}


def _users(arrays: Mapping[str, Any], samples: int, test: Samples) -> Users:
    writers, testers = np.ravel(arrays["user_train"]), np.ravel(arrays.get("user_test", []))
    if len(writers) != samples or len(testers) not in (0, len(test)):
        raise custom_data.BadData("user_train and user_test must have one user for each sample")
    names, owners = np.unique(writers, return_inverse=True)
    return Users(owners, {user: test.take(np.flatnonzero(testers == name)) for user, name in enumerate(names)})
