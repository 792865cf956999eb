"""The [tune] table, from reading it to the report."""

import csv
from pathlib import Path

import pytest

from fltui_core import InputError, list_runs, load_scenario, run_scenario
from fltui_core.reports.report import write_report
from fltui_core.results.comparison import compare
from fltui_core.store.manifest import Cluster
from fltui_core.store.sweeps import list_sweeps
from fltui_core.studies.study import load_study
from fltui_core.studies.sweeps import start_sweep
from fltui_core.studies.tuning import edge_warnings
from tests.support.runs import await_rounds, weights, write_scenario
from tests.support.sshd import json_rows, wait_until

SMALL = {"clients": {"count": 2}, "data": {"partitions": 4}, "rounds": 2}
RATES = {"train.lr": [1e-6, 0.1, 1e25], "rounds": 1}


def grids(*overrides, **tables):
    return [dict(point.tuning.grid) for point in load_study(write_scenario(**tables), overrides).points]


def test_the_seeds_run_with_the_winner_on_validation_data_and_the_report_says_so(fltui):
    done = fltui("run", write_scenario(tune=RATES, sweep={"seed": [3, 4]}, **SMALL), "--json")
    rows, [sweep] = json_rows(done), list_sweeps()
    assert ([row["status"] for row in rows], sweep.summary()["status"]) == (["completed"] * 2, "completed")
    assert "Trial 3 of 3: train.lr = 1e+25: diverged" in done.stderr
    slow, good, _ = (run for run in sweep.runs(with_trials=True) if run.record().is_trial)
    assert [good.record().scenario[key] for key in ("seed", "rounds")] == [3, 1]

    [plain] = run_scenario(write_scenario("plain.toml", seed=4, train={"lr": 0.1}, **SMALL))
    assert weights(sweep.runs()[1]) == weights(plain)  # It trained on all the data.
    [experiment] = json_rows(fltui("compare", sweep.id, "--json"))
    scores = [run.last_scores("validation")["accuracy"] for run in (slow, good)]
    assert [trial["score"] for trial in experiment["tuning"]["trials"]] == [*scores, None]
    assert (experiment["seeds"], experiment["caveats"]) == ([3, 4], [])
    write_report(compare([sweep.id]), Path("out"))
    table = csv.DictReader(Path("out/tables/tuning.csv").read_text().splitlines())
    assert [row["result"] for row in table] == ["", "chosen", "diverged"]

    before = len(list_runs())
    assert len(run_scenario("small.toml", {"sweep.seed": [3, 4, 5]})) == 3
    assert len(list_runs()) == before + 1
    for each in list_sweeps():
        fltui("rm", each.id)
    assert [run.id for run in list_runs()] == [plain.id]


@pytest.mark.slow
@pytest.mark.long
def test_a_stopped_search_resumes_and_a_winner_at_the_edge_is_a_caveat(fltui):
    write_scenario(tune={"train.lr": [1e-6, 0.05]}, **SMALL | {"rounds": 25, "data": {"partitions": 16}})
    sweep = start_sweep(load_study("small.toml"))
    wait_until(list_runs, 200)
    await_rounds(list_runs()[0], 1)
    fltui("stop", sweep.id)
    assert (sweep.summary()["status"], sweep.runs()) == ("stopped", [])
    assert "edge of the grid: it is the highest" in fltui("resume", sweep.id).stderr
    [run] = sweep.runs()
    assert (len(list_runs()), run.record().scenario["train"]["lr"]) == (3, 0.05)
    assert "edge of the grid" in run.caveats()[0]


def test_nothing_runs_untuned_when_every_trial_fails(fltui):
    done = fltui("run", write_scenario(tune={"train.lr": [1e25]}, **SMALL), status=1)
    assert "none of the 1 trials gave a score" in done.stderr
    assert list_sweeps()[0].runs() == []


@pytest.mark.slow
@pytest.mark.long
def test_a_cluster_runs_the_trials_before_the_seeds():
    sweep = start_sweep(load_study(write_scenario(tune=RATES, **SMALL)), cluster=Cluster("local"))
    sweep.wait(400)
    assert [(run.summary()["status"], run.record().scenario["train"]["lr"]) for run in sweep.runs()] == [
        ("completed", 0.1)
    ]


def test_each_method_tunes_its_own_settings_and_its_baseline_the_shared_ones():
    tune = {"train.lr": [0.1, 0.2], "algorithm.mu": [1, 2]}
    tables = {"tune": tune, "sweep": {"algorithm.name": ["fedprox", "fjord"]}, "constraints": {"computation": "90%"}}
    only_rate = {"train.lr": [0.1, 0.2]}
    assert grids(**tables) == [tune, only_rate, only_rate]  # They have one optimiser, and so one baseline.
    assert grids("train.lr=0.3", **tables) == [{"algorithm.mu": [1, 2]}, {}, {}]
    assert grids("tune=false", **tables) == [{}] * 3
    assert grids("tune.train.lr=[5, 5, 6]") == [{"train.lr": [5, 6]}]


def test_a_shorter_trial_has_its_milestones_scaled_and_its_seeds_do_not():
    tables = {
        "rounds": 100,
        "train": {"schedule": "step", "milestones": [50]},
        "tune": RATES | {"rounds": 10, "seed": 7},
    }
    trial = load_study(write_scenario(**tables)).tuning.trials[0]
    assert (trial.scenario.train.milestones, trial.scenario.seed, trial.scenario.data.validation) == ([5], 7, 0.1)
    assert (trial.chosen.train.milestones, trial.chosen.rounds, trial.chosen.data.validation) == ([50], 100, 0)


def test_a_selections_setting_is_tried_only_where_the_selection_has_settings():
    sweep = {"clients.selection": ["random", "power-of-choice"]}
    study = load_study(write_scenario(sweep=sweep, tune={"selection.candidates": [4, 8]}))
    tried = [(trial.scenario.clients.selection, trial.scenario.selection.candidates) for trial in study.tuning.trials]
    assert tried == [("power-of-choice", 4), ("power-of-choice", 8)]


def test_a_file_that_extends_a_tuned_one_is_not_tuned():
    write_scenario(tune=RATES)
    Path("child.toml").write_text('extends = "small.toml"')
    assert (load_study("child.toml").is_sweep, load_study("small.toml").is_sweep) == (False, True)
    assert load_scenario("small.toml").train.lr == 0.05


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"tune": {"train.lr": 0.1}}, "tune.train.lr: should be a list"),
        ({"tune": {"train.lr": []}}, "should be a list of one or more"),
        ({"tune": {"train.lr": [-1]}}, r"\[tune\]: train.lr: should be greater than 0"),
        ({"tune": {"train.rl": [1]}}, "train.rl: unknown key"),
        ({"tune": {"algorithm.muu": [1]}}, "algorithm.muu: unknown key"),
        ({"tune": {"data.partition": ["iid"]}}, "cannot be tuned"),
        ({"tune": {"selection.candidates": [4]}}, "no selection here has settings"),
        ({"tune": {"train.lr": [1], "rounds": [5]}}, "tune.rounds: should be one whole number"),
        ({"tune": {"train.lr": [1]}, "sweep": {"train.lr": [1, 2]}}, "Either sweep it or tune it"),
        ({"tune": {"train.lr": list(range(1, 100)), "train.epochs": list(range(1, 100))}}, "limit of 1,000 trials"),
        ({"tune": {"train.lr": [1], "halving": "no"}}, "tune.halving: should be true or false"),
        ({"tune": True}, "should be a table of lists"),
    ],
)
def test_a_bad_table_is_refused_before_anything_runs(tables, message):
    with pytest.raises(InputError, match=message):
        load_study(write_scenario(**tables))


def test_only_a_number_that_could_go_further_is_at_an_edge():
    grid = {"train.momentum": [0, 0.5, 0.9], "train.optimizer": ["sgd", "adam"], "train.epochs": [1]}
    chosen = {"train.optimizer": "sgd", "train.epochs": 1}
    assert [len(edge_warnings(grid, chosen | {"train.momentum": best})) for best in (0, 0.5, 0.9)] == [0, 0, 1]


def test_a_plan_counts_the_trials(fltui):
    write_scenario(tune=RATES, **SMALL)
    assert "3 trials of 1 rounds will tune train.lr, on 10%" in fltui("plan", "small.toml").stdout
    assert json_rows(fltui("plan", "small.toml", "--json"))[0]["tune"] == {"train.lr": RATES["train.lr"]}
