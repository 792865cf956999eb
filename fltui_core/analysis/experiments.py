"""Gathers runs into experiments: finished runs that differ by seed alone, and so may be averaged."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

from fltui_core.analysis.metrics import Metrics, RunMetrics, grouped
from fltui_core.common.dotted import flatten
from fltui_core.store.reader import Row

# A label draws on these first, and their values speak for themselves. It always gives those that shape accuracy.
_LEARNING_KEYS = ("data.dataset", "data.partition", "algorithm.name", "model.name")
_TELLING_KEYS = ("name", "devices", *_LEARNING_KEYS, "network.bandwidth", "timing")


@dataclass(frozen=True)
class Spread:
    """A metric over seeds. `runs` of the experiment's `of` runs have it; `std` needs two."""

    mean: float
    std: float | None
    runs: int
    of: int


Averages = dict[str, Spread | None]


@dataclass(eq=False)
class Experiment:
    runs: list[RunMetrics]
    label: str = ""  # unique within a comparison
    other_inputs: bool = False  # Another experiment names the same dataset or code, but its content differs.

    @property
    def first(self) -> RunMetrics:
        return self.runs[0]

    @property
    def timing(self) -> str:
        return str(self.first.summary["timing"])

    @property
    def finished(self) -> bool:
        return bool(self.first.summary["status"] == "completed")

    @property
    def seeds(self) -> list[int]:
        return [run.meta["scenario"]["seed"] for run in self.runs]

    @cached_property
    def settings(self) -> Row:
        return settings_of(self.first)

    @cached_property
    def traits(self) -> Row:
        """The settings, and what came of them."""
        devices = " + ".join(f"{count} {name}" for name, count in self.first.mix.items())
        return self.settings | {"devices": devices, "timing": self.timing, "clients.count": self.first.clients}

    @cached_property
    def factors(self) -> Row:
        """The traits that can change one at a time. Devices are shares, so that a mix can grow and stay that mix."""
        mix = self.first.mix
        shares = " + ".join(f"{count / len(self.first.devices):.0%} {name}" for name, count in sorted(mix.items()))
        kept = {key: value for key, value in self.traits.items() if key not in ("name", "clients.devices")}
        return kept | {"devices": next(iter(mix)) if len(mix) == 1 else shares}

    def factors_but(self, keys: Sequence[str]) -> Row:
        return {key: value for key, value in self.factors.items() if key not in keys}

    @cached_property
    def overall(self) -> Averages:
        return average([run.overall for run in self.runs])

    @cached_property
    def device_types(self) -> dict[str, Averages]:
        return {name: average([run.device_types[name] for run in self.runs]) for name in self.first.device_types}

    @cached_property
    def boards(self) -> dict[str, Averages]:
        return {name: average([run.boards[name] for run in self.runs]) for name in self.first.boards}

    @cached_property
    def caveats(self) -> list[str]:
        summary, notes = self.first.summary, []
        if not self.finished:
            progress = f"{summary['status']} after {summary['rounds_completed']} of {summary['rounds']} rounds"
            notes.append(f"Unfinished: {progress}, so it is averaged with no other run.")
            notes += [f"Error: {summary['error']:.500}"] if summary["error"] else []
        if self.other_inputs:
            notes.append("Its data, code or starting weights differ from another experiment's of the same names.")
        pairs = [(note, seed) for run, seed in zip(self.runs, self.seeds, strict=True) for note in run.caveats]
        for note, found in grouped(pairs, lambda pair: pair[0]).items():
            seeds = ", ".join(str(seed) for _, seed in found)
            notes.append(note if len(found) == len(self.runs) else f"Seed {seeds}: {note}")
        return notes


def gather(runs: Iterable[RunMetrics]) -> list[Experiment]:
    """A seed that comes again starts a new experiment: a repeat would shrink the spread."""
    experiments: dict[tuple[str, int], Experiment] = {}
    repeats: Counter[tuple[str, int]] = Counter()
    for run in runs:
        identity, seed = _identity(run), run.meta["scenario"]["seed"]
        experiments.setdefault((identity, repeats[identity, seed]), Experiment([])).runs.append(run)
        repeats[identity, seed] += 1
    gathered = list(experiments.values())
    for experiment, label in zip(gathered, labels(gathered), strict=True):
        experiment.label = label
    for same_names in grouped(gathered, _named_inputs).values():
        contents = {_inputs(experiment.first) for experiment in same_names if "fingerprint" in experiment.first.meta}
        for experiment in same_names:
            experiment.other_inputs = len(contents) > 1
    return gathered


def _named_inputs(experiment: Experiment) -> str:
    names = ("model.name", "model.weights", "algorithm.name", "app.path", "versions.code")
    return str({key: value for key, value in experiment.settings.items() if key in names or key.startswith("data.")})


def _inputs(run: RunMetrics) -> str:
    """Returns the run's fingerprint, without the users that its seed drew."""
    return str(sorted((part, value) for part, value in run.meta.get("fingerprint", {}).items() if part != "users"))


def alike_but_for(experiments: Iterable[Experiment], keys: Sequence[str]) -> list[list[Experiment]]:
    return list(grouped(experiments, lambda each: json.dumps(each.factors_but(keys), sort_keys=True)).values())


def average(runs: Sequence[Metrics]) -> Averages:
    return {key: spread([metrics[key] for metrics in runs]) for key in runs[0]}


def spread(values: Sequence[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread(fmean(known), stdev(known) if len(known) > 1 else None, len(known), len(values)) if known else None


def settings_of(run: RunMetrics) -> Row:
    """The scenario and the software's versions by dotted key, less the seed and description."""
    code = {"code": run.meta["code"]} if run.meta.get("code") else {}
    settings = flatten(run.meta["scenario"] | {"versions": run.meta.get("versions", {}) | code})
    return {key: value for key, value in settings.items() if key not in ("seed", "description")}


def differing(settings: Sequence[Row]) -> list[str]:
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if any(one.get(key) != settings[0].get(key) for one in settings)]


def setting_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def labels(experiments: Sequence[Experiment]) -> list[str]:
    """Short names that tell these experiments apart and say which are unfinished."""
    names = short_names([experiment.traits for experiment in experiments])
    for index, experiment in enumerate(experiments):
        summary = experiment.first.summary
        names[index] = names[index] or summary["name"]
        if not experiment.finished:
            names[index] += f" ({summary['status']}, {summary['rounds_completed']}/{summary['rounds']})"
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name} [{experiment.first.run.id}]"
        for name, experiment in zip(names, experiments, strict=True)
    ]


def short_names(traits: Sequence[Row]) -> list[str]:
    """Names from the values that differ, less those that tell no more apart than the ones before them."""
    varied = differing(traits)
    names: list[tuple[str, ...]] = [()] * len(traits)
    for key in dict.fromkeys([key for key in _TELLING_KEYS if key in varied] + varied):
        longer = [(*name, _phrase(key, one.get(key))) for name, one in zip(names, traits, strict=True)]
        if key in _LEARNING_KEYS or len(set(longer)) > len(set(names)):
            names = longer
    return [", ".join(filter(None, name)) for name in names]


def _phrase(key: str, value: object) -> str:
    text = setting_text(value)
    if text is None or key in _TELLING_KEYS:
        return os.path.basename(text) if text and os.path.isabs(text) else text or ""
    return f"{text} clients" if key == "clients.count" else f"{key.rpartition('.')[2]}={text}"


def _identity(run: RunMetrics) -> str:
    """Equal for runs that may be averaged: the same settings on the same boards, or on the same profiles."""
    if run.summary["status"] != "completed":
        return run.run.id
    timing = run.summary["timing"]
    boards = [
        [device[key] for key in ("device", "device_type", "host", "processor")]
        + [(device["hardware"] or {}).get(key) for key in ("board", "power_mode", "governor")]
        + [None if timing == "measured" else device["profile"]]
        for device in run.devices
    ]
    return json.dumps([settings_of(run), timing, boards, _inputs(run)], sort_keys=True)
