"""Sends each of a sweep's runs to Slurm as a job, through submitit."""

import importlib.util
import os
import re
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from fltui_core.common.errors import FltuiError, InputError
from fltui_core.launch.stopping import SweepStopped
from fltui_core.store.folder import log
from fltui_core.store.manifest import Cluster, Manifest, SweepEntry
from fltui_core.store.reader import Row, Run, runs_folder
from fltui_core.store.sweeps import Sweep
from fltui_core.studies.halving import waves
from fltui_core.studies.race import stages
from fltui_core.studies.study import Study
from fltui_core.studies.sweep_entries import is_complete, record_failure, start_or_resume, wait_or_stop
from fltui_core.studies.tuning import with_winner

POLL_S = 1.0
# From Slurm 22.05 on, some releases of srun ignore the job's --cpus-per-task, and would give the run one core.
_PASS_ON_CORES = 'if [ -n "$SLURM_CPUS_PER_TASK" ]; then export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"; fi'


def slurm_cluster(study: Study, options: Sequence[str]) -> Cluster:
    """Returns the cluster settings that a sweep stores. Each option is an sbatch option, as KEY=VALUE or KEY."""
    if any(point.scenario.engine != "sim" for point in study.points):
        raise InputError("--slurm runs simulations, and this scenario uses devices.", "Add --engine sim.")
    parsed = [re.fullmatch(r"-*([a-z][a-z-]+)(?:=([^\r\n]+))?", option) for option in options]
    if None in parsed:
        raise InputError(f"--sbatch {options[parsed.index(None)]!r}: expected a long option, such as gres=gpu:1.")
    if not importlib.util.find_spec("submitit"):
        raise InputError("--slurm needs submitit.", "Install it: pip install submitit")
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs sbatch, which is not on the PATH.", "Run this on the cluster's login node.")
    return Cluster("slurm", {found[1]: found[2] or True for found in parsed if found})


def send_to_cluster(sweep: Sweep, cluster: Cluster) -> None:
    """Submits a job for each unfinished run, and waits for the jobs to end.

    It runs in the sweep's process. If an earlier process already submitted a job, it waits for that job and does not
    submit it again.
    """
    import submitit

    manifest = sweep.current_manifest()
    folder = sweep.path / "jobs"
    executor: Any
    if cluster.executor == "slurm":
        executor = submitit.SlurmExecutor(folder)
        # Without `time`, submitit would ask for five minutes.
        executor.update_parameters(
            job_name=sweep.id, time=None, additional_parameters=cluster.options, setup=[_PASS_ON_CORES]
        )
    else:
        executor = submitit.LocalExecutor(folder)
        executor.update_parameters(timeout_min=10**6)
    entries = manifest.entries
    submitted = [number for number, entry in enumerate(entries) if entry.is_trial and entry.job]
    for wave in chain([submitted], waves(entries, may_share=False)):  # A wave needs the results of those before it.
        _await_jobs(sweep, manifest, _submit(sweep, manifest, executor, wave))
    manifest.position = sum(entry.is_trial for entry in entries)
    sweep.write(manifest)
    for stage in stages(sweep, manifest):
        entries = manifest.entries
        unfinished = [number for number in stage if entries[number].job or not is_complete(entries[number])]
        _await_jobs(sweep, manifest, _submit(sweep, manifest, executor, unfinished))
    sweep.request_stop()  # Runs that met their time limit leave the sweep stopped, not interrupted.


def _submit(sweep: Sweep, manifest: Manifest, executor: Any, numbers: Sequence[int]) -> dict[int, Any]:
    """Returns the job of each of these entries, which it submits unless an earlier process did."""
    import submitit

    jobs = {}
    for number in numbers:
        entry = manifest.entries[number]
        if entry.job:
            jobs[number] = executor.job_class(executor.folder, entry.job)
        elif not sweep.stop_requested():
            try:
                ready = with_winner(entry, manifest.entries)
                jobs[number] = executor.submit(perform, sweep.path, replace(manifest, entries=[], reserve=[]), ready)
                entry.job = jobs[number].job_id
            except FltuiError as error:
                record_failure(entry, error)
            except submitit.core.utils.FailedJobError as refusal:
                entry.error = f"Slurm refused it: {str(refusal).strip()}"
            sweep.write(manifest)
    return jobs


def _await_jobs(sweep: Sweep, manifest: Manifest, jobs: dict[int, Any]) -> None:
    after_last = max(jobs, default=0) + 1
    while jobs:
        time.sleep(POLL_S)
        for number, job in list(jobs.items()):
            entry = manifest.entries[number]
            if job.done():
                entry = replace(entry, **_ending_of(job))
            elif sweep.stop_requested() and not job.paths.stdout.exists():  # A job that has started stops itself.
                job.cancel(check=False)
            else:
                continue
            del jobs[number]
            log(f"run {number + 1}: job {job.job_id} ended")
            manifest.entries[number] = replace(entry, job=None)
            if not entry.is_trial:
                manifest.position = min(jobs, default=after_last)
            sweep.write(manifest)


def _ending_of(job: Any) -> Row:
    try:
        return dict(job.result())
    except RuntimeError:  # All of submitit's errors are RuntimeErrors.
        return {"error": f"Its job, {job.job_id}, ended without a result. See {job.paths.stderr}"}


def perform(path: Path, manifest: Manifest, entry: SweepEntry) -> Row:
    """Carries out one run on a cluster node. Returns the fields of its entry that have changed, which submitit stores.

    A live run needs a local disk, so its folder is copied to the shared disk only when it ends.
    """
    sweep = Sweep(path)
    ending = threading.Event()
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # This is Slurm's time-limit warning, which must not kill the run.
    with tempfile.TemporaryDirectory(prefix="fltui-job-") as scratch:
        if entry.run_id:
            shutil.copytree(runs_folder() / entry.run_id, Path(scratch, entry.run_id))
        try:
            with _interrupted_by_stop(sweep):
                run = start_or_resume(sweep, manifest, entry, None, False, Path(scratch))
        except SweepStopped:
            return {}
        except FltuiError as error:
            record_failure(entry, error)
            return {"error": entry.error, "bad_input": entry.bad_input}
        for number in (signal.SIGUSR2, signal.SIGTERM):
            signal.signal(number, lambda *_: ending.set())
        wait_or_stop(run, lambda: ending.is_set() or sweep.stop_requested())
        _copy_to_shared_disk(run)
    return {"run_id": run.id}


def _copy_to_shared_disk(run: Run) -> None:
    """Replaces any earlier copy only once the new one is whole."""
    shared = runs_folder() / run.id
    arriving = runs_folder() / f".{run.id}"
    replaced = runs_folder() / f".{run.id}.old"
    shutil.copytree(run.path, arriving, dirs_exist_ok=True)
    if shared.exists():
        shared.rename(replaced)
    arriving.rename(shared)
    shutil.rmtree(replaced, ignore_errors=True)


@contextmanager
def _interrupted_by_stop(sweep: Sweep) -> Iterator[None]:
    """Raises SweepStopped in the `with` block if the sweep is asked to stop. `fltui stop` cannot signal a node."""
    left = threading.Event()

    def interrupt(*_: object) -> None:
        if not left.is_set():
            raise SweepStopped

    def watch() -> None:
        while not left.wait(POLL_S):
            if sweep.stop_requested():
                os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, interrupt)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        left.set()
