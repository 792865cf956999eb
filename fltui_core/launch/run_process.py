"""Implements the process that carries out one run.

It inherits the run's lock, and reads the devices' login details from stdin, because those must never be stored.
"""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy.ma  # noqa: F401  # NumPy would load it in round 1, and Python 3.11's parser can fail in two threads.
import torch

from fltui_core.algorithms import flower_internals
from fltui_core.common.errors import FltuiError
from fltui_core.common.user_errors import user_traceback
from fltui_core.device import user_code
from fltui_core.device.board.allocator import reuse_freed_memory
from fltui_core.device.board.processor import finds_gpu, use_kernels, why_no_gpu
from fltui_core.device.link.wire import Arrays
from fltui_core.device.mistakes import FAILURES, describe, skip_breakpoints
from fltui_core.engines.base import Engine, Stopped
from fltui_core.engines.fleet import FleetEngine
from fltui_core.engines.sim import SimEngine
from fltui_core.engines.sim_workers import SimWorkers, start_workers, usable_cores
from fltui_core.flower.superlink.engine import SuperLinkEngine
from fltui_core.inventory.devices import Device
from fltui_core.launch.programs import program_for
from fltui_core.launch.scenario_reads import watched
from fltui_core.launch.stopping import GRACE_S, end_children
from fltui_core.planning.plan import Plan, read_plan
from fltui_core.remote.access import Access
from fltui_core.remote.spool import Spool
from fltui_core.rounds.context import RunContext
from fltui_core.rounds.recorder import Recorder
from fltui_core.rounds.shared_training import can_share, share_training
from fltui_core.scenario.references import is_code
from fltui_core.store import undo
from fltui_core.store.folder import FULL_DISK_ADVICE, log
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import has_diverged
from fltui_core.store.writer import Store

FLUSH_INTERVAL_S = 0.25
_CHILDREN_S = 3.0  # how long a stopped run's workers have to end by themselves


class RunProcess:
    FORKS_WORKERS = True

    def __init__(self, run: Run, credentials: dict[str, Any]) -> None:
        self._run = run
        self._credentials = credentials
        self._plan: Plan = read_plan(run)
        self._record = run.record()
        self._source = _source_of_training(run)
        has_workers = self.FORKS_WORKERS and self._plan.scenario.engine == "sim" and not self._source
        links = start_workers(self._plan) if has_workers else []
        self._store = Store(run.path)
        self._recorder = Recorder(run, self._store, self._plan)
        self._spool = Spool(run.path / "spool")
        # Connect now, because a worker exits after half a minute of silence and loading data can take longer.
        self._workers = SimWorkers(self._plan, links, self._spool, self._recorder) if links else None
        self._files_at_start = set(run.path.glob("*/*.npz"))
        self._stop = threading.Event()
        self._done = threading.Event()

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stop.set())
        self.carry_out()
        if self._stop.is_set():
            end_children(_CHILDREN_S)

    def carry_out(self) -> None:
        """Executes the run, and records how it ended."""
        watcher = threading.Thread(target=self._flush_and_watch, daemon=True)
        watcher.start()
        ending: tuple[str, str, str | None, str | None]
        try:
            self._execute()
        except Stopped as stop:
            ending = ("stopped", "warning" if stop.args else "info", str(stop) or None, None)
        except FltuiError as error:
            ending = ("failed", "error", str(error), None)
        except FAILURES as error:
            ending = ("failed", "error", _explain(error), traceback.format_exc())
        else:
            ending = ("completed", "info", None, None)
        self._done.set()
        watcher.join()
        self._finish(*ending)

    def _execute(self) -> None:
        torch.set_num_threads(min(usable_cores(), torch.get_num_threads()))
        flower_internals.claim_identity()
        if kernels := self._plan.kernels:
            self._store.set_meta(kernels=use_kernels(kernels))
        if self._workers and self._plan.scenario.train.device == "auto" and finds_gpu() and why_no_gpu():
            self._recorder.event("warning", f"The simulation trains on the CPU: {why_no_gpu()}.")
        self._clear_scratch()
        plan = self._plan
        if self._record.training and is_code(self._record.algorithm):
            plan = replace(plan, scenario=watched(plan.scenario, lambda: self._store.set_meta(training=None)))
        context = RunContext(self._run, plan, self._store, self._recorder, self._stop, self._create_engine)
        if self._source:
            share_training(context, self._source)
            return
        if self._record.training_from and not self._run.summary()["rounds_completed"]:
            self._store.set_meta(training_from=None)
        program_for(self._record.scenario).run(context)

    def _create_engine(self, shard_of: Callable[[int], Arrays], sim_engine: type[SimEngine]) -> Engine:
        plan = self._plan
        recorder = self._recorder
        spool = self._spool
        if self._workers:
            self._workers.serve(shard_of)
            return sim_engine(plan, self._workers, recorder, self._stop)
        devices = [Device.model_validate(device) for device in self._credentials["devices"]]
        access = Access.loads(self._credentials["access"])
        wait = self._credentials["wait"]
        engine = SuperLinkEngine if plan.scenario.engine == "superlink" else FleetEngine
        return engine(self._run.id, plan, devices, access, shard_of, spool, recorder, self._stop, wait)

    def _flush_and_watch(self) -> None:
        stopping_s = 0.0
        while not self._done.wait(FLUSH_INTERVAL_S):
            if self._stop.is_set():
                stopping_s += FLUSH_INTERVAL_S
            if stopping_s > GRACE_S:  # The user's code may never return. The last finished round is safely stored.
                reason = f"It had not stopped after {GRACE_S:.0f} s, so it was ended in the middle of its work."
                self._finish("stopped", "warning", reason, None)
                end_children(0)
                _exit()
            if self._run.stop_requested() or not self._run.path.exists():
                self._stop.set()
            with contextlib.suppress(sqlite3.Error):  # The round's commit meets the same error, and ends the run.
                self._store.flush()

    def _finish(self, status: str, level: str, error: str | None, detail: str | None) -> None:
        self._clear_scratch()
        if error:
            self._recorder.event(level, error, None, detail)
        log(status)
        try:
            is_undone = undo.can_undo(self._run) and not self._is_result(status, error)
            if is_undone:
                self._recorder.event("warning", undo.UNDONE)
            self._store.flush()
            for device in self._run.devices():
                if device["state"] != "lost":
                    self._store.update_device(device["device"], state="done", detail=None, progress=None)
            self._store.flush()
            self._store.set_meta(status=status, error=error, pid=None)
            self._store.close()
            if is_undone:
                self._undo_resume()
            else:
                undo.give_up_undo(self._run)
        except sqlite3.Error as failure:
            log(f"error: the run's end could not be recorded: {failure}")

    def _is_result(self, status: str, error: str | None) -> bool:
        """Returns whether an ending is to be kept even if this resume finished no round.

        Diverging is the result of an unfinished run, but it must not cost a completed run its final model.
        """
        if has_diverged({"status": status, "error": error}):
            return not undo.was_completed(self._run)
        return status == "completed"

    def _undo_resume(self) -> None:
        if undo.can_undo(self._run):  # If the run is being ended by force, a round may just have finished.
            undo.undo_resume(self._run)
            for path in set(self._run.path.glob("*/*.npz")) - self._files_at_start:
                path.unlink(missing_ok=True)

    def _clear_scratch(self) -> None:
        shutil.rmtree(self._run.path / "spool", ignore_errors=True)
        for draft in self._run.path.glob("*/*.draft"):
            draft.unlink(missing_ok=True)


def _source_of_training(run: Run) -> Run | None:
    """Returns the run whose training this one is to share. If that has gone or changed, this one trains for itself."""
    record = run.record()
    is_extended = record.rounds != record.scenario["rounds"] and not record.may_go_on
    if not record.training_from or run.summary()["rounds_completed"] or is_extended:
        return None
    source = Run(run.path.with_name(record.training_from))
    if not can_share(source):
        return None
    theirs = source.record()
    return None if theirs.may_go_on and theirs.rounds < record.rounds else source


def _explain(error: BaseException) -> str:
    """Says why a run failed with an error that fltui did not raise on purpose."""
    if user_frames := user_traceback(error):
        return f"Your code failed on the server:\n{user_frames}"
    if isinstance(error, OSError | sqlite3.OperationalError):
        return f"The run cannot write to its folder: {error}.\n{FULL_DISK_ADVICE} Then `fltui resume` continues it."
    return describe(error)


def _exit() -> NoReturn:
    user_code.discard()
    os._exit(0)  # Threads may still be blocked on dead hosts.


def main() -> None:
    skip_breakpoints()  # A run that began under --debug keeps them in its files, and must still resume.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    reuse_freed_memory()
    RunProcess(Run(Path(sys.argv[1])), json.load(sys.stdin)).run()
    _exit()


if __name__ == "__main__":
    main()
