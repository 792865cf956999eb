"""`fltui advise`, from a user's scenario to the winner's."""

import json
import shutil
from pathlib import Path

import pytest

import fltui_core
from fltui_core.reports.advising import advice_from, load_race
from fltui_core.reports.bundle import write_bundle
from fltui_core.results.race import race_of
from fltui_core.store.manifest import Cluster
from fltui_core.store.sweeps import open_run_or_sweep
from fltui_core.studies.sweeps import start_sweep
from tests.support.runs import write_scenario
from tests.support.tasks import regression_data

STILL = """
from fltui_core import FedAvg


class Still(FedAvg):
    def merge(self, server_round, arrays, replies):
        return arrays
"""
SCENARIO = """
rounds = 2
data.dataset = "digits"
clients.count = 2
model.width = 0.25
train = { epochs = 1, batch_size = 32, optimizer = "adam" }
network.bandwidth = "100kbps"

[tune]
"train.lr" = [1e-7, 0.01]

[sweep]
"algorithm.name" = ["code/still.py:Still", "fedavg", "central", "hetlora"]
"""


@pytest.fixture
def scenario():
    Path("code").mkdir()
    Path("code/still.py").write_text(STILL)
    Path("mine.toml").write_text(SCENARIO)
    return "mine.toml"


@pytest.mark.slow
def test_the_lowest_error_wins_and_a_method_whose_trials_all_diverge_is_out(fltui, scenario):
    write_scenario(
        "code/tiny.toml",
        rounds=1,
        data=regression_data(),
        clients={"count": 1},
        train={"optimizer": "sgd", "epochs": 5, "batch_size": 16},
        tune={"train.lr": [0.02, 0.05]},
        sweep={"algorithm": [{"name": "still.py:Still"}, {"name": "fedavg"}, {"name": "fedprox", "mu": 1000}]},
    )
    advice = json.loads(fltui("advise", "code/tiny.toml", "--seeds", 3, "--json").stdout)
    assert (advice["best"], advice["metric"], advice["finished"]) == ("fedavg", "rmse", True)
    assert "FedProx diverged with every setting that was tried, so it is out." in advice["lines"][0]
    written = fltui_core.load_scenario(advice["file"])
    assert (written.algorithm.name, written.train.lr) == ("fedavg", advice["settings"]["train.lr"])
    assert fltui_core.compare([advice["sweep_id"]]).verdicts == advice["lines"][:1]


@pytest.mark.slow
@pytest.mark.long
def test_it_names_the_winner_and_writes_a_scenario_that_repeats_its_run(fltui, scenario):
    Path("mine-advised.toml").write_text("# mine")
    early = json.loads(fltui("advise", scenario, "--within", "1ms", "--json").stdout)
    assert (early["best"], early["finished"]) == (None, False)
    assert early["training"]["at_most"] > 0

    done = fltui("resume", early["sweep_id"], "--json")
    advice = json.loads(done.stdout)
    assert (advice["best"], advice["leading"], advice["bottleneck"]) == ("fedavg", ["fedavg"], "link")
    assert advice["settings"] == {"train.lr": 0.01}
    assert advice["seeds"] == {"still.py:Still": 3, "fedavg": 3}
    assert advice["training"] == {"rounds": 20, "full_grid": 80, "grid_then_seeds": 48, "at_most": 0}
    assert "HetLoRA cannot run here" in done.stderr
    assert "Central (needs all the data in one place)" in done.stderr
    sweep = open_run_or_sweep(advice["sweep_id"])
    assert sweep.summary()["status"] == "completed"

    assert Path("mine-advised.toml").read_text() == "# mine"
    assert advice["file"] == "mine-advised-2.toml"
    raced = [run.summary() for run in sweep.runs() if run.record().algorithm == "fedavg"]
    assert advice["test_score"] == pytest.approx(sum(each["score"] for each in raced) / 3)
    again = json.loads(fltui("run", advice["file"], "--json").stdout)
    assert again["weights_sha256"] == raced[0]["weights_sha256"]

    started_at = sweep.manifest().started_at
    assert fltui_core.advise(scenario).to_json() == advice
    assert sweep.manifest().started_at == started_at

    compared = fltui_core.compare([sweep.id])
    assert compared.verdicts == advice["lines"][:1]
    assert {row["title"]: row["recommended"] for row in compared.to_json()} == {"Still": False, "FedAvg": True}
    assert fltui_core.compare([sweep.id], names={"fedavg": "Plain"}).verdicts[0].startswith("Use Plain.")

    write_bundle(sweep, Path("study.zip"), lambda _warning: None)
    shutil.unpack_archive("study.zip", "unpacked")
    assert "could still be the best got more seeds" in Path(f"unpacked/{sweep.id}/setup.md").read_text()
    assert race_of(open_run_or_sweep(f"unpacked/{sweep.id}")).verdict == advice["lines"][0]


@pytest.mark.slow
def test_personal_and_global_models_race_on_each_clients_own_data(scenario):
    settings = {"sweep.algorithm.name": ["fedavg", "local"], "tune": False, "data.partition": "dirichlet"}
    advice = fltui_core.advise(scenario, settings, seeds=3)
    sweep = open_run_or_sweep(advice.sweep_id)
    scores = race_of(sweep).standing.scores
    for run in sweep.runs():
        record = run.record()
        name = "accuracy/own" if record.algorithm == "fedavg" else "accuracy"
        assert scores[record.algorithm][record.seed] == run.last_scores("validation")[name]
    assert "on each client's own data" in str(advice)
    assert "on the clients' own data is" in str(advice)


@pytest.mark.slow
def test_it_says_why_when_no_candidate_can_run(fltui, scenario):
    done = fltui("advise", scenario, "--set", "constraints.computation=1us", status=2)
    assert "None of the candidates can run here." in done.stderr
    assert "This would do" in done.stderr


@pytest.mark.slow
@pytest.mark.long
def test_a_cluster_races_too_and_a_method_that_fails_is_out(scenario):
    Path("code/still.py").write_text(STILL.replace("return arrays", "return arrays if server_round < 2 else 1 / 0"))
    overrides = ["tune=false", "train.lr=0.01", "sweep.algorithm.name=['code/still.py:Still', 'fedavg']"]
    study, race = load_race(scenario, overrides)
    sweep = start_sweep(study, cluster=Cluster("local"), race=race)
    sweep.wait(600)
    advice = advice_from(sweep)
    assert (advice.best, len(sweep.runs())) == ("fedavg", 6)
    assert "Still failed under seed 0, so it is out." in str(advice)
    assert "division by zero" in advice.left_out["still.py:Still"]
