"""Turns a race into advice: the method and its settings, its test score, and what it asks of the devices."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from statistics import fmean

from fltui_core.common.html_text import html_paragraphs
from fltui_core.common.intervals import negligible_gap, seed_gaps
from fltui_core.common.units import format_duration, format_energy
from fltui_core.common.words import counted
from fltui_core.planning.plan import Plan, read_plan
from fltui_core.results.bottleneck import Bottleneck, bottleneck_of
from fltui_core.results.convergence import describe_target
from fltui_core.results.labels import setting_text
from fltui_core.results.metrics import RunMetrics, measure
from fltui_core.results.race import RaceResult, title, titles
from fltui_core.results.race_costs import Training, cost_sentences, training_of
from fltui_core.results.scores import of_each_client
from fltui_core.results.series import Series
from fltui_core.results.spread import Spread, spread
from fltui_core.results.text import listed, one_line
from fltui_core.scenario.references import short_name
from fltui_core.store.reader import Row, Run

_LAST_MODEL = """SELECT model FROM clients_table WHERE client = ? AND status = 'ok' ORDER BY round DESC LIMIT 1"""


class Advice:
    """What a race has found, finished or not. Printing it gives the lines of `fltui advise`."""

    def __init__(self, result: RaceResult) -> None:
        self._result = result
        self._standing = result.standing
        self.sweep_id = result.sweep.id
        self.is_finished = result.is_finished
        self.best = result.best  # the method that is shown to be the best, if one is
        self.leading = result.leading  # those that could be the best
        self.suggestion = result.suggestion  # the one to use, on what is known
        self._candidate = next((each for each in self._standing.race.candidates if each.name == self.suggestion), None)
        self.file: Path | None = None  # the suggestion as a scenario, once that is written

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        return f"Advice({self.sweep_id!r}, best={self.best!r}, leading={self.leading!r})"

    def _repr_html_(self) -> str:
        return html_paragraphs(self.lines())

    @property
    def bottleneck(self) -> str | None:
        """It is "computing", "link" or "memory", or None if nothing has trained."""
        return self._bottleneck.name if self._bottleneck else None

    @property
    def left_out(self) -> dict[str, str]:
        """The methods that were not compared, each with the reason."""
        reasons = {name: reason for reason, names in self._standing.race.left_out.items() for name in names}
        return reasons | {name: failure.error or failure.what for name, failure in self._standing.failures.items()}

    @cached_property
    def training(self) -> Training:
        return training_of(self._result)

    @property
    def settings(self) -> Row:
        """The values that tuning chose for the suggestion, or those of its best trial so far, by dotted key."""
        if self._runs:
            tuning = self._runs[0].record.tuning
            return tuning.winner if tuning else {}
        return self._best_trial[0] if self._best_trial else {}

    @property
    def scenario(self) -> Row:
        """The suggestion's scenario by dotted key, as its first seed runs it. It is empty if there is no suggestion."""
        return self._candidate.written | self.settings if self._candidate else {}

    @property
    def test_score(self) -> Spread | None:
        """The suggestion's test score over its seeds, which has played no part in choosing it."""
        return spread([run.overall["score"] for run in self._runs])

    def lines(self) -> list[str]:
        parts = [
            [self._result.verdict],
            self._score(),
            self._weakest_device(),
            self._costs(),
            [self._bottleneck.sentence] if self._bottleneck else [],
            *([warning] for warning in self._warnings()),
            cost_sentences(self._result, self.training),
        ]
        return [one_line(line) for line in map(" ".join, parts) if line]

    def to_json(self) -> Row:
        score = self.test_score
        first = self._runs[0] if self._runs else None
        return {
            "best": self.best,
            "leading": self.leading,
            "bottleneck": self.bottleneck,
            "sweep_id": self.sweep_id,
            "finished": self.is_finished,
            "suggestion": self.suggestion,
            "left_out": self.left_out,
            "settings": self.settings,
            "file": self.file and str(self.file),
            "metric": first and first.shown.metric.name,
            "test_score": score and score.mean,
            "time_s": self._mean("net_s"),
            "energy_j": self._mean("net_energy_j"),
            "timing": first and first.record.timing,
            "seeds": {name: len(self._standing.runs[name]) for name in self._standing.entrants},
            "training": {
                key: getattr(self.training, key) for key in ("rounds", "full_grid", "grid_then_seeds", "at_most")
            },
            "lines": self.lines(),
        }

    @cached_property
    def _runs(self) -> list[RunMetrics]:
        """The suggestion's completed seeds, scored on the test data that is like the race's validation data."""
        runs = []
        for run, record in self._standing.runs.get(self.suggestion or "", {}).values():
            shown = Series("own" if self._standing.on_own_data else record.scoring.split, record.scoring.headline)
            runs.append(measure(run, record.scenario["evaluate"].get("target"), shown))
        return runs

    @cached_property
    def _best_trial(self) -> tuple[Row, Run] | None:
        """The values and the run of the suggestion's best trial, among those that have come furthest."""
        merits = []
        for entry, run, trial in self._result.trials_of(self.suggestion or ""):
            last, score = max((round_, score) for round_, score in trial.scores.items() if score is not None)
            merits.append(((last, score * trial.metric.sign if trial.metric else score), entry.trial or {}, run))
        return max(merits, key=lambda merit: merit[0])[1:] if merits else None

    @cached_property
    def _bottleneck(self) -> Bottleneck | None:
        run = self._runs[0].run if self._runs else self._best_trial and self._best_trial[1]
        if not run:
            return None
        # A method with only one size does not show which limit keeps the models small, but its rivals do.
        rivals = (next(iter(by_seed.values())).run for by_seed in self._standing.runs.values() if by_seed)
        plans = map(read_plan, [run, *rivals])
        return bottleneck_of(run, next((plan for plan in plans if len(plan.pool) > 1), None) or read_plan(run))

    def _mean(self, key: str) -> float | None:
        """Returns a figure's mean over the suggestion's seeds, if all of them have it."""
        found = spread([run.overall.get(key) for run in self._runs])
        return found.mean if found and found.runs == found.of else None

    def _score(self) -> Iterator[str]:
        if not self._candidate:
            return
        chosen = {"algorithm.name": self.scenario["algorithm.name"]} | self._candidate.values | self.settings
        values = listed([f"{key} = {short_name(str(setting_text(value)))}" for key, value in chosen.items()])
        score = self.test_score
        if not score:
            yield f"The settings of {title(self.suggestion)} so far are {values}."
            return
        shown = self._runs[0].shown
        where = " on the clients' own data" if shown.split == "own" else ""
        deviation = "" if score.std is None else f" with a standard deviation of {shown.metric.text(score.std)}"
        yield (
            f"With {values}, the test {shown.metric.label} of {title(self.suggestion)}{where} is "
            f"{shown.metric.text(score.mean)},{deviation} over {counted(score.runs, 'seeds')}."
        )

    def _weakest_device(self) -> Iterator[str]:
        if not self._runs:
            return
        first = self._runs[0]
        plan = read_plan(first.run)
        client = _weakest_client(plan)
        device = plan.device_of(client)
        subject = f"The weakest device, {device.name} ({device.type}),"
        if plan.clients[client].sits_out:
            yield f"{subject} can afford no model, so it sits out."
            return
        metric = first.shown.metric
        split = "own" if first.scoring.on_devices else first.shown.split
        trained = [row["model"] for run in self._runs for row in run.run.query(_LAST_MODEL, [client])]
        models = " or ".join(dict.fromkeys(trained or [plan.clients[client].model]))
        scores = spread(
            [of_each_client(run.run, split, metric.name, len(run.rounds)).get(client) for run in self._runs]
        )
        where = " on its own data" if split == "own" else ""
        score = f", whose test {metric.label}{where} is {metric.text(scores.mean)}" if scores else ""
        yield f"{subject} gets {models}{score}."

    def _costs(self) -> Iterator[str]:
        time_s = self._mean("net_s")
        if time_s is None:
            return
        first = self._runs[0]
        rounds = counted(round(fmean(len(run.rounds) for run in self._runs)), "rounds")
        energy_j = self._mean("net_energy_j")
        energy = "" if energy_j is None else f", in which all the devices together use {format_energy(energy_j)}"
        yield f"Reaching that takes {rounds} and {format_duration(time_s)}{energy} ({first.record.timing})."
        if energy_j is None:
            yield "The joules are not known, because some devices have no known power."
        target = first.record.scenario["evaluate"].get("target")
        if target is not None and not first.is_sparse:
            goal = f"The target, {describe_target(target, first.shown.metric)},"
            target_s = self._mean("target_net_s")
            if target_s is None:
                missed = sum(run.overall["target_rounds"] is None for run in self._runs)
                yield f"{goal} is missed under {missed} of the {counted(len(self._runs), 'seeds')}."
            else:
                yield f"{goal} takes {_spent(target_s, self._mean('target_energy_j'))}."

    def _warnings(self) -> Iterator[str]:
        for name, failure in self._standing.failures.items():
            if failure.is_accident:
                yield f"Warning: {title(name)} {failure.what}, and a resume tries it again: {failure.error:.300}"
        if not self._runs:
            return
        record = self._runs[0].record
        guesses = [run.guess for run in self._runs if run.guess]
        if guesses:
            model = "the weakest devices' model" if guesses[0].model else "the model"
            yield f"Warning: {model} is little or no better than {record.scoring.baseline}. Try more rounds."
        headline = record.scoring.headline
        if self._standing.metric != headline:
            yield (
                f"Warning: the validation data gives no {headline.label}, so the loss decided. "
                f"The method with the lowest loss need not have the best {headline.label}."
            )
        yield from self._lead_lost_on_test()
        if record.tuning:
            yield from (f"Warning: {warning}" for warning in record.tuning.warnings)
        if record.privacy:
            yield "Warning: a run's epsilon does not count what the tuning and the race reveal of the data."
        elif any(each.record.privacy for by_seed in self._standing.runs.values() for each in by_seed.values()):
            yield f"Warning: {title(self.suggestion)} gives no differential privacy, which some of its rivals do."

    def _lead_lost_on_test(self) -> Iterator[str]:
        """The advice stands, but its reader should know if the test set does not bear out the lead."""
        if not self.best:
            return
        shown = self._runs[0].shown
        metric = shown.metric
        scores = {
            name: {seed: each.run.last_scores(shown.split).get(metric.name) for seed, each in by_seed.items()}
            for name, by_seed in self._standing.runs.items()
        }
        margin = negligible_gap(metric, self._runs[0].overall["score"] or 0.0)
        gaps = {rival: seed_gaps(scores[self.best], scores[rival]) for rival in self._result.dropped}
        level = [rival for rival, found in gaps.items() if found and metric.sign * fmean(found) < margin]
        if level:
            yield (
                f"Warning: on the test set, {titles(level)} did about as well or better. That may be chance, or the "
                "test data may be unlike the validation data, as when it comes from other users."
            )


def _weakest_client(plan: Plan) -> int:
    """Returns a client that sits out, or else the slowest of those with the smallest model."""

    def strength(client: int) -> tuple[bool, float, float]:
        planned = plan.clients[client]
        # A size is a better guide than the parameters, since a method may train a whole model in parts.
        size = planned.size if isinstance(planned.size, float) else planned.parameters
        return not planned.sits_out, size, -planned.train_s / max(planned.samples, 1)

    return min(range(len(plan.clients)), key=strength)


def _spent(time_s: float, energy_j: float | None) -> str:
    time = format_duration(time_s)
    return time if energy_j is None else f"{time} and {format_energy(energy_j)}"
