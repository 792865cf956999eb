"""Ways to deal training samples into disjoint partitions, none of them empty. Each returns row numbers."""

import numpy as np
from numpy.random import Generator

from fltui_core.common.errors import InputError
from fltui_core.scenario.data import DataSettings

# Unequal partitions are topped up to this size, where the data allows.
SMALLEST = 10


def deal(settings: DataSettings, labels: np.ndarray, classes: int, count: int, random: Generator) -> list[np.ndarray]:
    """`count` partitions of the samples with these `labels`."""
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


def by_user(dataset: str, users: np.ndarray, count: int) -> list[np.ndarray]:
    """All the samples of each of the first `count` users."""
    everyone = rows_by_owner(users)
    if count > len(everyone):
        raise InputError(
            f"{dataset} has {len(everyone):,} users, too few for {count:,} clients with natural partitions.",
            'Lower clients.count, or set data.partition = "iid".',
        )
    return everyone[:count]


def rows_by_owner(owners: np.ndarray) -> list[np.ndarray]:
    """The rows of each distinct owner, in the owners' order."""
    rows = np.argsort(owners, kind="stable")
    return np.split(rows, np.flatnonzero(np.diff(owners[rows])) + 1)


def _label_chunks(labels: np.ndarray, count: int, chunks_each: int, random: Generator) -> list[np.ndarray]:
    chunks = count * chunks_each
    if chunks > len(labels):
        raise InputError(
            f"{count:,} partitions of {chunks_each} chunks need {chunks:,} samples; there are {len(labels):,}.",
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
    needy = np.repeat(np.arange(count), np.maximum(smallest - np.bincount(owners, minlength=count), 0))
    spare = np.concatenate([random.permutation(rows)[smallest:] for rows in rows_by_owner(owners)])
    moved = random.choice(spare, len(needy), replace=False)
    # In label order, so that a partition is topped up from few classes and stays skewed.
    places = random.permutation(count)[needy].argsort(kind="stable")
    owners[moved[np.argsort(labels[moved], kind="stable")]] = needy[places]
    return rows_by_owner(owners)


def _few_classes(labels: np.ndarray, count: int, settings: DataSettings, random: Generator) -> list[np.ndarray]:
    each = settings.samples_per_class
    stocks = [random.permutation(rows)[: len(rows) // each * each].reshape(-1, each) for rows in rows_by_owner(labels)]
    left = np.array([len(stock) for stock in stocks])
    partitions: list[np.ndarray] = []
    for wanted in random.integers(settings.min_classes, settings.max_classes, count, endpoint=True):
        if np.count_nonzero(left) < wanted:
            raise InputError(
                f"{settings.dataset} runs out of samples after {len(partitions):,} of {count:,} partitions.",
                "Lower data.samples_per_class, data.max_classes or the number of clients.",
            )
        chosen = np.sort(random.choice(np.flatnonzero(left), wanted, replace=False))
        left[chosen] -= 1
        partitions.append(np.concatenate([stocks[label][left[label]] for label in chosen]))
    return partitions
