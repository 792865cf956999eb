"""A dataset dealt to clients, as a run and its plan see it."""

from typing import Any

import numpy as np
from pydantic_core import PydanticCustomError

from fltui_core.common.errors import InputError
from fltui_core.data import partitions
from fltui_core.data.corpus import Corpus, Samples
from fltui_core.data.custom import read_custom
from fltui_core.data.fetch import Progress, fetch
from fltui_core.data.readers import read_corpus
from fltui_core.device.custom_data import channel_sums
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE, DatasetInfo

__all__ = ["FederatedData", "Samples", "load_federated"]


class FederatedData:
    """Client i holds partition i. The server holds `test`, and `public`: inputs without labels that no client has."""

    def __init__(self, info: DatasetInfo, corpus: Corpus, settings: DataSettings, clients: int, seed: int) -> None:
        self._corpus, self._partition = corpus, settings.partition
        self.test, self.class_names = corpus.test, corpus.class_names
        self.spec: dict[str, Any] = {
            "name": info.name,
            "kind": info.kind,
            "shape": list(info.shape),
            "classes": len(corpus.class_names),
            "vocabulary": corpus.vocabulary,
            **({"mean": [], "std": []} if corpus.vocabulary else normalisation(channel_sums(corpus.train.x))),
        }
        random = np.random.default_rng([seed, *b"partitions"])
        public, dealt = _set_aside(corpus, settings.public, random)
        self.public: np.ndarray | None = corpus.train.x[public] if len(public) else None
        count = _partition_count(settings, clients)
        if corpus.users and settings.partition == "natural":
            parts = partitions.by_user(settings.dataset, corpus.users.train[dealt], count)
        else:
            parts = partitions.deal(settings, corpus.train.y[dealt], info.classes, count, random)
        self._rows = [dealt[part] for part in parts[:clients]]

    def digests(self) -> dict[str, str]:
        """Returns hashes of all the data, including what no client was dealt."""
        return self._corpus.digests

    def shard(self, client: int) -> Samples:
        return self._corpus.train.take(self._rows[client])

    def size(self, client: int) -> int:
        return len(self._rows[client])

    def label_counts(self, client: int) -> np.ndarray:
        """Samples per class or, for next-word prediction, uses of each word as a target."""
        counts = np.bincount(self._corpus.train.y[self._rows[client]].ravel(), minlength=len(self.class_names))
        if self.spec["kind"] == "next-word":
            counts[0] = 0
        return counts

    def held_out(self, client: int) -> Samples | None:
        """The test data that is this client's own: its user's, or that of its few classes."""
        if self._corpus.users and self._partition == "natural":
            own = self._corpus.users.held_out[int(self._corpus.users.train[self._rows[client][0]])]
        elif self._partition == "few-classes":
            own = self.test.take(self.label_counts(client)[self.test.y] > 0)
        else:
            return None
        return own if len(own) else None


def load_federated(settings: DataSettings, clients: int, seed: int, progress: Progress | None = None) -> FederatedData:
    """Reads the dataset, fetching it when absent, and deals it. The same arguments give the same partitions."""
    if clients > (settings.partitions or clients):
        raise InputError(f"{clients:,} clients need a partition each, but data.partitions is {settings.partitions:,}.")
    info, corpus = load_corpus(settings, clients, seed, progress)
    try:
        settings.check_against(info)
    except PydanticCustomError as error:
        raise InputError("data.{key}: {reason}".format_map(error.context or {})) from None
    return FederatedData(info, corpus, settings, clients, seed)


def load_corpus(
    settings: DataSettings, clients: int, seed: int, progress: Progress | None = None
) -> tuple[DatasetInfo, Corpus]:
    """Reads the dataset without dealing it. Only a sampled corpus depends on `clients` and `seed`."""
    if settings.dataset == ON_DEVICE:
        raise InputError("This needs the data here, and it stays on the devices.")
    if settings.dataset not in DATASETS:
        return read_custom(settings)
    fetch(info := DATASETS[settings.dataset], progress)
    return info, read_corpus(info, _partition_count(settings, clients), seed)


def _partition_count(settings: DataSettings, clients: int) -> int:
    return clients if settings.partition == "natural" else settings.partitions or clients


def _set_aside(corpus: Corpus, share: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The public rows, and the rest. Every user keeps a sample."""
    samples = len(corpus.train)
    offered = random.permutation(samples)
    if corpus.users:
        offered = offered[~np.isin(offered, np.unique(corpus.users.train, return_index=True)[1])]
    public = np.zeros(samples, bool)
    public[offered[: max(1, round(samples * share)) if share else 0]] = True
    return np.flatnonzero(public), np.flatnonzero(~public)


def normalisation(moments: np.ndarray) -> dict[str, list[float]]:
    """Each channel's `mean` and `std`, from its mean and mean square."""
    mean, mean_square = moments
    std = np.sqrt(np.maximum(mean_square - mean**2, 0))
    # Single precision, so that the order in which this processor sums does not show.
    return {"mean": mean.astype(np.float32).tolist(), "std": np.where(std > 1e-6, std, 1).astype(np.float32).tolist()}
