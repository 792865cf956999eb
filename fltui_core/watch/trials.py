"""Says how far a sweep's tuning has come, from its manifest and the list of its runs."""

from collections.abc import Sequence

from fltui_core.scenario.rungs import planned_rounds
from fltui_core.store.manifest import Manifest, SweepEntry
from fltui_core.watch.run_list import RunListEntry


def trial_has_ended(trial: SweepEntry, run: RunListEntry) -> bool:
    """Returns whether a trial has its result. One that waits at a cut has completed, but may yet go on."""
    if trial.behind_after or run.status == "failed":
        return True
    return run.status == "completed" and not run.may_go_on


def rounds_of_trials(manifest: Manifest, runs: Sequence[RunListEntry]) -> tuple[int, int]:
    """Returns how many rounds the trials have trained, and about how many are left. `runs` follows the entries."""
    entries = manifest.entries
    all_left = 0
    for places in {tuple(entry.trials) for entry in entries if entry.trials}:
        first = entries[places[0]]
        rounds = first.scenario["rounds"]
        planned = planned_rounds(len(places), rounds, first.cuts) - sum(runs[place].done for place in places)
        going = [runs[place] for place in places if not trial_has_ended(entries[place], runs[place])]
        all_left += max(0, min(planned, sum(rounds - run.done for run in going)))
    return sum(run.done for entry, run in zip(entries, runs, strict=True) if entry.is_trial), all_left
