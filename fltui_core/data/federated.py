"""A dataset that has been split among clients, as a run and its plan see it."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import PydanticCustomError

from fltui_core.common.errors import InputError
from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.data import partitions, splits
from fltui_core.data.corpus import Corpus, Samples
from fltui_core.data.custom import given_options, read_custom
from fltui_core.data.description import DataDescription, class_warnings, require_shared_classes
from fltui_core.data.fetch import Progress, fetch
from fltui_core.data.hub import Tokenizer
from fltui_core.data.last_loaded import LastLoaded
from fltui_core.data.readers import read_corpus
from fltui_core.data.tasks import TaskChoice, with_anomaly_labels
from fltui_core.data.unused import unused_parts, user_warnings
from fltui_core.device.reading.dataset import Options, input_names
from fltui_core.device.reading.last_value import last_value_errors
from fltui_core.device.reading.recordings import validation_parts
from fltui_core.device.reading.scales import Moments, channel_moments, fill
from fltui_core.device.tasks import create_task
from fltui_core.device.windows import WindowView
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE, DatasetInfo
from fltui_core.scenario.references import is_code

if TYPE_CHECKING:
    from fltui_core.device.scoring.task import Task

__all__ = ["FederatedData", "Samples", "load_federated"]


_LEAST_LOCAL_TESTS = 100  # Each client gets this many test samples, unless that would break the next limit.
_MOST_TEST_PASSES = 5  # That minimum, over all clients, adds up to at most this many times the test set.


class FederatedData:
    """A dataset split among clients, where client i holds partition i.

    The server holds `test`, and also `public`, which are inputs without labels that no client has.
    """

    words: Sequence[str] = ()

    def __init__(
        self,
        info: DatasetInfo,
        corpus: Corpus,
        settings: DataSettings,
        clients: int,
        seed: int,
        choice: TaskChoice,
    ) -> None:
        self._as_read = corpus
        self._settings = settings
        self._seed = seed
        self.clients = clients
        if settings.normal:
            corpus = with_anomaly_labels(corpus, settings.normal, info.name)
        self._corpus = corpus
        self.test = corpus.test
        self.class_names = corpus.class_names
        self._columns = corpus.columns
        self._shifts = corpus.shifts
        self._pixel_scale = corpus.pixel_scale
        self._sound = corpus.sound
        self._time_format = corpus.time_format
        self.words = corpus.words
        self.validation_splits = {corpus.split}
        self._groups, self._test_groups = splits.groups_of(corpus)
        learnt = self._hold_out(self._deal(info))

        targets = corpus.train.y[learnt] if corpus.has_values and not settings.horizon else None
        moments = None if targets is None else Moments(np.array(len(targets)), targets.mean(0), targets.var(0))
        shape = list(corpus.train.stored()[0].shape[1:])
        self._describe(info.name, info.kind, shape, self._scales(learnt), choice, moments)
        self.spec["vocabulary"] = corpus.vocabulary
        if settings.missing == "fill" and not corpus.vocabulary:
            self._fill_missing()
        self.public: np.ndarray | None = corpus.train.take(self._public_rows).x if len(self._public_rows) else None
        if self._reads == "classes":
            counts = (np.bincount(part.y, minlength=info.classes).tolist() for part in (corpus.train, corpus.test))
            require_shared_classes(settings.dataset, self.class_names, *counts)
        is_custom = settings.dataset not in DATASETS and not corpus.has_values
        self._task_warnings = choice.warnings(info.name, info.kind, self.class_names) if is_custom else []

    def _deal(self, info: DatasetInfo) -> list[np.ndarray]:
        """Sets the public rows aside, and returns each client's rows."""
        corpus = self._corpus
        settings = self._settings
        random = np.random.default_rng([self._seed, *b"partitions"])
        self._public_rows, dealt = _set_aside(corpus, settings.public, random)
        if corpus.users and settings.partition == "natural":
            dealt = dealt[np.isin(corpus.users.train[dealt], _users_that_can_train(corpus, settings))]
            users = corpus.users.train[dealt]
            parts = partitions.by_user(settings.dataset, users, self.clients, len(self._test_users()))
        else:
            classes = splits.TARGET_RANGES if corpus.has_values else info.classes
            count = _partition_count(settings, self.clients)
            parts = partitions.deal(settings, self._groups[dealt], classes, count, random)
        return [dealt[part] for part in parts[: self.clients]]

    def _scales(self, learnt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._corpus.vocabulary:
            return np.zeros(0), np.zeros(0)
        moments = channel_moments(self._corpus.train.stored()[0], learnt, self._settings.horizon or 0)
        return moments.mean, moments.std

    def _fill_missing(self) -> None:
        """Replaces each missing input by its mean in the training data."""
        corpus = self._corpus
        self.digests()  # They are of the data as it was read, and are kept.
        x = corpus.train.stored()[0]
        fill(x, self.spec["mean"])
        if isinstance(x, WindowView):  # All the other samples are views of the same series.
            return
        of_users = corpus.users.held_out.values() if corpus.users else []
        for samples in (corpus.test, *of_users):
            fill(samples.x, self.spec["mean"])

    def _describe(
        self,
        name: str,
        kind: str,
        shape: list[int],
        scales: tuple[np.ndarray, np.ndarray],
        choice: TaskChoice,
        moments: Moments | None,
    ) -> None:
        # Rounding to single precision hides differences in the order in which processors add numbers up.
        mean, std = (values.astype(np.float32).tolist() for values in scales)
        if self._settings.horizon:  # A forecast's targets have the scales of their own past, which is the first inputs.
            own_mean, own_std = np.array(self._in_own_units(mean, std))[:, : len(self.class_names)]
            moments = Moments(np.ones(len(own_mean)), own_mean, own_std**2)
        self._task_spec = choice.spec(kind, shape, len(self.class_names), moments)
        self._reads = choice.reads or ("words" if kind == "next-word" else "classes" if moments is None else "values")
        self.spec: dict[str, Any] = {
            "name": name,
            "kind": kind,
            "shape": shape,
            "classes": self.task.outputs() if choice.name else self._task_spec.targets,
            "mean": mean,
            "std": std,
            "vocabulary": len(self.class_names) if kind == "next-word" else None,
        }

    @cached_property
    def task(self) -> "Task":
        """Returns the task. It is created on first use, so that a program that only reads data does not load torch."""
        return create_task(self._task_spec)

    def _hold_out(self, parts: list[np.ndarray]) -> np.ndarray:
        """Sets each client's training and validation rows. Returns a mask of the rows that statistics may use."""
        corpus = self._corpus
        settings = self._settings
        # A user who is a client must train, and so cannot be held out whole.
        users = corpus.users.train if corpus.users and corpus.split == "users" else None
        users = None if settings.partition == "natural" else users
        classes = None if corpus.has_values else self._groups
        drawn = validation_parts(settings.validation, corpus.recordings, users, classes)
        pairs = splits.hold_out(parts, self._groups, drawn, settings.validation, self._seed)
        trainable = corpus.train.y == 0 if settings.normal else np.ones(len(corpus.train), bool)
        self._rows = [rows[trainable[rows]] for rows, _ in pairs]
        self._validation_rows = [rows for _, rows in pairs]
        if settings.validation and not any(map(len, self._validation_rows)):
            raise InputError(f"data.validation: {settings.validation:g} of each client's data is less than one sample.")
        for client, rows in enumerate(self._rows):
            if not len(rows):
                raise InputError(
                    f"Client {client} is left with no {'normal ' if settings.normal else ''}samples to train on.",
                    "Use fewer clients, another partition, or a smaller data.validation.",
                )
        self._dealt = np.zeros(len(corpus.train), bool)
        self._dealt[np.concatenate(parts)] = True
        trainable &= ~self._dealt
        trainable[np.concatenate(self._rows)] = True
        if drawn:  # Nothing that overlaps the validation data is public or measured.
            is_apart = drawn[0]
            trainable &= is_apart
            self._public_rows = self._public_rows[is_apart[self._public_rows]]
        return trainable

    @cached_property
    def description(self) -> DataDescription:
        corpus = self._corpus
        users = self._corpus.users
        train = np.concatenate(self._rows)
        validation = np.concatenate(self._validation_rows)
        y, test_y = corpus.train.stored()[1], corpus.test.stored()[1]
        labels = {"train": y[train], "validation": y[validation], "test": test_y}
        is_natural = users and self._settings.partition == "natural"
        client_users = [int(users.train[rows[0]]) for rows in self._rows] if users and is_natural else []
        left_out = unused_parts(
            corpus, self._settings, self._dealt, [train, validation, self._public_rows], client_users
        )
        counts = {
            split: np.bincount(y, minlength=len(self.class_names)) for split, y in labels.items() if self._has_classes
        }
        return self._description(
            {split: len(y) for split, y in labels.items()},
            counts,
            left_out=[*corpus.notes.left_out, *left_out],
            users=(users.total or len(users.held_out)) if users else 0,
            client_users=list(map(users.name_of, client_users)) if users else [],
            public=len(self._public_rows),
            split_in_time=bool(corpus.recordings) and corpus.split != "users" and not corpus.notes.test_files,
            split="" if corpus.notes.test_files else corpus.split,
            test_users=self._test_users(),
            pauses=corpus.notes.pauses,
            last_value=self._last_value(last_value_errors(test_y)) if self._settings.horizon else {},
            test_files=corpus.notes.test_files,
            examples=corpus.notes.examples,
        )

    def _test_users(self) -> list[str]:
        users = self._corpus.users
        if not users or self._corpus.split != "users" or self._corpus.notes.test_files:
            return []
        trained = set(np.unique(users.train).tolist())
        return [users.name_of(user) for user, samples in users.held_out.items() if samples and user not in trained]

    def _last_value(self, squared_errors: np.ndarray) -> dict[str, float]:
        """Returns the scores of repeating the last value, from each target's mean squared error."""
        standardised = squared_errors / np.square(self._task_spec.std)
        return {"rmse": float(np.sqrt(squared_errors).mean()), "loss": float(standardised.mean())}

    @property
    def _has_classes(self) -> bool:
        return self._reads in ("classes", "normal")

    def _description(self, sizes: dict[str, int], counts: dict[str, np.ndarray], **others: Any) -> DataDescription:
        return DataDescription(
            task=self._task_spec.name,
            kind=self.spec["kind"],
            shape=self.spec["shape"],
            inputs=input_names(self._columns),
            classes=self.class_names if self._has_classes else [],
            targets=self.class_names if self._reads == "values" else [],
            class_counts={split: numbers.tolist() for split, numbers in counts.items()},
            train=sizes["train"],
            validation=sizes["validation"],
            test=sizes["test"],
            horizon=self._task_spec.horizon,
            sound=self._sound,
            **others,
        )

    @property
    def warnings(self) -> list[str]:
        about_classes = class_warnings(self.description) if self._reads == "classes" else ()
        return [*self._reading_warnings(), *about_classes, *self._task_warnings]

    def _reading_warnings(self) -> list[str]:
        return [*self._corpus.notes.warnings, *user_warnings(self._corpus, self._dealt, self.description)]

    def preparation(self) -> dict[str, Any]:
        """Returns how to turn a raw sample into the model's input, in the data's own units."""
        mean, std = self._in_own_units(self.spec["mean"], self.spec["std"])
        settings = self._settings
        steps: dict[str, Any] = {"shape": self.spec["shape"], "mean": mean, "std": std}
        if self._columns:
            steps |= {"inputs": input_names(self._columns), "columns": list(map(asdict, self._columns)), "fill": mean}
            steps |= settings.model_dump(include={"missing_values", "time", "window", "horizon"}, exclude_none=True)
        optional = {
            "stride": self._stride if settings.window else None,
            "time_format": settings.time_format or self._time_format,
            "pixel_scale": self._pixel_scale,
            "sound": self._sound,
        }
        return steps | {key: value for key, value in optional.items() if value}

    @property
    def _stride(self) -> int:
        return Options(**given_options(self._settings)).step

    def _in_own_units(self, stored_mean: list[float], stored_std: list[float]) -> tuple[list[float], list[float]]:
        mean = list(stored_mean)
        std = list(stored_std)
        for channel, (origin, unit) in self._shifts.items():
            mean[channel] = origin + unit * mean[channel]
            std[channel] = unit * std[channel]
        return mean, std

    def digests(self) -> dict[str, str]:
        """Returns hashes of all the data, including what no client was dealt."""
        return self._as_read.digests

    def shard(self, client: int) -> Samples:
        return self._corpus.train.take(self._rows[client])

    @cached_property
    def sample_bytes(self) -> float:
        """Returns the memory that a sample takes on a device. Windows that overlap share their rows."""
        x = self.test.stored()[0]
        if not isinstance(x, WindowView):
            return math.prod(self.spec["shape"]) * int(x.itemsize)
        smallest = self.shard(min(range(self.clients), key=self.size))
        return sum(values.nbytes for values in smallest.packed().values()) / len(smallest)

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
        if users and self._settings.partition == "natural" and self._users_have_test_data:
            samples = users.held_out[int(users.train[self._rows[client][0]])]
        elif self._settings.partition == "few-classes":
            samples = self.test.take(self.label_counts(client)[self.test.y] > 0)
        else:
            samples = self.test.take(self._test_rows_like(client))
        return samples if len(samples) else None

    @cached_property
    def _users_have_test_data(self) -> bool:
        users = self._corpus.users
        return users is not None and any(users.held_out.get(user) for user in np.unique(users.train).tolist())

    def _test_rows_like(self, client: int) -> np.ndarray:
        """Returns rows of the test set that are distributed like the client's training data.

        A client gets its share of the test set, or more if that share is tiny, so clients may have rows in common.
        """
        by_group = self._test_rows_by_group
        tests = len(self.test)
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


_last_dealt = LastLoaded[FederatedData]()
_last_read = LastLoaded[tuple[DatasetInfo, Corpus]]()


def load_federated(
    settings: DataSettings,
    clients: int,
    seed: int,
    progress: Progress | None = None,
    code: dict[str, str] | None = None,
    tokenizer: Tokenizer | None = None,
) -> FederatedData:
    """Reads the dataset, fetching it when absent, and deals it. The same arguments give the same partitions.

    `code` holds the file of the user's task, which is otherwise read from disk. `tokenizer` is that of a pretrained
    text model.
    """
    if clients > (settings.partitions or clients):
        raise InputError(f"{clients:,} clients need a partition each, but data.partitions is {settings.partitions:,}.")

    def load() -> FederatedData:
        choice = TaskChoice(settings, code)
        info, corpus = load_corpus(settings, clients, seed, choice.reads, progress, tokenizer)
        choice.check(info.name, info.kind, corpus.has_values)
        try:
            settings.check_against(info)
        except PydanticCustomError as error:
            raise InputError("data.{key}: {reason}".format_map(error.context or {})) from None
        with reporting_user_errors(choice.name if is_code(choice.name) else None):
            return FederatedData(info, corpus, settings, clients, seed, choice)

    key = settings.model_dump_json(), clients, seed, tokenizer
    return _last_dealt.get(key, load, may_keep=lambda _: not is_code(settings.task))


def load_corpus(
    settings: DataSettings,
    clients: int,
    seed: int,
    reads: str | None,
    progress: Progress | None = None,
    tokenizer: Tokenizer | None = None,
) -> tuple[DatasetInfo, Corpus]:
    """Reads the dataset without dealing it. Only a sampled corpus depends on `clients` and `seed`."""
    if settings.dataset == ON_DEVICE:
        raise InputError("This needs the data here, and it stays on the devices.")
    info = DATASETS.get(settings.dataset)

    def load() -> tuple[DatasetInfo, Corpus]:
        if not info:
            return read_custom(settings, reads, tokenizer)
        fetch(info, progress)
        return info, read_corpus(info, _partition_count(settings, clients), seed, tokenizer)

    # Filling in missing values changes a corpus, so such a one cannot be dealt again.
    key = info.name if info else (settings.reading_keys(), reads), tokenizer
    return _last_read.get(key, load, may_keep=lambda read: not read[1].sampled and settings.missing != "fill")


def count_users(settings: DataSettings) -> int:
    """Reads the user's own dataset, and returns how many of its users have samples to train on."""
    info, corpus = load_corpus(settings, 1, 0, TaskChoice(settings).reads)
    if settings.normal:
        corpus = with_anomaly_labels(corpus, settings.normal, info.name)
    return len(_users_that_can_train(corpus, settings))


def _users_that_can_train(corpus: Corpus, settings: DataSettings) -> np.ndarray:
    if not corpus.users:
        return np.zeros(0, int)
    return np.unique(corpus.users.train[corpus.train.y == 0] if settings.normal else corpus.users.train)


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
