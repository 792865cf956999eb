"""Runs a strategy and its trainers in this process, without an engine, so that a test can see every step."""

import numpy as np
from flwr.app import ConfigRecord, Message, MetricRecord, RecordDict

from fltui_core.algorithms.factory import create_strategy
from fltui_core.algorithms.flower_internals import claim_identity
from fltui_core.algorithms.records import from_record, to_record
from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.common.documents import validate
from fltui_core.data.federated import load_federated
from fltui_core.device.trainers import TRAINERS, Job, train
from fltui_core.scenario.learning import with_defaults
from fltui_core.scenario.schema import Scenario

# Takes away the differences between the algorithms' default optimisers.
SAME_SGD = {"optimizer": "sgd", "lr": 0.05, "momentum": 0.5, "weight_decay": 0.0, "clip_norm": 0.0, "epochs": 1}


def scenario_of(name="fedavg", **tables):
    """By default each client holds 20 or so of the digits."""
    tables["algorithm"] = {"name": name} | tables.get("algorithm", {})
    data = tables.get("data", {})
    tables["data"] = data if "dataset" in data else {"dataset": "digits", "partitions": 64} | data
    return validate(Scenario, with_defaults(tables, ALGORITHMS), lambda key: "test", context=ALGORITHMS)


class _Picked:
    def __init__(self, clients):
        self.get_node_ids = lambda: clients


class Federation:
    def __init__(self, name="fedavg", clients=4, **tables):
        claim_identity()
        self.scenario = scenario_of(name, **tables)
        self.data = load_federated(self.scenario.data, clients, self.scenario.seed)
        self.strategy = create_strategy(self.scenario, self.data, clients)
        self.record = self.strategy.initial_arrays()
        self.states = {}
        self.rounds_done = 0

    @property
    def arrays(self):
        return from_record(self.record)

    def messages(self, clients=None):
        grid = _Picked(range(self.strategy.clients) if clients is None else clients)
        return list(self.strategy.configure_train(self.rounds_done + 1, self.record, ConfigRecord(), grid))

    def job(self, client):
        return self._job(self.messages([client])[0])

    def _job(self, message):
        client = message.metadata.dst_node_id
        shard, state = self.data.shard(client), self.states.get(client, {})
        config, arrays = dict(message.content["config"]), from_record(message.content["arrays"])
        return Job(config, arrays, state, shard.x, shard.y, 1000 * self.rounds_done + client, "cpu", lambda share: None)

    def round(self, clients=None, answer=None):
        """`answer(client, received arrays)` stands in for training."""

        def reply(message):
            client, job = message.metadata.dst_node_id, self._job(message)
            if answer:
                arrays, metrics = answer(client, job.arrays), {"train_loss": 0.0}
            else:
                update = train(job)
                arrays, metrics, self.states[client] = update.arrays, update.metrics, update.state
            assert layout(arrays) == layout(job.arrays)
            content = RecordDict({"arrays": to_record(arrays), "metrics": MetricRecord(metrics)})
            return Message(content, reply_to=message)

        self.record, _ = self.strategy.aggregate_train(self.rounds_done + 1, map(reply, self.messages(clients)))
        self.rounds_done += 1
        return self

    def run(self, rounds):
        for _ in range(rounds):
            self.round()
        return self

    def accuracy(self):
        return self.strategy.evaluate(self.record, self.states).accuracy

    def scores(self):
        return self.strategy.evaluate_clients(self.record, self.states)


def trainer_for(job):
    """The job's trainer, and all its samples as one batch."""
    trainer = TRAINERS[job.config["trainer"]](job)
    return trainer, *trainer.batch(slice(None))


def layout(arrays):
    return [(name, values.shape, values.dtype) for name, values in arrays.items()]


def filled(arrays, value):
    return {name: np.full_like(values, value) for name, values in arrays.items()}


def assert_same_values(left, right, tolerance=0.0):
    """Tensor by tensor in order, whatever their names."""
    for (name, one), other in zip(left.items(), right.values(), strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance, err_msg=name)
