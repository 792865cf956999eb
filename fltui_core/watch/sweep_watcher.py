"""Follows a sweep: how far it is, how long it has left, and each experiment's results so far."""

import time
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean, stdev

from fltui_core.store.manifest import SweepEntry
from fltui_core.store.reader import Row
from fltui_core.store.scoring import Scoring
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.run_list import RunList, RunListEntry, swept
from fltui_core.watch.trials import rounds_of_trials, trial_has_ended

_FRESH_S = 1.0


@dataclass(frozen=True)
class SweepResult:
    """The runs of a sweep that differ only in their seed."""

    name: str
    runs: tuple[RunListEntry, ...]
    values: Row  # the swept ones, without the seed

    @property
    def completed(self) -> list[RunListEntry]:
        return [run for run in self.runs if run.status == "completed"]

    @property
    def current(self) -> RunListEntry:
        """The run that says most about its state: one that is running, or has gone wrong, or has not started."""
        order = ("running", "failed", "unreadable", "interrupted", "stopped", "queued", "completed")
        return min(self.runs, key=lambda run: order.index(run.status))

    @property
    def scoring(self) -> Scoring | None:
        return next((run.scoring for run in self.runs if run.scoring), None)

    @property
    def score(self) -> float | None:
        """The mean over the completed runs. An unfinished run's score would pull it down."""
        return fmean(self._scores) if self._scores else None

    @property
    def score_std(self) -> float | None:
        return stdev(self._scores) if len(self._scores) > 1 else None

    @property
    def time_s(self) -> float | None:
        return fmean(run.time_s or 0 for run in self.completed) if self.completed else None

    @property
    def _scores(self) -> list[float]:
        scores = [run.score for run in self.completed if run.score is not None]
        return scores if len(scores) == len(self.completed) else []


@dataclass(frozen=True)
class SweepFrame:
    name: str
    status: str
    runs: tuple[int, int]  # completed, and in all
    trials: tuple[int, int]  # ended, and in all
    share: float  # of all the rounds
    seconds_left: float | None  # in wall-clock time
    results: tuple[SweepResult, ...]
    run_ids: tuple[str, ...]  # of those that have started
    running: tuple[str, ...]

    @property
    def ended(self) -> list[tuple[str, str]]:
        """The id and status of each run that has started and is not running, without the trials."""
        runs = (run for result in self.results for run in result.runs)
        return [(run.id, run.status) for run in runs if run.target and run.status != "running"]

    def run_after(self, open_id: str | None) -> str | None:
        """Returns the id of the run to show next: one in progress, or at first the last one. None means to stay."""
        if open_id in self.running:
            return None
        return self.running[0] if self.running else self.run_ids[-1] if self.run_ids and not open_id else None


class SweepWatcher:
    """Builds frames of one sweep, at most one a second. Only one thread may use it at a time."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self._run_list = RunList()
        self._last: tuple[float, SweepFrame] | None = None

    def frame(self) -> SweepFrame:
        if not self._last or time.monotonic() - self._last[0] > _FRESH_S:
            self._last = time.monotonic(), self._read()
        return self._last[1]

    def _read(self) -> SweepFrame:
        alive = self.sweep.is_alive()
        manifest = self.sweep.manifest()
        whole, *runs = self._run_list.of_sweep(self.sweep, alive, manifest)
        points = list(zip(manifest.entries, runs, strict=True))
        groups: dict[str, list[RunListEntry]] = {}
        values_of: dict[str, Row] = {}
        trials = []
        for point, run in points:
            if point.is_trial:
                trials.append(trial_has_ended(point, run))
            else:
                values = {key: value for key, value in point.values.items() if key != "seed"}
                name = swept(values)
                values_of[name] = values
                groups.setdefault(name, []).append(run)
        done = sum(run.done for run in runs)
        _, left = rounds_of_trials(manifest, runs)
        left += sum(_rounds_left(point, run) for point, run in points if not point.is_trial)
        return SweepFrame(
            whole.name,
            whole.status,
            (whole.done, whole.planned),
            (sum(trials), len(trials)),
            done / ((done + left) or 1),
            _seconds_for(left, runs, manifest.started_at) if alive else None,
            tuple(SweepResult(name or whole.name, tuple(alike), values_of[name]) for name, alike in groups.items()),
            tuple(run.id for run in runs if run.target),
            tuple(run.id for run in runs if run.status == "running"),
        )


def _rounds_left(point: SweepEntry, run: RunListEntry) -> int:
    planned = run.planned or point.scenario.get("rounds", 0)
    return 0 if run.status in ("completed", "failed") else max(0, int(planned) - run.done)


def _seconds_for(rounds: int, runs: list[RunListEntry], began: float | None) -> float | None:
    """Uses the pace of the runs that this sweep's process started. Runs that it found finished took it no time."""
    if began is None:
        return None
    own = [run for run in runs if run.created_at and datetime.fromisoformat(run.created_at).timestamp() >= int(began)]
    done = sum(run.done for run in own)
    return round(rounds * (time.time() - began) / done) if done else None
