"""Counts a race's training, in rounds: what it has done, what a full study would do, and what more would cost."""

from collections.abc import Iterator
from dataclasses import dataclass

from fltui_core.common.best import more_seeds
from fltui_core.common.units import format_duration
from fltui_core.common.words import counted
from fltui_core.results.race import RaceResult, title
from fltui_core.scenario.rungs import planned_rounds
from fltui_core.store.race import Race
from fltui_core.studies.race import rounds_done
from fltui_core.studies.race_rule import MOST_SEEDS, Ending, error_at


@dataclass
class Training:
    """The full studies are of the candidates that can run here, with every seed that the race could have used."""

    rounds: int = 0  # that its trials and runs have finished
    full_grid: int = 0  # every setting of the grid under every seed
    grid_then_seeds: int = 0  # every trial to its end, and then every seed with the winning setting
    to_next_look: int = 0  # still to train before the scores are next compared
    at_most: int = 0  # still to train if nobody else is dropped


def training_of(result: RaceResult) -> Training:
    standing = result.standing
    training = Training(sum(rounds_done(result.sweep, entry) for entry in result.manifest.entries))
    for name in standing.entrants:
        entries = [entry for entry in (*result.manifest.entries, *result.manifest.reserve) if entry.candidate == name]
        trials = [entry for entry in entries if entry.is_trial]
        seeds = [entry for entry in entries if not entry.is_trial]
        length = seeds[0].scenario["rounds"]
        training.full_grid += max(len(trials), 1) * len(seeds) * length
        training.grid_then_seeds += sum(entry.scenario["rounds"] for entry in entries)
        if result.is_finished or name not in standing.judgement.leading:
            continue
        raced = [rounds_done(result.sweep, entry) for entry in seeds]
        if trials and not any(raced):
            tuned = sum(rounds_done(result.sweep, entry) for entry in trials)
            left = max(planned_rounds(len(trials), trials[0].scenario["rounds"], trials[0].cuts) - tuned, 0)
            training.to_next_look += left
            training.at_most += left
        for entry, done in zip(seeds, raced, strict=True):
            left = 0 if entry.values["seed"] in standing.runs[name] else length - done
            training.to_next_look += left if standing.wants(entry) else 0
            training.at_most += left
    return training


def cost_sentences(result: RaceResult, training: Training) -> Iterator[str]:
    """Says what the race has trained, and what going on would cost."""
    race = result.standing.race
    trained = f"The race has trained {counted(training.rounds, 'rounds')}"
    if not result.is_finished:
        next_look = _cost(training.to_next_look, race)
        yield f"{trained}. Its next comparison needs {next_look}, and its end at most {_cost(training.at_most, race)}."
        return
    if not result.suggestion:
        return
    seeds = f"all {len(race.seeds)} seeds"
    share = f"{trained}. That is {training.rounds / training.full_grid:.0%}"
    if training.full_grid == training.grid_then_seeds:
        yield f"{share} of running every method with {seeds}."
    else:
        strict = training.rounds / training.grid_then_seeds
        yield (
            f"{share} of running every setting with {seeds}, "
            f"and {strict:.0%} of trying each setting once and then running each method with {seeds}."
        )
    if result.standing.judgement.ending != Ending.OUT_OF_SEEDS:
        return
    best, second, *_ = result.leading
    needed = _seeds_to_separate(result)
    if not needed:
        yield f"At the measured gap, even {MOST_SEEDS} seeds would hardly separate {title(best)} from {title(second)}."
        return
    length = next(iter(result.standing.runs[best].values())).record.scenario["rounds"]
    more = _cost((needed - len(race.seeds)) * len(result.leading) * length, race)
    yield f"If the gap holds, --seeds {needed} would separate {title(best)} from {title(second)}, for up to {more}."


def _cost(rounds: int, race: Race) -> str:
    text = counted(rounds, "more rounds")
    if not race.spent_rounds:
        return text
    return f"{text} (roughly {format_duration(rounds * race.spent_s / race.spent_rounds)})"


def _seeds_to_separate(result: RaceResult) -> int | None:
    """Returns about how many seeds in all would part the first two, at the error that the look would then have."""
    standing = result.standing
    best, second, *_ = result.leading
    seeds = len(standing.race.seeds)
    for total in range(seeds + 1, MOST_SEEDS + 1):
        more = more_seeds(standing.scores, best, second, standing.metric, standing.samples, error_at(total))
        if more is None:
            return None
        if seeds + more <= total:
            return total
    return None
