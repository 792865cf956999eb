"""Opens the data that stays on this board, and summarises it for the server."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np

from .custom_data import MAX_CLASSES, channel_sums, checked, read_npz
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
    has_values = y.ndim == 2
    if reads == "normal":
        y, test_y = ((~is_named(labels, normal)).astype(np.int64) for labels in (y, test_y))
    elif not has_values:
        labels = np.concatenate([y, test_y])
        if labels.dtype.kind != "i" or labels.min() < 0 or labels.max() >= MAX_CLASSES:
            raise BadData("labels must be class numbers from 0, so that all boards agree on them")

    held_out = validation_mask(y[:, 0] if has_values else y, validation, np.random.default_rng(0))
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
        "moments": channel_sums(train["x"]).tolist(),
        "sha256": digest(arrays),
    }
    if has_values:
        summary.update(labels=[len(train["y"])], targets=[train["y"].mean(0).tolist(), train["y"].var(0).tolist()])
    else:
        summary["labels"] = np.bincount(train["y"], minlength=max(y.max(), test_y.max()) + 1).tolist()
    return {"train": train, "test": test}, summary
