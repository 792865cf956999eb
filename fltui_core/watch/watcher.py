"""Follows one run, and builds a frame of its current state or of any earlier moment."""

import math
import time
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from fltui_core.common.units import parse_duration
from fltui_core.store.reader import Row, Run
from fltui_core.watch import notices
from fltui_core.watch.frame import (
    HOT_C,
    MARKS,
    THROTTLING_FLAGS,
    DeviceConditions,
    DeviceView,
    Frame,
    MainCurves,
    Notice,
)
from fltui_core.watch.history import RunHistory
from fltui_core.watch.rounds import RECENT_ROUNDS, Round, typical_seconds
from fltui_core.watch.sensors import RecentSamples, newest_sample_time
from fltui_core.watch.stragglers import Stragglers
from fltui_core.watch.timeline import Lane, RoundTimeline, read_timeline, split_flags

if TYPE_CHECKING:
    from fltui_core.watch.conditions import ConditionReader

State = tuple[str, float | None, str | None]  # with its progress and detail

_UNCHANGING = DeviceConditions()
_IDLE_STATES = ("waiting", "done", "stopped")
_MARK_OF_STATUS = {"failed": "failed", "rejected": "failed", "dropped": "failed", "offline": "left", "late": "late"}


class RunWatcher:
    """Builds frames of one run. Only one thread may use it at a time.

    It caches data that cannot change, so the cost of a frame does not grow with the length of the run.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.rounds: Sequence[Round] = ()
        self._warnings: list[Notice] | None = None
        self._is_stale = True  # It stays set if starting over fails, so that the next frame tries again.

    @cached_property
    def history(self) -> RunHistory:
        """It is made on first use, so that creating a watcher reads nothing."""
        return RunHistory(self.run)

    def frame(self, position: float | None = None) -> Frame:
        """Returns the run's current state, or its state when `position` rounds had elapsed."""
        summary = self.run.summary()
        rows = self.run.query("SELECT device, device_type, state, progress, detail FROM devices ORDER BY rowid")
        started_over = self.history.refresh()
        self.rounds = self.history.rounds
        self._is_stale |= started_over
        if self._is_stale:
            self._start_over(rows)
        if position is None or not self.rounds:
            position = None
            rounds = self.rounds
            timeline = self._timeline_of(len(self.rounds))
            now = max(rounds[-1].time if rounds else 0.0, newest_sample_time(self.run) or 0.0)
            states = {row["device"]: _recorded_state(row, summary["status"]) for row in rows}
            number = min(len(rounds) + (summary["status"] == "running"), summary["rounds"])
        else:
            position = min(max(position, 0.0), len(self.rounds))
            number = max(1, math.ceil(position))
            rounds = self.rounds[: int(position)]
            timeline = self._timeline_of(number)
            moment = (position - number + 1) * self.rounds[number - 1].seconds
            now = self.rounds[number - 1].started_at + moment
            states = self._replayed_states(moment)
        self._samples.move_to(now)
        conditions = self.conditions.at(now) if self.conditions else {}
        devices = [self._view(name, states[name], timeline, conditions.get(name, _UNCHANGING)) for name in self.types]
        messages = [] if position is not None else list(notices.about_run(summary, number))
        if position is None and summary["status"] != "running":
            messages += self._score_warnings()
        messages += notices.about_devices(devices, timeline, self.stragglers, number)
        left = self._seconds_left(summary, now) if position is None and summary["status"] == "running" else None
        scenario = self.record.scenario
        curves = self._main_curves(len(rounds))
        return Frame(summary, scenario, position, number, rounds, curves, now, left, devices, timeline, messages)

    @property
    def asynchronous(self) -> bool:
        """Whether the algorithm is asynchronous: a round ends when a buffer of replies fills, and no device waits."""
        return self.record.asynchronous

    def _main_curves(self, rounds: int) -> MainCurves:
        history = self.history
        headline, loss, training_loss = (
            history.curve(series).until(rounds) for series in (history.headline, history.loss, history.training_loss)
        )
        return MainCurves(headline, loss, training_loss, history.scored_models(history.headline))

    def _score_warnings(self) -> list[Notice]:
        """Says if an ended run's score is missing, or no better than a trivial model's. It reads the store once."""
        if self._warnings is None:
            self._warnings = [Notice(len(self.rounds), "warning", caveat) for caveat in self.run.score_caveats()]
        return self._warnings

    def _start_over(self, devices: list[Row]) -> None:
        self.record = self.run.record()
        self.types: dict[str, str] = {row["device"]: row["device_type"] for row in devices}
        self._assignments = {
            row["device"]: row
            for row in self.run.query(  # With max(), SQLite takes `model` from the row that has the maximum.
                """SELECT device, count(*) AS clients, max(parameters) AS parameters, model
                FROM assignments GROUP BY device"""
            )
        }
        sensor_interval = parse_duration(self.record.scenario["sensors"]["interval"])
        self._samples = RecentSamples(self.run, self.types, sensor_interval)
        self.stragglers = Stragglers(self.run, sum(row["clients"] for row in self._assignments.values()))
        self.conditions = _condition_reader(self.run) if "conditions" in self.record.scenario else None
        self._timeline: RoundTimeline | None = None
        self._warnings = None
        self._lost: dict[str, str | None] | None = None
        self._observations: deque[tuple[float, int]] = deque(maxlen=2 * RECENT_ROUNDS)
        self._is_stale = False

    def _timeline_of(self, number: int) -> RoundTimeline | None:
        if number == 0:
            return None
        if not self._timeline or self._timeline.round != self.rounds[number - 1]:
            round_ = self.rounds[number - 1]
            at_start = self.conditions.at(round_.started_at) if self.conditions else {}
            absences = {name: conditions.absence for name, conditions in at_start.items()}
            self._timeline = read_timeline(self.run, round_, self.types, self.asynchronous, absences)
            self._lost = None
        return self._timeline

    def _replayed_states(self, moment: float) -> dict[str, State]:
        assert self._timeline
        if self._lost is None:
            self._lost = _read_lost(self.run, self._timeline.round.round)
        states: dict[str, State] = {}
        for name, lane in self._timeline.lanes.items():
            phase, progress = lane.phase_at(moment) or ("wait", None)
            if phase != "wait":
                states[name] = phase, progress, None
            else:
                states[name] = ("lost", None, self._lost[name]) if name in self._lost else ("waiting", None, None)
        return states

    def _view(
        self, name: str, state: State, timeline: RoundTimeline | None, conditions: DeviceConditions
    ) -> DeviceView:
        # A live simulation's workers are ahead of its clock, so a device that is at work has come back since.
        if conditions.absence and state[0] in _IDLE_STATES:
            state = conditions.absence, None, None
        assigned = self._assignments.get(name, {"model": "", "parameters": 0, "clients": 0})
        samples = self._samples.of(name)
        lane = timeline.lanes[name] if timeline else None
        marks = _marks(samples[-1] if samples else None, lane, bool(timeline and timeline.straggler == name))
        lane = timeline.latest.get(name) if timeline else None
        if lane and lane.model:  # The store has the number of parameters only of the planned model.
            assigned = assigned | {"model": lane.model, "parameters": 0}
        return DeviceView(
            name,
            self.types[name],
            *state,
            assigned["model"],
            assigned["parameters"],
            assigned["clients"],
            samples,
            lane,
            marks,
            conditions,
        )

    def _seconds_left(self, summary: Row, now: float) -> float | None:
        remaining = max(0, int(summary["rounds"]) - len(self.rounds))  # Stopping early lowers the planned rounds.
        if summary["timing"] == "modelled":
            return pace * remaining if (pace := self._observed_pace()) else None
        if not (pace := typical_seconds(self.rounds) or self.record.forecast_round_s):
            return None
        return max(0.0, pace * remaining - min(pace, now - (self.rounds[-1].time if self.rounds else 0.0)))

    def _observed_pace(self) -> float | None:
        """Returns the wall-clock seconds per round as timed here, because a simulation records only virtual time."""
        if not self._observations or self._observations[-1][1] != len(self.rounds):
            self._observations.append((time.monotonic(), len(self.rounds)))
        if len(self._observations) < 3:
            return None
        began, first = self._observations[1]  # [0] was mid-round.
        ended, last = self._observations[-1]
        return (ended - began) / (last - first)


def _condition_reader(run: Run) -> "ConditionReader | None":
    """Imports NumPy, which a run without conditions should not wait for."""
    from fltui_core.conditions.history import ConditionHistory
    from fltui_core.watch.conditions import ConditionReader

    history = ConditionHistory.of(run)
    return ConditionReader(run, history) if history else None


def _recorded_state(row: Row, status: str) -> State:
    if status == "running" or row["state"] == "lost":
        return row["state"], row["progress"], row["detail"]
    return "done" if status == "completed" else "stopped", None, None


def _read_lost(run: Run, round_: int) -> dict[str, str | None]:
    """Returns the devices that were lost by this round and had not come back, each with the reason.

    A device lost between tasks has no task row to show it, so it counts as lost from the round after its last task.
    """
    rows = run.query(
        """SELECT device, error FROM (
            SELECT device, max(round) AS lost_in, error FROM tasks JOIN assignments USING (client)
            WHERE status = 'lost' AND round <= ?1 GROUP BY device
        ) gone WHERE NOT EXISTS (
            SELECT 1 FROM assignments a CROSS JOIN tasks t USING (client)
            WHERE a.device = gone.device AND t.round_sent BETWEEN lost_in AND ?1 AND t.status != 'lost'
        ) UNION ALL SELECT device, detail FROM devices d WHERE state = 'lost' AND NOT EXISTS (
            SELECT 1 FROM assignments a CROSS JOIN tasks t USING (client) WHERE a.device = d.device AND t.round >= ?1
        )""",
        [round_],
    )
    return {row["device"]: row["error"] for row in rows}


def _marks(sample: Row | None, lane: Lane | None, slowest: bool) -> tuple[str, ...]:
    flags = set(split_flags(sample["flags"]) if sample else ()) | (lane.flags if lane else set())
    if flags & THROTTLING_FLAGS:
        flags.add("throttled")
    elif sample and (sample["temp_c"] or 0) >= HOT_C:
        flags.add("hot")
    if lane and lane.status in _MARK_OF_STATUS:
        flags.add(_MARK_OF_STATUS[lane.status])
    if slowest:
        flags.add("slowest")
    return tuple(mark for mark in MARKS if mark in flags)
