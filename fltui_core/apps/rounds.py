"""Makes a run's rounds out of an app's messages."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import cast

import numpy as np
from flwr.app import Message, MessageType

from fltui_core.algorithms.evaluation import ClientScore
from fltui_core.device.shards import digest
from fltui_core.remote import untrusted
from fltui_core.remote.tasks import TaskOutcome
from fltui_core.rounds.recorder import Recorder

_NAMES = {"accuracy": r"(.*[_-])?acc(uracy)?", "loss": r"(.*[_-])?loss", "num-examples": r"num[_-]examples"}


def is_training(message: Message) -> bool:
    return message.metadata.message_type.partition(".")[0] == MessageType.TRAIN


def reported(reply: Message) -> dict[str, float]:
    """Its accuracy, loss and number of examples, under the names that apps usually give them."""
    content = reply.content
    records: list[Mapping[str, object]] = [*content.metric_records.values(), *content.config_records.values()]
    numbers = {
        key.lower(): own for record in records for key, own in record.items() if untrusted.number(own, 0) is not None
    }
    found = (
        (name, own) for name, pattern in _NAMES.items() for key, own in numbers.items() if re.fullmatch(pattern, key)
    )
    return {name: float(cast(float, own)) for name, own in reversed(list(found))}


@dataclass
class _Round:
    label: object
    started_at: float
    trained: list[TaskOutcome] = field(default_factory=list)
    others: list[TaskOutcome] = field(default_factory=list)
    scores: dict[int, dict[str, float]] = field(default_factory=dict)
    weights: str = ""


class AppRounds:
    """A round begins with a batch of training messages, and is recorded when the next begins or the app ends."""

    def __init__(self, recorder: Recorder, announce: Callable[[int], None]) -> None:
        self.any_succeeded = False
        self._recorder, self._announce = recorder, announce
        self._open = _Round(None, 0.0)
        self.number = recorder.round = 1

    def sending(self, message: Message, now: float, in_flight: int) -> None:
        if is_training(message):
            configs = message.content.config_records.values()
            label = message.metadata.group_id or next(
                (own["server-round"] for own in configs if "server-round" in own), None
            )
            is_new = label != self._open.label if label else not in_flight
            if is_new and self._open.trained:
                self.close(now)
            self._open.label = label
        elif message.metadata.message_type == MessageType.EVALUATE and not self._open.weights:
            sent = {
                f"{record}/{name}": own
                for record, arrays in message.content.array_records.items()
                for name, own in arrays.items()
            }
            self._open.weights = digest({name: np.frombuffer(own.data, np.uint8) for name, own in sent.items()})

    def ended(self, message: Message, outcome: TaskOutcome, reply: Message) -> None:
        figures = reported(reply) if reply.has_content() else {}
        if is_training(message):
            outcome.metrics = {"num-examples": min(figures.get("num-examples", 0.0), 2.0**53)}
            outcome.metrics |= {"train_loss": figures["loss"]} if "loss" in figures else {}
            self._open.trained.append(outcome)
        else:
            self._open.others.append(outcome)
            if outcome.status == "ok" and message.metadata.message_type.startswith(MessageType.EVALUATE):
                self._open.scores[outcome.task.client] = {"num-examples": 1.0} | figures
        self.any_succeeded |= outcome.status == "ok" and is_training(message)

    def close(self, now: float) -> None:
        own = self._open
        if not (own.trained or own.others):
            return
        row = {key: _mean(own.scores.values(), key) for key in ("accuracy", "loss")}
        row["accuracy"] = untrusted.number(row["accuracy"], 0, 1)
        ends = [each.upload_at + each.upload_s for each in own.trained if each.upload_at and each.upload_s is not None]
        starts = [each.task.sent_at for each in own.others if each.task.sent_at >= max(ends, default=now)]
        merged_at = min(starts, default=now)
        times = {
            "aggregate_s": merged_at - max(ends, default=merged_at),
            "evaluate_s": now - merged_at if starts else None,
        }
        scores = [
            ClientScore(client, None, untrusted.number(each.get("accuracy"), 0, 1))
            for client, each in own.scores.items()
        ]
        span = {"started_at": own.started_at, "ended_at": now}
        self._announce(self.number)
        merged = (each for each in own.trained if each.status == "ok")
        self._recorder.data_sizes({each.task.client: int(each.metrics["num-examples"]) for each in merged})
        record = self._recorder.close_round(row | times | span, own.trained, scores, now, own.others)
        self._recorder.commit(record, own.weights)
        self.number = self._recorder.round = self.number + 1
        self._open = _Round(None, now)


def _mean(scores: Iterable[dict[str, float]], key: str) -> float | None:
    known = [own for own in scores if key in own and own["num-examples"]]
    return fmean([own[key] for own in known], [own["num-examples"] for own in known]) if known else None
