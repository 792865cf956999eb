"""Scores a round's models where the data stays on the devices: what each is asked, and how the answers combine."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from flwr.app import ArrayRecord, ConfigRecord, Message

from fltui_core.algorithms.records import from_record, to_record, without_prefix
from fltui_core.device.scoring.task import PER_SAMPLE, Statistics, add_up
from fltui_core.evaluation.run_models import RunModels, States
from fltui_core.evaluation.score_sheet import ScoreSheet
from fltui_core.evaluation.scores import ClientScore, Score
from fltui_core.models.trials import made_up_samples
from fltui_core.store.scoring import Scoring

_MAX_TRIVIAL_OUTPUTS = 10_000  # The trivial model's outputs are sent in a message's header, so they must be few.


class DeviceStatistics:
    """Each device scores its client's model, and returns statistics that the server checks and combines."""

    def __init__(self, scoring: Scoring, models: RunModels, states: States) -> None:
        self._scoring = scoring
        self._models = models
        self._states = states
        self._data = models.strategy.data
        self._task = self._data.task
        self._trivial_score = Score()

    def request(
        self, message: Message, arrays: ArrayRecord, tests: int, with_trivial: bool, with_test: bool = True
    ) -> Message:
        """Completes the strategy's message to a client that has this many test samples."""
        client = message.metadata.dst_node_id
        content = message.content
        settings: dict[str, Any] = {
            "tests": tests,
            "headline": self._scoring.headline.name,
            "baseline": self._trivial_outputs(client) if with_trivial else [],
        }
        if not with_test:
            settings["only_validation"] = True
        content["config"] = ConfigRecord({**content.config_records["config"], **settings})
        weights = self._models.personal_arrays_among(client, from_record(arrays), self._states)
        if weights:
            content["arrays"] = to_record(weights)
        return message

    def add(self, replies: Mapping[int, Statistics], scores: ScoreSheet) -> None:
        """Adds the scores that every evaluation has, from each client's well-formed reply."""
        tests = _parts("test", replies)
        local = [Score.of_totals(self._task, totals) for totals in tests]
        scores.test = Score.of_totals(self._task, add_up(tests))
        scores.clients = [ClientScore(client, None, score) for client, score in zip(replies, local, strict=True)]
        if replies:
            scores.add("test", scores.test)
            scores.add_local(local)
            self._trivial_score = self._combined(_parts("baseline", replies))
        self.add_validation(replies, scores)
        if self._scoring.split != "own":
            scores.add_own_validation(Score.of_totals(self._task, totals) for totals in _parts("validation", replies))

    def add_validation(self, replies: Mapping[int, Statistics], scores: ScoreSheet) -> None:
        validations = _parts("validation", replies)
        if validations:
            scores.add_validation(self._combined(validations))

    def add_details(self, scores: ScoreSheet, is_last: bool) -> None:
        """Adds the scores of each class and, in the last round, the trivial model's."""
        scores.add_breakdown(self._task, self._data.class_names)
        if is_last and scores.clients:
            scores.add_trivial(self._scoring.split, self._trivial_score)

    def _combined(self, boards: list[Statistics]) -> Score:
        if self._scoring.personal:
            return Score.mean(Score.of_totals(self._task, totals) for totals in boards)
        return Score.of_totals(self._task, add_up(boards))

    def _trivial_outputs(self, client: int) -> list[float]:
        counts = self._data.label_counts(client) if self._scoring.personal else self._all_label_counts
        outputs = self._task.baseline_outputs(counts)
        if outputs is None or len(outputs) > _MAX_TRIVIAL_OUTPUTS:
            return []
        return outputs.tolist()

    @cached_property
    def _all_label_counts(self) -> np.ndarray:
        return self._data.all_label_counts()

    def is_well_formed(self, reply: Statistics, tests: int, with_test: bool = True) -> bool:
        """Returns whether a reply's statistics have the shapes that the task produces, and its scores are in range."""
        task = self._task
        # A next-word task counts words, so its count cannot be compared with the number of test samples.
        if task.reads != "words" and not np.array_equal(reply.get("test/count", tests), tests):
            return False
        for name in ("test", "validation", "baseline"):
            totals = without_prefix(name, reply)
            if not totals and (name != "test" or not with_test):
                continue
            lengths = {values.shape[:1] for key, values in totals.items() if key.startswith(PER_SAMPLE)}
            if _shapes(totals) != self._expected_shapes or len(lengths) > 1:
                return False
            score = Score.of_totals(task, totals)
            if not all(0 <= (score.get(metric.name) or 0) <= 1 for metric in task.metrics if metric.share):
                return False
        return True

    @cached_property
    def _expected_shapes(self) -> dict[str, tuple[int, tuple[int, ...]]]:
        task = self._task
        samples = made_up_samples(self._data)
        x = self._models.strategy.model_builder.inputs(samples.x).take(slice(None)).cpu()
        y = task.label_tensor(samples.y, "cpu")
        totals = add_up([task.baseline_statistics(torch.zeros(task.outputs()), x, y)])
        return _shapes(task.for_upload(totals, self._scoring.headline.name))


def _shapes(totals: Statistics) -> dict[str, tuple[int, tuple[int, ...]]]:
    """Returns each statistic's number of dimensions and its shape, without the dimension that counts samples."""
    shapes = {}
    for name, values in totals.items():
        shape = values.shape[1:] if name.startswith(PER_SAMPLE) else values.shape
        shapes[name] = np.ndim(values), shape
    return shapes


def _parts(name: str, replies: Mapping[int, Statistics]) -> list[Statistics]:
    """Returns the statistics under this name, from the replies that have any."""
    parts = [without_prefix(name, reply) for reply in replies.values()]
    return [part for part in parts if part]
