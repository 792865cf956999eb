"""Successive halving: which trials train on, and which are behind. A full grid is a search with no cuts.

It is all worked out again from the scores that the trials have stored, so a resumed sweep decides as an unbroken one.
"""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from fltui_core.common.errors import InputError
from fltui_core.device.scoring.metrics import Metric
from fltui_core.scenario.identity import learning_settings
from fltui_core.scenario.rungs import Rung, rungs_for
from fltui_core.store.manifest import SweepEntry
from fltui_core.store.reader import Run, runs_folder
from fltui_core.store.trials import TrialScores


@dataclass
class Standings:
    """How far one search has come. Trials are named by their places in it."""

    scores: list[TrialScores]
    metric: Metric | None  # the one that decides, once any trial has a score
    due: dict[int, int] = field(default_factory=dict)  # the trials that must train now, and up to which round
    behind: dict[int, int] = field(default_factory=dict)  # those that go no further, and the round of their cut
    winner: int | None = None  # None while any are due, or if none gave a score


def standings_of(trials: Sequence[SweepEntry]) -> Standings:
    rungs = rungs_for(len(trials), trials[0].scenario["rounds"], trials[0].cuts)
    return standings_from([_scores_of(trial) for trial in trials], rungs)


def standings_from(scores: list[TrialScores], rungs: Sequence[Rung]) -> Standings:
    # The loss decides only if no trial has the headline. One that alone lacks it, as by an overflow, has no score.
    metric = min((each.metric for each in scores if each.metric), key=lambda each: each.name == "loss", default=None)
    standings = Standings([each if each.metric == metric else replace(each, scores={}) for each in scores], metric)
    going = list(range(len(scores)))
    while going and not standings.due and standings.winner is None:
        standings.behind = {}
        _climb(standings, going, rungs)
        going = sorted(standings.behind)  # If all that went on have diverged, those that were behind get their turn.
    return standings


def _climb(standings: Standings, going: list[int], rungs: Sequence[Rung]) -> None:
    """Takes these trials through the rungs, as far as their scores reach."""
    scores = standings.scores
    metric = standings.metric
    for number, rung in enumerate(rungs):
        standings.due = {place: rung.round for place in going if scores[place].must_train_for(rung.round)}
        if standings.due or not metric:
            return
        is_last = number == len(rungs) - 1
        merits = {}
        for place in sorted(going):  # Of equal merits, the first in the grid wins.
            score = scores[place].final(rung.round) if is_last else scores[place].at_cut(rung.round)
            if score is not None:
                # Early on, many accuracies are equal, such as those of chance.
                loss = None if is_last else scores[place].loss_in(rung.round)
                merits[place] = (-metric.sign * score, math.inf if loss is None else loss)
        ranked = sorted(merits, key=lambda place: merits[place])
        if is_last:
            standings.winner = ranked[0] if ranked else None
        else:
            kept = rungs[number + 1].trials
            going = ranked[:kept]
            standings.behind |= dict.fromkeys(ranked[kept:], rung.round)


def _scores_of(trial: SweepEntry) -> TrialScores:
    """A trial that has trained does not lose if its resume is refused, since its settings are not the cause."""
    if trial.run_id:
        with suppress(InputError):  # Resuming the run meets the same error, and the trial is then refused.
            return TrialScores.of(Run(runs_folder() / trial.run_id))
    return TrialScores(has_lost=trial.is_refused)


def waves(entries: Sequence[SweepEntry], may_share: bool = True) -> Iterator[list[int]]:
    """Yields the places of the trials that can train side by side, having set each one's `until`.

    The caller runs them to their ends before it asks for more. A trial that then falls short is not yielded again, so
    its search waits for a resume. With `may_share`, a search that learns the same as an earlier one lets that finish
    first, to share its trainings.
    """
    searches = list(dict.fromkeys(tuple(entry.trials) for entry in entries if entry.trials))
    tried: set[tuple[int, int]] = set()
    while True:
        wave: list[int] = []
        in_training = set()
        for places in list(searches):
            first = entries[places[0]]
            learning = json.dumps([learning_settings(first.scenario), first.inputs], sort_keys=True)
            if may_share and learning in in_training:
                continue
            standings = standings_of([entries[place] for place in places])
            for number, place in enumerate(places):
                entries[place].behind_after = standings.behind.get(number)
            due = {(places[number], until) for number, until in standings.due.items()} - tried
            if not due:
                searches.remove(places)
                continue
            tried |= due
            in_training.add(learning)
            for place, until in sorted(due):
                entries[place].until = until
                wave.append(place)
        if not wave:
            return
        yield wave
