"""Follows the tuning trials of a sweep, and says how each one ends."""

import time
from contextlib import suppress

from rich import progress

from fltui.cli.output import err, say
from fltui_core.common.errors import FltuiError
from fltui_core.store.manifest import SweepEntry
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.store.trials import TrialScores
from fltui_core.watch.run_list import RunList, RunListEntry
from fltui_core.watch.trials import rounds_of_trials, trial_has_ended

_POLL_S = 0.25


def follow_trials(sweep: Sweep, sign_of_life_s: float) -> None:
    run_list = RunList()
    told: dict[int, object] = {}  # the ending that was last printed, by the trial's place
    spoke_at = time.monotonic()
    with progress.Progress(console=err, transient=True, disable=not err.is_terminal) as bars:
        bar = bars.add_task("tuning")
        while True:
            is_alive = sweep.is_alive()
            manifest = sweep.manifest()
            _, *runs = run_list.of_sweep(sweep, is_alive, manifest)
            trials = [entry for entry in manifest.entries if entry.is_trial]
            is_over = not is_alive or manifest.position >= len(trials)
            for place, (trial, run) in enumerate(zip(trials, runs, strict=False)):
                ending = (run.status, trial.behind_after, trial.error)
                has_news = trial_has_ended(trial, run) or (is_over and run.target)
                if has_news and told.get(place) != ending:
                    told[place] = ending
                    spoke_at = time.monotonic()
                    values = ", ".join(f"{key} = {value}" for key, value in trial.values.items())
                    say(f"Trial {place + 1} of {len(trials)}: {values}: {trial.error or _result(trial, run)}")
            if is_over:
                return
            done, left = rounds_of_trials(manifest, runs)
            bars.update(bar, completed=done, total=done + left)
            if not err.is_terminal and time.monotonic() - spoke_at > sign_of_life_s:
                spoke_at = time.monotonic()
                say(f"Still tuning: the trials have done {done:,} of about {done + left:,} rounds.")
            with suppress(FltuiError):
                sweep.wait(_POLL_S)


def _result(trial: SweepEntry, run: RunListEntry) -> str:
    if not isinstance(run.target, Run) or run.status == "unreadable":
        return f"{run.status}. {run.about}"
    scores = TrialScores.of(run.target)
    cut = trial.behind_after
    if not cut and scores.has_lost:
        return "diverged"
    if not cut and run.status != "completed":
        return f"{run.status}. {run.about}"
    score = scores.at_cut(cut) if cut else scores.final(scores.done)
    if score is None or not scores.metric:
        return "no validation score"
    text = f"validation {scores.metric.label} {scores.metric.text(score)}"
    if cut:
        return f"behind after round {cut}, with {text}"
    return text if scores.has_ended else f"waiting after round {scores.done}, with {text}"
