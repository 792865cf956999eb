"""Turns what happens in a run into rows of its store and lines of its log."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import psutil

from fltui_core.common.words import counted
from fltui_core.device.scoring.metrics import METRICS
from fltui_core.evaluation.scores import Score, finite_or_none
from fltui_core.planning.plan import Plan
from fltui_core.remote.tasks import TaskOutcome
from fltui_core.rounds.logged_names import LoggedNames
from fltui_core.rounds.presence_recorder import PresenceRecorder
from fltui_core.rounds.round_scores import RoundScores
from fltui_core.rounds.sensor_readings import SensorReadings
from fltui_core.store.best_round import BestRound
from fltui_core.store.folder import log
from fltui_core.store.reader import Row, Run
from fltui_core.store.writer import Store

_IN_OTHER_TABLES = ("num-examples", "train_loss")
_FLAG_SENTENCES = {
    "behind-pace": "cannot keep its type's pace on this machine, so its times are too long",
    "under-voltage": "reports under-voltage: check its power supply",
    "frequency-capped": "has its clock capped",
    "throttled": "is throttled",
    "temperature-limit": "is at its temperature limit",
}


class RoundRecord(NamedTuple):
    """One round's rows, ready to be committed."""

    round: Row
    details: dict[str, list[Row]]  # by table
    score: float | None  # the value of the headline metric


class Recorder:
    def __init__(self, run: Run, store: Store, plan: Plan) -> None:
        self.round = 0
        record = run.record()
        self._store = store
        self._plan = plan
        self._segment = record.resumes
        self._caveats = record.warnings
        logged = [name for split, name in run.series_names() if split == "train" and name not in _IN_OTHER_TABLES]
        self._names = LoggedNames(logged, self.caveat)
        self._readings = SensorReadings(plan.scenario.sensors.interval)
        self._flagged: set[tuple[str, str]] = set()
        self._presence = PresenceRecorder(run, store, plan.presence) if plan.presence else None
        self._has_unplanned_work = record.unplanned_work
        self._sizes = record.sizes
        self._cpu_s = time.process_time()

    def device(self, name: str, **columns: Any) -> None:
        self._store.update_device(name, **columns)

    def sample(self, name: str, time: float, reading: dict[str, Any]) -> None:
        self._readings.add(name, time, reading)
        self._store.add_sample({"device": name, "time": time} | reading)
        if self._presence:  # A round on real boards can be long, and the dashboard is watching.
            self._presence.store_until(time)

    def offline(self, name: str, time: float, is_offline: bool) -> None:
        """Notes that a board has left or come back, so that its meter's joules count only while it is online."""
        self._readings.set_offline(name, time, is_offline)

    def lost(self, name: str, time: float, is_lost: bool) -> None:
        """Notes that fltui lost touch with a device at this time on the run's clock, or that it is back."""
        self._store.add_row("losses", {"device": name, "time": time, "is_lost": is_lost})

    def event(self, level: str, message: str, device: str | None = None, detail: str | None = None) -> None:
        self._store.add_event(self.round, level, message, device, detail)
        log(f"{level}: {message}" + (f"\n{detail}" if detail else ""))

    def caveat(self, message: str) -> None:
        """Warns now, and keeps the warning beside the run's results."""
        if message not in self._caveats:
            self.event("warning", message)
            self._caveats = [*self._caveats, message]
            self._store.set_meta(warnings=self._caveats)

    def note_unplanned_work(self) -> None:
        """Records that the plan's costs do not describe every round, so that they cannot time it on other devices."""
        if not self._has_unplanned_work:
            self._has_unplanned_work = True
            self._store.set_meta(unplanned_work=True)

    def note_sizes(self, by_client: Iterable[float]) -> None:
        """Records how many clients have each size now, where an algorithm may change them."""
        sizes: list[tuple[Any, int]] = sorted(Counter(by_client).items(), reverse=True)
        if sizes != self._sizes:
            self._sizes = sizes
            self._store.set_meta(sizes=sizes)

    def stop_early(self, best: BestRound) -> None:
        """Makes the current round the run's last, even if the run is resumed later."""
        self._store.set_meta(rounds=self.round, out_of_patience=True)
        waited = f"{best.evaluations_since} evaluations" if best.evaluations_since > 1 else "1 evaluation"
        message = f"Stopping early: validation {best.metric.label} was best in round {best.round}, {waited} ago."
        self.event("info", message)

    def end_for_want_of_devices(self, reason: str) -> None:
        """Makes the current round the run's last, since no round can close any more."""
        self._store.set_meta(rounds=self.round, nobody_left=reason)
        self.caveat(f"The run ended early, in round {self.round}: {reason}.")

    def announce_start(self) -> None:
        beginning = f"Resumed after round {self.round}" if self._segment else "Started"
        clients = counted(len(self._plan.clients), "clients")
        self.event("info", f"{beginning}: {clients} on {self._plan.scenario.engine}.")

    def started(self, startup_s: float) -> None:
        self._store.set_meta(startup_s=startup_s)
        self._cpu_s = time.process_time()

    def data_sizes(self, by_client: Mapping[int, int]) -> None:
        self._store.set_data_sizes(by_client)

    def close_round(
        self,
        row: Row,
        outcomes: Sequence[TaskOutcome],
        scores: RoundScores,
        still_needed_from: float,
        modelled_energy_j: float | None,
        still_training: Collection[int] = (),
    ) -> RoundRecord:
        """Returns the round's rows, given its times in `row`, and the clients whose tasks go on into the next round.

        It discards sensor samples from before `still_needed_from`.
        """
        others = scores.tasks
        test = scores.test or Score()
        span = (row["started_at"], row["ended_at"])
        summaries = {name: self._readings.summary(name, *span) for name in self._plan.devices}
        device_rounds: list[Row] = [
            {"device": name, "round": self.round} | summary for name, summary in summaries.items() if summary
        ]
        energies = [device["energy_j"] for device in device_rounds if device["energy_j"] is not None]
        tasks = [self._task_row(outcome) for outcome in outcomes]
        merged = [outcome for outcome in outcomes if outcome.status == "ok"]
        reported = [outcome for outcome in merged if "train_loss" in outcome.metrics]
        losses = [outcome.metrics["train_loss"] for outcome in reported]
        examples = [outcome.metrics["num-examples"] or 1 for outcome in reported]
        cpu_s = self._cpu_s
        self._cpu_s = time.process_time()
        row = row | {
            "round": self.round,
            "segment": self._segment,
            "accuracy": test.values.get("accuracy"),
            "loss": test.values.get("loss"),
            "train_loss": fmean(losses, examples) if losses else None,
            "clients_ok": len(merged),
            "clients_failed": len(outcomes) - len(merged),
            "bytes_down": sum(outcome.bytes_down for outcome in (*outcomes, *others)),
            "bytes_up": sum(outcome.bytes_up for outcome in (*outcomes, *others)),
            "energy_j": sum(energies) if len(energies) == len(summaries) else modelled_energy_j,
            "server_cpu_s": self._cpu_s - cpu_s,
            "server_memory_bytes": psutil.Process().memory_info().rss,
        }
        row["evaluate_j"] = self._scoring_energy_j(row, others, still_training)
        flags = [(self._plan.clients[task["client"]].device, task["flags"]) for task in tasks]
        self._announce(flags + [(device["device"], device["flags"]) for device in device_rounds])
        self._readings.forget_before(still_needed_from)
        if self._presence:
            self._presence.close_round(row["ended_at"])
        details = {"tasks": tasks, "device_rounds": device_rounds, "scores": self._accuracy_rows(scores)}
        details["metrics"] = self._metric_rows(scores, merged)
        details["confusion"] = [cell | {"round": self.round} for cell in scores.confusion]
        scoring = self._plan.scoring
        return RoundRecord(row, details, scores.server.get((scoring.split, scoring.headline.name)))

    def _accuracy_rows(self, scores: RoundScores) -> list[Row]:
        if METRICS["accuracy"] not in scores.metrics:
            return []
        return [
            {"round": self.round, "client": each.client, "accuracy": each.accuracy, "own_accuracy": each.own_accuracy}
            for each in scores.clients
        ]

    def _scoring_energy_j(
        self, row: Row, scoring_tasks: Sequence[TaskOutcome], still_training: Collection[int]
    ) -> float | None:
        """Returns the joules that the devices spent on the round's scoring, or on waiting for it.

        Training that goes on meanwhile, as in an asynchronous run, is needed anyway and so is no cost of scoring.
        """
        if row["evaluate_s"] is None or row["energy_j"] is None:
            return None
        start = row["ended_at"] - row["evaluate_s"]
        end = row["ended_at"]
        if self._plan.timing == "modelled":
            during = [done for done in scoring_tasks if done.task.sent_at >= start - 1e-9]
            return (self._plan.idle_j(start, end) or 0.0) + sum(map(self._above_idle_j, during))
        training = {self._plan.clients[client].device for client in still_training}
        return sum(self._readings.energy_j(name, start, end) or 0.0 for name in self._plan.devices.keys() - training)

    def _above_idle_j(self, outcome: TaskOutcome) -> float:
        if outcome.modelled_energy_j is None:
            return 0.0
        busy_s = sum(filter(None, (outcome.download_s, outcome.train_s, outcome.upload_s)))
        return outcome.modelled_energy_j - busy_s * (self._plan.device_of(outcome.task.client).profile.idle_w or 0.0)

    def _metric_rows(self, scores: RoundScores, merged: Sequence[TaskOutcome]) -> list[Row]:
        rows = list(scores.scored_rows())
        scored = {row[:3]: row[3] for row in rows}
        trained = [(outcome.task.client, "train", outcome.metrics) for outcome in merged]
        for client, split, values in [*trained, *scores.logged]:
            for name, value in values.items():
                is_score = (client, split, name) in scored
                if name in _IN_OTHER_TABLES or (is_score and scored[client, split, name] == value):
                    continue
                # An app may give a score's name to a value that is not that score, such as a percentage.
                stored = self._names.admit(f"reported/{name}" if is_score else name)
                if stored is not None:
                    rows.append((client, split, stored, finite_or_none(float(value))))
        columns = ("round", "client", "split", "name", "value")
        return [dict(zip(columns, (self.round, *row), strict=True)) for row in rows]

    def commit(self, record: RoundRecord, weights_sha256: str) -> None:
        """Writes a round's rows to the store, and logs the round. Any thread may call it."""
        row = record.round | {"weights_sha256": weights_sha256}
        self._store.insert({"rounds": [row], **record.details})
        merged = f"round {row['round']}: {row['clients_ok']} of {len(record.details['tasks'])} clients merged"
        log(", ".join(filter(None, [merged, self._plan.scoring.describe(record.score)])))

    def _task_row(self, outcome: TaskOutcome) -> Row:
        task = outcome.task
        energy_j = outcome.modelled_energy_j
        ended_at = None
        if outcome.upload_at is not None and outcome.upload_s is not None:
            ended_at = outcome.upload_at + outcome.upload_s
        elif outcome.status == "offline" and outcome.started_at is not None:
            ended_at = outcome.started_at + (outcome.download_s or 0.0) + (outcome.train_s or 0.0)
        if energy_j is None and outcome.started_at is not None and ended_at is not None:
            energy_j = self._readings.energy_j(self._plan.clients[task.client].device, outcome.started_at, ended_at)
        copied = ("status", "error", "started_at", "queue_s", "download_s", "train_s", "upload_at", "upload_s", "work")
        return (
            {"round": self.round, "client": task.client, "attempt": task.attempt, "round_sent": task.round}
            | {"kind": "train", "model": task.model, "energy_j": energy_j}
            | {"train_loss": outcome.metrics.get("train_loss")}
            | {column: getattr(outcome, column) for column in (*copied, "steps", "bytes_down", "bytes_up", "battery")}
            | {"profile_train_s": task.cost and task.cost.train_s_for(outcome.steps)}
            | {sensor: outcome.usage.get(sensor) for sensor in ("cpu_pct", "gpu_pct", "mem_pct", "flags")}
        )

    def _announce(self, flags_by_device: list[tuple[str, str | None]]) -> None:
        """Warns about each flag the first time that a device raises it."""
        raised = {(device, flag) for device, flags in flags_by_device for flag in (flags or "").split(",") if flag}
        for device, flag in sorted(raised - self._flagged):
            self.event("warning", f"{device} {_FLAG_SENTENCES[flag]}.", device)
        self._flagged |= raised
