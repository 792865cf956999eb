"""Chooses a scenario's task, and checks that the data suits it."""

from dataclasses import replace
from typing import Any

import numpy as np

from fltui_core.common.errors import InputError, suggest
from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.data.corpus import Corpus, Samples
from fltui_core.device import user_code
from fltui_core.device.reading.scales import Moments
from fltui_core.device.reading.targets import is_named
from fltui_core.device.scoring.task_spec import TaskSpec
from fltui_core.device.tasks import task_class
from fltui_core.scenario.data import DataSettings
from fltui_core.scenario.references import is_code, read_code, short_name

# More whole-number labels than this are probably amounts. Sets of images often do have a hundred classes.
_MOST_LIKELY_CLASSES = {"image": 100, "signal": 20, "table": 20}
_READS = ("values", "classes", "normal", "words")


class TaskChoice:
    """The task that a scenario names, before any data is read. `code` has the user's files, or they are read."""

    def __init__(self, settings: DataSettings, code: dict[str, str] | None = None) -> None:
        self._settings = settings
        self._revision = ""
        self.name = settings.task_name and short_name(settings.task_name)
        if is_code(self.name):
            self._revision = user_code.install(code or read_code([settings.task]))
        self.reads: str | None = self._load_class().reads if self.name else None
        if self.reads == "normal" and not settings.normal:
            raise InputError(
                f"data.normal: {self.name} needs the label of the normal samples.", 'Add: normal = "benign"'
            )
        if self.reads != "normal" and settings.normal:
            raise InputError(f"data.normal: is for anomaly detection, and data.task is {self.name}.")
        if settings.horizon and self.reads != "values":
            raise InputError(f"data.horizon: forecasts numbers, and data.task is {self.name}.", "Remove one of them.")
        if self.reads not in (None, "values") and isinstance(settings.label, list) and len(settings.label) > 1:
            raise InputError(f"data.label: {self.name} takes one column; only regression takes several.")

    def _load_class(self) -> Any:
        from fltui_core.device.scoring.metrics import Metric
        from fltui_core.device.scoring.task import Task

        assert self.name
        with reporting_user_errors(self.name if self._revision else None):
            chosen = task_class(self.name, self._revision)
        if not (isinstance(chosen, type) and issubclass(chosen, Task)):
            raise InputError(f"data.task: {self.name} must derive from fltui_trainer.Task or from a built-in task.")
        if chosen.reads not in _READS:
            raise InputError(f"data.task: {self.name}: `reads` is {chosen.reads!r:.40}.", suggest("", _READS))
        if not chosen.metrics or not all(isinstance(metric, Metric) for metric in chosen.metrics):
            raise InputError(f"data.task: {self.name}: `metrics` must hold one or more fltui_trainer.Metric.")
        return chosen

    def check(self, dataset: str, kind: str, has_values: bool) -> None:
        """Raises InputError if the task cannot learn from this data, or under the scenario's other [data] keys."""
        settings = self._settings
        found = "words" if kind == "next-word" else "values" if has_values else "classes"
        if self.reads and found != ("classes" if self.reads == "normal" else self.reads):
            holds = {"words": "text with the next word as its label", "values": "real values", "classes": "classes"}
            raise InputError(f"data.task: {self.name} cannot learn from {dataset}, which holds {holds[found]}.")
        if self.reads == "normal" and kind == "text":
            raise InputError(f"data.task: {self.name} rebuilds numbers, and {dataset} holds text.")
        if self.reads == "normal" and settings.partition not in ("iid", "quantity", "natural"):
            raise InputError(
                f"data.partition: {self.name} trains on normal samples only, so there are no classes to skew.",
                "Use 'natural', 'iid' or 'quantity'.",
            )
        if self.reads == "normal" and settings.augment:
            raise InputError(f"data.augment: cropped images would look like anomalies to {self.name}.")
        if has_values and settings.partition == "few-classes":
            raise InputError(f"data.partition: {dataset} has no classes.", "'dirichlet' skews the target's range.")

    def spec(self, kind: str, shape: list[int], classes: int, moments: Moments | None) -> TaskSpec:
        """`moments` are those of the real-valued targets, and None for other labels."""
        usual = "next-word" if kind == "next-word" else "classification" if moments is None else "regression"
        spec = TaskSpec(self.name or usual, tuple(shape), classes, code=self._revision)
        if moments is None:
            return spec
        # Rounded, so that the order in which this processor sums does not show.
        mean = moments.mean
        scale = moments.std.astype(np.float32)
        horizon = self._settings.horizon or 0
        return replace(
            spec,
            targets=len(mean) * max(horizon, 1),
            mean=tuple(float(f"{x:.12g}") for x in mean),
            std=tuple(scale.tolist()),
            horizon=horizon,
        )

    def warnings(self, dataset: str, kind: str, class_names: list[str]) -> list[str]:
        numbered = all(name.lstrip("-").isdigit() for name in class_names)
        if self.name or not numbered or len(class_names) <= _MOST_LIKELY_CLASSES.get(kind, len(class_names)):
            return []
        return [
            f"The labels of {dataset} are {len(class_names):,} different whole numbers, and each is taken as a class. "
            'If they are amounts, set data.task = "regression"; if they are classes, set it to "classification".'
        ]


def with_anomaly_labels(corpus: Corpus, normal: list[str], dataset: str) -> Corpus:
    """Returns the corpus with the label 0 for its normal samples, and 1 for all others."""
    for label in normal:
        if label not in corpus.class_names:
            raise InputError(f"data.normal: {dataset} has no label '{label}'.", suggest(label, corpus.class_names))
    is_anomaly = (~is_named(corpus.class_names, normal)).astype(np.int64)

    def relabel(samples: Samples) -> Samples:
        return Samples(samples.stored()[0], is_anomaly[samples.y])

    users = corpus.users
    if users:
        users = replace(users, held_out={user: relabel(samples) for user, samples in users.held_out.items()})
    return replace(
        corpus, train=relabel(corpus.train), test=relabel(corpus.test), class_names=["normal", "anomaly"], users=users
    )
