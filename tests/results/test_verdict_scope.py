"""A verdict recommends only a federated method, says which data it holds for, and lets tuning choose the optimiser."""

import pytest

from fltui_core.device.scoring.metrics import METRICS
from fltui_core.store.scoring import Scoring
from tests.results.test_verdicts import AHEAD, BEHIND, compared, stored, verdict
from tests.support.scored_runs import CLASSIFICATION, PERSONAL, REGRESSION

POOLED = {"pooled_clients": 4}
BOUND = [0.97, 0.98, 0.99]


def test_training_on_pooled_data_is_a_reference_for_the_federated_methods():
    stored("central", BOUND, POOLED, engine="sim", train={"epochs": 5})
    stored("fedprox", AHEAD, engine="sim")
    stored("fedavg", BEHIND, engine="sim")
    assert verdict().startswith("Digits: Use FedProx: it leads FedAvg by 20 points")
    assert verdict().endswith("This leaves out Central, for which all the clients' data is in one place.")
    central, fedprox, _ = compared().to_json()
    assert (central["recommended"], fedprox["recommended"]) == (False, True)
    assert [round(each["mean"], 3) for each in fedprox["differences"]] == [0.2, -0.067]


def test_training_on_pooled_data_is_not_recommended_over_one_method():
    stored("central", AHEAD, POOLED, engine="sim")
    stored("fedavg", BEHIND, engine="sim")
    assert verdict().startswith("Digits: Nothing is recommended")
    assert "data is in one place for Central. As they were run, Central leads FedAvg by 20.0 points" in verdict()


def with_scores(name, scoring, shared, own):
    metric = scoring.headline.name
    series = {(None, "own", metric): [own]}
    for client in range(4):
        series |= {(client, "own", metric): [own], (client, "test", metric): [shared]}
    stored(name, [shared] * 3, series=series, scoring=scoring)


PERSONAL_REGRESSION = Scoring("regression", (METRICS["rmse"], METRICS["loss"]), personal=True, split="own")


@pytest.mark.parametrize(
    ("plain", "personal", "own", "recommends"),
    [
        (CLASSIFICATION, PERSONAL, 0.9, False),
        (CLASSIFICATION, PERSONAL, 0.5, True),
        (REGRESSION, PERSONAL_REGRESSION, 0.5, False),
        (REGRESSION, PERSONAL_REGRESSION, 0.9, True),
    ],
)
def test_a_global_model_is_not_recommended_over_personal_ones_that_serve_their_clients_better(
    plain, personal, own, recommends
):
    with_scores("fedavg", plain, 0.7, 0.7)
    with_scores("fedper", personal, 0.7 - 0.2 * plain.headline.sign, own)
    line = verdict()
    assert "leads FedPer by" in line and "That is on the shared test set" in line
    assert ("Use FedAvg" in line) == recommends
    assert ("On the clients' own data, FedAvg scores worse than FedPer" in line) != recommends
    assert "shared test set" not in verdict(metric=f"own:{plain.headline.name}")


@pytest.mark.parametrize(
    ("same", "other_momentum", "is_fair"), [(True, 0.9, True), (True, 0.5, False), (False, 0.9, False)]
)
def test_the_defaults_of_a_tuned_optimiser_do_not_count(same, other_momentum, is_fair):
    tuning = {"tuning": {"grid": {"train.optimizer": ["sgd", "adam"]}, "rounds": 1}}
    common = {"same_optimizer": same}
    stored("fedprox", AHEAD, tuning, train=common | {"optimizer": "adam", "lr": 0.001, "momentum": 0.0})
    stored("fjord", BEHIND, tuning, train=common | {"optimizer": "sgd", "lr": 0.01, "momentum": 0.9})
    stored("depthfl", BEHIND, tuning, train=common | {"optimizer": "sgd", "lr": 0.01, "momentum": other_momentum})
    assert ("Use FedProx" in verdict()) == is_fair
    assert ("the optimisers differ" in verdict()) != is_fair


@pytest.mark.parametrize(("code", "is_fair"), [("same", True), ("other", False)])
def test_a_copy_of_the_models_files_in_another_folder_is_the_same_model(code, is_fair):
    def model(folder):
        return {"name": f"{folder}/net.py:build", "weights": f"{folder}/start.pt"}

    weights = {"fingerprint": {"weights": "same"}}
    stored("fedprox", AHEAD, {"code": "same"} | weights, model=model("/lab"))
    stored("fedavg", BEHIND, {"code": code} | weights, model=model("/bundle/code"))
    assert ("Use FedProx" in verdict()) == is_fair
    assert ("a gap: model.name differs." in verdict()) != is_fair
    assert any("from different folders" in note for note in compared().notes) != is_fair


def test_a_copy_of_an_algorithms_file_is_the_same_method():
    stored("/lab/mine.py:Mine", AHEAD, {"code": "same"})
    stored("/bundle/code/mine.py:Mine", BEHIND, {"code": "same"})
    assert "There is only one method" in verdict()


@pytest.mark.parametrize(("rival", "is_fair"), [("fedavg", True), ("/lab/other.py:Other", False)])
def test_the_planned_length_counts_only_for_methods_that_can_follow_it(rival, is_fair):
    stored("/lab/mine.py:Mine", AHEAD, planned_rounds=5)
    stored(rival, BEHIND)
    assert ("Use Mine" in verdict()) == is_fair
    assert ("planned_rounds differs" in verdict()) != is_fair


def test_methods_that_were_extended_alike_are_rivals():
    extended = {"resumes": 1, "rounds": 2}
    for name, scores in (("/lab/mine.py:Mine", AHEAD), ("fedavg", BEHIND)):
        stored(name, scores, extended)
    assert "Use Mine" in verdict()
