"""Drives the real round loop over an engine that trains in this process, so that a test can see every step."""

import threading
import time
import weakref
from collections import deque
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from flwr.app import ConfigRecord

from fltui_core.algorithms.flower_internals import claim_identity
from fltui_core.algorithms.records import from_record, to_record
from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.common.documents import validate
from fltui_core.costs.variants import variant_of
from fltui_core.device.link.encoder import Encoder
from fltui_core.device.link.wire import layout_of
from fltui_core.device.trainers import TRAINERS, Job, Update, train
from fltui_core.engines.grid import EngineGrid
from fltui_core.inventory.devices import Inventory
from fltui_core.inventory.work import ForwardWork, TrainingWork
from fltui_core.launch.programs import make_plan
from fltui_core.launch.runs import create_run
from fltui_core.models import counting
from fltui_core.planning.placement import choose_devices
from fltui_core.planning.planner import planned_data, planned_strategy
from fltui_core.planning.task_costs import TaskCosts
from fltui_core.remote.spool import SpooledReply
from fltui_core.remote.tasks import TaskOutcome
from fltui_core.rounds.context import RunContext
from fltui_core.rounds.loop import RoundLoop
from fltui_core.rounds.recorder import Recorder
from fltui_core.scenario.learning import with_defaults
from fltui_core.scenario.schema import Scenario
from fltui_core.store.checkpoints import Checkpoints
from fltui_core.store.states import ClientStates, read_state, write_state
from fltui_core.store.writer import Store

# Takes away the differences between the algorithms' default optimisers.
SAME_SGD = {"optimizer": "sgd", "lr": 0.05, "momentum": 0.5, "weight_decay": 0.0, "clip_norm": 0.0, "epochs": 1}
_TABLES_OF_HISTORY = ("rounds", "tasks", "metrics")
_ANY_WORK = TrainingWork({}, {}, {"matmul_flops": 1.0}, {})
_ANY_PREDICTION = ForwardWork({}, {"matmul_flops": 1.0})


def _without_counting():
    """Counting work is most of planning, and the clock of the engine below has no use for it."""
    return patch.multiple(counting, training_work=lambda *_: _ANY_WORK, forward_work=lambda *_: _ANY_PREDICTION)


def scenario_of(name="fedavg", **tables):
    """By default each client holds 20 or so of the digits."""
    tables["algorithm"] = {"name": name} | tables.get("algorithm", {})
    data = tables.get("data", {})
    tables["data"] = data if "dataset" in data else {"dataset": "digits", "partitions": 64} | data
    return validate(Scenario, with_defaults(tables, ALGORITHMS), lambda key: "test", context=ALGORITHMS)


class InProcessEngine:
    """Completes tasks in the order that they were submitted, on a clock that stands still."""

    prefetches = False
    untimed = nullcontext

    def __init__(self, data):
        self.answer = None
        self.lost = set()
        self._data = data
        self._waiting = deque()
        self.submit = self._waiting.append

    def job(self, task):
        shard = self._data.shard(task.client)
        state = read_state(task.state) if task.state else {}
        arrays = task.coding.unpack_payload(task.broadcast) if task.broadcast else task.arrays()
        return Job(task.config, arrays, state, *shard.stored(), task.seed, "cpu", lambda share: None)

    def next_completion(self, until=None):
        task = self._waiting.popleft()
        job = self.job(task)
        if self.answer:
            update = Update(self.answer(task.client, job.arrays), {"train_loss": 0.0, "num-examples": 1}, {})
        else:
            update = train(job)
        assert layout_of(update.arrays) == (layout_of(job.arrays) if task.reply_layout is None else task.reply_layout)
        if update.state:
            write_state(task.next_state, update.state)
        outcome = TaskOutcome(task, metrics=update.metrics, has_state=bool(update.state), steps=update.steps)
        arrays = self.encoded(outcome, update.arrays, job.arrays) if task.coding else update.arrays
        outcome.reply = SpooledReply(lambda: arrays)
        return outcome

    def encoded(self, outcome, reply, received):
        task = outcome.task
        packed, facts = Encoder(None).encode(task.coding, task.residual and task.residual.header(True), reply, received)
        outcome.coded_layout = layout_of(reply)
        outcome.has_residual = "residual" in facts
        outcome.lost_residual = facts.get("lost_residual")
        outcome.bytes_up = sum(values.nbytes for values in packed.values())
        return packed

    def cancel(self, task):
        self._waiting.remove(task)
        return TaskOutcome(task)

    def now(self):
        return 0.0

    def lost_clients(self):
        return self.lost

    def start(self, *_):
        """There are no devices to start, no time to spend, nothing to save and no joules."""

    collect_residuals = spend = save = modelled_energy_j = start


class Federation:
    """A run that a test steps through. With `after`, it resumes from that federation's last checkpoint."""

    def __init__(self, name="fedavg", clients=4, after=None, **tables):
        claim_identity()
        clients = clients if isinstance(clients, dict) else {"count": clients}
        self.scenario = scenario_of(name, **{"evaluate": {"every": 10**6}, "clients": clients} | tables)
        with _without_counting():
            self.plan = make_plan(self.scenario, choose_devices(self.scenario, Inventory()), Inventory())
        self.data = planned_data(self.plan)
        self.strategy = planned_strategy(self.plan, self.data)
        with create_run(self.plan) as (self.stored, _):
            pass
        store = Store(self.stored.path)
        self._checkpoints = Checkpoints(self.stored.path)
        weakref.finalize(self, store.close)
        self.states = ClientStates(self._checkpoints.states_folder, {})
        self.engine = InProcessEngine(self.data)
        recorder = Recorder(self.stored, store, self.plan)
        task_costs = TaskCosts(self.plan, self.strategy, recorder.caveat)
        self._grid = EngineGrid(self.engine, self.plan, self.states, task_costs)
        context = RunContext(self.stored, self.plan, store, recorder, threading.Event(), None)
        if after:
            for path in after._checkpoints.files():
                copy = self.stored.path / path.relative_to(after.stored.path)
                copy.parent.mkdir(exist_ok=True)
                copy.write_bytes(path.read_bytes())
        if after and after.plan.participants.facts.were_read:  # Its history comes from the earlier rounds' rows.
            store.insert({table: after.stored.query(f"SELECT * FROM {table}") for table in _TABLES_OF_HISTORY})
        checkpoint = self._checkpoints.read(after.loop.rounds_done) if after else None
        arrays = to_record(checkpoint.arrays) if checkpoint else self.strategy.initial_arrays()
        self.loop = RoundLoop(context, self.strategy, self._grid, self._checkpoints, arrays)
        self.models = self.loop.models
        with _without_counting():
            self.loop.start(checkpoint, 0.0, time.monotonic())
        self._pick = self.loop.schedule.selection.pick

    @property
    def arrays(self):
        return from_record(self.loop.arrays)

    @arrays.setter
    def arrays(self, arrays):
        self.loop.arrays = to_record(arrays)

    def messages(self, clients=None):
        """What the next round would send."""
        round_ = self.loop.rounds_done + 1
        self._grid.show(round_, range(self.strategy.clients) if clients is None else clients)
        return list(self.strategy.configure_train(round_, self.loop.arrays, ConfigRecord(), self._grid))

    def job(self, client):
        """What this client's trainer would get in the next round."""
        task = self._grid.task_for(self.messages([client])[0], -1)
        task.state = self.states.path(client)
        return self._grid.engine.job(task)

    def round(self, clients=None, answer=None, is_last=False):
        """Runs a round with these clients. `answer(client, received arrays)` stands in for their training."""
        self._grid.engine.answer = answer
        self.loop.schedule.selection.pick = self._pick if clients is None else lambda *_: clients
        with _without_counting():
            self.loop.run_round(is_last)
        self.loop.checkpoint_writer.wait()
        return self

    def run(self, rounds):
        for _ in range(rounds):
            self.round()
        return self

    def accuracy(self):
        return self.loop.scorer.test_score(self.loop.arrays).get("accuracy")

    def scores(self):
        return self.loop.scorer.client_scores(self.loop.arrays)

    def variant(self, client):
        return variant_of(self.strategy, self.strategy.size_of(client))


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
