"""Ranks the algorithms that ran under the same constraints on the same data. docs/constraints.md defines the terms."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import basename
from statistics import fmean

from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.analysis.convergence import first_to_reach
from fltui_core.analysis.experiments import Averages, Experiment, Spread, average, short_names, spread
from fltui_core.analysis.metrics import RunMetrics, cost_to_reach, grouped
from fltui_core.analysis.scores import Metrics
from fltui_core.analysis.series import RELEASED, Series
from fltui_core.analysis.text import listed, number
from fltui_core.scenario.constraints import LIMITS
from fltui_core.store.reader import Row

# Settings that belong to a method, and so may differ within a ranking. All other settings must be equal.
_OPTIMISER = ("optimizer", "lr", "momentum", "weight_decay", "clip_norm")
_METHOD_SETTINGS = ("algorithm.", "model.", "data.public", "versions.", *(f"train.{key}" for key in _OPTIMISER))
_AS_BASELINE = (
    "data.",
    "clients.count",
    "clients.fraction",
    "rounds",
    "evaluate.patience",
    "train.epochs",
    "train.batch_size",
)


@dataclass(frozen=True)
class Standing:
    """One algorithm's results in a ranking."""

    experiment: Experiment
    name: str
    series: Series  # what its score is of
    score: Spread
    metrics: Averages  # the score, the costs to the target, stability and effectiveness
    one_model: bool  # All clients share one model, so its stability is zero by construction.
    sizes: dict[str, float]  # the share of clients that hold each, the largest first

    @property
    def level(self) -> str:
        entry = ALGORITHMS.get(self.experiment.settings["algorithm.name"])
        return (entry and entry.heterogeneity) or "other"

    @property
    def is_timed(self) -> bool:
        """Whether it can have a time to a target, which needs its ranked score in every evaluated round."""
        return self.series == self.experiment.shown and self.experiment.can_be_timed

    @property
    def sizes_text(self) -> str:
        return ", ".join(f"{share:.0%} {size}" for size, share in self.sizes.items())

    def ties_with(self, other: "Standing") -> bool:
        """Whether the gap in mean score is at most the sum of the two standard deviations over seeds."""
        return abs(self.score.mean - other.score.mean) <= (self.score.std or 0) + (other.score.std or 0)


@dataclass(frozen=True)
class Ranking:
    """The algorithms that ran under the same constraints on the same data, the best first."""

    title: str
    series: Series
    target: float | None
    standings: list[Standing]

    @property
    def leaders(self) -> list[Standing]:
        """The best standing, and those that tie with it."""
        return [standing for standing in self.standings if standing.ties_with(self.standings[0])]

    def place(self, standing: Standing) -> str:
        """Returns the place as text. Standings that tie for the lead all get "1="."""
        leaders = self.leaders
        return "1=" if standing in leaders and len(leaders) > 1 else str(self.standings.index(standing) + 1)

    def levels(self) -> list[tuple[str, float, list[Standing]]]:
        """Returns each level of heterogeneity with its methods' mean score and standings, the best level first."""
        groups = grouped(self.standings, lambda standing: standing.level)
        means = [(level, fmean(member.score.mean for member in members), members) for level, members in groups.items()]
        return sorted(means, key=lambda row: -self.series.metric.sign * row[1])

    def recommendation(self) -> str:
        """Returns advice on which algorithm to use, or says why the results do not decide that."""
        (best, second, *_), leaders = self.standings, self.leaders
        if len(leaders) > 1:
            names = listed([standing.name for standing in leaders])
            seeded = all(standing.score.std is not None for standing in leaders)
            verdict = f"{names} tie" + ": the spread over seeds covers the gap." * seeded + "." * (not seeded)
            timed = [
                (time.mean, standing)
                for standing in leaders
                if (time := standing.metrics.get("target_time_s")) and time.runs == time.of
            ]
            if self.target is None or not timed or not all(standing.is_timed for standing in leaders):
                return verdict
            soonest = min(timed, key=lambda pair: pair[0])[1]
            return (
                f"{verdict} Of them, {soonest.name} reaches {number(self.target)} soonest, with {soonest.sizes_text}."
            )
        metric, lead = self.series.metric, abs(best.score.mean - second.score.mean)
        gap = f"{100 * lead:.1f} points" if metric.share else f"{lead:.4g} in {self.series.label}"
        if best.score.std is None or second.score.std is None:
            return f"{best.name} leads {second.name} by {gap}, but one seed cannot show whether that is chance."
        return (
            f"Use {best.name}, with {best.sizes_text}: it leads {second.name} by {gap}, beyond the spread over seeds."
        )

    def notes(self) -> list[str]:
        """Returns a sentence if some standings are not ranked by their own headline."""
        if not (names := [each.name for each in self.standings if each.series != each.experiment.shown]):
            return []
        return [
            f"All are ranked on the same test data. For {listed(names)}, that score is of the clients' personal "
            "models. It is not the headline, and has no time to a target."
        ]


def rank(experiments: Sequence[Experiment], target: float | None = None) -> list[Ranking]:
    """Ranks the finished experiments that can be compared. If given, `target` overrides the scenarios' targets."""
    finished = [experiment for experiment in experiments if experiment.finished]
    baselines = [
        experiment for experiment in finished if "baseline" in (experiment.first.meta.get("sweep_values") or {})
    ]
    rankable = [each for each in finished if _limits(each) and each.overall["score"] and each.shown.has_direction]
    groups = grouped(rankable, lambda each: (each.shown.axis, json.dumps(_setting(each), sort_keys=True)))
    comparable = [kept for group in groups.values() if len(kept := _scored_alike(group)) > 1]
    rankings = []
    for group, title in zip(comparable, _titles([group[0] for group in comparable]), strict=True):
        series, goal = _common_series(group), _scenario_target(group) if target is None else target
        standings = [_standing(each, _name(each, group), series, goal, baselines) for each in group]
        standings.sort(key=lambda standing: -series.metric.sign * standing.score.mean)
        rankings.append(Ranking(title, series, goal, standings))
    return rankings


def _common_series(group: Sequence[Experiment]) -> Series:
    """Returns what a group is ranked by: the series that all show, or else that metric on the shared test set."""
    first = group[0].shown
    return first if all(experiment.shown == first for experiment in group) else first.axis


def _ranked_series(experiment: Experiment, common: Series) -> Series:
    """Returns the series that scores the models in use on the ranking's data."""
    personal_on_shared = common.split == "test" and experiment.shown.split == "own" and experiment.has_shared_test_set
    return common.on("device") if personal_on_shared else common


def _scored_alike(group: Sequence[Experiment]) -> list[Experiment]:
    common = _common_series(group)
    return [experiment for experiment in group if experiment.overall.get(_ranked_series(experiment, common).key)]


def _scenario_target(group: Sequence[Experiment]) -> float | None:
    """Returns evaluate.target, unless another series has taken the place of the headline that it was set for."""
    applies = all(experiment.shown == Series.headline_of(experiment.scoring) for experiment in group)
    return group[0].settings.get("evaluate.target") if applies else None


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


def _standing(
    experiment: Experiment, name: str, common: Series, target: float | None, baselines: Sequence[Experiment]
) -> Standing:
    series = _ranked_series(experiment, common)
    score = experiment.overall[series.key]
    assert score
    metrics: Averages = {
        "score": score,
        RELEASED.key: experiment.overall[RELEASED.key],
        **({} if target is None else _costs(experiment, series, target)),
        "stability": experiment.overall.get(f"{common.on('device').key}_variance"),
        "effectiveness": _effectiveness(experiment, common, baselines),
    }
    sizes: dict[str, float] = {}
    for run in experiment.runs:  # Unequal partitions are assigned other sizes under another seed.
        for size, count in run.meta["sizes"]:
            label = size if isinstance(size, str) else f"at {size:g}"
            sizes[label] = sizes.get(label, 0) + count / run.clients / len(experiment.runs)
    one_model = all(run.meta["one_model"] for run in experiment.runs)
    return Standing(experiment, name, series, score, metrics, one_model, sizes)


def _costs(experiment: Experiment, series: Series, target: float) -> Averages:
    def cost(run: RunMetrics) -> Metrics:
        curve = run.curves[series] if series == run.shown and not run.is_sparse else {}
        return cost_to_reach(run.rounds, first_to_reach(curve, target, series.metric))

    return average(list(map(cost, experiment.runs)))


def _effectiveness(experiment: Experiment, common: Series, baselines: Sequence[Experiment]) -> Spread | None:
    """Returns how much better the score is than a baseline's, paired by seed. It is positive when better.

    The baseline is the most similar one that trained for as long on the same data.
    """

    def task(other: Experiment) -> Row:
        return {
            key: value for key, value in other.traits.items() if key.startswith(_AS_BASELINE) and key != "data.public"
        }

    def likeness(other: Experiment) -> int:
        return sum(experiment.settings.get(key) == value for key, value in other.settings.items())

    def by_seed(other: Experiment) -> dict[int, float | None]:
        key = _ranked_series(other, common).key
        return {seed: run.overall.get(key) for seed, run in zip(other.seeds, other.runs, strict=True)}

    if not (fitting := [other for other in baselines if task(other) == task(experiment) and other.has_scores]):
        return None
    floor, sign = by_seed(max(fitting, key=likeness)), common.metric.sign
    pairs = [(ours, floor.get(seed)) for seed, ours in by_seed(experiment).items()]
    return spread([None if ours is None or theirs is None else sign * (ours - theirs) for ours, theirs in pairs])
