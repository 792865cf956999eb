"""Selections, codecs and deadlines are methods too, and the verdict does not hide one that wins on time."""

from fltui_core import compare, list_runs
from tests.support.scored_runs import CLASSIFICATION, scored


def stored(scores, scale, **tables):
    for seed in range(3):
        series = {(None, "test", "accuracy"): [score + seed / 100 for score in scores]}
        scenario = {"name": "study", "seed": seed, "algorithm": {"name": "fedavg"}} | tables
        scored(CLASSIFICATION, series, scenario=scenario, scale=scale)


def ranking(**options):
    [group] = compare([run.id for run in list_runs()], **options).rivals
    return group


def test_a_selection_a_codec_and_a_deadline_are_ranked_together_under_their_own_names():
    stored([0.5, 0.9], 1)
    stored([0.5, 0.8], 1, clients={"selection": "energy"}, network={"compression": "topk"})
    stored([0.5, 0.7], 1, round={"deadline": "5s"})
    assert [each.name for each in ranking().methods] == ["fedavg", "fedavg + energy + topk", "fedavg + deadline 5s"]


def test_a_method_that_scores_less_in_quicker_rounds_is_named():
    stored([0.7, 0.9], 1)
    stored([0.5, 0.8], 0.1, network={"compression": "topk"})
    assert ranking().recommendation().endswith("give a target to compare their times to one score.")
    assert "FedAvg + top-k reaches 0.6 soonest, in " in ranking(target=0.6).recommendation()
    assert "soonest" not in ranking(target=0.85).recommendation()


def test_what_all_the_methods_share_is_not_in_their_names():
    shared = {"network": {"compression": "int8"}, "round": {"deadline": "5s"}}
    stored([0.5, 0.9], 1, **shared)
    stored([0.5, 0.8], 1, algorithm={"name": "fedprox"}, clients={"selection": "oort"}, **shared)
    assert [each.name for each in ranking().methods] == ["fedavg", "fedprox + oort"]


def test_a_rival_that_is_sooner_on_only_some_seeds_leaves_the_claim_in_doubt():
    stored([0.1, 0.1, 0.9], 1)
    stored([0.1, 0.7, 0.7], 1, network={"compression": "int8"})
    stored([0.595, 0.595, 0.595], 0.1, network={"compression": "topk"})
    assert ranking(target=0.6).recommendation().endswith("but that may be chance.")
