"""Which run a command takes, how `runs` filters them, and how it marks damage."""

import json
import os
import shlex
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fltui.cli.app import app
from fltui_core import InputError, list_runs, open_run
from fltui_core.store import health
from fltui_core.store.manifest import Manifest, SweepEntry
from fltui_core.store.reader import Run, runs_folder
from fltui_core.store.sweeps import Sweep, open_run_or_sweep, sweeps_folder
from tests.support.stores import RunWriter, finished_run

STORED = Path(__file__).parents[1] / "store"
SWEEP = "sweep-study-abcdef"


def invoke(command):
    return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)


def rows(command):
    return [json.loads(line) for line in invoke(f"{command} --json").stdout.splitlines()]


def ids(command):
    return [row["run_id"] for row in rows(command)]


def made(day, name, scenario=None, **meta):
    created_at = f"2026-01-{day:02}T12:00:00+00:00"
    options = {"devices": {"a": "pi4"}, "sample_s": None, "scenario": scenario, "created_at": created_at}
    return finished_run(f"202601{day:02}-120000-{name}", 3, **options, **meta).id


def sweep_of(day, results=(), trials=()):
    entries = [SweepEntry({}, run, trial={"train.lr": 0.1}, scenario={"name": "study"}) for run in trials]
    entries += [SweepEntry({}, run, scenario={"name": "study"}) for run in results]
    started_at = datetime(2026, 1, day, tzinfo=UTC).timestamp()
    Sweep(sweeps_folder() / SWEEP).write(Manifest("study", entries, started_at))


@pytest.fixture
def study():
    """A single run, and after it a sweep whose last run is a baseline."""
    runs = {"single": made(1, "demo"), "trial": made(2, "study", sweep_id=SWEEP, is_trial=True)}
    runs["fedavg"] = made(3, "study", sweep_id=SWEEP, sweep_values={"algorithm.name": "fedavg"})
    runs["fedprox"] = made(4, "study", {"algorithm": {"name": "fedprox"}}, sweep_id=SWEEP)
    runs["pooled"] = made(
        5, "study", {"engine": "sim", "algorithm": {"name": "central"}}, sweep_id=SWEEP, pooled_clients=4
    )
    sweep_of(2, [runs["fedavg"], runs["fedprox"], runs["pooled"]], [runs["trial"]])
    return runs


def test_the_latest_run_is_no_trial_or_baseline(study):
    made(6, "study", sweep_id=SWEEP, is_trial=True)
    assert ids("show") == [study["fedprox"]] == [open_run().id]
    for command in ("export", "export study"):
        assert f"Using {study['fedprox']}" in invoke(command).stderr
    with pytest.raises(InputError, match=f"(?s)not clear.*fltui rm {SWEEP}"):
        invoke("rm latest")


def test_a_sweep_that_is_still_tuning_is_the_latest():
    older = made(1, "demo")
    sweep_of(2, trials=[made(2, "study", sweep_id=SWEEP, is_trial=True)])
    assert (open_run_or_sweep("latest").id, open_run().id) == (SWEEP, older)
    for command in ("rm latest", "stop latest"):
        with pytest.raises(InputError, match="not clear"):
            invoke(command)


def test_compare_takes_what_was_started_last(study):
    def compared(command):
        return {run for row in rows(command) for run in row["run_ids"]}

    of_sweep = {study["fedavg"], study["fedprox"], study["pooled"]}
    assert compared("compare") == of_sweep
    later = made(7, "other")
    assert compared("compare") == {later}
    assert compared("compare study demo") == {*of_sweep, study["single"]}


def test_a_shared_name_is_the_latest_to_read_and_is_refused_to_delete():
    first, second = made(1, "s"), made(2, "s")
    sweep_of(3)  # Its id begins with that name.
    shown = invoke("show s")
    assert second in shown.stdout and "the latest of 2 named 's'" in shown.stderr
    (runs_folder() / second / "run.sqlite").write_bytes(b"lost" * 100)
    (runs_folder() / second / "scenario.toml").write_text('name = "s"')
    for command in ("rm s", "stop s"):
        with pytest.raises(InputError, match=f"(?s)does not guess.*{second}.*{first}"):
            invoke(command)
    invoke(f"rm {second}")
    invoke("rm s")
    assert list_runs() == []


def test_stop_takes_the_only_running_one_of_a_name(monkeypatch):
    writer = RunWriter("20260101-120000-demo")
    made(2, "demo")
    stopped = []
    monkeypatch.setattr("fltui.cli.stop_and_remove.stop_and_wait", stopped.append)
    invoke("stop demo")
    writer.finish()
    assert [run.id for run in stopped] == [writer.run.id]


def test_filters(study):
    expected = {
        "--name demo": ["single"],
        "--name stud": [],
        "--algorithm FedProx --algorithm 'cent*'": ["fedprox", "pooled"],
        "--dataset mnist": [],
        "--dataset digits --last 2": ["fedprox", "pooled"],
        "--sweep study --algorithm fedavg": ["trial", "fedavg"],
        "--status failed": [],
        "--status completed --since 2026-01-03T00:00Z --before 2026-01-04T00:00Z": ["fedavg"],
        "stud prox": ["fedprox"],
    }
    for options, names in expected.items():
        assert ids(f"runs {options}") == [study[name] for name in names], options
    recent = finished_run("20990101-120000-new", 1, created_at=datetime.now(UTC).isoformat()).id
    assert ids("runs --since 1h") == [recent]
    assert SWEEP not in invoke("runs --name demo").stdout
    with pytest.raises(InputError, match="an age or a date"):
        invoke("runs --since yesterday")


def overwrite(path, start):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 64)


def stored_copy(version=4):
    return Run(shutil.copytree(STORED / f"format-{version}", runs_folder() / f"20260101-12000{version}-0000"))


@pytest.mark.parametrize("file", ["run.sqlite", "plan.json", "checkpoints/round-000002.npz"])
@pytest.mark.parametrize("harm", ["delete", "halve", "shorten", "overwrite"])
def test_a_damaged_run_is_marked(file, harm, monkeypatch):
    run = stored_copy()
    path = run.path / file
    size = path.stat().st_size
    if harm == "delete":
        path.unlink()
    elif harm == "overwrite":
        overwrite(path, size - 4096 if file == "run.sqlite" else size // 2)  # the start of its last page
    else:
        os.truncate(path, size // 2 if harm == "halve" else size - 3)
        monkeypatch.setattr(health, "MOST_BYTES_READ", 0)  # It is found in a large file too.
    listed = invoke("runs")
    assert "damaged" in listed.stdout and file in listed.stderr
    [row] = rows("runs --status damaged")
    assert file in row["damage"]


def test_runs_of_every_format_are_whole():
    for version in range(1, 5):
        stored_copy(version)
    assert [row["damage"] for row in rows("runs")] == [None] * 4


def test_show_and_compare_give_the_scenarios_target():
    run = open_run(made(1, "demo", {"evaluate": {"target": 0.3}}))
    reached = min(round_ for round_, score in run.series("accuracy").items() if score >= 0.3)
    assert f"first reached in round {reached}" in invoke("show").stdout
    assert rows("compare")[0]["metrics"]["target_rounds"]["mean"] == reached
    made(2, "demo", {"evaluate": {"target": 1}})
    assert "not reached" in invoke("show").stdout
