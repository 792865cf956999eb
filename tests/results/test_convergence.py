import pytest

from fltui_core.common.errors import InputError
from fltui_core.device.scoring.metrics import METRICS, Metric
from fltui_core.results.convergence import check_target, parse_target, rounds_to_converge
from fltui_core.results.scores import first_to_reach

ACCURACY, RMSE, R2 = (METRICS[name] for name in ("accuracy", "rmse", "r2"))


def step(rounds, at, low=0.2, high=0.8, every=1):
    return {round_: high if round_ >= at else low for round_ in range(every, rounds + 1, every)}


def test_converges_once_the_whole_window_is_past_the_step():
    assert rounds_to_converge(step(100, at=21), 100, ACCURACY) == 30


def test_exactly_half_a_point_below_is_within():
    # With one round of 0.75 left in the window, its mean is 0.795. With two it is 0.79.
    assert rounds_to_converge(step(100, at=21, low=0.75), 100, ACCURACY) == 29


def test_the_last_tenth_is_not_converged():
    assert rounds_to_converge(step(100, at=81), 100, ACCURACY) == 90
    assert rounds_to_converge(step(100, at=82), 100, ACCURACY) is None


def test_the_best_mean_counts_even_if_accuracy_later_falls():
    assert rounds_to_converge(step(40, at=11) | dict.fromkeys(range(41, 101), 0.5), 100, ACCURACY) == 20


def test_one_lucky_round_is_not_convergence():
    assert rounds_to_converge(step(100, at=51) | {3: 0.99}, 100, ACCURACY) == 60


@pytest.mark.parametrize(("rounds", "expected"), [(0, None), (9, None), (11, None), (12, 10)])
def test_needs_a_full_window_before_the_last_tenth(rounds, expected):
    assert rounds_to_converge(step(rounds, at=1), rounds, ACCURACY) == expected


def test_the_window_is_ten_rounds_however_seldom_they_are_evaluated():
    assert rounds_to_converge(step(100, at=25, every=5), 100, ACCURACY) == 30


def test_a_target_is_reached_by_the_first_round_at_or_above_it():
    accuracy = {1: 0.1, 2: 0.57, 3: 0.4, 4: 0.6}
    assert [first_to_reach(accuracy, parse_target(text), ACCURACY) for text in ("57%", ".58", " 61 % ")] == [2, 4, None]


@pytest.mark.parametrize("text", ["60", "0", "-0.1", "0,6", "nan", "inf%", "101%", ""])
def test_an_unclear_target_is_refused(text):
    with pytest.raises(InputError, match=r"0\.6 or 60%"):
        check_target(parse_target(text), [ACCURACY])


def test_another_metric_converges_within_one_per_cent_of_its_best_mean():
    # With one round of 220 left in the window, its mean is 202. With two it is 204.
    assert rounds_to_converge(step(100, at=21, low=220, high=200), 100, RMSE) == 29
    assert rounds_to_converge(step(100, at=21, low=-2.2, high=-2), 100, R2) == 29
    assert rounds_to_converge(step(100, at=21, low=1, high=0), 100, RMSE) == 30


def test_no_direction_or_no_value_gives_no_convergence():
    assert rounds_to_converge(step(100, at=21), 100, Metric("drift")) is None
    assert rounds_to_converge(dict.fromkeys(range(1, 101)), 100, ACCURACY) is None


def test_a_lower_is_better_target_is_reached_from_above():
    curve = {1: 30.0, 2: None, 3: 12.5, 4: 0.0}
    assert [first_to_reach(curve, target, RMSE) for target in (60, 12.5, 0, -1)] == [1, 3, 4, None]


@pytest.mark.parametrize(
    ("target", "metrics", "message"),
    [
        (60, [ACCURACY], "--target 60: expected an accuracy above 0 and up to 1"),
        (0, [METRICS["f1"]], "expected an F1 above 0"),
        (float("inf"), [RMSE], "expected a finite number"),
        (0.5, [ACCURACY, RMSE, ACCURACY], "cannot serve accuracy and RMSE"),
        (0.5, [Metric("drift")], "higher or a lower drift is better"),
    ],
)
def test_a_target_must_suit_the_metric(target, metrics, message):
    with pytest.raises(InputError, match=message):
        check_target(target, metrics)
