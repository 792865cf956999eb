"""Words what a race has shown, and chooses the method to suggest. Only validation scores and costs decide that."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from fltui_core.common.intervals import CONFIDENCE, LEAST_SEEDS, margin_text
from fltui_core.common.words import counted
from fltui_core.results.names import published_name
from fltui_core.results.round_costs import read_rounds
from fltui_core.results.text import listed
from fltui_core.store.manifest import Manifest, SweepEntry
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep
from fltui_core.store.trials import TrialScores
from fltui_core.studies.race_rule import Ending
from fltui_core.studies.race_standing import Standing, standing_of

_SURE = f"with {CONFIDENCE:.0%} confidence"


def title(name: str | None) -> str:
    """Returns a candidate's name as people write it, as in "FedProx (mu=0.1)"."""
    algorithm, space, settings = str(name).partition(" ")
    return f"{published_name('algorithm.name', algorithm)}{space}{settings}"


def titles(names: Iterable[str]) -> str:
    return listed(list(map(title, names)))


@dataclass(frozen=True)
class RaceResult:
    sweep: Sweep
    manifest: Manifest
    standing: Standing

    @property
    def is_finished(self) -> bool:
        return self.standing.judgement.ending is not None

    @property
    def best(self) -> str | None:
        """The method that is shown to be the best, if one is."""
        return self.leading[0] if self.standing.judgement.ending == Ending.ONE_LEFT else None

    @property
    def dropped(self) -> dict[str, int]:
        """The methods that are shown to be worse, each with the number of seeds that it took."""
        return self.standing.judgement.dropped

    @property
    def candidate_of(self) -> dict[str, str]:
        """The candidate's name, by run id."""
        return {entry.run_id: entry.candidate for entry in self.manifest.entries if entry.run_id and entry.candidate}

    @cached_property
    def leading(self) -> list[str]:
        """The methods that could be the best, with the most promising first."""
        names = self.standing.judgement.leading
        means = self._means or self._trial_scores
        ranked = sorted(means, key=lambda name: -means[name])
        return [*ranked, *(name for name in names if name not in ranked)]

    @cached_property
    def suggestion(self) -> str | None:
        """The method to use on what is known so far. It is None until one has a score."""
        if self.standing.judgement.ending == Ending.EQUIVALENT:
            return min(self.leading, key=self._time_s)
        return self.leading[0] if self._means or self._trial_scores else None

    @cached_property
    def _shared_seeds(self) -> list[int]:
        """The seeds that all the leaders have finished. Without trials, those that have none are passed over."""
        scores = [self.standing.scores[name] for name in self.standing.judgement.leading]
        if not any(entry.is_trial for entry in self.manifest.entries):
            scores = [each for each in scores if each]
        return [seed for seed in self.standing.race.seeds if scores and all(seed in each for each in scores)]

    @cached_property
    def _means(self) -> dict[str, float]:
        """The leading methods' mean scores over those seeds, with the sign that makes higher better."""
        if not self._shared_seeds:
            return {}
        scores = {name: self.standing.scores[name] for name in self.standing.judgement.leading}
        sign = self.standing.metric.sign
        return {name: sign * fmean(map(each.__getitem__, self._shared_seeds)) for name, each in scores.items() if each}

    def trials_of(self, name: str) -> list[tuple[SweepEntry, Run, TrialScores]]:
        """Returns a candidate's trials that have a score and have not diverged."""
        entries = [entry for entry in self.manifest.entries if entry.is_trial and entry.candidate == name]
        runs = [(entry, self.sweep.run(entry.run_id)) for entry in entries if entry.run_id and not entry.error]
        found = [(entry, run, TrialScores.of(run)) for entry, run in runs]
        return [(entry, run, scores) for entry, run, scores in found if scores.metric and not scores.has_lost]

    @cached_property
    def _trial_scores(self) -> dict[str, float]:
        """Each leading method's best trial, at the last round that all have reached, and again with a sign."""
        trials = {name: found for name in self.standing.judgement.leading if (found := self.trials_of(name))}
        # A trial of a global model has no score on the clients' own data, so the two kinds cannot be compared yet.
        pooled = {name: found for name, found in trials.items() if found[0][1].scoring().split != "own"}
        curves: dict[str, dict[int, float]] = {}
        for name, found in (pooled or trials).items():
            curve = curves.setdefault(name, {})
            for *_, trial in found:
                for round_, score in trial.scores.items():
                    if score is not None and trial.metric:
                        curve[round_] = max(trial.metric.sign * score, curve.get(round_, float("-inf")))
        if not curves:
            return {}
        reached = min(max(curve) for curve in curves.values())
        # A method that has no score by then, as can happen under evaluate.patience, stands with its first.
        last = {name: max((r for r in curve if r <= reached), default=min(curve)) for name, curve in curves.items()}
        return {name: curve[last[name]] for name, curve in curves.items()}

    def _time_s(self, name: str) -> float:
        """Returns how long the devices take for one of its runs."""
        runs = [self.standing.runs[name][seed] for seed in self._shared_seeds]
        return fmean(read_rounds(run, record, record.rounds)[-1]["net_s"] for run, record in runs)

    @property
    def score_label(self) -> str:
        label = f"validation {self.standing.metric.label}"
        return f"{label} on each client's own data" if self.standing.on_own_data else label

    @cached_property
    def verdict(self) -> str:
        """What to use and how sure that is, in a few sentences that quote no error."""
        return " ".join([self._conclusion(), *self._behind(), *self._failures()])

    def _conclusion(self) -> str:
        ending = self.standing.judgement.ending
        seeds = counted(self.standing.judgement.looked_at, "seeds")
        if ending == Ending.NONE_LEFT:
            return "No method can be advised."
        if ending == Ending.ONE_LEFT and not self.dropped:
            which = "that could be trained here" if len(self.standing.race.candidates) > 1 else "that there is"
            return f"Use {title(self.best)}. It is the only candidate {which}, so nothing was compared."
        if ending == Ending.ONE_LEFT:
            count = len(self.dropped) + 1
            return f"Use {title(self.best)}. It is the best of {count} in {self.score_label}, {_SURE}{self._lead()}."
        if ending == Ending.EQUIVALENT:
            margin = margin_text(self.standing.metric)
            return (
                f"Use {title(self.suggestion)}, the quickest on your devices. After {seeds}, {titles(self.leading)} "
                f"are equivalent: their {self.score_label} is the same to within {margin}, {_SURE}."
            )
        if ending == Ending.OUT_OF_SEEDS:
            return (
                f"No method is shown to be the best: after all {seeds}, {titles(self.leading)} are not separated. "
                f"The best is among them, {_SURE}. Try {title(self.suggestion)}, which has the best mean "
                f"{self.score_label}{self._quickest()}."
            )
        return f"The race is not over. {self._so_far()}"

    def _so_far(self) -> str:
        if not self.suggestion:
            return "No method has a score yet."
        if len(self.leading) == 1:
            return f"Only {title(self.suggestion)} is left, and it has yet to finish {LEAST_SEEDS} seeds."
        scored = len(self._means or self._trial_scores)
        among = f" of the {scored} that have a score" if scored < len(self.leading) else ""
        basis = f"over {counted(len(self._shared_seeds), 'seeds')}" if self._means else "in its tuning trials"
        return (
            f"So far {title(self.suggestion)} has the best validation score{among}, {basis}, but that may be chance. "
            f"Any of {titles(self.leading)} could be the best."
        )

    def _lead(self) -> str:
        """Gives the winner's smallest lead, over the seeds that each rival was judged on."""
        scores = self.standing.scores
        leads = {}
        for rival, count in self.dropped.items():
            gaps = [scores[self.leading[0]][seed] - scores[rival][seed] for seed in self.standing.race.seeds[:count]]
            leads[rival] = self.standing.metric.sign * fmean(gaps)
        nearest = min(leads, key=leads.__getitem__)
        if leads[nearest] <= 0:  # Another method put it out, before the winner drew ahead.
            return ""
        lead = self._amount(leads[nearest])
        return f": over {self.dropped[nearest]} seeds it leads the next, {title(nearest)}, by {lead}"

    def _quickest(self) -> str:
        quickest = min(self.leading, key=self._time_s)
        saving = 1 - self._time_s(quickest) / self._time_s(self.leading[0])
        return f", or {title(quickest)}, which takes {saving:.0%} less time" if saving >= 0.1 else ""

    def _behind(self) -> list[str]:
        if self.best or not self.dropped:
            return []
        return [f"Shown to be worse: {titles(self.dropped)}."]

    def _failures(self) -> list[str]:
        failures = self.standing.failures.items()
        return [f"{title(name)} {failure.what}, so it is out." for name, failure in failures if not failure.is_refusal]

    def _amount(self, value: float) -> str:
        return f"{100 * value:.1f} points" if self.standing.metric.share else f"{value:.3g}"


def race_of(sweep: Sweep) -> RaceResult | None:
    """Returns what a sweep or a bundle has shown as a race, or None if it is no race."""
    manifest = sweep.current_manifest()
    return RaceResult(sweep, manifest, standing_of(sweep, manifest)) if manifest.race else None
