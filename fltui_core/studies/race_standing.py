"""Reads where a race stands from its runs' validation scores. The test scores are never read here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fltui_core.common.errors import InputError
from fltui_core.device.scoring.metrics import Metric
from fltui_core.store.best_round import BestRound
from fltui_core.store.manifest import Manifest, SweepEntry
from fltui_core.store.race import ON_OWN_DATA, Race
from fltui_core.store.reader import Run
from fltui_core.store.record import RunRecord
from fltui_core.store.scoring import Scoring
from fltui_core.store.sweeps import Sweep, has_diverged
from fltui_core.studies.race_rule import Judgement, judge


class Failure(NamedTuple):
    """Why a candidate takes no further part. Its surviving seeds would flatter it."""

    what: str  # words that follow its name, and quote nothing
    error: str = ""  # It may quote the user's data.
    is_refusal: bool = False  # It cannot run here at all.
    is_accident: bool = False  # A resume may mend it.


class Finished(NamedTuple):
    run: Run
    record: RunRecord


@dataclass(frozen=True)
class Standing:
    race: Race
    runs: dict[str, dict[int, Finished]]  # by candidate and seed
    failures: dict[str, Failure]
    metric: Metric
    on_own_data: bool  # Some models are personal, so each client's model is scored on its own validation data.
    samples: int | None  # of the validation data
    scores: dict[str, dict[int, float]]  # of the candidates that have not failed, by seed
    judgement: Judgement

    @property
    def entrants(self) -> list[str]:
        """The candidates that can run here."""
        refused = {name for name, failure in self.failures.items() if failure.is_refusal}
        return [each.name for each in self.race.candidates if each.name not in refused]

    def wants(self, entry: SweepEntry) -> bool:
        """Returns whether the next look needs this run."""
        judgement = self.judgement
        return (
            entry.candidate in judgement.leading and entry.values["seed"] in self.race.seeds[: judgement.seeds_wanted]
        )


def standing_of(sweep: Sweep, manifest: Manifest) -> Standing:
    """Judges the race afresh. So a method that was beaten only by one that has since diverged is back in."""
    race = manifest.race
    assert race
    runs: dict[str, dict[int, Finished]] = {}
    failures = {}
    for candidate in race.candidates:
        entries = [entry for entry in (*manifest.entries, *manifest.reserve) if entry.candidate == candidate.name]
        runs[candidate.name], failure = _outcomes(sweep, entries)
        if failure:
            failures[candidate.name] = failure
    for candidate in race.candidates:
        if candidate.fits_with and all(name in failures and failures[name].is_refusal for name in candidate.fits_with):
            failures[candidate.name] = Failure("cannot run here", "even the narrowest model does not fit.", True)

    finished = [each for by_seed in runs.values() for each in by_seed.values()]
    metric = BestRound(finished[0].run).metric if finished else Scoring().headline
    samples = finished[0].record.samples.get("validation") if finished else None
    on_own_data = any(each.record.scoring.split == "own" for each in finished)
    scores = {}
    for name, by_seed in runs.items():
        found = {seed: _validation_score(each, metric, on_own_data) for seed, each in by_seed.items()}
        if None in found.values():
            failures.setdefault(name, Failure(f"gave no validation {metric.label}"))
        if name not in failures:
            scores[name] = {seed: score for seed, score in found.items() if score is not None}
    entrants = len(runs) - sum(failure.is_refusal for failure in failures.values())
    judgement = judge(scores, race.seeds, entrants, metric, samples)
    return Standing(race, runs, failures, metric, on_own_data, samples, scores, judgement)


def _outcomes(sweep: Sweep, entries: Sequence[SweepEntry]) -> tuple[dict[int, Finished], Failure | None]:
    """Returns one candidate's completed runs by seed, and its first failure."""
    trials = [entry for entry in entries if entry.is_trial]
    if trials and all(trial.is_refused for trial in trials):
        return {}, Failure("cannot run here", trials[0].error or "", is_refusal=True)
    finished = {}
    failures = []
    for entry in entries:
        if entry.is_trial:
            continue
        if entry.error:
            failures.append(_why_not_started(sweep, entry, trials))
        elif entry.run_id:
            outcome = _outcome(sweep.run(entry.run_id), f"under seed {entry.values['seed']}")
            if isinstance(outcome, Finished):
                finished[entry.values["seed"]] = outcome
            elif outcome:
                failures.append(outcome)
    if not failures:
        return finished, None
    if finished and failures[0].is_refusal:  # It has raced, so the verdict must say that it left.
        return finished, Failure("was refused under one of its seeds", failures[0].error, is_accident=True)
    return finished, failures[0]


def _why_not_started(sweep: Sweep, entry: SweepEntry, trials: Sequence[SweepEntry]) -> Failure:
    error = entry.error or ""
    outcomes = [_outcome(sweep.run(trial.run_id), "in a trial") for trial in trials if trial.run_id]
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    accidents = [failure for failure in failures if failure.is_accident]
    if not entry.is_refused:
        return accidents[0] if accidents else Failure("could not start", error, is_accident=True)
    if outcomes and len(failures) == len(outcomes) and not accidents:
        return Failure("diverged with every setting that was tried", error)
    return Failure("cannot run here", error, is_refusal=True)


def _outcome(run: Run, where: str) -> Finished | Failure | None:
    """Returns None for a run that has yet to end."""
    try:
        summary = run.summary()
    except InputError as error:
        return Failure(f"has a damaged run {where}", str(error), is_accident=True)
    if has_diverged(summary):
        return Failure(f"diverged {where}")
    if summary["status"] == "failed":
        return Failure(f"failed {where}", summary["error"] or "", is_accident=True)
    return Finished(run, run.record()) if summary["status"] == "completed" else None


def _validation_score(finished: Finished, metric: Metric, on_own_data: bool) -> float | None:
    is_pooled = finished.record.scoring.split != "own"
    name = metric.name + ON_OWN_DATA if on_own_data and is_pooled else metric.name
    return finished.run.last_scores("validation").get(name)
