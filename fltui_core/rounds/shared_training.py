"""Completes a simulated run from another run's training, by putting the same tasks through its own virtual clock."""

import shutil
import time
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from itertools import count, groupby
from operator import itemgetter
from typing import Any

from fltui_core.data.stored import READING_FILE
from fltui_core.device.link import residuals
from fltui_core.engines.sim import SimEngine
from fltui_core.planning.plan import Plan, read_plan
from fltui_core.policies.faults import draw_faults
from fltui_core.remote.tasks import ClientTask, TaskOutcome
from fltui_core.rounds.context import RunContext
from fltui_core.rounds.round_scores import RoundScores
from fltui_core.store.checkpoints import Checkpoints
from fltui_core.store.reader import DATABASE, Row, Run
from fltui_core.store.states import STATES_FOLDER

_LEARNT_COLUMNS = ("accuracy", "loss", "train_loss", "weights_sha256")
_UNMEASURED = {"server_cpu_s": None, "server_memory_bytes": None}  # This run's server did none of the work.


def can_share(source: Run) -> bool:
    """Returns whether a run did all that its scenario asks and no more, without any accident."""
    if not (source.path / DATABASE).exists():
        return False
    summary = source.summary()
    if summary["status"] != "completed":
        return False
    done = summary["rounds_completed"]
    record = source.record()
    scenario = record.scenario
    may_end_early = "patience" in scenario["evaluate"] or record.may_go_on
    is_whole = done == scenario["rounds"] or (done < scenario["rounds"] and may_end_early)
    has_failures = source.query("SELECT 1 FROM tasks WHERE status NOT IN ('ok', 'dropped') LIMIT 1")
    if record.unplanned_work:  # Only the real assignments can be priced on other devices.
        return False
    checkpoint = Checkpoints(source.path).latest_whole(done)
    return is_whole and not has_failures and checkpoint is not None and checkpoint.round == done


class _RecordedWorkers:
    """Takes the place of the simulation's workers, and answers each task as the other run's worker did."""

    def __init__(self) -> None:
        self.rows: dict[int, Row] = {}  # by task id

    def submit(self, task: ClientTask) -> Future[TaskOutcome]:
        row = self.rows.pop(task.id)
        future = Future[TaskOutcome]()
        metrics = {} if row["train_loss"] is None else {"train_loss": row["train_loss"], "num-examples": task.samples}
        done = {column: row[column] for column in ("work", "steps", "bytes_up")}
        future.set_result(TaskOutcome(task, metrics=metrics, **done))
        return future

    def close(self) -> None:
        pass


class _Replay:
    """Puts the trainings that another run recorded through this run's virtual clock."""

    def __init__(self, context: RunContext) -> None:
        self._plan = context.plan
        self._workers = _RecordedWorkers()
        self._ids = count()
        self.engine = SimEngine(context.plan, self._workers, context.recorder, context.stop)

    def train(self, round_: int, rows: Iterable[Row]) -> list[TaskOutcome]:
        """Returns a round's outcomes in the order of their clients. `rows` must be sorted by attempt."""
        outcomes: list[TaskOutcome] = []
        for _, group in groupby(rows, itemgetter("attempt")):
            sent = list(group)
            for row in sent:
                self._submit(round_, row)
            outcomes += filter(None, (self.engine.next_completion() for _ in sent))
        return sorted(outcomes, key=lambda outcome: (outcome.task.client, outcome.task.id))

    def _submit(self, round_: int, row: Row) -> None:
        scenario = self._plan.scenario
        client = self._plan.clients[row["client"]]
        task = ClientTask(next(self._ids), client.client, round_, row["attempt"], 0, {}, dict, client.samples)
        task.cost = self._plan.cost_of(client.client)
        task.is_foreseeable = False
        task.drop_at, task.slowdown = draw_faults(scenario.faults, scenario.seed, round_, task.client, task.attempt)
        self._workers.rows[task.id] = row
        self.engine.submit(task)


def share_training(context: RunContext, source: Run) -> None:
    """Writes the whole run. Its rows are committed together and last, so an interrupted run has none."""
    began = time.monotonic()
    store = context.store
    record = source.record()
    context.recorder.announce_start()
    context.recorder.event("info", f"It shares the training of {source.id}, and has its own times and joules.")
    tables, clocks = _retimed(context, source)
    _copy_files(source, context.run, clocks)
    for event in source.query("SELECT * FROM events WHERE round > 0 AND device IS NULL AND level != 'error'"):
        if not event["message"].startswith("Resumed "):
            store.add_event(event["round"], event["level"], event["message"], None, event["detail"])
    store.set_meta(startup_s=time.monotonic() - began, inputs=record.inputs, rounds=record.rounds)
    store.set_meta(warnings=_warnings(context.plan, source), out_of_patience=record.out_of_patience)
    store.insert(tables | {name: source.query(f"SELECT * FROM {name}") for name in ("scores", "metrics", "confusion")})


def _warnings(plan: Plan, source: Run) -> list[str]:
    """Returns the warnings of this run's own plan, and those that arose while the source trained."""
    planned = read_plan(source).warnings
    from_training = [warning for warning in source.record().warnings if warning not in planned]
    return list(dict.fromkeys([*plan.warnings, *from_training]))


def _retimed(context: RunContext, source: Run) -> tuple[dict[str, list[Row]], dict[int, Any]]:
    """Returns the rows of the tables `rounds` and `tasks`, and the state of the clock after each round."""
    plan = context.plan
    recorder = context.recorder
    replay = _Replay(context)
    engine = replay.engine
    tables: dict[str, list[Row]] = {"rounds": [], "tasks": []}
    clocks = {}
    processor = next(filter(None, (device["processor"] for device in source.devices())), None)
    last_round = None if source.record().may_go_on else source.summary()["rounds_completed"]
    for learnt in source.query("SELECT * FROM rounds ORDER BY round"):
        recorder.round = learnt["round"]
        started_at = engine.now()
        rows = source.query("SELECT * FROM tasks WHERE round = ? ORDER BY attempt, client", [recorder.round])
        outcomes = replay.train(recorder.round, rows)
        gathered_at = engine.now()
        merged = [outcome for outcome in outcomes if outcome.status == "ok"]
        for outcome in merged:
            client = outcome.task.client
            recorder.device(plan.clients[client].device, client=client, processor=processor)
        engine.spend(plan.merge_s(sum(outcome.bytes_up for outcome in merged), plan.server_training_s))
        merged_at = engine.now()
        if recorder.round % plan.scenario.evaluate.every == 0 or recorder.round == last_round:
            engine.spend(plan.evaluate_s)
        times: Row = {"started_at": started_at, "ended_at": engine.now(), "aggregate_s": merged_at - gathered_at}
        times["evaluate_s"] = None if learnt["evaluate_s"] is None else engine.now() - merged_at
        energy_j = engine.modelled_energy_j(started_at, engine.now())
        record = recorder.close_round(times, outcomes, RoundScores(()), engine.now(), energy_j)
        tables["rounds"].append(record.round | {column: learnt[column] for column in _LEARNT_COLUMNS} | _UNMEASURED)
        tables["tasks"] += record.details["tasks"]
        clocks[recorder.round] = engine.save()
    return tables, clocks


def _copy_files(source: Run, run: Run, clocks: dict[int, Any]) -> None:
    """Copies the models, states and checkpoints, so that this run can be exported and extended without the other."""
    for folder in (STATES_FOLDER, residuals.FOLDER, "models"):
        if (source.path / folder).exists():
            shutil.copytree(source.path / folder, run.path / folder, dirs_exist_ok=True)
    if (source.path / READING_FILE).exists():
        shutil.copy(source.path / READING_FILE, run.path)
    theirs = Checkpoints(source.path)
    ours = Checkpoints(run.path)
    ours.keep_frozen(theirs.frozen.arrays)
    for checkpoint in theirs.whole(len(clocks)):
        ours.write(replace(checkpoint, engine=clocks[checkpoint.round]))
