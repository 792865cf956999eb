"""The rule of a race, on made-up scores."""

import numpy as np
import pytest

from fltui_core.common.intervals import ERROR
from fltui_core.device.scoring.metrics import METRICS
from fltui_core.studies.race_rule import Ending, error_at, judge

SEEDS = list(range(6))


def judged(metric="accuracy", samples=10**6, **scores):
    by_seed = {name: dict(enumerate(values)) for name, values in scores.items()}
    return judge(by_seed, SEEDS, len(scores), METRICS[metric], samples)


def test_any_number_of_looks_spends_no_more_than_the_error():
    assert 0.99 * ERROR < sum(map(error_at, range(3, 1000))) < ERROR


def test_looking_after_every_seed_drops_the_true_best_at_most_one_time_in_twenty():
    """All are equally good, and their noise is unequal."""
    draws = 0.7 + np.random.default_rng(0).normal(size=(600, 3, len(SEEDS))) * [[0.03], [0.005], [0.04]]
    races = [judged(best=best, quiet=quiet, noisy=noisy) for best, quiet, noisy in draws.tolist()]
    assert 0 < np.mean(["best" in race.dropped for race in races]) <= ERROR


def test_nothing_is_decided_before_all_have_three_seeds():
    race = judged(good=[0.9, 0.9, 0.9], bad=[0.1, 0.1])
    assert (race.leading, race.ending, race.seeds_wanted) == (["good", "bad"], None, 3)


def test_only_those_that_could_be_the_best_get_another_seed():
    race = judged(one=[0.90, 0.92, 0.88], other=[0.91, 0.89, 0.90], bad=[0.50, 0.52, 0.49])
    assert (race.leading, race.dropped, race.seeds_wanted) == (["one", "other"], {"bad": 3}, 4)


@pytest.mark.parametrize(("metric", "winner"), [("accuracy", "high"), ("rmse", "low")])
def test_the_direction_of_the_metric_decides(metric, winner):
    race = judged(metric, high=[0.90, 0.91, 0.90], low=[0.50, 0.51, 0.51])
    assert (race.leading, race.ending) == ([winner], Ending.ONE_LEFT)


def test_it_ends_when_the_leaders_are_equivalent_but_a_small_validation_set_cannot_show_that():
    scores = {"one": [0.90, 0.92, 0.88] * 2, "same": [0.90, 0.92, 0.88] * 2}
    assert (judged(**scores).ending, judged(**scores).looked_at) == (Ending.EQUIVALENT, 3)
    assert judged(samples=200, **scores).ending == Ending.OUT_OF_SEEDS
