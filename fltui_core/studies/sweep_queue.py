"""Decides when a sweep's next run may start, and whose training it can share."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from fltui_core.common.errors import InputError
from fltui_core.engines.sim_workers import usable_cores, uses_gpu, worker_count
from fltui_core.launch.runs import installed_versions
from fltui_core.launch.stopping import SweepStopped, stop_all
from fltui_core.planning.forecast import forecast
from fltui_core.planning.plan import Plan
from fltui_core.rounds.shared_training import can_share
from fltui_core.store.folder import log
from fltui_core.store.manifest import SweepEntry
from fltui_core.store.reader import Run
from fltui_core.store.record import RunRecord
from fltui_core.store.sweeps import Sweep
from fltui_core.studies.sharing import training_key

_POLL_S = 0.01
_MEMORY_SHARE = 0.5  # Runs that go side by side may have this share, as a forecast is the least that a run needs.


@dataclass(frozen=True)
class _Needs:
    cores: int
    memory: float
    training: str | None
    is_simulated: bool


class SweepQueue:
    """Runs start in order. Simulations go side by side where the cores and the memory allow, and other runs alone."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._memory = _MEMORY_SHARE * psutil.virtual_memory().available
        self._running: dict[int, tuple[Run, _Needs]] = {}  # by the run's number in the sweep
        self._trained: dict[str, list[Run]] = {}  # by training key
        self._withdrawn: set[str | None] = set()  # keys of trainings that turned out to depend on the hardware
        self._next = _Needs(0, 0, None, True)  # those of the run whose turn it is
        for run in sweep.runs(with_trials=True):
            with suppress(InputError):  # A damaged run has no training to share.
                self._offer(run)

    def await_planning(self, is_simulated: bool) -> None:
        """Waits until planning would disturb no run whose times are real."""
        while self._going() and not (is_simulated and all(needs.is_simulated for needs in self._going())):
            self.pause()
        if self._sweep.stop_requested():
            raise SweepStopped

    def await_end_of(self, numbers: Sequence[int]) -> None:
        """Waits until none of the runs with these numbers is going."""
        while self._going() and self._running.keys() & numbers:
            self.pause()

    def await_turn(self, entry: SweepEntry, plan: Plan, is_new: bool) -> Run | None:
        """Waits until the plan's run can start. Returns the run whose training it can share, if there is one."""
        training = _with_scoring(training_key(plan), entry)
        wanted = training if is_new else None
        while wanted and self._is_being_trained(wanted):
            self.pause()
        source = self._source(wanted)
        self._next = _needs_of(plan, training, shares=source is not None)
        while not self._has_room_for(self._next):
            self.pause()
        if self._sweep.stop_requested():
            raise SweepStopped
        return source

    def _is_being_trained(self, training: str) -> bool:
        """Returns whether a run with this key does well to wait, because it may soon share one that is going."""
        is_going = any(needs.training == training for needs in self._going())
        return is_going and training not in self._withdrawn and not self._source(training)

    def started(self, number: int, run: Run) -> None:
        self._running[number] = run, self._next

    def finish(self) -> None:
        """Waits for the runs that are going, and stops them if the sweep is asked to stop."""
        while self._going():
            if self._sweep.stop_requested():
                stop_all([run for run, _ in self._running.values()])
            time.sleep(_POLL_S)

    def _has_room_for(self, newcomer: _Needs) -> bool:
        going = self._going()
        if not going:
            return True
        cores = newcomer.cores + sum(needs.cores for needs in going)
        memory = newcomer.memory + sum(needs.memory for needs in going)
        return cores <= usable_cores() and memory <= self._memory

    def pause(self) -> None:
        """Waits for an instant, unless the sweep is asked to stop."""
        if self._sweep.stop_requested():
            raise SweepStopped
        time.sleep(_POLL_S)

    def _going(self) -> list[_Needs]:
        for number, (run, needs) in list(self._running.items()):
            if not run.is_alive():
                del self._running[number]
                with suppress(InputError):  # The user may have deleted it.
                    log(f"run {number}: {run.id} {run.summary()['status']}")
                    self._offer(run)
                    if not run.record().training:
                        self._withdrawn.add(needs.training)
        return [needs for _, needs in self._running.values()]

    def _offer(self, run: Run) -> None:
        record = run.record()
        training = _with_scoring(record.training, record)
        if training and record.versions == installed_versions():
            self._trained.setdefault(training, []).append(run)

    def _source(self, training: str | None) -> Run | None:
        candidates = self._trained.get(training or "", [])
        while candidates and not _can_share(candidates[0]):
            del candidates[0]
        return candidates[0] if candidates else None


def _with_scoring(training: str | None, run: SweepEntry | RunRecord) -> str | None:
    """Extends a training's key, since its scores are shared too. A trial has no test scores, and some at its cuts."""
    return f"{training} trial {list(run.cuts)}" if training and run.is_trial else training


def _can_share(source: Run) -> bool:
    try:
        return can_share(source)
    except InputError:
        return False


def _needs_of(plan: Plan, training: str | None, shares: bool) -> _Needs:
    is_simulated = plan.scenario.engine == "sim"
    if shares:
        return _Needs(1, 0, training, is_simulated)
    # An app may write files of its own, and a GPU's memory is not forecast.
    is_alone = not is_simulated or plan.app or uses_gpu(plan)
    cores = usable_cores() if is_alone else worker_count(plan) * (plan.scenario.train.threads or 1)
    return _Needs(cores, forecast(plan).memory_bytes, training, is_simulated)
