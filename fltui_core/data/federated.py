"""A dataset that has been split among clients, as a run and its plan see it."""

import math
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import PydanticCustomError

from fltui_core.common.errors import InputError
from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.data import partitions, splits
from fltui_core.data.corpus import Corpus, Samples
from fltui_core.data.custom import read_custom
from fltui_core.data.fetch import Progress, fetch
from fltui_core.data.readers import read_corpus
from fltui_core.data.tasks import TaskChoice, with_anomaly_labels
from fltui_core.device.custom_data import channel_sums
from fltui_core.device.tasks import create_task
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE, DatasetInfo
from fltui_core.scenario.references import is_code

if TYPE_CHECKING:
    from fltui_core.device.task import Task

__all__ = ["FederatedData", "Samples", "load_federated"]


_LEAST_LOCAL_TESTS = 100  # Each client gets this many test samples, unless that would break the next limit.
_MOST_TEST_PASSES = 5  # That minimum, over all clients, adds up to at most this many times the test set.


class FederatedData:
    """A dataset split among clients, where client i holds partition i.

    The server holds `test`, and also `public`, which are inputs without labels that no client has.
    """

    def __init__(
        self, info: DatasetInfo, corpus: Corpus, settings: DataSettings, clients: int, seed: int, choice: TaskChoice
    ) -> None:
        self._as_read, self._partition, self._seed, self.clients = corpus, settings.partition, seed, clients
        if settings.normal:
            corpus = with_anomaly_labels(corpus, settings.normal, info.name)
        self._corpus, self.test, self.class_names = corpus, corpus.test, corpus.class_names
        self._groups, self._test_groups = splits.groups_of(corpus)

        random = np.random.default_rng([seed, *b"partitions"])
        public, dealt = _set_aside(corpus, settings.public, random)
        self.public: np.ndarray | None = corpus.train.x[public] if len(public) else None
        count = _partition_count(settings, clients)
        if corpus.users and settings.partition == "natural":
            parts = partitions.by_user(settings.dataset, corpus.users.train[dealt], count)
        else:
            classes = splits.TARGET_RANGES if corpus.has_values else info.classes
            parts = partitions.deal(settings, self._groups[dealt], classes, count, random)
        learnt = self._hold_out([dealt[part] for part in parts[:clients]], settings)

        trained = corpus.train if learnt.all() else corpus.train.take(learnt)
        moments = np.array([trained.y.mean(0), trained.y.var(0)]) if corpus.has_values else None
        inputs = {"mean": [], "std": []} if corpus.vocabulary else normalisation(channel_sums(trained.x))
        self._describe(
            info.name, info.kind, list(info.shape), inputs | {"vocabulary": corpus.vocabulary}, choice, moments
        )
        is_custom = settings.dataset not in DATASETS and not corpus.has_values
        self.warnings = choice.warnings(info.name, info.kind, self.class_names) if is_custom else []

    def _describe(
        self, name: str, kind: str, shape: list[int], inputs: dict[str, Any], choice: TaskChoice, moments: Any
    ) -> None:
        self._task_spec = choice.spec(kind, shape, len(self.class_names), moments)
        self._reads = choice.reads or ("classes" if moments is None else "values")
        outputs = self.task.outputs() if choice.name else self._task_spec.targets
        self.spec: dict[str, Any] = {
            "name": name,
            "kind": kind,
            "shape": shape,
            "classes": outputs,
        } | inputs

    @cached_property
    def task(self) -> "Task":
        """Returns the task. It is created on first use, so that a program that only reads data does not load torch."""
        return create_task(self._task_spec)

    def _hold_out(self, parts: list[np.ndarray], settings: DataSettings) -> np.ndarray:
        """Sets each client's training and validation rows. Returns a mask of the rows that statistics may use."""
        corpus = self._corpus
        pairs = splits.hold_out(parts, self._groups, corpus.recordings, settings.validation, self._seed)
        trainable = corpus.train.y == 0 if settings.normal else np.ones(len(corpus.train), bool)
        self._rows = [rows[trainable[rows]] for rows, _ in pairs]
        self._validation_rows = [rows for _, rows in pairs]
        if settings.validation and not any(map(len, self._validation_rows)):
            raise InputError(f"data.validation: {settings.validation:g} of each client's data is less than one sample.")
        for client, rows in enumerate(self._rows):
            if not len(rows):
                raise InputError(
                    f"Client {client} is left with no {'normal ' * bool(settings.normal)}samples to train on.",
                    "Use fewer clients, another partition, or a smaller data.validation.",
                )
        trainable[np.concatenate(parts)] = False
        trainable[np.concatenate(self._rows)] = True
        return trainable

    def digests(self) -> dict[str, str]:
        """Returns hashes of all the data, including what no client was dealt."""
        return self._as_read.digests

    def shard(self, client: int) -> Samples:
        return self._corpus.train.take(self._rows[client])

    def size(self, client: int) -> int:
        return len(self._rows[client])

    def label_counts(self, client: int) -> np.ndarray:
        """Returns the samples of each class, or the uses of each word as a target. Other tasks have no counts."""
        if self._reads in ("values", "normal"):
            return np.zeros(0, int)
        counts = np.bincount(self._corpus.train.y[self._rows[client]].ravel(), minlength=len(self.class_names))
        if self.spec["kind"] == "next-word":
            counts[0] = 0
        return counts

    def all_label_counts(self) -> np.ndarray:
        return reduce(np.add, map(self.label_counts, range(self.clients)))

    @cached_property
    def validation(self) -> Samples:
        """Returns the validation data of all the clients together."""
        return self._corpus.train.take(np.concatenate(self._validation_rows))

    def validation_of(self, client: int) -> Samples:
        return self._corpus.train.take(self._validation_rows[client])

    def held_out(self, client: int) -> Samples | None:
        """Returns the client's own test data: its user's, or test samples that are like its training data."""
        users = self._corpus.users
        if users and self._partition == "natural" and self._users_have_test_data:
            samples = users.held_out[int(users.train[self._rows[client][0]])]
        elif self._partition == "few-classes":
            samples = self.test.take(self.label_counts(client)[self.test.y] > 0)
        else:
            samples = self.test.take(self._test_rows_like(client))
        return samples if len(samples) else None

    @cached_property
    def _users_have_test_data(self) -> bool:
        users = self._corpus.users
        return users is not None and any(map(len, users.held_out.values()))

    def _test_rows_like(self, client: int) -> np.ndarray:
        """Returns rows of the test set that are distributed like the client's training data.

        A client gets its share of the test set, or more if that share is tiny, so clients may have rows in common.
        """
        by_group, tests = self._test_rows_by_group, len(self.test)
        if self._reads == "normal":  # Its training data has no anomalies, and a test needs them.
            wanted = np.array([len(rows) for rows in by_group])
        else:
            wanted = np.bincount(self._groups[self._rows[client]], minlength=len(by_group))
        least = min(_LEAST_LOCAL_TESTS, math.ceil(_MOST_TEST_PASSES * tests / self.clients))
        size = max(least, round(tests * self.size(client) / len(self._corpus.train)))
        return splits.rows_like(wanted, by_group, size, np.random.default_rng([self._seed, client, *b"tests"]))

    @cached_property
    def _test_rows_by_group(self) -> list[np.ndarray]:
        counts = np.bincount(self._test_groups, minlength=self._groups.max() + 1)
        return np.split(np.argsort(self._test_groups, kind="stable"), np.cumsum(counts)[:-1])


def load_federated(
    settings: DataSettings,
    clients: int,
    seed: int,
    progress: Progress | None = None,
    code: dict[str, str] | None = None,
) -> FederatedData:
    """Reads the dataset, fetching it when absent, and deals it. The same arguments give the same partitions.

    `code` holds the file of the user's task, which is otherwise read from disk.
    """
    if clients > (settings.partitions or clients):
        raise InputError(f"{clients:,} clients need a partition each, but data.partitions is {settings.partitions:,}.")
    choice = TaskChoice(settings, code)
    info, corpus = load_corpus(settings, clients, seed, choice.reads, progress)
    choice.check(info.name, info.kind, corpus.has_values)
    try:
        settings.check_against(info)
    except PydanticCustomError as error:
        raise InputError("data.{key}: {reason}".format_map(error.context or {})) from None
    with reporting_user_errors(choice.name if is_code(choice.name) else None):
        return FederatedData(info, corpus, settings, clients, seed, choice)


def load_corpus(
    settings: DataSettings, clients: int, seed: int, reads: str | None, progress: Progress | None = None
) -> tuple[DatasetInfo, Corpus]:
    """Reads the dataset without dealing it. Only a sampled corpus depends on `clients` and `seed`."""
    if settings.dataset == ON_DEVICE:
        raise InputError("This needs the data here, and it stays on the devices.")
    if settings.dataset not in DATASETS:
        return read_custom(settings, reads)
    fetch(info := DATASETS[settings.dataset], progress)
    return info, read_corpus(info, _partition_count(settings, clients), seed)


def _partition_count(settings: DataSettings, clients: int) -> int:
    return clients if settings.partition == "natural" else settings.partitions or clients


def _set_aside(corpus: Corpus, share: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows that become public data, and the remaining rows. Every user keeps at least one sample."""
    samples = len(corpus.train)
    offered = random.permutation(samples)
    if corpus.users:
        offered = offered[~np.isin(offered, np.unique(corpus.users.train, return_index=True)[1])]
    public = np.zeros(samples, bool)
    public[offered[: max(1, round(samples * share)) if share else 0]] = True
    return np.flatnonzero(public), np.flatnonzero(~public)


def normalisation(moments: np.ndarray) -> dict[str, list[float]]:
    """Returns each channel's `mean` and `std`, computed from its mean and mean square."""
    mean, mean_square = moments
    std = np.sqrt(np.maximum(mean_square - mean**2, 0))
    # Rounding to single precision hides differences in the order in which processors add numbers up.
    return {"mean": mean.astype(np.float32).tolist(), "std": np.where(std > 1e-6, std, 1).astype(np.float32).tolist()}
