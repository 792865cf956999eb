"""Splits training samples into disjoint partitions, none of them empty. A partition is an array of row numbers."""

import numpy as np
from numpy.random import Generator

from fltui_core.common.errors import InputError
from fltui_core.device.reading.splitting import rows_by_owner
from fltui_core.scenario.data import DataSettings

# Unequal partitions are topped up to this size, where the data allows.
SMALLEST = 10


def deal(settings: DataSettings, labels: np.ndarray, classes: int, count: int, random: Generator) -> list[np.ndarray]:
    """Splits the samples with these `labels` into `count` partitions, in the way that data.partition names."""
    if count > len(labels):
        raise InputError(
            f"{settings.dataset} has {len(labels):,} training samples, too few for {count:,} partitions.",
            "Lower clients.count or data.partitions, or choose a larger dataset.",
        )
    match settings.partition:
        case "non-iid":
            return _label_chunks(labels, count, 10 if classes >= 100 else 4, random)
        case "extreme-non-iid":
            return _label_chunks(labels, count, 2 if classes >= 100 else 1, random)
        case "dirichlet":
            return _dirichlet(labels, count, settings.alpha, random)
        case "quantity":
            return _dirichlet(np.zeros(len(labels), int), count, settings.alpha, random)
        case "few-classes":
            return _few_classes(labels, count, settings, random)
    return list(random.permutation(len(labels))[: len(labels) // count * count].reshape(count, -1))


def by_user(dataset: str, users: np.ndarray, count: int, held_out: int) -> list[np.ndarray]:
    """Returns the rows of each of the first `count` users. `held_out` counts the users that are only tested on."""
    rows_by_user = rows_by_owner(users)
    if count > len(rows_by_user):
        problem = f"{dataset} has {len(rows_by_user):,} users, too few for {count:,} clients with natural partitions."
        if held_out:
            problem += f" Testing holds out {held_out:,} more, and data.split can change that."
        raise InputError(problem, 'Lower clients.count, or set data.partition = "iid".')
    return rows_by_user[:count]


def _label_chunks(labels: np.ndarray, count: int, per_partition: int, random: Generator) -> list[np.ndarray]:
    chunks = count * per_partition
    if chunks > len(labels):
        raise InputError(
            f"{count:,} partitions of {per_partition} chunks need {chunks:,} samples; there are {len(labels):,}.",
            "Lower clients.count or data.partitions.",
        )
    # The remainder is dropped before sorting, so that it does not all come from the last class.
    rows = random.permutation(len(labels))[: len(labels) // chunks * chunks]
    by_label = rows[np.argsort(labels[rows], kind="stable")].reshape(chunks, -1)
    return list(by_label[random.permutation(chunks)].reshape(count, -1))


def _dirichlet(labels: np.ndarray, count: int, alpha: float, random: Generator) -> list[np.ndarray]:
    owners = np.empty(len(labels), np.int64)
    for rows in rows_by_owner(labels):
        owners[rows] = random.choice(count, len(rows), p=random.dirichlet(np.full(count, alpha)))
    smallest = min(SMALLEST, len(labels) // count)
    recipients = np.repeat(np.arange(count), np.maximum(smallest - np.bincount(owners, minlength=count), 0))
    spare = np.concatenate([random.permutation(rows)[smallest:] for rows in rows_by_owner(owners)])
    moved = random.choice(spare, len(recipients), replace=False)
    # Samples are moved in label order, so that a partition is topped up from few classes and stays skewed.
    places = random.permutation(count)[recipients].argsort(kind="stable")
    owners[moved[np.argsort(labels[moved], kind="stable")]] = recipients[places]
    return rows_by_owner(owners)


def _few_classes(labels: np.ndarray, count: int, settings: DataSettings, random: Generator) -> list[np.ndarray]:
    per_class = settings.samples_per_class
    shuffled = [random.permutation(rows) for rows in rows_by_owner(labels)]
    chunks_by_class = [rows[: len(rows) // per_class * per_class].reshape(-1, per_class) for rows in shuffled]
    left = np.array([len(chunks) for chunks in chunks_by_class])
    partitions: list[np.ndarray] = []
    for wanted in random.integers(settings.min_classes, settings.max_classes, count, endpoint=True):
        if np.count_nonzero(left) < wanted:
            raise InputError(
                f"{settings.dataset} runs out of samples after {len(partitions):,} of {count:,} partitions.",
                "Lower data.samples_per_class, data.max_classes or the number of clients.",
            )
        chosen = np.sort(random.choice(np.flatnonzero(left), wanted, replace=False))
        left[chosen] -= 1
        partitions.append(np.concatenate([chunks_by_class[label][left[label]] for label in chosen]))
    return partitions
