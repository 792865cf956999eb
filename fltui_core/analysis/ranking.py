"""Ranks the algorithms that ran under the same constraints on the same data. docs/constraints.md defines the terms."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import basename
from statistics import fmean

from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.analysis.experiments import Averages, Experiment, Spread, average, short_names, spread
from fltui_core.analysis.metrics import cost_to_reach, grouped
from fltui_core.scenario.constraints import LIMITS
from fltui_core.store.reader import Row

# Settings that belong to a method, and so may differ within a ranking. All other settings must be equal.
_OPTIMISER = ("optimizer", "lr", "momentum", "weight_decay", "clip_norm")
_METHOD_SETTINGS = ("algorithm.", "model.", "data.public", "versions.", *(f"train.{key}" for key in _OPTIMISER))
_AS_BASELINE = ("data.", "clients.count", "clients.fraction", "rounds", "train.epochs", "train.batch_size")


@dataclass(frozen=True)
class Standing:
    """One algorithm's results in a ranking."""

    experiment: Experiment
    name: str
    accuracy: Spread
    metrics: Averages  # accuracy, the costs to the target, stability and effectiveness
    one_model: bool  # All clients share one model, so its stability is zero by construction.
    sizes: dict[str, float]  # the share of clients that hold each, the largest first

    @property
    def level(self) -> str:
        entry = ALGORITHMS.get(self.experiment.settings["algorithm.name"])
        return (entry and entry.heterogeneity) or "other"

    @property
    def sizes_text(self) -> str:
        return ", ".join(f"{share:.0%} {size}" for size, share in self.sizes.items())

    def ties_with(self, other: "Standing") -> bool:
        """Whether the gap in mean accuracy is at most the sum of the two standard deviations over seeds."""
        return abs(self.accuracy.mean - other.accuracy.mean) <= (self.accuracy.std or 0) + (other.accuracy.std or 0)


@dataclass(frozen=True)
class Ranking:
    """The algorithms that ran under the same constraints on the same data, ordered by accuracy."""

    title: str
    target: float | None
    standings: list[Standing]  # the most accurate first

    @property
    def leaders(self) -> list[Standing]:
        """The most accurate standing, and those that tie with it."""
        return [standing for standing in self.standings if standing.ties_with(self.standings[0])]

    def place(self, standing: Standing) -> str:
        """Returns the place as text. Standings that tie for the lead all get "1="."""
        leaders = self.leaders
        return "1=" if standing in leaders and len(leaders) > 1 else str(self.standings.index(standing) + 1)

    def levels(self) -> list[tuple[str, float, list[Standing]]]:
        """Returns each level of heterogeneity with its methods' mean accuracy and standings, the best level first."""
        groups = grouped(self.standings, lambda standing: standing.level)
        means = [
            (level, fmean(member.accuracy.mean for member in members), members) for level, members in groups.items()
        ]
        return sorted(means, key=lambda row: -row[1])

    def recommendation(self) -> str:
        """Returns advice on which algorithm to use, or says why the results do not decide that."""
        (best, second, *_), leaders = self.standings, self.leaders
        if len(leaders) > 1:
            names = f"{', '.join(standing.name for standing in leaders[:-1])} and {leaders[-1].name}"
            seeded = all(standing.accuracy.std is not None for standing in leaders)
            verdict = f"{names} tie" + ": the spread over seeds covers the gap." * seeded + "." * (not seeded)
            timed = [
                (time.mean, standing)
                for standing in leaders
                if (time := standing.metrics.get("target_time_s")) and time.runs == time.of
            ]
            if not timed:
                return verdict
            soonest = min(timed, key=lambda pair: pair[0])[1]
            return f"{verdict} Of them, {soonest.name} reaches {self.target:g} soonest, with {soonest.sizes_text}."
        gap = f"{100 * (best.accuracy.mean - second.accuracy.mean):.1f} points"
        if best.accuracy.std is None or second.accuracy.std is None:
            return f"{best.name} leads {second.name} by {gap}, but one seed cannot show whether that is chance."
        return (
            f"Use {best.name}, with {best.sizes_text}: it leads {second.name} by {gap}, beyond the spread over seeds."
        )


def rank(experiments: Sequence[Experiment], target: float | None = None) -> list[Ranking]:
    """Ranks the finished experiments that can be compared. If given, `target` overrides the scenarios' targets."""
    finished = [experiment for experiment in experiments if experiment.finished and experiment.overall["accuracy"]]
    baselines = [
        experiment for experiment in finished if "baseline" in (experiment.first.meta.get("sweep_values") or {})
    ]
    groups = grouped(filter(_limits, finished), lambda experiment: json.dumps(_setting(experiment), sort_keys=True))
    comparable = [group for group in groups.values() if len(group) > 1]
    rankings = []
    for group, title in zip(comparable, _titles([group[0] for group in comparable]), strict=True):
        goal = target or group[0].settings.get("evaluate.target")
        standings = [_standing(experiment, _name(experiment, group), goal, baselines) for experiment in group]
        rankings.append(Ranking(title, goal, sorted(standings, key=lambda standing: -standing.accuracy.mean)))
    return rankings


def _limits(experiment: Experiment) -> str:
    values = ((limit, experiment.settings.get(f"constraints.{limit}")) for limit in LIMITS)
    return " + ".join(limit if value is True else f"{limit} {value}" for limit, value in values if value)


def _setting(experiment: Experiment) -> Row:
    return {key: value for key, value in experiment.factors.items() if not key.startswith(_METHOD_SETTINGS)}


def _titles(examples: Sequence[Experiment]) -> list[str]:
    titles = {example: f"{basename(example.settings['data.dataset'])} under {_limits(example)}" for example in examples}
    for alike in grouped(examples, titles.__getitem__).values():
        for example, rest in zip(alike, short_names(list(map(_setting, alike))), strict=True):
            titles[example] += f", {rest}" * bool(rest)
    return list(titles.values())


def _name(experiment: Experiment, group: Sequence[Experiment]) -> str:
    name = basename(experiment.settings["algorithm.name"])
    alike = [other for other in group if basename(other.settings["algorithm.name"]) == name]
    if len(alike) == 1:
        return name
    return f"{name} ({short_names([e.settings for e in alike])[alike.index(experiment)] or experiment.first.run.id})"


def _standing(experiment: Experiment, name: str, target: float | None, baselines: Sequence[Experiment]) -> Standing:
    accuracy = experiment.overall["accuracy"]
    assert accuracy
    metrics: Averages = {
        "accuracy": accuracy,
        **(average([cost_to_reach(run.rounds, target) for run in experiment.runs]) if target else {}),
        "stability": experiment.overall["device_accuracy_variance"],
        "effectiveness": _effectiveness(experiment, baselines),
    }
    sizes: dict[str, float] = {}
    for run in experiment.runs:  # Unequal partitions are assigned other sizes under another seed.
        for size, count in run.meta["sizes"]:
            label = size if isinstance(size, str) else f"at {size:g}"
            sizes[label] = sizes.get(label, 0) + count / run.clients / len(experiment.runs)
    return Standing(experiment, name, accuracy, metrics, all(run.meta["one_model"] for run in experiment.runs), sizes)


def _effectiveness(experiment: Experiment, baselines: Sequence[Experiment]) -> Spread | None:
    """Returns the accuracy gain over a baseline, paired by seed.

    The baseline is the most similar one that trained for as long on the same data.
    """

    def task(other: Experiment) -> Row:
        return {
            key: value for key, value in other.traits.items() if key.startswith(_AS_BASELINE) and key != "data.public"
        }

    def likeness(other: Experiment) -> int:
        return sum(experiment.settings.get(key) == value for key, value in other.settings.items())

    if not (fitting := [other for other in baselines if task(other) == task(experiment)]):
        return None
    baseline = max(fitting, key=likeness)
    floor = {seed: run.overall["accuracy"] for seed, run in zip(baseline.seeds, baseline.runs, strict=True)}
    pairs = [
        (run.overall["accuracy"], floor.get(seed)) for seed, run in zip(experiment.seeds, experiment.runs, strict=True)
    ]
    return spread([None if ours is None or theirs is None else ours - theirs for ours, theirs in pairs])
