"""Tells what happens in a race, line by line, for the command line and for notebooks."""

import re
from collections.abc import Iterator

from fltui_core.common.units import format_duration
from fltui_core.common.words import counted
from fltui_core.results.labels import setting_text
from fltui_core.results.metrics import grouped
from fltui_core.results.race import RaceResult, race_of, title, titles
from fltui_core.results.text import listed, one_line
from fltui_core.store.sweeps import Sweep
from fltui_core.watch.sweep_watcher import SweepWatcher


class RaceProgress:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._watcher = SweepWatcher(sweep)
        self._said: set[str] = set()
        self._seen: object = None

    def status(self) -> tuple[str, float]:
        """Returns what it is doing, and the share that is done of the work that it has planned so far."""
        frame = self._watcher.frame()
        ended, trials = frame.trials
        if ended < trials and not frame.runs[0]:
            doing = f"Tuning: {ended} of {trials} trials have ended"
        else:
            doing = f"Racing: {frame.runs[0]} of {frame.runs[1]} runs have ended"
        left = (
            f", and the next comparison is in about {format_duration(frame.seconds_left)}" if frame.seconds_left else ""
        )
        return doing + left, frame.share

    def news(self, is_last: bool = False) -> list[str]:
        """Returns the lines that it has not returned before. Until `is_last`, it reads runs only after a change."""
        frame = self._watcher.frame()
        state = (frame.runs, frame.trials)
        if state == self._seen and not is_last:
            return []
        self._seen = state
        result = race_of(self._sweep)
        assert result
        lines = [line for line in map(one_line, _story(result)) if line not in self._said]
        self._said.update(lines)
        return lines


def _story(result: RaceResult) -> Iterator[str]:
    standing = result.standing
    race = standing.race
    yield f"Candidates: {titles(each.name for each in race.candidates)}."
    if race.left_out:
        groups = [f"{', '.join(map(title, names))} ({reason})" for reason, names in race.left_out.items()]
        yield f"Left out: {'; '.join(groups)}."
    yield from _refusals(result)
    for name, failure in standing.failures.items():
        if not failure.is_refusal:
            yield f"{title(name)} {failure.what}."
    for name, by_seed in standing.runs.items():
        tuning = next((finished.record.tuning for finished in by_seed.values()), None)
        if tuning:
            values = [f"{key} = {setting_text(value)}" for key, value in tuning.winner.items()]
            yield f"Tuned {title(name)} to {listed(values)}."
    judgement = standing.judgement
    for count, seed in enumerate(race.seeds[: judgement.seeds_wanted], 1):
        racing = [name for name in standing.scores if judgement.dropped.get(name, count) >= count]
        if racing and all(seed in standing.scores[name] for name in racing):
            scores = [f"{title(name)} {standing.metric.text(standing.scores[name][seed])}" for name in racing]
            yield f"Seed {seed}, {result.score_label}: {', '.join(scores)}"
        behind = [name for name, after in judgement.dropped.items() if after == count]
        if behind:
            yield f"Out after {counted(count, 'seeds')}: {titles(behind)}."


def _refusals(result: RaceResult) -> Iterator[str]:
    """Yields a line for each reason why candidates cannot run, once all have been planned."""
    if any(not (entry.run_id or entry.error or entry.job) for entry in result.manifest.entries if entry.is_trial):
        return
    reasons = {}
    for name, failure in result.standing.failures.items():
        if failure.is_refusal:
            first_line = failure.error.partition("\n")[0]
            reasons[name] = re.sub(rf"(?<![\w-]){re.escape(name.partition(' ')[0])}(?![\w-])", "the method", first_line)
    for reason, names in grouped(reasons, reasons.__getitem__).items():
        yield f"{titles(names)} cannot run here: {reason:.300}"
