"""The arithmetic of successive halving, and its decisions on made-up learning curves."""

import pytest

from fltui_core.device.scoring.metrics import METRICS
from fltui_core.scenario.rungs import cuts_for, planned_rounds, rungs_for
from fltui_core.store.trials import TrialScores
from fltui_core.studies.halving import standings_from


def share(trials, rounds):
    return planned_rounds(trials, rounds, cuts_for(rounds)) / (trials * rounds)


def test_nine_or_more_trials_of_five_or_more_rounds_train_at_most_two_fifths_of_the_grid():
    for rounds in [*range(5, 121), 200, 500, 1000]:
        assert max(share(trials, rounds) for trials in [*range(9, 70), 100, 999, 1000]) <= 0.4, rounds


def test_small_grids_gain_and_very_short_trials_gain_less():
    assert [round(share(trials, 30), 2) for trials in (1, 2, 3, 4, 5, 9, 27)] == [1, 1, 0.78, 0.62, 0.53, 0.39, 0.32]
    assert [round(share(9, rounds), 2) for rounds in (1, 2, 3, 4)] == [1, 0.61, 0.48, 0.42]
    assert rungs_for(9, 30, cuts_for(30)) == [(9, 5), (4, 10), (2, 30)]
    assert rungs_for(3, 30, cuts_for(30)) == [(3, 10), (2, 30)]  # No trial pauses where none would stop.


def search(curves, metric="accuracy", losses=None, patience=None):
    """Trains as the standings ask. A curve has a score for each of 12 rounds, and a shorter one diverges at its end."""
    done = [0] * len(curves)

    def scores(place):
        curve = curves[place]
        last = (patience or {}).get(place, 12)
        reached = min(done[place], len(curve), last)
        series = dict(enumerate(curve[:reached], 1))
        loss = dict.fromkeys(series, losses[place]) if losses else {}
        has_lost = done[place] > len(curve)
        return TrialScores(reached, True, reached == last, has_lost, METRICS[metric] if series else None, series, loss)

    while True:
        standings = standings_from(list(map(scores, range(len(curves)))), rungs_for(len(curves), 12, [2, 4]))
        if not standings.due:
            return standings, done
        for place, until in standings.due.items():
            done[place] = until


def level(*scores):
    return [[score] * 12 for score in scores]


@pytest.mark.parametrize(("metric", "rounds"), [("accuracy", [2, 2, 4, 12, 12]), ("loss", [12, 12, 4, 2, 2])])
def test_those_behind_stop_at_the_cuts(metric, rounds):
    standings, done = search(level(0.1, 0.2, 0.3, 0.4, 0.5), metric)
    assert done == rounds
    assert standings.winner == (4 if metric == "accuracy" else 0)
    assert standings.behind == {place: cut for place, cut in enumerate(rounds) if cut < 12}


def test_a_trial_that_is_third_and_then_second_can_still_win():
    slow_starter = [0.3, 0.3, 0.45, 0.45, *[0.9] * 8]
    assert search([slow_starter, *level(0.1, 0.2, 0.4, 0.5)])[0].winner == 0


def test_one_bad_round_at_a_cut_does_not_end_a_trial():
    assert search([[0.6, 0.0, 0.6, 0.0, *[0.9] * 8], *level(0.1, 0.2, 0.4, 0.5)])[0].winner == 0


def test_the_loss_breaks_a_tie_at_a_cut_and_the_order_of_the_grid_at_the_end():
    standings, done = search(level(0.1, 0.1, 0.1), losses=[3.0, 2.0, 1.0])
    assert (done, standings.winner) == ([4, 12, 12], 1)


def test_when_all_that_went_on_diverge_those_behind_get_their_turn():
    standings, done = search([*level(0.1, 0.2, 0.3), [0.4] * 7, [0.5] * 9])
    assert (standings.winner, done) == (2, [4, 12, 12, 12, 12])
    assert standings.behind == {0: 4}
    assert search([[0.4] * 7, [], [0.5]])[0].winner is None


def test_a_trial_that_runs_out_of_patience_stands_with_its_last_score():
    standings, done = search(level(0.1, 0.2, 0.9), patience={2: 2})
    assert (standings.winner, done) == (2, [4, 12, 4])


def test_a_loss_is_never_compared_with_the_headline_of_other_trials():
    overflowed = TrialScores(1, True, True, metric=METRICS["loss"], scores={1: 800.0})
    poor = TrialScores(1, True, True, metric=METRICS["perplexity"], scores={1: 900.0})
    assert standings_from([overflowed, poor], rungs_for(2, 1, [])).winner == 1
    assert standings_from([overflowed], rungs_for(1, 1, [])).winner == 0
