"""Words the sizes and the remaining settings that a reader needs to repeat an experiment."""

from collections.abc import Sequence
from functools import cache

from fltui_core.common.dotted import flatten
from fltui_core.planning.scenarios import parse_scenario
from fltui_core.results.experiments import Experiment
from fltui_core.results.metrics import RunMetrics
from fltui_core.results.names import setting_phrase
from fltui_core.results.redaction import SECRET
from fltui_core.results.text import listed
from fltui_core.scenario.constraints import LIMITS
from fltui_core.store.reader import Row

_MOST_SIZES = 4
# The other sentences of the paragraph state these keys, and the tables that end in a dot.
_STATED = (
    *("name", "rounds", "engine", "versions.", "algorithm.", "selection.", "compression.", "network.", "conditions."),
    *("data.dataset", "data.partition", "data.partitions", "data.validation", "data.public", "data.augment"),
    *("data.alpha", "data.min_classes", "data.max_classes", "data.horizon"),
    *("clients.count", "clients.fraction", "clients.devices", "clients.selection", "clients.over_select"),
    *("model.name", "model.width", "model.depth", "model.revision"),
    *("train.epochs", "train.batch_size", "train.optimizer", "train.lr", "train.momentum", "train.weight_decay"),
    *("train.clip_norm", "train.schedule", "train.same_optimizer"),
    *("faults.dropout", "faults.slowdown_rate", "faults.label_flip", "faults.sign_flip"),
    *(f"constraints.{limit}" for limit in LIMITS),
)


def data_sizes(experiment: Experiment) -> str:
    """Returns the samples of each split. An older run says only how many its clients trained on."""
    samples = experiment.first.record.samples or {"train": sum(_values(experiment.runs[:1], "samples"))}
    words = {"train": "training", "validation": "validation", "test": "test"}
    parts = [f"{samples[split]:,} {word}" for split, word in words.items() if samples.get(split)]
    return f"{listed(parts)} samples" if parts else ""


def client_sizes(experiments: Sequence[Experiment]) -> str:
    """Returns the range of the clients' training samples, over all the seeds."""
    runs = [run for each in experiments for run in each.runs if not run.record.pooled_clients]
    return _range(sorted(set(_values(runs, "samples")) - {0}))


def parameters(experiments: Sequence[Experiment]) -> str:
    """Returns the parameters of each size of model that some client was given."""
    counts = sorted(set(_values([run for each in experiments for run in each.runs], "parameters")) - {0})
    if 1 < len(counts) <= _MOST_SIZES:
        return f"{', '.join(f'{count:,}' for count in counts[:-1])} or {counts[-1]:,}"
    return _range(counts)


def _values(runs: Sequence[RunMetrics], column: str) -> list[int]:
    return [row[column] for run in runs for row in run.run.query(f"SELECT {column} FROM assignments")]


def _range(counts: Sequence[int]) -> str:
    if len(counts) < 2:
        return "".join(f"{count:,}" for count in counts)
    return f"{counts[0]:,} to {counts[-1]:,}"


def method_settings(experiment: Experiment) -> str:
    """Returns the algorithm's own settings, with their defaults, since those are what its paper leaves open."""
    own = {key: value for key, value in experiment.given_settings.items() if key.startswith("algorithm.")}
    return _phrases(
        {key: value for key, value in own.items() if key not in ("algorithm.name", "algorithm.architectures")}
    )


def tuned_values(experiment: Experiment) -> str:
    return _phrases({key: experiment.settings.get(key) for key in experiment.chosen_keys})


def other_settings(experiment: Experiment) -> str:
    """Returns every setting that no sentence states and that is not a default, so that a new key is never left out."""
    found = {}
    for key, value in experiment.given_settings.items():
        is_stated = any(key == stated or (stated.endswith(".") and key.startswith(stated)) for stated in _STATED)
        if not is_stated and value != _defaults().get(key) and (value or key in _defaults()):
            found[key] = value
    return _phrases(found)


@cache
def _defaults() -> Row:
    return flatten(parse_scenario({"data": {"dataset": "digits"}}).to_document())


def _phrases(settings: Row) -> str:
    parts = [
        setting_phrase(key, value) for key, value in settings.items() if value is not None and not SECRET.search(key)
    ]
    return listed(parts) if parts else ""
