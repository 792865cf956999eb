"""Runs one tiny round on this machine, so that a mistake in the user's code or weights shows at planning."""

from typing import Any

import numpy as np
from flwr.app import ConfigRecord, Message, MetricRecord, RecordDict

from fltui_core.algorithms import costs, flower_internals
from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.records import from_record, to_record
from fltui_core.device.trainers import Job, train
from fltui_core.device.wire import layout_of
from fltui_core.scenario.references import is_code


def dry_run(strategy: Algorithm) -> dict[Any, int]:
    """Trains one client of each size on two samples, and returns the bytes of state that each size kept.

    The strategy cannot be used for a run afterwards, because its state has moved on.
    """
    flower_internals.claim_identity()
    arrays, spec = strategy.initial_arrays(), strategy.data.spec
    clients = list({strategy.size_of(client): client for client in range(strategy.clients)}.values())
    replies, state_bytes = [], dict.fromkeys(strategy.held, 0)
    for message in strategy.configure_train(1, arrays, ConfigRecord(), flower_internals.grid_of(clients)):
        x = np.random.default_rng(0).integers(2, size=(2, *spec["shape"]), dtype=np.uint8)
        y = x if spec["kind"] == "next-word" else np.zeros(2)
        config = dict(message.content.config_records["config"])
        sent = from_record(message.content.array_records["arrays"])
        update = train(Job(config | {"epochs": 1}, sent, {}, x, y, 0, "cpu", lambda share: None))
        if layout_of(update.arrays) != layout_of(sent):
            raise ValueError("a trainer must return arrays with the names, shapes and types that it was sent")
        state_bytes[strategy.size_of(message.metadata.dst_node_id)] = costs.byte_count(update.state)
        content = RecordDict({"arrays": to_record(update.arrays), "metrics": MetricRecord({**update.metrics})})
        replies.append(Message(content, reply_to=message))
    if is_code(strategy.scenario.algorithm.name):
        merged = strategy.aggregate_train_into(arrays, 1, replies) or arrays
        if layout_of(from_record(merged)) != layout_of(from_record(arrays)):
            raise ValueError("merge() must return arrays with the names, shapes and types that it was given")
        strategy.load_state(from_record(to_record(strategy.save_state())))
    return state_bytes
