"""Which methods a race has, how they are tuned, and the scenario that is written for the winner."""

import time
from pathlib import Path

import pytest

from fltui_core import InputError, load_scenario
from fltui_core.reports.advising import deadline_after, load_race
from fltui_core.reports.winner import write_winner

PLAIN = ["fedavg", "fedprox", "fedbuff", "scaffold", "fednova"]
LIMITED = {"constraints.computation": "60%", "population.name": "phones"}
PRIVATE = {"algorithm.name": "dp-fixed-clipping", "algorithm.noise_multiplier": 1.0, "algorithm.clipping_norm": 1.0}


def race_for(settings, overrides=(), seeds=3):
    return load_race({"data.dataset": "digits", "clients.count": 4, **settings}, overrides, seeds=seeds)


def names_for(settings):
    return [each.name for each in race_for(settings, ["tune=false"])[1].candidates]


def grids(study):
    return [[trial.values for trial in search.trials] for search in study.tuning.each]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, PLAIN),
        (PRIVATE, ["dp-fixed-clipping"]),
        ({"algorithm.name": "ditto"}, [*PLAIN, "local", "fedper", "fedbn", "ditto"]),
        ({"faults.sign_flip": 0.25}, [*PLAIN, "fedmedian", "fedtrimmedavg", "krum"]),
        ({"sweep": {"algorithm.name": ["central", "fedprox"]}}, ["fedprox"]),
        (
            {"sweep": {"network.compression": ["none", "int8"]}},
            [f"fedavg (network.compression={c})" for c in ("none", "int8")],
        ),
    ],
)
def test_the_candidates_follow_from_the_scenario(settings, expected):
    assert sorted(names_for(settings)) == sorted(expected)


def test_limits_bring_in_the_methods_that_resize_and_the_smallest_model():
    study, race = race_for(LIMITED, ["tune=false"])
    names = [each.name for each in race.candidates]
    assert {"sheterofl", "inclusivefl", "fedproto"} < set(names)
    assert race.left_out["for pretrained models"] == ["hetlora", "flexlora"]
    assert race.candidates[-1].fits_with == ["fjord", "sheterofl", "fedrolex"]
    smallest = study.points[-1].scenario
    assert (smallest.model.width, smallest.constraints, smallest.population.name) == (0.25, None, "phones")
    treatments = {(each.scenario.train, each.scenario.evaluate, each.scenario.data.validation) for each in study.points}
    assert len(treatments) == 1


def test_all_get_one_grid_on_a_seed_that_does_not_race():
    study, race = race_for({"train.lr": 0.02, "sweep": {"algorithm.name": PLAIN[:2], "seed": [1000, 5]}}, seeds=None)
    assert race.seeds == [1000, 5, 1001]
    assert grids(study) == [[{"train.lr": rate} for rate in (0.002, 0.006, 0.02, 0.06, 0.2)]] * 2
    assert {trial.scenario.seed for trial in study.tuning.trials} == {2000}


def test_a_swept_rate_is_tuned_and_one_that_is_set_is_left_alone():
    swept = {"sweep": {"algorithm.name": PLAIN[:2], "train.lr": [0.01, 0.1]}}
    assert grids(race_for(swept)[0]) == [[{"train.lr": 0.01}, {"train.lr": 0.1}]] * 2
    assert grids(race_for(swept, ["train.lr=0.05"])[0]) == []


@pytest.mark.parametrize(
    ("settings", "seeds", "reason"),
    [
        ({"sweep": {"clients.fraction": [0.5, 1.0]}}, 3, "--set clients.fraction=0.5"),
        ({"sweep": {"algorithm.name": ["central"]}}, 3, "needs all the data in one place"),
        ({}, 2, "from 3 to 100"),
    ],
)
def test_what_has_no_answer_is_refused(settings, seeds, reason):
    with pytest.raises(InputError, match=reason):
        race_for(settings, seeds=seeds)


def test_a_flower_app_is_refused(examples):
    with pytest.raises(InputError, match="brings its own method"):
        load_race("flower-app")


def test_the_deadline_leaves_time_to_stop(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 100)
    assert deadline_after("1min", began=90) == 141
    assert (deadline_after("1min", 100), deadline_after(10, 100), deadline_after(None, 100)) == (156, 109, None)
    for bad in ("10", "soon", "0s", -1):
        with pytest.raises(InputError, match="--within"):
            deadline_after(bad, 100)


def test_the_winners_paths_hold_wherever_it_is_written(tmp_path):
    scenario = {"name": "a/b", "data.dataset": str(tmp_path / "data/*.csv"), "algorithm.name": f"{tmp_path}/my.py:My"}
    beside = write_winner(scenario, "sweep-1")
    assert (beside, str(tmp_path) in beside.read_text()) == (Path("a_b-advised.toml"), False)
    for file in (beside, write_winner(scenario, "sweep-1", Path("elsewhere/won.toml"))):
        loaded = load_scenario(file)
        assert [loaded.data.dataset, loaded.algorithm.name] == [scenario["data.dataset"], scenario["algorithm.name"]]


def test_only_the_same_races_unchanged_advice_is_replaced():
    early = {"name": "mine", "data.dataset": "digits", "train.lr": 0.1}
    file = write_winner(early, "sweep-1")
    assert write_winner(early | {"train.lr": 0.3}, "sweep-1") == file
    assert write_winner(early, "sweep-2") == Path("mine-advised-2.toml")
    file.write_text(file.read_text().replace("0.3", "0.5"))
    assert write_winner(early, "sweep-1") == Path("mine-advised-3.toml")
    assert load_scenario(file).train.lr == 0.5
