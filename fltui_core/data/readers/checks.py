"""Checks that readers share. They raise ValueError, for `files.reading` to attach the file's name."""

import numpy as np


def class_labels(values: object, count: int, classes: int, first: int = 0) -> np.ndarray:
    """`count` labels from 0, given that the file numbers them from `first`."""
    labels = np.asarray(values)
    if labels.shape != (count,) or not count:
        raise ValueError(f"{labels.size:,} labels for {count:,} samples")
    if labels.dtype.kind not in "iu" or labels.min() < first or labels.max() >= first + classes:
        raise ValueError(f"labels should be whole numbers from {first} to {first + classes - 1}")
    return labels.astype(np.int64) - first
