"""Tuning: which trials a sweep runs, which of them wins, and what the runs that waited for it are given.

`scenario/tuning.py` reads the [tune] table, and `halving.py` compares the trials.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from fltui_core.common.documents import Document
from fltui_core.common.errors import FltuiError, InputError
from fltui_core.scenario.load import MAX_SWEEP_RUNS, Point
from fltui_core.scenario.rungs import Rung, planned_rounds, rungs_for
from fltui_core.scenario.tuning import Trial, distinct
from fltui_core.store.manifest import SweepEntry
from fltui_core.store.tuning import TrialResult, TuningResult
from fltui_core.studies.halving import standings_of


@dataclass(frozen=True)
class Search:
    """The trials of one method, which all of its seeds wait for."""

    trials: list[Trial]
    points: list[int]  # the places of those seeds among the study's points

    @property
    def rungs(self) -> list[Rung]:
        return rungs_for(len(self.trials), self.trials[0].scenario.rounds, self.trials[0].cuts)

    @property
    def rounds(self) -> int:
        """The rounds of all its trials together, with those that are behind stopped early."""
        return planned_rounds(len(self.trials), self.trials[0].scenario.rounds, self.trials[0].cuts)


@dataclass(frozen=True)
class Searches:
    """All of a study's searches."""

    each: list[Search] = field(default_factory=list)

    @classmethod
    def of(cls, points: Sequence[Point]) -> Self:
        by_method: dict[str, Search] = {}
        runs = len(points)
        for number, point in enumerate(points):
            if not point.tuning.grid:
                continue
            method = point.scenario.model_dump_json(exclude={"seed"})
            if method not in by_method:
                by_method[method] = Search(point.trials(), [])
                runs += len(by_method[method].trials)
                if runs > MAX_SWEEP_RUNS:
                    raise InputError(f"tune: with its trials, the sweep is over the limit of {MAX_SWEEP_RUNS:,} runs.")
            by_method[method].points.append(number)
        return cls(list(by_method.values()))

    @property
    def trials(self) -> list[Trial]:
        return [trial for search in self.each for trial in search.trials]

    def awaited_by(self, point: int) -> Search | None:
        """Returns the search that the study's point at this place waits for, if it is tuned."""
        return next((search for search in self.each if point in search.points), None)

    def trial_points(self, points: Sequence[Point]) -> list[tuple[int, Point]]:
        """Returns a point for each trial, with the place of the study's point whose devices it uses."""
        found = []
        for search in self.each:
            first = search.points[0]
            method = {key: value for key, value in points[first].values.items() if key != "seed"}
            for trial in search.trials:
                found.append((first, replace(points[first], scenario=trial.scenario, values=method | trial.values)))
        return found

    def link(self, entries: Sequence[SweepEntry]) -> None:
        """Marks the trials, and tells each other entry which it waits for. The entries of `trial_points` come first."""
        trials = self.trials
        for entry, trial in zip(entries, trials, strict=False):
            entry.trial = trial.values
            entry.chosen = trial.chosen.to_document()
            entry.cuts = trial.cuts
        start = 0
        for search in self.each:
            end = start + len(search.trials)
            for number in search.points:
                entries[len(trials) + number].trials = list(range(start, end))
            start = end


def with_winner(entry: SweepEntry, entries: Sequence[SweepEntry]) -> SweepEntry:
    """Returns the entry with the scenario that its best trial gives it, and with the result of the trials as `tuning`.

    A trial that diverged or was refused at its start loses. If one is unfinished for another reason, nothing is chosen.
    """
    if entry.run_id or not entry.trials:
        return entry
    trials = [entries[place] for place in entry.trials]
    standings = standings_of(trials)
    if standings.due:
        unfinished = trials[min(standings.due)]
        message = f"The trial with {unfinished.trial} did not finish, so nothing is chosen yet."
        raise FltuiError(message, unfinished.error or "Resume the sweep.")
    if standings.winner is None or standings.metric is None:
        if not all(scores.has_lost for scores in standings.scores):
            raise InputError("tune: the validation data gives no score.", "Raise data.validation.")
        errors = [trial.error for trial in trials if trial.error]
        reason = errors[0] if errors else "they all diverged. Try lower rates."
        raise InputError(f"tune: none of the {len(trials)} trials gave a score: {reason}")

    results = []
    for place, (trial, scores) in enumerate(zip(trials, standings.scores, strict=True)):
        cut = standings.behind.get(place)
        score = scores.at_cut(cut) if cut else scores.final(trial.scenario["rounds"])
        results.append(TrialResult(trial.trial or {}, score, trial.run_id, trial.error, cut))
    best = trials[standings.winner]
    winner = results[standings.winner].values
    grid = {key: distinct([result.values[key] for result in results]) for key in winner}
    tuning = TuningResult(
        grid=grid,
        metric=standings.metric.name,
        seed=best.scenario["seed"],
        rounds=best.scenario["rounds"],
        validation=best.scenario["data"]["validation"],
        trials=results,
        winner=winner,
        warnings=edge_warnings(grid, winner),
        halving=bool(best.cuts),
    )
    return replace(entry, scenario=best.chosen | {"seed": entry.scenario["seed"]}, tuning=tuning)


def edge_warnings(grid: Mapping[str, list[Any]], winner: Document) -> list[str]:
    """Returns a sentence for each tuned number whose best value is the lowest or the highest that was tried."""
    found = []
    for key, values in grid.items():
        is_numeric = len(values) > 1 and all(type(value) in (int, float) for value in values)
        if is_numeric and winner[key] in (min(values), max(values)) and winner[key] != 0:
            side = "lowest" if winner[key] == min(values) else "highest"
            found.append(
                f"Tuning chose {key} = {winner[key]:g}, which is at the edge of the grid: it is the {side} value "
                "tried, so a better one may lie beyond it."
            )
    return found
