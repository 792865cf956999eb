"""Ranks the methods that ran in the same setting on the same data. docs/guides/comparing.md defines the terms."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from os.path import basename
from statistics import fmean

from fltui_core.common.best import are_equivalent, could_be_best, more_seeds
from fltui_core.common.intervals import ERROR, LEAST_SEEDS, Interval, Scores, paired_interval, sampling_std
from fltui_core.results import fairness
from fltui_core.results.effectiveness import smallest_model_for
from fltui_core.results.experiments import Experiment, common_series, without_result
from fltui_core.results.identity import role_of
from fltui_core.results.labels import short_names, short_titles
from fltui_core.results.metrics import RunMetrics, cost_to_reach, grouped
from fltui_core.results.raced import Raced
from fltui_core.results.ranked_method import RankedMethod
from fltui_core.results.recommendation import advise
from fltui_core.results.scores import Metrics, first_to_reach
from fltui_core.results.scoring import explain_ranked_series
from fltui_core.results.series import Series
from fltui_core.results.spread import Averages, average, spread
from fltui_core.results.text import listed
from fltui_core.scenario.constraints import LIMITS
from fltui_core.scenario.roles import Role
from fltui_core.store.reader import Row


@dataclass(frozen=True)
class Ranking:
    """The algorithms that ran under the same constraints on the same data.

    The best comes first. Those that lost a seed come later, and have no place. References come last.
    """

    title: str
    series: Series
    target: float | None
    contenders: list[RankedMethod]
    references: list[RankedMethod]  # They train on all the data in one place, so they get intervals and no verdict.
    without_result: list[Experiment]  # rivals that completed no seed
    race: Raced | None = None  # If the methods were raced, it decides the leaders and the verdict.

    @property
    def methods(self) -> list[RankedMethod]:
        return [*self.contenders, *self.references]

    @property
    def is_constrained(self) -> bool:
        return bool(_limits(self.methods[0].experiment))

    @property
    def comparisons(self) -> int:
        """How many pairs there are. The leader is known only afterwards, so every pair counts as a comparison."""
        return math.comb(len(self.methods), 2)

    @property
    def samples(self) -> int | None:
        """The size of the set that the methods were scored on, if their runs say."""
        return min(filter(None, (each.experiment.scored_samples(self.series) for each in self.methods)), default=None)

    def interval(self, one: RankedMethod, other: RankedMethod) -> Interval | None:
        """Returns by how much `one` is better than `other`, or None if they share too few seeds."""
        metric = self.series.metric
        first, second = (one, other) if metric.sign > 0 else (other, one)
        floor = sampling_std([*one.scores.values(), *other.scores.values()], metric, self.samples)
        return paired_interval(first.scores, second.scores, self.comparisons, floor)

    def are_equivalent(self, one: RankedMethod, other: RankedMethod) -> bool:
        """Returns whether the whole of their interval lies within a gap that is too small to matter."""
        error = ERROR / self.comparisons / 2
        are_whole = one.is_whole and other.is_whole
        return are_whole and are_equivalent(one.scores, other.scores, self.series.metric, self.samples, error)

    @cached_property
    def has_intervals(self) -> bool:
        pairs = combinations(self.contenders, 2)
        return any(len(one.scores.keys() & other.scores) >= LEAST_SEEDS for one, other in pairs)

    @cached_property
    def _outcomes(self) -> dict[RankedMethod, Scores]:
        return {each: each.outcomes for each in self.contenders}

    @cached_property
    def leaders(self) -> list[RankedMethod]:
        """The methods that could be the best, in order. With too few seeds, that is all of them."""
        if self.race:
            return [each for each in self.contenders if self.race.could_be_best(each.experiment)]
        return could_be_best(self._outcomes, self.series.metric, self.samples)

    def more_seeds(self, other: RankedMethod) -> int | None:
        """Returns about how many more seeds would separate another leader from the first, if any number would."""
        return more_seeds(self._outcomes, self.leaders[0], other, self.series.metric, self.samples)

    @cached_property
    def recommended(self) -> RankedMethod | None:
        """The method to use, if the seeds show that it is the best and nothing else could explain that."""
        if self.race:
            return next((each for each in self.contenders if self.race.recommends(each.experiment)), None)
        best = self.leaders[0]
        is_shown = len(self.leaders) == 1
        is_sound = best.is_whole and not best.experiment.guesses and not self.better_on_own_data
        return best if is_shown and is_sound and not self.confounders and not self.is_one_method else None

    @property
    def off_headline(self) -> list[RankedMethod]:
        """The methods with personal models that are ranked on the shared test set, which those are not made for."""
        moved = (each for each in self.methods if each.series != each.experiment.shown)
        return [each for each in moved if each.experiment.view.has_shared_test_set]

    @property
    def better_on_own_data(self) -> list[RankedMethod]:
        """Those of `off_headline` that score better than the best method on the clients' own test data."""
        key = self.series.on("own").key
        sign = self.series.metric.sign
        best = self.leaders[0].experiment.overall.get(key)
        if not best:
            return []
        scores = {each: each.experiment.overall.get(key) for each in self.off_headline}
        return [each for each, score in scores.items() if score and sign * (score.mean - best.mean) > 0]

    def place(self, method: RankedMethod) -> str:
        """Returns its place by mean score, as text. Only `leaders` says which of the gaps are more than chance."""
        return str(self.methods.index(method) + 1) if method.is_whole else "unranked"

    def levels(self) -> list[tuple[str, float, list[RankedMethod]]]:
        """Returns each level of heterogeneity with its mean score and its methods, the best level first."""
        groups = grouped((each for each in self.methods if each.is_whole), lambda method: method.level)
        means = [(level, fmean(member.score.mean for member in members), members) for level, members in groups.items()]
        return sorted(means, key=lambda row: -self.series.metric.sign * row[1])

    def recommendation(self) -> str:
        """Returns advice on which algorithm to use, or says why the results do not decide that."""
        return self.race.verdict if self.race else advise(self)

    @cached_property
    def is_one_method(self) -> bool:
        return fairness.is_one_method(each.experiment for each in self.contenders)

    def _differences(self, methods: list[RankedMethod]) -> list[fairness.Difference]:
        return list(fairness.differences({each.title: each.experiment for each in methods}, self.series))

    @cached_property
    def confounders(self) -> list[str]:
        """A clause for each thing besides the method that could explain a gap."""
        return list(dict.fromkeys(each.clause for each in self._differences(self.contenders) if each.could_explain_gap))

    @cached_property
    def warnings(self) -> list[str]:
        """Sentences about anything that makes the comparison unfair."""
        differences = self._differences(self.methods)
        is_study_of_one_setting = self.is_one_method and len(differences) == 1
        found = [] if is_study_of_one_setting else [each.sentence for each in differences]
        faulty = [each for each in self.methods if each.effectiveness_faults]
        for faults, methods in grouped(faulty, lambda each: listed(each.effectiveness_faults)).items():
            found.append(
                f"The effectiveness of {listed([each.title for each in methods])} is against a baseline that differs "
                f"in {faults}, so it does not measure the method alone. Run the sweep again to get the right baseline."
            )
        return found

    def notes(self) -> list[str]:
        """Returns what a reader must know: whose scores are ranked, what is unfair, and what data the server had."""
        found = []
        if names := [each.title for each in self.methods if each.series != each.experiment.shown]:
            found.append(explain_ranked_series(listed(names), self.series))
        return [*found, *self.warnings, *fairness.server_data({each.title: each.experiment for each in self.methods})]


def rank(experiments: Sequence[Experiment], target: float | None = None, race: Raced | None = None) -> list[Ranking]:
    """Ranks the finished experiments that can be compared. If given, `target` overrides the scenarios' targets."""
    finished = [each for each in experiments if each.finished and not each.first.record.is_trial]
    smallest_models = [each for each in finished if each.is_smallest_model]
    chosen = {key for each in finished for key in each.chosen_keys}
    rankable = [
        each for each in finished if not each.is_smallest_model and each.overall["score"] and each.shown.has_direction
    ]
    settings = {each: _setting(each, chosen) for each in rankable}
    groups = grouped(rankable, lambda each: (each.shown.axis, json.dumps(settings[each], sort_keys=True)))
    comparable = [group for group in map(_scored_alike, groups.values()) if len(group) > 1]
    titles = _titles({group[0]: settings[group[0]] for group in comparable})
    lacking = [each for each in without_result(experiments) if not each.is_smallest_model]
    rankings = []
    for group, title in zip(comparable, titles, strict=True):
        series = common_series(group)
        goal = _scenario_target(group) if target is None else target
        candidates = smallest_models if _limits(group[0]) else []
        methods = [_ranked_method(each, group, series, goal, candidates) for each in group]
        methods.sort(key=lambda method: (not method.is_whole, -series.metric.sign * method.score.mean))
        if race:
            methods.sort(key=lambda method: (not method.is_whole, not race.could_be_best(method.experiment)))
        absent = [each for each in lacking if _setting(each, chosen) == settings[group[0]]]
        contenders = _contenders(methods)
        references = [each for each in methods if each not in contenders]
        rankings.append(Ranking(title, series, goal, contenders, references, absent, race))
    return rankings


def _contenders(methods: list[RankedMethod]) -> list[RankedMethod]:
    """Returns the methods that leave the data with the clients, or all of them if fewer than two do."""
    federated = [each for each in methods if not fairness.pools_data(each.experiment)]
    return federated if len(federated) > 1 else methods


def _scored_alike(group: Sequence[Experiment]) -> list[Experiment]:
    common = common_series(group)
    return [experiment for experiment in group if experiment.overall.get(experiment.view.ranked_series(common).key)]


def _scenario_target(group: Sequence[Experiment]) -> float | None:
    """Returns evaluate.target, unless another series has taken the place of the headline that it was set for."""
    applies = all(experiment.shown == Series.headline_of(experiment.scoring) for experiment in group)
    return group[0].target if applies else None


def _limits(experiment: Experiment) -> str:
    if experiment.first.record.pooled_clients:  # One client trains on all the data, under no constraint.
        return ""
    values = ((limit, experiment.settings.get(f"constraints.{limit}")) for limit in LIMITS)
    return " + ".join(limit if value is True else f"{limit} {value}" for limit, value in values if value)


def _setting(experiment: Experiment, chosen_keys: set[str]) -> Row:
    """Returns what the experiments of one ranking must have in common."""
    limits = _limits(experiment)

    def is_common(key: str) -> bool:
        if role_of(key) in (Role.PROBLEM, Role.TIMING):
            return True
        # A budget is for a given amount of training, so under constraints each amount has a ranking of its own.
        is_amount_of_training = key.partition(".")[0] in ("rounds", "train") and key not in fairness.OPTIMISER
        return bool(limits) and is_amount_of_training

    setting = {key: value for key, value in experiment.factors.items() if key not in chosen_keys and is_common(key)}
    return setting | {"limits": limits}


def _titles(settings: dict[Experiment, Row]) -> list[str]:
    titles = {}
    for example in settings:
        dataset = example.name_of("data.dataset")
        limits = _limits(example)
        titles[example] = f"{dataset} under {limits}" if limits else dataset
    for alike in grouped(settings, titles.__getitem__).values():
        for example, rest in zip(alike, short_titles([each.named(settings[each]) for each in alike]), strict=True):
            if rest:
                titles[example] += f", {rest}"
    return list(titles.values())


def _name(experiment: Experiment, group: Sequence[Experiment], in_words: bool) -> str:
    name = _method_name(experiment, group, in_words)
    alike = [other for other in group if _method_name(other, group, in_words) == name]
    if len(alike) == 1:
        return name
    place = alike.index(experiment)
    if not in_words:
        return f"{name} ({short_names([other.settings for other in alike])[place] or experiment.first.run.id})"
    variants = short_titles([other.named(other.given_settings) for other in alike])
    repeat = variants[: place + 1].count(variants[place])
    remarks = [variants[place], f"repeat {repeat}" if repeat > 1 else ""]
    return f"{name} ({', '.join(filter(None, remarks))})" if any(remarks) else name


def _method_name(experiment: Experiment, group: Sequence[Experiment], in_words: bool) -> str:
    """Returns the algorithm's name, with its selection, its codec and its deadline unless all its rivals share them."""

    def name_of(key: str) -> str:
        return experiment.name_of(key) if in_words else basename(experiment.settings[key])

    parts = [name_of("algorithm.name")]
    for key, plain in (("clients.selection", "random"), ("network.compression", "none"), ("round.deadline", None)):
        value = experiment.settings.get(key, plain)
        if value != plain and any(other.settings.get(key, plain) != value for other in group):
            parts.append(f"deadline {value}" if key == "round.deadline" else name_of(key))
    return " + ".join(parts)


def _ranked_method(
    experiment: Experiment,
    group: Sequence[Experiment],
    common: Series,
    target: float | None,
    smallest_models: Sequence[Experiment],
) -> RankedMethod:
    series = experiment.view.ranked_series(common)
    score = experiment.overall[series.key]
    assert score
    scores = experiment.scores_by_seed(common)
    smallest, faults = smallest_model_for(experiment, smallest_models)
    floor = smallest.scores_by_seed(common) if smallest else {}
    gains = {seed: common.metric.sign * (scores[seed] - floor[seed]) for seed in scores if seed in floor}
    metrics: Averages = {"score": score}
    times = {}
    if target is not None:
        costs = _costs(experiment, series, target)
        metrics |= average(costs)
        reached = zip(experiment.seeds, (cost["target_net_s"] for cost in costs), strict=True)
        times = {seed: time_s for seed, time_s in reached if time_s is not None}
    metrics["stability"] = experiment.overall.get(f"{common.on('device').key}_variance")
    metrics["effectiveness"] = spread([gains.get(seed) for seed in experiment.seeds])
    one_model = all(run.record.one_model for run in experiment.runs)
    name = _name(experiment, group, in_words=experiment.for_paper)
    title = _name(experiment, group, in_words=True)
    sizes = _sizes(experiment)
    return RankedMethod(experiment, name, title, series, score, metrics, one_model, sizes, scores, times, faults)


def _sizes(experiment: Experiment) -> dict[str, float]:
    """Returns the share of the clients that have each size. Unequal partitions get other sizes under another seed."""
    sizes: dict[str, float] = {}
    for run in experiment.runs:
        for size, count in run.record.sizes:
            label = size if isinstance(size, str) else f"at {size:g}"
            sizes[label] = sizes.get(label, 0) + count / run.clients / len(experiment.runs)
    return sizes


def _costs(experiment: Experiment, series: Series, target: float) -> list[Metrics]:
    def cost(run: RunMetrics) -> Metrics:
        curve = run.curves[series] if series == run.shown and not run.is_sparse else {}
        return cost_to_reach(run.rounds, first_to_reach(curve, target, series.metric))

    return list(map(cost, experiment.runs))
