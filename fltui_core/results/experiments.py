"""Groups runs into experiments. An experiment's runs are finished and differ only by seed, so they can be averaged."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.common.dotted import flatten
from fltui_core.results.guessing import Guess
from fltui_core.results.identity import experiment_key, inputs_of, request_key, role_of, settings_of
from fltui_core.results.labels import LIMIT_KEYS, Parts, joined, name_parts, title_parts, with_remark
from fltui_core.results.metrics import RunMetrics, grouped
from fltui_core.results.names import Renames, shown_value
from fltui_core.results.scores import Metrics
from fltui_core.results.scoring import ScoreView
from fltui_core.results.series import Series
from fltui_core.results.spread import average
from fltui_core.results.text import listed
from fltui_core.results.tuning import TuningView
from fltui_core.scenario.datasets import APP
from fltui_core.scenario.roles import Role
from fltui_core.store.reader import Row
from fltui_core.store.scoring import Scoring

_MOST_REPEATS = 2  # of one caveat, before it is given once for all
_CONDITIONS_FILES = ("conditions.links", "conditions.file")
_SMALLEST_MODELS = {"width": "narrowest model", "depth": "shallowest model", "topology": "smallest architecture"}


@dataclass(eq=False)
class Experiment:
    """One or more runs that are reported together."""

    runs: list[RunMetrics]
    name: str = ""  # It tells its settings from the others', and is the same for its seeds that did not finish.
    label_parts: Parts = ()
    title_parts: Parts = ()
    failed: list[RunMetrics] = field(default_factory=list)  # the runs of its settings whose seeds never completed
    other_inputs: bool = False  # Another experiment names the same dataset or files, but their content differs.
    for_paper: bool = False  # Its label is its title, so that a paper's data files match its figures.
    renames: Renames = field(default_factory=dict)

    @property
    def label(self) -> str:
        """Its name for programs, with values as a scenario writes them. It is unique within a comparison."""
        return joined(self.label_parts)

    @property
    def title(self) -> str:
        """Its name for people, in published names and words. It is unique too."""
        return joined(self.title_parts)

    @property
    def target(self) -> float | None:
        return self.first.target

    @property
    def first(self) -> RunMetrics:
        return self.runs[0]

    @property
    def timing(self) -> str:
        return str(self.first.summary["timing"])

    @property
    def battery_basis(self) -> str | None:
        """Whether its charge is "modelled", "measured" or "partly modelled". It is None without batteries."""
        bases = {run.summary["batteries"]["basis"] for run in self.runs if run.summary["batteries"]}
        return "partly modelled" if len(bases) > 1 else next(iter(bases), None)

    @property
    def finished(self) -> bool:
        return bool(self.first.summary["status"] == "completed")

    @property
    def seeds(self) -> list[int]:
        return [run.record.seed for run in self.runs]

    @property
    def failed_seeds(self) -> list[int]:
        return [run.record.seed for run in self.failed]

    @property
    def unscored_seeds(self) -> list[int]:
        """The seeds that completed without a score, where others have one."""
        unscored = [seed for seed, run in zip(self.seeds, self.runs, strict=True) if run.overall["score"] is None]
        return unscored if len(unscored) < len(self.runs) else []

    @property
    def guesses(self) -> list[Guess]:
        """The weakest model of each seed in which that is little or no better than a guess."""
        return [run.guess for run in self.runs if run.guess]

    @property
    def scoring(self) -> Scoring:
        return self.first.scoring

    @property
    def view(self) -> ScoreView:
        return self.first.view

    @property
    def shown(self) -> Series:
        return self.first.shown

    @property
    def has_scores(self) -> bool:
        """Whether the shown series has a value in any round."""
        return any(value is not None for run in self.runs for value in run.curves[run.shown].values())

    @property
    def can_be_timed(self) -> bool:
        """Whether the shown series can say when it converged or reached a target."""
        return self.has_scores and self.shown.has_direction and not any(run.is_sparse for run in self.runs)

    @property
    def rounds_by_seed(self) -> list[int]:
        return [len(run.rounds) for run in self.runs]

    @property
    def is_ragged(self) -> bool:
        """Whether its seeds ended at different rounds, as evaluate.patience allows."""
        return len(set(self.rounds_by_seed)) > 1

    @property
    def rounds_text(self) -> str:
        rounds = self.rounds_by_seed
        return f"{min(rounds)} to {max(rounds)}" if self.is_ragged else str(rounds[0])

    @cached_property
    def settings(self) -> Row:
        return settings_of(self.first)

    def named(self, settings: Row) -> Row:
        """Returns these settings with their values as they are shown."""
        return {key: shown_value(key, value, self.renames) for key, value in settings.items()}

    def name_of(self, key: str) -> str:
        """Returns the short name that is shown for its algorithm, dataset or another setting."""
        value = self.settings[key]
        return self.renames.get((key, value)) or os.path.basename(str(self.named({key: value})[key]))

    def scores_by_seed(self, common: Series) -> dict[int, float]:
        """Returns the last scores by which it is set against others that are scored by `common`."""
        key = self.view.ranked_series(common).key
        scores = zip(self.seeds, (run.overall.get(key) for run in self.runs), strict=True)
        return {seed: score for seed, score in scores if score is not None}

    def scored_samples(self, series: Series) -> int | None:
        """Returns how many samples a series is scored on, if its runs say. Clients' own data is of the test set."""
        return self.first.record.samples.get(series.split if series.split in ("train", "validation") else "test")

    @property
    def level(self) -> str:
        """Its algorithm's level of heterogeneity."""
        entry = ALGORITHMS.get(self.settings["algorithm.name"])
        return (entry and entry.heterogeneity) or "other"

    @property
    def is_smallest_model(self) -> bool:
        """Whether a sweep added it, for its methods' effectiveness to be measured against."""
        return self.first.record.smallest_model_kind is not None

    @property
    def tuning(self) -> TuningView:
        return TuningView(self.first.record.tuning)

    @property
    def chosen_keys(self) -> list[str]:
        """The settings whose values fltui chose, and not the user."""
        return self.first.record.tuned_keys

    @cached_property
    def given_settings(self) -> Row:
        chosen = self.chosen_keys
        return {key: value for key, value in self.settings.items() if key not in chosen}

    @cached_property
    def traits(self) -> Row:
        """The settings, together with the devices, the kind of timing and the number of clients that the runs had."""
        devices = " + ".join(f"{count} {name}" for name, count in self.first.mix.items())
        clients = self.first.record.pooled_clients or self.first.clients
        return self.settings | {"devices": devices, "timing": self.timing, "clients.count": clients}

    @cached_property
    def swept_keys(self) -> list[str]:
        return list(dict.fromkeys(key for run in self.runs for key in flatten(run.record.sweep_values)))

    @cached_property
    def telling(self) -> Row:
        """The traits with the limits first, and without tuned values, which could tell runs apart by chance."""
        limits = {key: self.settings.get(key) or None for key in LIMIT_KEYS}
        left_out = {*limits, *self.chosen_keys}
        return limits | {key: value for key, value in self.traits.items() if key not in left_out}

    @cached_property
    def factors(self) -> Row:
        """The traits that a study can vary one at a time.

        Devices are given as shares, so a fleet that grows in proportion counts as the same fleet.
        """
        mix = self.first.mix
        shares = " + ".join(f"{count / len(self.first.devices):.0%} {name}" for name, count in sorted(mix.items()))
        kept = {key: value for key, value in self.traits.items() if role_of(key) != Role.LABEL}
        kept.pop("clients.devices", None)  # The devices that it came to stand for it.
        return kept | {"devices": next(iter(mix)) if len(mix) == 1 else shares}

    def factors_but(self, keys: Sequence[str]) -> Row:
        return {key: value for key, value in self.factors.items() if key not in keys}

    @cached_property
    def overall(self) -> Row:
        """Each metric's `Spread`, or None. Like every row of results, it ends with `timing`."""
        return self._row([run.overall for run in self.runs])

    @cached_property
    def device_types(self) -> dict[str, Row]:
        return {name: self._row([run.device_types[name] for run in self.runs]) for name in self.first.device_types}

    @cached_property
    def boards(self) -> dict[str, Row]:
        return {name: self._row([run.boards[name] for run in self.runs]) for name in self.first.boards}

    def clients_score_alike(self, series: Series) -> bool:
        """Returns whether all clients have its own score in a series over clients, as with one model for all."""
        mean = self.overall.get(series.key)
        if not mean:
            return True
        variance = self.overall.get(f"{series.key}_variance")
        score = self.overall["score"]
        return bool(variance and score and not variance.mean and math.isclose(mean.mean, score.mean))

    def _row(self, runs: Sequence[Metrics]) -> Row:
        return {**average(runs), "timing": self.timing}

    @cached_property
    def caveats(self) -> list[str]:
        summary = self.first.summary
        notes = []
        if not self.finished:
            progress = f"{summary['status']} after {summary['rounds_completed']} of {summary['rounds']} rounds"
            notes.append(f"Unfinished: {progress}, so it is averaged with no other run.")
            if summary["error"]:
                notes.append(f"Error: {summary['error']:.500}")
        elif self.failed:
            seeds = listed([f"seed {seed}" for seed in self.failed_seeds])
            notes.append(f"It failed under {seeds}, so its figures are only those of the seeds that survived.")
        if models := dict.fromkeys(guess.model for guess in self.guesses if guess.model):
            notes.append(f"The weakest devices' model, {', '.join(models)}, can be little or no better than a guess.")
        if self.first.masks_own_classes:
            notes.append("On a client's own data it chose only among that client's classes, which no other method did.")
        if self.other_inputs:
            notes.append("Its data, code or other files differ from another experiment's of the same names.")
        pairs = [(note, seed) for run, seed in zip(self.runs, self.seeds, strict=True) for note in run.caveats]
        for note, found in grouped(pairs, lambda pair: pair[0]).items():
            seeds = ", ".join(str(seed) for _, seed in found)
            notes.append(note if len(found) == len(self.runs) else f"Seed {seeds}: {note}")
        return notes


def gather(runs: Iterable[RunMetrics], for_paper: bool = False, renames: Renames | None = None) -> list[Experiment]:
    """Groups runs into experiments and labels them.

    Two runs with the same settings and seed are reported separately. Averaging them would understate the standard
    deviation.
    """
    experiments: dict[tuple[str, int], Experiment] = {}
    repeats: Counter[tuple[str, int]] = Counter()
    for run in runs:
        identity = experiment_key(run)
        seed = run.record.seed
        empty = Experiment([], for_paper=for_paper, renames=renames or {})
        experiment = experiments.setdefault((identity, repeats[identity, seed]), empty)
        experiment.runs.append(run)
        repeats[identity, seed] += 1
    gathered = list(experiments.values())
    _label(gathered)
    _give_titles(gathered)
    for alike in grouped(gathered, lambda experiment: request_key(experiment.first)).values():
        _note_failed_seeds(alike)
    for same_names in grouped(gathered, _named_inputs).values():
        contents = {inputs_of(experiment.first) for experiment in same_names if experiment.first.record.fingerprint}
        for experiment in same_names:
            experiment.other_inputs = len(contents) > 1
    return gathered


def _note_failed_seeds(alike: Sequence[Experiment]) -> None:
    """Tells experiments with the same settings of the seeds that failed, unless those were completed by other runs."""
    completed = {seed for each in alike if each.finished for seed in each.seeds}
    failed = {each.seeds[0]: each.first for each in alike if each.first.summary["status"] == "failed"}
    for experiment in alike:
        experiment.failed = [run for seed, run in failed.items() if seed not in completed]


def without_result(experiments: Sequence[Experiment]) -> list[Experiment]:
    """Returns one experiment for each of the settings that no run has completed: one that failed, if any did."""
    found = []
    for alike in grouped(experiments, lambda experiment: request_key(experiment.first)).values():
        if not any(each.finished for each in alike):
            furthest = max(alike, key=lambda each: each.rounds_by_seed)
            found.append(next((each for each in alike if each.first.summary["status"] == "failed"), furthest))
    return found


def shared_caveats(experiments: Sequence[Experiment]) -> list[tuple[str, str]]:
    """Returns the experiments' caveats, each with whose they are. One that many experiments share is given once."""
    by_text = grouped(((text, each.title) for each in experiments for text in each.caveats), lambda pair: pair[0])
    shared = {text: [label for _, label in found] for text, found in by_text.items() if len(found) > _MOST_REPEATS}
    found = [
        ("All experiments" if len(labels) == len(experiments) else "; ".join(labels), text)
        for text, labels in shared.items()
    ]
    rest = ((each.title, [text for text in each.caveats if text not in shared]) for each in experiments)
    return found + [(label, " ".join(texts)) for label, texts in rest if texts]


def _named_inputs(experiment: Experiment) -> str:
    names = ("model.name", "model.weights", "algorithm.name", "app.path", "versions.code")
    named = {key: value for key, value in experiment.settings.items() if key in names or key.startswith("data.")}
    conditions = {key: value for key, value in experiment.settings.items() if key in _CONDITIONS_FILES}
    if conditions:  # A run keeps of these files only what applies to its devices.
        named |= conditions | {"devices": [device["device"] for device in experiment.first.devices]}
    return str(named)


def alike_but_for(experiments: Iterable[Experiment], keys: Sequence[str]) -> list[list[Experiment]]:
    return list(grouped(experiments, lambda each: json.dumps(each.factors_but(keys), sort_keys=True)).values())


def shown_series(experiments: Iterable[Experiment]) -> list[Series]:
    return list(dict.fromkeys(experiment.shown for experiment in experiments))


def common_series(group: Sequence[Experiment]) -> Series:
    """Returns what a group is compared by: the series that all show, or else that metric on the shared test set."""
    first = group[0].shown
    return first if all(experiment.shown == first for experiment in group) else first.axis


def _label(experiments: Sequence[Experiment]) -> None:
    method_names = [each.settings["name"] for each in experiments if not each.is_smallest_model]
    is_one_study = len(method_names) > 1 and len(set(method_names)) == 1
    traits = [dict(each.telling) for each in experiments]
    for experiment, own in zip(experiments, traits, strict=True):
        if is_one_study and not experiment.is_smallest_model:
            del own["name"]
    for experiment, found in zip(experiments, name_parts(traits), strict=True):
        experiment.label_parts = _with_progress(found or (experiment.first.summary["name"],), experiment)
    counts = Counter(experiment.label for experiment in experiments)
    for experiment in experiments:
        if counts[experiment.label] > 1:
            experiment.label_parts = with_remark(experiment.label_parts, f"[{experiment.first.run.id}]")


def _give_titles(experiments: Sequence[Experiment]) -> None:
    """Methods are told only from each other, and so are the smallest models, since those differ in nearly all else."""
    for kind, alike in grouped(experiments, lambda each: each.first.record.smallest_model_kind).items():
        found = title_parts(_title_traits(alike))
        for experiment, parts in zip(alike, found, strict=True):
            if kind:
                parts = (_SMALLEST_MODELS[kind], *parts)
            elif not all(found):
                is_app = experiment.settings["algorithm.name"] == APP
                parts = (experiment.name_of("name" if is_app else "algorithm.name"), *parts)
            parts = tuple(dict.fromkeys(parts))
            experiment.name = joined(parts)
            experiment.title_parts = _with_progress(parts, experiment)
    for same_title in grouped(experiments, lambda each: each.title).values():
        for number, experiment in enumerate(same_title[1:], 2):
            experiment.title_parts = with_remark(experiment.title_parts, f"(repeat {number})")
    for experiment in experiments:
        if experiment.for_paper:
            experiment.label_parts = experiment.title_parts


def _title_traits(experiments: Sequence[Experiment]) -> list[Row]:
    """Returns what a title may name. The swept keys come first, since other settings may only follow from them."""
    swept = [key for each in experiments for key in each.swept_keys]
    has_one_model = len({each.settings.get("model.name") for each in experiments} - {None}) < 2
    is_named_by_method = all(each.settings["name"] == each.settings["algorithm.name"] for each in experiments)
    found = []
    for experiment in experiments:
        telling = experiment.telling
        traits = experiment.named({key: telling.get(key) for key in swept} | telling)
        if has_one_model:  # A topology method names none, which is no difference.
            traits.pop("model.name", None)
        if is_named_by_method:
            del traits["name"]
        found.append(traits)
    return found


def _with_progress(parts: Parts, experiment: Experiment) -> Parts:
    """Says how far an unfinished experiment got."""
    if experiment.finished:
        return parts
    summary = experiment.first.summary
    return with_remark(parts, f"({summary['status']}, {summary['rounds_completed']}/{summary['rounds']})")
