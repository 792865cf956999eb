"""Successive halving in real sweeps, beside the full grid."""

import csv
from pathlib import Path

import pytest

from fltui_core.reports.report import write_report
from fltui_core.results.comparison import compare
from fltui_core.store.sweeps import open_run_or_sweep
from fltui_core.watch.sweep_watcher import SweepWatcher
from tests.support.runs import weights, write_scenario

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
