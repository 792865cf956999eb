"""Gives a comparison the verdict of a race, which was reached on validation data and allows for its repeated looks."""

import re
from dataclasses import dataclass

from fltui_core.results.experiments import Experiment
from fltui_core.results.names import Renames, published_name
from fltui_core.results.text import one_line
from fltui_core.store.sweeps import Sweep


@dataclass(frozen=True)
class Raced:
    verdict: str
    leading_runs: frozenset[str]  # the ids of the runs of the methods that could be the best
    best_runs: frozenset[str]

    def could_be_best(self, experiment: Experiment) -> bool:
        return experiment.first.run.id in self.leading_runs

    def recommends(self, experiment: Experiment) -> bool:
        return experiment.finished and experiment.first.run.id in self.best_runs


def raced(sweep: Sweep, renames: Renames) -> Raced | None:
    """Returns None if the sweep is no race."""
    if not sweep.manifest().race:
        return None
    from fltui_core.results.race import race_of  # Other comparisons need not load the studies.

    race = race_of(sweep)
    assert race
    names = race.candidate_of
    leading = frozenset(run_id for run_id, name in names.items() if name in race.leading)
    best = frozenset(run_id for run_id, name in names.items() if name == race.best)
    return Raced(_renamed(one_line(race.verdict), renames), leading, best)


def _renamed(text: str, renames: Renames) -> str:
    names = {str(published_name(key, value)): new for (key, value), new in renames.items() if key == "algorithm.name"}
    if not names:
        return text
    return re.sub(rf"(?<![\w-])({'|'.join(map(re.escape, names))})(?![\w-])", lambda found: names[found[0]], text)
