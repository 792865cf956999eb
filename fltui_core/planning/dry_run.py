"""Plays one tiny round here, so that a mistake in the user's code or weights shows before any device is touched."""

import numpy as np
from flwr.app import ConfigRecord, Message, MetricRecord, RecordDict

from fltui_core.algorithms import flower_internals
from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.flower_strategy import grid_of
from fltui_core.algorithms.records import from_record, to_record
from fltui_core.device.trainers import Job, train
from fltui_core.device.wire import layout_of


def dry_run(strategy: Algorithm) -> None:
    """It uses up the strategy, whose state moves on."""
    flower_internals.claim_identity()
    arrays, spec = strategy.initial_arrays(), strategy.data.spec
    clients = list({strategy.size_of(client): client for client in range(strategy.clients)}.values())
    replies = []
    for message in strategy.configure_train(1, arrays, ConfigRecord(), grid_of(clients)):
        x = np.random.default_rng(0).integers(2, size=(2, *spec["shape"]), dtype=np.uint8)
        y = x if spec["kind"] == "next-word" else np.zeros(2)
        config, sent = (
            dict(message.content.config_records["config"]),
            from_record(message.content.array_records["arrays"]),
        )
        update = train(Job(config | {"epochs": 1}, sent, {}, x, y, 0, "cpu", lambda share: None))
        if layout_of(update.arrays) != layout_of(sent):
            raise ValueError("a trainer must return arrays with the names, shapes and types that it was sent")
        content = RecordDict({"arrays": to_record(update.arrays), "metrics": MetricRecord({**update.metrics})})
        replies.append(Message(content, reply_to=message))
    if strategy.scenario.algorithm.name.count(":"):
        merged, _ = strategy.aggregate_train(1, replies)
        if layout_of(from_record(merged)) != layout_of(from_record(arrays)):
            raise ValueError("merge() must return arrays with the names, shapes and types that it was given")
        strategy.load_state(from_record(to_record(strategy.save_state())))
