"""The round loop: it gathers replies, has the strategy merge and score them, and records each round."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from statistics import fmean

from flwr.app import ArrayRecord, ConfigRecord

from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.evaluation import ClientScore, Score
from fltui_core.algorithms.records import from_record, to_record
from fltui_core.algorithms.seeding import seed_globals
from fltui_core.engines.base import Stopped
from fltui_core.engines.grid import EngineGrid
from fltui_core.remote import untrusted
from fltui_core.remote.tasks import ClientTask, TaskOutcome
from fltui_core.rounds.checkpoint_writer import CheckpointWriter
from fltui_core.rounds.context import RunContext
from fltui_core.rounds.schedules import Buffered, Diverged, Synchronous
from fltui_core.store.checkpoints import Checkpoint, Checkpoints
from fltui_core.store.models import SavedModels


class RoundLoop:
    """Call `start` once, and then `run_until`, or `run_round` for each round."""

    def __init__(self, context: RunContext, strategy: Algorithm, grid: EngineGrid, checkpoints: Checkpoints) -> None:
        self.rounds_done = 0
        self._plan, self._recorder, self._stop = context.plan, context.recorder, context.stop
        self._strategy, self._grid, self._states = strategy, grid, grid.states
        self.checkpoint_writer = CheckpointWriter(checkpoints, SavedModels(context.run), self._recorder, self._stop)
        schedule = Buffered if self._plan.buffer else Synchronous
        self.schedule = schedule(self._plan, strategy, grid, self._recorder, self._stop)

    def start(self, checkpoint: Checkpoint | None = None, clock: float = 0.0) -> None:
        """Gets the devices ready to continue from `checkpoint`, which was taken when the run's clock read `clock`."""
        began, self._last_ended_at = time.monotonic(), clock
        self.arrays = to_record(checkpoint.arrays) if checkpoint else self._strategy.initial_arrays()
        if checkpoint:
            self.rounds_done = checkpoint.round
            self._strategy.load_state(checkpoint.strategy)
            self._states.files.update(checkpoint.states)
        self._grid.engine.start(self._warm_ups(), clock, checkpoint and checkpoint.engine)
        if checkpoint:
            self.schedule.load(checkpoint.schedule, self._arrays_after)
        self._recorder.started(time.monotonic() - began)

    def run_until(self, last_round: int) -> None:
        try:
            while self.rounds_done < last_round:
                if self._stop.is_set():
                    raise Stopped
                self.run_round(is_last=self.rounds_done + 1 == last_round)
        finally:
            self.checkpoint_writer.wait()

    def _arrays_after(self, round_: int) -> ArrayRecord:
        read = self.checkpoint_writer.checkpoints.read
        return to_record(read(round_).arrays) if round_ else self._strategy.initial_arrays()

    def _warm_ups(self) -> Callable[[int], ClientTask]:
        """Returns a function that gives a client's warm-up task, which is one batch of its model.

        A device does that when it joins or rejoins, so that no timed round pays for first-time costs.
        """
        grid, round_, arrays = self._grid, self.rounds_done + 1, self.arrays
        examples = {client.model: client.client for client in self._plan.clients}
        grid.show(round_, examples.values())
        messages = self._strategy.configure_train(round_, arrays, ConfigRecord(), grid)
        by_model = dict(zip(examples, messages, strict=True))

        def warm_up(client: int) -> ClientTask:
            task = grid.task_for(by_model[self._plan.clients[client].model], -1)
            task.client = client
            task.samples = min(self._plan.clients[client].samples, self._plan.scenario.train.batch_size)
            task.config["epochs"] = 1
            return task

        return warm_up

    def run_round(self, is_last: bool) -> None:
        round_, arrays, grid, schedule = self.rounds_done + 1, self.arrays, self._grid, self.schedule
        engine, evaluate = grid.engine, self._plan.scenario.evaluate
        self._recorder.round = round_
        seed_globals(self._plan.scenario.seed, 0, round_)
        outcomes = sorted(schedule.gather(round_, arrays), key=lambda own: (own.task.client, own.task.id))
        gathered_at = engine.now()
        arrays = self._merge(round_, [outcome for outcome in outcomes if outcome.status == "ok"])
        engine.spend(self._plan.merge_s([outcome.task.client for outcome in outcomes if outcome.status == "ok"]))
        merged_at = engine.now()

        due = is_last or round_ % evaluate.every == 0
        scoring: list[TaskOutcome] = []
        if self._plan.summaries:
            scoring = self._score_on_devices(round_, arrays, grid) if due else []
            score, scores = _pooled(scoring)
        else:
            score = self._strategy.evaluate(arrays, self._states) if due else None
            scores_due = is_last or (evaluate.devices_every and round_ % evaluate.devices_every == 0)
            scores = list(self._strategy.evaluate_clients(arrays, self._states)) if scores_due else []
        if score and score.loss is not None and not math.isfinite(score.loss):
            raise Diverged(round_, "its test loss is NaN or infinite")
        engine.spend(self._plan.evaluate_s if score else 0.0)
        evaluated_at = engine.now()

        accuracy = score.accuracy if score else None
        model = self._strategy.exported(arrays) if self.checkpoint_writer.wants_model(accuracy, is_last) else None
        schedule.selection.learn(round_, outcomes)
        model, state = deepcopy((model, self._strategy.save_state()))  # The strategy goes on while they are written.
        files = dict(self._states.files)
        checkpoint = Checkpoint(round_, from_record(arrays), state, files, schedule.save(), engine.save())
        row = {
            "accuracy": accuracy,
            "loss": score and score.loss,
            "aggregate_s": merged_at - gathered_at,
            "evaluate_s": evaluated_at - merged_at if score or scores else None,
            "started_at": self._last_ended_at,
            "ended_at": (ended_at := engine.now()),
        }
        in_flight = grid.in_flight.values()
        needed_from = min((task.sent_at for task in in_flight), default=ended_at)
        record = self._recorder.close_round(row, outcomes, scores, needed_from, scoring)
        in_use = [path for task in in_flight for path in (task.state, task.next_state)]
        self.checkpoint_writer.submit(checkpoint, record, model, in_use)
        self.arrays, self.rounds_done, self._last_ended_at = arrays, round_, ended_at

    def _merge(self, round_: int, merged: list[TaskOutcome]) -> ArrayRecord:
        replies = (self.schedule.reply(round_, outcome) for outcome in merged)
        if not (arrays := self._strategy.aggregate_train_into(self.arrays, round_, replies)):
            skipped = f"The strategy did not merge the {len(merged)} replies of round {round_}"
            self._recorder.event("warning", f"{skipped}, so the model is unchanged.")
            arrays = self.arrays.copy()
        for outcome in merged:
            outcome.reply = None
            if outcome.has_state and outcome.task.next_state:
                self._states.files[outcome.task.client] = outcome.task.next_state.name
        try:
            untrusted.finite(from_record(arrays))
        except untrusted.NotFinite as sign:
            raise Diverged(round_, str(sign)) from None
        return arrays

    def _score_on_devices(self, round_: int, arrays: ArrayRecord, grid: EngineGrid) -> list[TaskOutcome]:
        grid.show(round_, range(len(self._plan.clients)))
        sent = grid.push_messages(self._strategy.configure_evaluate(round_, arrays, ConfigRecord(), grid))
        outcomes = sorted(filter(None, (grid.next_outcome() for _ in sent)), key=lambda own: own.task.client)
        for outcome in (own for own in outcomes if own.status != "ok"):
            device = self._plan.clients[outcome.task.client].device
            self._recorder.event("warning", f"The accuracy leaves out {device}: {outcome.error}", device)
        return outcomes


def _pooled(scoring: list[TaskOutcome]) -> tuple[Score | None, list[ClientScore]]:
    """The devices' own scores, and their mean over all their test samples."""
    fine = [own for own in scoring if own.status == "ok" and 0 <= own.metrics.get("accuracy", -1) <= 1]
    if not fine:
        return None, []
    weights = [own.task.samples for own in fine]
    accuracy, loss = (fmean([own.metrics.get(key, 0.0) for own in fine], weights) for key in ("accuracy", "loss"))
    return Score(accuracy, loss), [ClientScore(own.task.client, None, own.metrics["accuracy"]) for own in fine]
