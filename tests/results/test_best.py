"""Multiple comparisons with the best keep their error, and have more power than those of all pairs."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.ranking_error import ERRORS, POWERS, draw, out_by_all_pairs, out_by_best, share_excluded
from fltui_core.common.best import are_equivalent, could_be_best, more_seeds
from fltui_core.device.scoring.metrics import METRICS
from tests.results.test_verdicts import AHEAD, BEHIND, compared, stored, unfinished, verdict

ACCURACY = METRICS["accuracy"]
HUGE = 10**9


def by_seed(**methods):
    return {name: dict(enumerate(scores)) for name, scores in methods.items()}


@pytest.mark.parametrize("name", ["Equal noise", "A test set of 50 samples", "Two noisy rivals, skew -1"])
def test_the_true_best_is_excluded_at_most_one_time_in_twenty(name):
    assert share_excluded(ERRORS[name], 5, out_by_best, studies=400) <= 0.05


def test_a_method_that_is_far_behind_is_excluded_far_more_often_than_by_all_pairs():
    study = next(iter(POWERS.values()))
    assert share_excluded(study, 3, out_by_best, 200) > 0.7 > 0.25 > share_excluded(study, 3, out_by_all_pairs, 200)
    random = np.random.default_rng(0)
    for scores in (draw(study, 3, random) for _ in range(20)):
        assert (0 not in could_be_best(dict(enumerate(scores)), ACCURACY, 10_000)) == out_by_best(scores, 10_000)


def test_each_comparison_is_a_one_sided_paired_t_test_with_its_share_of_the_error():
    one = [0.83, 0.85, 0.84, 0.86]
    other = [0.78, 0.83, 0.80, 0.85]
    p_value = stats.ttest_rel(one, other, alternative="greater").pvalue
    scores = by_seed(one=one, other=other, third=[0.1] * 4)
    assert could_be_best(scores, ACCURACY, HUGE, error=2.01 * p_value) == ["one"]
    assert could_be_best(scores, ACCURACY, HUGE, error=1.99 * p_value) == ["one", "other"]


@pytest.mark.parametrize(("metric", "best"), [("accuracy", "high"), ("r2", "high"), ("rmse", "low"), ("loss", "low")])
def test_seeds_that_agree_separate_only_what_the_scored_set_can(metric, best):
    scores = by_seed(high=[0.91] * 3, low=[0.9] * 3)
    assert could_be_best(scores, METRICS[metric], 30) == ["high", "low"]
    assert could_be_best(scores, METRICS[metric], 100_000) == [best]
    assert could_be_best(by_seed(high=[0.9] * 2, low=[0.1] * 2), METRICS[metric], HUGE) == ["high", "low"]


def test_the_advised_seeds_separate_such_a_gap_about_four_times_in_five():
    scores = by_seed(one=[0.8] * 3, other=[0.8, 0.78, 0.76], third=[0.1] * 3)
    total = 3 + more_seeds(scores, "one", "other", ACCURACY, HUGE)
    draws = np.random.default_rng(0).normal(0.02, 0.02, (2000, total))
    assert 0.77 < (stats.ttest_1samp(draws, 0, axis=1, alternative="greater").pvalue < 0.025).mean() < 0.87


def test_a_diverged_seed_puts_a_method_out_unless_its_survivors_lead():
    scores = by_seed(steady=AHEAD, behind=[0.89, None, 0.93], ahead=[0.99, 0.99, None])
    assert could_be_best(scores, ACCURACY, HUGE) == ["steady", "ahead"]
    assert not are_equivalent({0: 0.9, 1: 0.9, 2: 0.9, 3: None}, dict.fromkeys(range(4), 0.9), ACCURACY, HUGE, 0.05)
    stored("fedprox", AHEAD)
    stored("fedavg", BEHIND[:1])
    for seed in (1, 2):
        unfinished("fedavg", seed)
    assert verdict() == (
        "Digits: Use FedProx: it leads FedAvg by 20.0 points, on the seeds that both finished. "
        "FedAvg diverged under 2 of its 3 seeds."
    )


@pytest.mark.parametrize(("samples", "is_equivalent"), [(100, False), (1_000_000, True)])
def test_methods_are_equivalent_only_if_their_whole_interval_is_within_the_margin(samples, is_equivalent):
    meta = {"samples": {"test": samples}}
    stored("fedprox", [0.9, 0.8, 0.701], meta)
    stored("fedavg", [0.9, 0.8, 0.7], meta)
    assert "FedProx and FedAvg are not separated" in verdict()
    assert ("FedProx is equivalent to FedAvg, within 0.5 points." in verdict()) == is_equivalent
    for row in compared().to_json():
        assert (row["could_be_best"], row["differences"][0]["equivalent"]) == (True, is_equivalent)


def test_a_verdict_quotes_no_interval_that_contradicts_it():
    stored("fedprox", [0.9, 0.9, 0.9])
    stored("fedavg", [0.89, 0.88, 0.87])
    assert verdict().endswith("by 2.0 points, and no other method could be the best, with 95% confidence.")
    assert not next(compared().to_json())["differences"][0]["settled"]
