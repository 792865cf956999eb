"""Sweeps through submitit, on its local executor."""

import os
import subprocess
from unittest.mock import Mock

import pytest

from fltui_core import InputError
from fltui_core.store.manifest import Cluster, Manifest
from fltui_core.studies import slurm
from fltui_core.studies.slurm import slurm_cluster
from fltui_core.studies.study import load_study
from fltui_core.studies.sweeps import start_sweep
from tests.support.runs import finished, start, weights, write_scenario
from tests.support.sshd import wait_until, write_inventory

LOCAL = Cluster("local")
TABLES = {"rounds": 2, "clients": {"count": 2}}


@pytest.mark.slow
def test_a_job_brings_home_the_run_that_this_machine_would_have_made_and_a_failure_is_named():
    scenario = write_scenario(sweep={"round.min_clients": [1, 3]}, **TABLES)
    sweep, expected = start_sweep(load_study(scenario), cluster=LOCAL), start(**TABLES)
    sweep.wait(300)
    [run] = sweep.runs()
    assert (weights(finished(run)), run.summary()["sweep_id"]) == (weights(finished(expected)), sweep.id)
    assert "3 is more than the 2 clients" in sweep.entries()[1].error


@pytest.mark.slow
@pytest.mark.long
def test_a_stopped_sweep_keeps_its_jobs_work_and_carries_on_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    study, done = load_study(write_scenario(**TABLES | {"rounds": 100_000})), [0]

    def has_progressed():
        return any(f"round {done[-1] + 1}:" in log.read_text() for log in tmp_path.glob("fltui-job-*/2*/log.txt"))

    for _ in range(2):
        sweep = start_sweep(study, cluster=LOCAL)
        wait_until(has_progressed, 300)
        sweep.request_stop()
        sweep.wait(300)
        [run] = sweep.runs()
        done.append(finished(run, "stopped").summary()["rounds_completed"])
    assert [row["round"] for row in run.table("rounds")] == list(range(1, done[2] + 1))
    assert (run.summary()["resumes"], done[2] > done[1] > 0) == (1, True)


@pytest.mark.parametrize(
    ("engine", "option", "reason"),
    [("fleet", "time=60", "runs simulations"), ("sim", "time=1\nrm x", "a long option"), ("sim", "time=60", "sbatch")],
)
def test_what_slurm_cannot_take_is_refused(engine, option, reason, monkeypatch):
    write_inventory({"name": "pi"})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=reason):
        slurm_cluster(load_study(write_scenario(), engine=engine), [option])


@pytest.mark.parametrize(("given", "seen"), [({"SLURM_CPUS_PER_TASK": "4"}, "4"), ({}, "unset")])
def test_srun_is_told_the_cores_of_its_job(tmp_path, monkeypatch, given, seen):
    (tmp_path / "srun").write_text('#!/bin/sh\necho "${SRUN_CPUS_PER_TASK-unset}"\n')
    (tmp_path / "srun").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    monkeypatch.setattr(slurm, "_submit", submit := Mock(return_value={}))
    sweep = Mock(path=tmp_path, id="sweep", current_manifest=lambda: Manifest("empty", []))
    slurm.send_to_cluster(sweep, Cluster("slurm", {"cpus-per-task": "4"}))
    script = submit.call_args.args[2]._make_submission_file_text("true", "job")
    assert subprocess.check_output(["sh", "-c", script], env=os.environ | given, text=True).strip() == seen
