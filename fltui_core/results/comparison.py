"""Reads the runs that the user named and groups them into experiments."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from fltui_core.common.errors import InputError
from fltui_core.common.local_paths import ShortPaths, paths_in, with_texts
from fltui_core.results.ablation import Ablation, ablate
from fltui_core.results.convergence import check_target, describe_target
from fltui_core.results.experiments import Experiment, gather, shared_caveats, without_result
from fltui_core.results.failings import failings
from fltui_core.results.identity import request_key, settings_of
from fltui_core.results.labels import differing, setting_text, value_titles
from fltui_core.results.metrics import grouped, measure
from fltui_core.results.names import Renames, find_renames
from fltui_core.results.outliers import Outlier, find_outliers
from fltui_core.results.published import Published, published_for
from fltui_core.results.raced import Raced, raced
from fltui_core.results.ranked_method import RankedMethod
from fltui_core.results.ranking import Ranking, rank
from fltui_core.results.redaction import with_short_paths
from fltui_core.results.score_notes import differences
from fltui_core.results.series import Series, choose_series
from fltui_core.results.spread import spread_row
from fltui_core.results.text import one_line
from fltui_core.scenario.datasets import DATASETS
from fltui_core.store.error_texts import error_without_text
from fltui_core.store.reader import Row, Run
from fltui_core.store.sweeps import Sweep, open_run_or_sweep

_MOST_REFUSALS = 10


@dataclass(frozen=True)
class Comparison:
    """A set of experiments to compare, with their differing settings, outlier boards and rankings."""

    experiments: list[Experiment]
    target: float | None  # as the user gave it, in the place of the scenarios' own
    missing: list[str]  # messages about the runs that each sweep lacks
    metric: str | None = None  # as the user named it
    renames: Renames = field(default_factory=dict)
    race: Raced | None = None  # if it is of one sweep that `fltui advise` raced

    @property
    def targets(self) -> list[str]:
        """The experiments' targets in words, such as "an RMSE of 5 or less", each once."""
        having = (each for each in self.experiments if each.target is not None)
        return list(dict.fromkeys(describe_target(each.target or 0, each.shown.metric) for each in having))

    def by(self, *keys: str) -> Ablation:
        """Returns the score over the values of one or two keys, as `fltui compare --by` gives it."""
        found = ablate(self.experiments, keys)
        return replace(found, notes=[*found.notes, *self.missing])

    @property
    def verdicts(self) -> list[str]:
        """The lines that head the comparison wherever it is shown.

        There is one for each group of rivals, and one for whatever went wrong in the other experiments.
        """
        return list(dict.fromkeys(self._verdict_on.values()))

    @cached_property
    def _verdict_on(self) -> dict[Experiment, str]:
        if self.race:
            return dict.fromkeys(self.experiments, self.race.verdict)
        found: dict[Experiment, str] = {}
        for group in self.rivals:
            members = [*(method.experiment for method in group.methods), *group.without_result]
            found |= dict.fromkeys(members, one_line(f"{group.title}: {group.recommendation()}"))
        others = {each.title: each for each in self.experiments if each.finished and not each.is_smallest_model}
        others |= {each.name: each for each in without_result(self.experiments)}
        troubled = {name: each for name, each in others.items() if each not in found and failings({name: each})}
        found |= dict.fromkeys(troubled.values(), one_line(" ".join(failings(troubled))))
        by_request = {request_key(each.first): verdict for each, verdict in found.items()}
        for each in self.experiments:  # A seed that did not finish has the verdict of the others.
            if not each.finished and (verdict := by_request.get(request_key(each.first))):
                found.setdefault(each, verdict)
        return found

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before comparing the experiments' scores."""
        unfair = (warning for group in self.rivals for warning in group.warnings)
        return list(dict.fromkeys([*differences(self.experiments, self.metric is not None), *unfair]))

    @cached_property
    def caveats(self) -> list[tuple[str, str]]:
        """The experiments' caveats, each with whose they are."""
        return shared_caveats(self.experiments)

    def to_publish(self, for_paper: bool) -> "Comparison":
        """Returns the comparison without this machine's folders. For a paper, its labels are its titles."""
        runs = [run for experiment in self.experiments for run in experiment.runs]
        shorten = ShortPaths(paths_in([run.record.scenario for run in runs]), DATASETS)
        shown = (
            replace(
                run,
                record=with_short_paths(run.record, shorten),
                summary=with_texts(run.summary, shorten),
                caveats=with_texts(run.caveats, shorten),
            )
            for run in runs
        )
        renames = {(key, shorten(value)): name for (key, value), name in self.renames.items()}
        experiments = gather(shown, for_paper, renames)
        return replace(self, experiments=experiments, missing=list(map(shorten, self.missing)), renames=renames)

    def by_axis(self) -> dict[Series, "Comparison"]:
        """Splits the comparison into parts whose scores can be drawn on one axis."""
        groups = grouped(self.experiments, lambda experiment: experiment.shown.axis)
        return {axis: replace(self, experiments=group) for axis, group in groups.items()}

    @cached_property
    def differing(self) -> list[str]:
        """The keys of the settings that are not the same in all experiments."""
        return differing([experiment.settings for experiment in self.experiments])

    def values_in_words(self, key: str) -> list[str | None]:
        """Returns each experiment's value of a setting as it is shown, or None where it has no such setting."""
        values = [each.named({key: each.settings.get(key)})[key] for each in self.experiments]
        return [None if value is None else text for value, text in zip(values, value_titles(values), strict=True)]

    @cached_property
    def published(self) -> dict[Experiment, Published]:
        """The published results for each experiment that matches one of the paper's setups."""
        return {experiment: found for experiment in self.experiments if (found := published_for(experiment))}

    @cached_property
    def outliers(self) -> dict[Experiment, list[Outlier]]:
        """The outlier boards in each experiment's runs."""
        return {
            experiment: [outlier for run in experiment.runs for outlier in find_outliers(run)]
            for experiment in self.experiments
        }

    @cached_property
    def rivals(self) -> list[Ranking]:
        """The groups of methods that can be set against each other, with or without constraints."""
        return rank(self.experiments, self.target, self.race)

    @property
    def rankings(self) -> list[Ranking]:
        return [group for group in self.rivals if group.is_constrained]

    def to_json(self) -> Iterator[Row]:
        """Yields one object for each experiment, as `fltui compare --json` prints them."""
        methods = {
            method.experiment: _ranking_json(ranking, method) for ranking in self.rankings for method in ranking.methods
        }
        leads = {each.experiment: _leads_json(group, each) for group in self.rivals for each in group.methods}
        in_lead = {each.experiment: each in group.leaders for group in self.rivals for each in group.contenders}
        recommended = [group.recommended.experiment for group in self.rivals if group.recommended]
        if self.race:  # A candidate can be in no ranking, as the only one is.
            in_lead = {each: self.race.could_be_best(each) for each in self.experiments}
            recommended = list(filter(self.race.recommends, self.experiments))
        for experiment in self.experiments:
            summary = experiment.first.summary
            published = self.published.get(experiment)
            yield {
                "experiment": experiment.label,
                "title": experiment.title,
                "run_ids": [run.run.id for run in experiment.runs],
                "seeds": experiment.seeds,
                **{key: summary[key] for key in ("status", "timing")},
                **{key: max(run.summary[key] for run in experiment.runs) for key in ("rounds", "rounds_completed")},
                "rounds_by_seed": experiment.rounds_by_seed,
                "settings": {key: experiment.settings.get(key) for key in self.differing},
                "devices": experiment.first.mix,
                **experiment.view.to_json(),
                "target": experiment.target,
                "metrics": _json(experiment.overall),
                "device_types": {name: _json(metrics) for name, metrics in experiment.device_types.items()},
                "boards": {name: _json(metrics) for name, metrics in experiment.boards.items()},
                "unlike_twins": [asdict(outlier) for outlier in self.outliers[experiment]],
                "published": published.to_json() if published else None,
                "verdict": self._verdict_on.get(experiment),
                "recommended": experiment in recommended,
                "could_be_best": in_lead.get(experiment),
                "failed_seeds": experiment.failed_seeds,
                "ranking": methods.get(experiment),
                "differences": leads.get(experiment, []),
                "tuning": experiment.tuning.to_json(),
                "server_data": experiment.first.record.server_data,
                "battery_basis": experiment.battery_basis,
                "caveats": experiment.caveats,
            }


def compare(
    references: Sequence[str | Run | Sweep],
    target: float | None = None,
    metric: str | None = None,
    names: Mapping[str, str] | None = None,
) -> Comparison:
    """Reads runs and groups them into experiments.

    `references` name runs or sweeps, as on the command line. `metric` is NAME or SPLIT:NAME, and takes the
    place of each run's headline. `target` is a value of that metric. `names` gives methods other names to be shown by.
    """
    runs: dict[object, Run] = {}
    missing: list[str] = []
    paths = set()
    sweep = None
    for reference in references:
        opened = open_run_or_sweep(reference) if isinstance(reference, str) else reference
        paths.add(opened.path)
        if isinstance(opened, Sweep):
            for run in opened.runs():
                runs.setdefault(run.path.resolve(), run)
            missing += _missing_from(opened)
            sweep = opened
        else:
            runs.setdefault(opened.path.resolve(), opened)
    if not runs:
        raise InputError("There are no runs to compare.", "\n".join(missing))
    shown = choose_series(list(runs.values()), metric)
    if target is not None:
        check_target(target, [series.metric for series in shown])
    with ThreadPoolExecutor(4) as threads:  # Threads help because SQLite does the work and releases the GIL.
        measured = list(threads.map(lambda run, series: measure(run, target, series), runs.values(), shown))
    renames = find_renames(names, map(settings_of, measured)) if names else {}
    race = raced(sweep, renames) if sweep and len(paths) == 1 and metric is None else None
    return Comparison(gather(measured, renames=renames), target, list(dict.fromkeys(missing)), metric, renames, race)


def _missing_from(sweep: Sweep) -> Iterator[str]:
    entries = [entry for entry in sweep.entries() if not entry.is_trial]
    absent = [entry for entry in entries if not entry.run_id]
    if absent:
        yield f"{sweep.id} lacks {len(absent)} of its {len(entries)} runs: they have not started or were removed."
    refused = [entry for entry in absent if entry.error]
    for entry in refused[:_MOST_REFUSALS]:
        values = ", ".join(f"{key}={setting_text(value)}" for key, value in entry.values.items())
        may_quote = entry.scenario.get("data", {}).get("dataset") in DATASETS
        reason = entry.error if may_quote else error_without_text(entry.error)
        yield f"The run with {values} could not start: {reason:.500}"


def _ranking_json(ranking: Ranking, method: RankedMethod) -> Row:
    return {
        "title": ranking.title,
        "algorithm": method.name,
        "level": method.level,
        "place": ranking.methods.index(method) + 1 if method.is_whole else None,
        "leads": method.is_whole and method in ranking.leaders,
        "metric": ranking.series.metric.name,
        "split": method.series.split,
        "target": ranking.target,
        "metrics": _json(method.metrics),
        "stability_by_construction": method.one_model,
        "sizes": method.sizes,
        "recommendation": ranking.recommendation(),
        "notes": ranking.notes(),
    }


def _leads_json(group: Ranking, method: RankedMethod) -> list[Row]:
    return [
        {"against": other.experiment.label, "settled": found.excludes_zero, "comparisons": group.comparisons}
        | asdict(found)
        | {"equivalent": group.are_equivalent(method, other)}
        for other in group.methods
        if other is not method and (found := group.interval(method, other))
    ]


def _json(averages: Row) -> Row:
    """The experiment's object has `timing` once, beside its metrics."""
    return {key: found and spread_row(found) for key, found in averages.items() if key != "timing"}
