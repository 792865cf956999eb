"""Successive halving in real sweeps, beside the full grid."""

import csv
import json
import zipfile
from pathlib import Path

import pytest

from fltui_core.reports.report import write_report
from fltui_core.results.comparison import compare
from fltui_core.store.manifest import Cluster
from fltui_core.store.reader import list_runs
from fltui_core.store.sweeps import open_run_or_sweep
from fltui_core.studies.study import load_study
from fltui_core.studies.sweeps import start_sweep
from fltui_core.watch.sweep_watcher import SweepWatcher
from tests.support.runs import weights, write_scenario
from tests.support.sshd import wait_until, write_inventory
from tests.support.tasks import regression_data

SMALL = {"clients": {"count": 2}, "data": {"partitions": 8}, "rounds": 6}
RATES = {"train.lr": [1e-6, 1e-4, 0.03, 0.1]}


def run_sweep(fltui, *arguments):
    """Returns the sweep of small.toml, and what the command said."""
    said = fltui("run", "small.toml", *arguments).stderr
    return open_run_or_sweep(said.split("Sweep ")[1].split()[0]), said


def trials_of(sweep):
    return [sweep.run(entry.run_id) for entry in sweep.entries() if entry.is_trial]


def lengths(runs):
    return [run.summary()["rounds_completed"] for run in runs]


def assert_alike_as_far_as_they_go(halved, whole):
    for short, full in zip(trials_of(halved), trials_of(whole), strict=True):
        assert weights(short) == weights(full)[: len(weights(short))]
        for trial in (short, full):
            assert trial.summary()["status"] == "completed"
            assert trial.query("SELECT * FROM metrics WHERE split IN ('test', 'own')") == []
            assert trial.table("scores") == trial.table("confusion") == []


@pytest.mark.slow
def test_survivors_have_the_weights_of_the_full_grid_and_no_trial_scores_the_test_set(fltui):
    write_scenario(tune=RATES, train={"schedule": "cosine", "momentum": 0.5}, **SMALL)
    halved, said = run_sweep(fltui)
    whole, _ = run_sweep(fltui, "--set", "tune.halving=false")
    assert sorted(lengths(trials_of(halved))) == [1, 2, 6, 6]
    assert lengths(trials_of(whole)) == [6] * 4
    assert_alike_as_far_as_they_go(halved, whole)
    assert list(trials_of(whole)[0].series("accuracy", "validation")) == [6]
    assert weights(halved.runs()[0]) == weights(whole.runs()[0])
    assert said.count("Trial ") == 4
    assert "behind after round 2, with validation accuracy" in said

    frame = SweepWatcher(halved).frame()
    assert (frame.status, frame.trials, frame.share) == ("completed", (4, 4), 1)
    write_report(compare([halved.id]), Path("out"))
    table = list(csv.DictReader(Path("out/tables/tuning.csv").read_text().splitlines()))
    assert [int(row["rounds"]) for row in table] == lengths(trials_of(halved))
    assert [row["result"].startswith("behind") for row in table] == [row["rounds"] != "6" for row in table]


@pytest.mark.slow
@pytest.mark.long
def test_a_pause_changes_nothing_that_keeps_state_or_follows_the_clock(fltui):
    private = {"name": "dp-fixed-clipping", "noise_multiplier": 0.1, "clipping_norm": 0.5}
    sweep = [
        {"algorithm": [{"name": "fedbuff", "buffer": 2}], "clients.count": [3], "clients.devices": ["pi3:1,pi4:2"]},
        {"algorithm": [private]},
        {"algorithm.name": ["ditto"], "network.compression": ["topk"]},
        {"conditions.online": ["1s"], "conditions.offline": ["0.5s"]},
        {"evaluate.patience": [1], "evaluate.every": [2], "data.validation": [0.2]},
    ]
    write_scenario(tune={"train.lr": [1e-6, 0.03, 0.1]}, sweep=sweep, **SMALL)
    halved, _ = run_sweep(fltui)
    whole, _ = run_sweep(fltui, "--set", "tune.halving=false")
    assert_alike_as_far_as_they_go(halved, whole)
    assert lengths(trials_of(halved)).count(2) == 5
    spent = []
    for short, full in zip(trials_of(halved), trials_of(whole), strict=True):
        if short.summary()["resumes"]:
            assert lengths([short]) == lengths([full])
            assert short.summary()["time_s"] == pytest.approx(full.summary()["time_s"])
            assert short.series("epsilon", "train") == full.series("epsilon", "train")
            spent += short.series("epsilon", "train")
    assert len(spent) == 12
    assert any(trial.record().out_of_patience for trial in trials_of(whole))


@pytest.mark.slow
@pytest.mark.long
def test_other_hardware_shares_the_trials_a_wider_grid_reuses_them_and_a_bundle_keeps_the_choice(fltui):
    tune = {"train.lr": [1e-6, 0.03, 0.1]}
    write_scenario(tune=tune, sweep={"network.bandwidth": ["10Mbps", "100Mbps"]}, **SMALL)
    sweep, _ = run_sweep(fltui)
    trials = trials_of(sweep)
    assert [trial.record().training_from for trial in trials] == [None] * 3 + [trial.id for trial in trials[:3]]
    assert lengths(trials) == [2, 6, 6] * 2
    assert all(run.summary()["score"] for run in sweep.runs())

    wider, _ = run_sweep(fltui, "--set", "tune.train.lr=[1e-6, 0.03, 0.1, 1e25]", "--set", "network.bandwidth=10Mbps")
    assert [trial.id for trial in trials_of(wider)[:3]] == [trial.id for trial in trials[:3]]
    assert wider.summary()["status"] == "completed"

    fltui("export", sweep.id, "--bundle", "study.zip")
    assert b"halving = true" in zipfile.ZipFile("study.zip").read(f"{sweep.id}/study.toml")
    assert compare(["study.zip"]).experiments[0].tuning.trials[0].behind_after == 2


@pytest.mark.slow
@pytest.mark.long
def test_a_search_that_is_stopped_after_a_cut_resumes_to_the_same_trials(fltui):
    write_scenario(tune=RATES, **SMALL | {"rounds": 24})
    sweep = open_run_or_sweep(json.loads(fltui("run", "small.toml", "--detach", "--json").stdout)["sweep_id"])
    wait_until(lambda: max(lengths(list_runs()), default=0) > 8, 200)
    fltui("stop", sweep.id)
    assert (sweep.summary()["status"], sweep.runs()) == ("stopped", [])
    fltui("resume", sweep.id)
    unbroken, _ = run_sweep(fltui, "--set", "name=again")
    assert list(map(weights, trials_of(sweep))) == list(map(weights, trials_of(unbroken)))
    assert sorted(lengths(trials_of(sweep))) == [4, 8, 24, 24]


@pytest.mark.slow
@pytest.mark.long
def test_a_stored_sweep_without_cuts_keeps_its_whole_grid(fltui):
    write_scenario(tune={"train.lr": [1e-6, 0.03, 0.1]}, **SMALL)
    sweep, _ = run_sweep(fltui)
    stored = json.loads((sweep.path / "sweep.json").read_text())
    for entry in stored["entries"]:
        entry["run_id"] = None
        entry.pop("cuts", None)
        entry.pop("behind_after", None)
    (sweep.path / "sweep.json").write_text(json.dumps(stored))
    fltui("resume", sweep.id)
    assert lengths(trials_of(sweep)) == [6, 6, 6]


@pytest.mark.slow
@pytest.mark.long
def test_a_cluster_runs_each_rung_as_jobs():
    write_scenario(tune={"train.lr": [1e-6, 0.03, 0.1]}, **SMALL)
    sweep = start_sweep(load_study("small.toml"), cluster=Cluster("local"))
    sweep.wait(900)
    assert (sweep.summary()["status"], lengths(trials_of(sweep))) == ("completed", [2, 6, 6])


@pytest.mark.slow
@pytest.mark.long
def test_boards_that_keep_their_data_score_only_their_validation_data_in_a_trial(fltui):
    regression_data("a.npz", 0)
    write_inventory({"name": "a", "type": "linux", "data": "a.npz"})
    data = {"dataset": "on-device", "validation": 0.2}
    write_scenario(engine="fleet", data=data, tune={"train.lr": [1e-7, 0.001, 0.005]})
    sweep, _ = run_sweep(fltui)
    trials = trials_of(sweep)
    assert lengths(trials) == [1, 3, 3]
    assert {split for trial in trials for split, _ in trial.series_names()} == {"validation"}
    assert weights(sweep.runs()[0]) in map(weights, trials[1:])
    assert sweep.runs()[0].last_scores("test")["rmse"] > 0
