"""Opens the data that stays on this board, and summarises it for the server."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np

from .custom_data import MAX_CLASSES, channel_sums, checked, read_npz, vocabulary_size
from .shards import digest
from .targets import BadData, is_named, validation_mask
from .wire import Arrays


def open_local_data(
    path: str, kind: str | None, reads: str | None = None, normal: Sequence[str] = (), validation: float = 0.0
) -> tuple[dict[str, Arrays], dict[str, Any]]:
    """Returns the `train` and `test` shards, and all that the server learns of them.

    The validation rows follow the test rows in the test shard, so that one message has both scored.
    """
    kind, arrays = checked(read_npz(Path(path).expanduser()), kind, reads)
    x, y, test_y = arrays["x_train"], arrays["y_train"], arrays["y_test"]
    if reads == "normal":
        y, test_y = ((~is_named(labels, normal)).astype(np.int64) for labels in (y, test_y))
    elif y.ndim == 1:
        labels = np.concatenate([y, test_y])
        if labels.dtype.kind != "i" or labels.min() < 0 or labels.max() >= MAX_CLASSES:
            raise BadData("labels must be class numbers from 0, so that all boards agree on them")

    held_out = validation_mask(y if y.ndim == 1 else y[:, 0], validation, np.random.default_rng(0))
    trained = ~held_out & (y == 0 if reads == "normal" else True)
    if not trained.any():
        raise BadData(f"none of its training samples has the label in data.normal, {', '.join(normal)}")
    train = {"x": x, "y": y} if trained.all() else {"x": x[trained], "y": y[trained]}
    test = {"x": np.concatenate([arrays["x_test"], x[held_out]]), "y": np.concatenate([test_y, y[held_out]])}
    summary = {
        "kind": kind,
        "shape": x.shape[1:],
        "tests": len(test_y),
        "validations": int(held_out.sum()),
        "moments": [[], []] if reads == "words" else channel_sums(train["x"]).tolist(),
        "sha256": digest(arrays),
    }
    if reads == "words":
        uses = np.bincount(train["y"][train["y"] > 0], minlength=vocabulary_size(arrays))
        summary.update(labels=uses.tolist(), sentences=len(train["y"]))
    elif y.ndim == 2:
        summary.update(labels=[len(train["y"])], targets=[train["y"].mean(0).tolist(), train["y"].var(0).tolist()])
    else:
        summary["labels"] = np.bincount(train["y"], minlength=max(y.max(), test_y.max()) + 1).tolist()
    return {"train": train, "test": test}, summary
