"""Implements the round loop, which gathers replies, has them merged, has the models scored, and records each round."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

from flwr.app import ArrayRecord, ConfigRecord

from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.messages import merge_into
from fltui_core.algorithms.records import from_record, to_record
from fltui_core.algorithms.replies import Replies
from fltui_core.device.link.wire import Arrays
from fltui_core.engines.base import Stopped
from fltui_core.engines.grid import EngineGrid
from fltui_core.evaluation.on_server import ServerScorer
from fltui_core.evaluation.run_models import RunModels
from fltui_core.models.seeding import seed_globals
from fltui_core.remote import untrusted
from fltui_core.remote.tasks import ClientTask, TaskOutcome
from fltui_core.rounds.checkpoint_writer import CheckpointWriter
from fltui_core.rounds.context import RunContext
from fltui_core.rounds.frozen_weights import restore_frozen
from fltui_core.rounds.round_scores import RoundScores
from fltui_core.rounds.schedules import Buffered, Diverged, Synchronous
from fltui_core.rounds.scorers import DeviceScorer
from fltui_core.scenario.references import is_code
from fltui_core.store.best_round import BestRound
from fltui_core.store.checkpoints import Checkpoint, Checkpoints
from fltui_core.store.models import SavedModels


class RoundLoop:
    """The loop that runs a run's rounds. Call `start` once, and then either `run_until` or `run_round` repeatedly."""

    def __init__(
        self, context: RunContext, strategy: Algorithm, grid: EngineGrid, checkpoints: Checkpoints, arrays: ArrayRecord
    ) -> None:
        """`arrays` are the server's: its starting ones, or those of the checkpoint that `start` will be given."""
        self.rounds_done = 0
        self._plan = context.plan
        self._recorder = context.recorder
        self._stop = context.stop
        self._store = context.store
        self._facts = context.plan.participants.facts
        self._has_read_devices = False
        self._strategy = strategy
        self.grid = grid
        self._states = grid.states
        self.checkpoint_writer = CheckpointWriter(checkpoints, SavedModels(context.run), self._recorder, self._stop)
        self._best = BestRound(context.run)
        record = context.run.record()
        self._is_trial = record.is_trial
        self._scored_for_cuts = record.rounds_scored_for_cuts
        self._pause = record.rounds if record.may_go_on else None  # the cut at which a trial waits for the others
        self._facts.history.follow(context.run, self._await_store)
        self.arrays = arrays
        self.models = RunModels(strategy)
        self.scorer: DeviceScorer | ServerScorer
        if self._plan.summaries:
            self.scorer = DeviceScorer(self._plan, self.models, grid, self._recorder)
        else:
            self.scorer = ServerScorer(self._plan.scoring, self.models, grid.states)
        schedule = Buffered if self._plan.buffer else Synchronous
        self.schedule = schedule(self._plan, strategy, grid, self._recorder, self._stop)

    def start(self, checkpoint: Checkpoint | None, clock: float, began: float) -> None:
        """Gets the devices ready to continue from `checkpoint`, which was taken when the run's clock read `clock`.

        The run's start-up time is counted from `began`, a reading of `time.monotonic`.
        """
        self._last_ended_at = clock
        absences = self.schedule.absences
        if absences:
            absences.start(clock, checkpoint and checkpoint.schedule["batteries"])
        if checkpoint:
            self.rounds_done = checkpoint.round
            self._facts.history.finish_round(checkpoint.round)
            self._strategy.load_state(deepcopy(checkpoint.strategy))
            self.schedule.selection.load_state(checkpoint.selection)
            self._states.files.update(checkpoint.states)
            self.grid.compression.load(checkpoint.residuals)
            self.grid.costs.prices.upload_factors.update(checkpoint.upload_factors)
        self._strategy.round_state.next_round = self.rounds_done + 1
        self.grid.engine.start(self._warm_ups(), clock, checkpoint and checkpoint.engine)
        if absences:
            absences.follow_engine()
        if checkpoint and not self._strategy.can_send_early:  # The warm-up has called hooks that may keep state.
            self._strategy.load_state(checkpoint.strategy)
        if checkpoint:
            self.schedule.load(checkpoint.schedule, self._arrays_after)
        self._recorder.started(time.monotonic() - began)

    def run_until(self, last_round: int) -> None:
        try:
            ended = self.rounds_done >= last_round
            while not ended:
                if self._stop.is_set():
                    raise Stopped
                # A pause is no last round, so that a trial goes on from it exactly as if it had not paused.
                was_last = self.run_round(is_last=self.rounds_done + 1 == last_round and not self._pause)
                ended = was_last or self.rounds_done == last_round
        finally:
            self.checkpoint_writer.wait()
            if wanted := self.grid.compression.wanted_from_boards():
                self.grid.engine.collect_residuals(wanted)

    def _await_store(self) -> None:
        """Waits until the last round's rows are stored. No real server would have to, so it takes no time."""
        with self.grid.engine.untimed():
            self.checkpoint_writer.wait()

    def _arrays_after(self, round_: int) -> ArrayRecord:
        read = self.checkpoint_writer.checkpoints.read
        return to_record(read(round_).arrays) if round_ else self._strategy.initial_arrays()

    def _warm_ups(self) -> Callable[[int], ClientTask]:
        """Returns a function that gives a client's warm-up task, which is one batch of its model.

        A device does that when it joins or rejoins, so that no timed round pays for first-time costs.
        """
        grid = self.grid
        round_ = self.rounds_done + 1
        arrays = self.arrays
        examples = {client.model: client.client for client in self._plan.clients}
        grid.show(round_, examples.values())
        messages = self._strategy.configure_train(round_, arrays, ConfigRecord(), grid)
        by_model = dict(zip(examples, map(grid.warm_up_for, messages), strict=True))

        def warm_up(client: int) -> ClientTask:
            planned = self._plan.clients[client]
            samples = min(planned.samples, self._plan.scenario.train.batch_size)
            return replace(by_model[planned.model], client=client, samples=samples)

        return warm_up

    def run_round(self, is_last: bool) -> bool:
        """Runs one round, and returns whether it was the last."""
        round_ = self.rounds_done + 1
        arrays = self.arrays
        grid = self.grid
        schedule = self.schedule
        engine = grid.engine
        self._recorder.round = round_
        seed_globals(self._plan.scenario.seed, 0, round_)
        outcomes = sorted(schedule.gather(round_, arrays), key=lambda outcome: (outcome.task.client, outcome.task.id))
        gathered_at = engine.now()
        merged = [outcome for outcome in outcomes if outcome.status == "ok"]
        if schedule.why_nobody_is_left:  # This round only bills the last tasks, and scores and saves the final model.
            self._recorder.end_for_want_of_devices(schedule.why_nobody_is_left)
            is_last = True
        else:
            arrays = self._merge(round_, merged)
            engine.spend(grid.costs.merge_s(merged))
        if grid.costs.differs_from_plan:
            self._recorder.note_unplanned_work()
        if self._strategy.may_resize:
            with engine.untimed():
                self._recorder.note_sizes(map(self._strategy.size_of, range(self._strategy.clients)))
        merged_at = engine.now()

        best_before = self._best.round
        # A virtual clock moves first, so that a prefetch picks among those who are there when the next round begins.
        engine.spend(self._plan.evaluate_s if is_last or round_ % self._plan.scenario.evaluate.every == 0 else 0.0)
        scores, is_last = self._score(round_, arrays, is_last)
        evaluated_at = engine.now()

        model = self.models.exported(arrays) if is_last or self._best.round == round_ else None
        scores.logged.append((None, "train", self._strategy.round_state.take_logged()))
        # Copy them, because the strategy keeps changing while they are written.
        model, state = deepcopy((model, self._strategy.save_state()))
        checkpoint = Checkpoint(
            round=round_,
            arrays=from_record(arrays),
            strategy=state,
            states=dict(self._states.files),
            selection=schedule.selection.save_state(),
            schedule=schedule.save(),
            engine=engine.save(),
            residuals=grid.compression.save(),
            upload_factors=dict(grid.costs.prices.upload_factors),
            calibration=self._take_calibration(),
        )
        ended_at = engine.now()
        row = {
            "aggregate_s": merged_at - gathered_at,
            "evaluate_s": evaluated_at - merged_at if scores.test or scores.clients or scores.validation else None,
            "started_at": self._last_ended_at,
            "ended_at": ended_at,
        }
        in_flight = grid.in_flight.values()
        needed_from = min((task.sent_at for task in in_flight), default=ended_at)
        energy_j = engine.modelled_energy_j(self._last_ended_at, ended_at)
        still_training = [task.client for task in in_flight]
        record = self._recorder.close_round(row, outcomes, scores, needed_from, energy_j, still_training)
        in_use = [path for task in (*in_flight, *grid.prefetched) for path in task.files()]
        self._note_what_was_read()
        self.checkpoint_writer.submit(checkpoint, record, model, in_use, best_before)
        grid.compression.note_saved(checkpoint.residuals)
        self._facts.history.finish_round(round_)
        self.arrays = arrays
        self.rounds_done = round_
        self._last_ended_at = ended_at
        return is_last

    def _take_calibration(self) -> Arrays:
        builder = self._strategy.model_builder
        statistics = builder.statistics or {}
        builder.statistics = None
        return statistics

    def _note_what_was_read(self) -> None:
        if self._facts.were_read and not self._has_read_devices:
            self._has_read_devices = True
            self._store.set_meta(read_devices=True, training=None)  # It may learn otherwise on other devices.
        if self._plan.privacy and self._facts.history.has_shown_results:
            self._recorder.caveat(
                "The run reports no epsilon from the round in which its selection first read what the clients "
                "reported, such as their losses, because no noise is added to that."
            )

    def _merge(self, round_: int, merged: list[TaskOutcome]) -> ArrayRecord:
        replies = Replies(merged, lambda outcome: self.schedule.reply(round_, outcome))
        arrays = merge_into(self._strategy, self.arrays, round_, replies)
        if not arrays:
            skipped = f"The strategy did not merge the {len(merged)} replies of round {round_}"
            self._recorder.event("warning", f"{skipped}, so the model is unchanged.")
            arrays = self.arrays.copy()
        if self.grid.frozen:
            server_may_train = is_code(self._plan.scenario.algorithm.name)
            restore_frozen(self.grid.frozen, self.arrays, arrays, merged, server_may_train, self._recorder.caveat)
        for outcome in merged:
            outcome.reply = None
            if outcome.has_state and outcome.task.next_state:
                self._states.files[outcome.task.client] = outcome.task.next_state.name
        try:
            untrusted.finite(from_record(arrays))
        except untrusted.NotFinite as sign:
            raise Diverged(round_, str(sign)) from None
        return arrays

    def _score(self, round_: int, arrays: ArrayRecord, is_last: bool) -> tuple[RoundScores, bool]:
        """Returns the round's scores, and whether the run ends here, which evaluate.patience can make it do early."""
        settings = self._plan.scenario.evaluate
        scores = RoundScores(self._plan.scoring.metrics)
        self._strategy.round_state.next_round = round_ + 1
        if is_last or round_ % settings.every == 0:
            patience = settings.patience or math.inf
            may_be_last = is_last or self._best.evaluations_since + 1 >= patience
            goes_on = not may_be_last and round_ != self._pause
            if goes_on and not self.schedule.selection.is_adaptive:  # That one needs this round's history.
                self.schedule.prefetch(round_ + 1, arrays)
            if may_be_last:
                self._strategy.model_builder.statistics = {}
            self._evaluate(round_, arrays, scores, may_be_last)
            self._best.add(round_, scores.server)
            if not is_last and self._best.evaluations_since >= patience:
                self._recorder.stop_early(self._best)
                is_last = True
        elif round_ in self._scored_for_cuts:
            self._evaluate(round_, arrays, scores, may_be_last=False)
        if self._is_trial:
            return scores, is_last
        if is_last or (settings.devices_every and round_ % settings.devices_every == 0):
            self.scorer.add_details(arrays, scores, is_last)
        if (
            is_last
            and not self._plan.scoring.personal
            and self.models.depend_on_state(from_record(arrays), self._states)
        ):
            self._recorder.caveat(
                "The clients' models came to depend on their state, but the headline is still the global model's. "
                "Their own scores are in the split `own`."
            )
        return scores, is_last

    def _evaluate(self, round_: int, arrays: ArrayRecord, scores: RoundScores, may_be_last: bool) -> None:
        """Scores the round's models. A tuning trial scores only the validation data."""
        if self._is_trial:
            self.scorer.validate(round_, arrays, scores)
        else:
            self.scorer.evaluate(round_, arrays, scores, may_be_last)
        split, score = ("validation", scores.validation) if self._is_trial else ("test", scores.test)
        loss = score.values.get("loss") if score else None
        if loss is not None and not math.isfinite(loss):
            raise Diverged(round_, f"its {split} loss is NaN or infinite")
