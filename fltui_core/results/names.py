"""The names that papers give to methods, datasets, models and settings, and those that the user gives instead."""

import json
import re
from collections.abc import Iterable, Mapping
from os.path import basename

from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.common.errors import InputError, suggest
from fltui_core.results.text import number, one_line
from fltui_core.scenario.datasets import DATASETS
from fltui_core.store.reader import Row

Renames = Mapping[tuple[str, str], str]  # the user's name for a setting's value, by the setting's key and that value

_MODEL_WORDS = {"resnet": "ResNet-", "mobilenet-v": "MobileNetV", "har-cnn": "HAR CNN", "lenet": "LeNet"}
_MODEL_WORDS |= {name: name.upper() for name in ("cnn", "mlp", "albert")} | {"transformer": "Transformer"}
_NAMED_BY_CLASS = ("algorithm.name", "clients.selection", "network.compression")
_RENAMEABLE = (*_NAMED_BY_CLASS, "name", "data.dataset", "model.name")
_VALUES = {
    "data.partition": {
        "iid": "IID",
        "non-iid": "non-IID",
        "extreme-non-iid": "extreme non-IID",
        "dirichlet": "Dirichlet",
    },
    "model.train": {"all": "full fine-tuning", "head": "head only", "lora": "LoRA"},
    "train.optimizer": {"sgd": "SGD", "adam": "Adam"},
    "clients.selection": {
        "random": "random selection",
        "over-select": "over-selection",
        "oort": "Oort",
        "power-of-choice": "Power-of-Choice",
        "energy": "energy-aware selection",
    },
    "network.compression": {"none": "no compression", "fp16": "FP16", "int8": "INT8", "topk": "top-k"},
    "algorithm.name": {name: entry.title for name, entry in ALGORITHMS.items()},
    "data.dataset": {name: info.title for name, info in DATASETS.items()},
}
# Any other setting is called by the last part of its key, in words.
_SETTINGS = {
    "name": "scenario",
    "algorithm.name": "method",
    "algorithm": "method",
    "clients.count": "clients",
    "clients.devices": "choice of devices",
    "clients.fraction": "participation",
    "clients.over_select": "over-selection factor",
    "compression": "codec's settings",
    "compression.ratio": "compression ratio",
    "conditions.file": "conditions file",
    "conditions.floor": "battery floor",
    "conditions.links": "bandwidth traces",
    "conditions.offline": "time offline",
    "conditions.online": "time online",
    "constraints": "limits",
    "constraints.adapt": "adaptive sizes",
    "constraints.communication": "communication limit",
    "constraints.computation": "computation limit",
    "constraints.energy": "energy limit",
    "constraints.equalise": "equalised devices",
    "constraints.memory": "memory limit",
    "constraints.reserve": "memory reserve",
    "constraints.unfit": "rule for unfit clients",
    "data.alpha": "Dirichlet α",
    "data.augment": "augmentation",
    "data.public": "public share",
    "data.size": "image size",
    "data.test": "test data",
    "data.validation": "validation share",
    "evaluate.devices_every": "rounds between clients' tests",
    "evaluate.every": "rounds between tests",
    "evaluate.patience": "early-stopping patience",
    "model.name": "model",
    "model.norm": "normalisation",
    "model.rank": "LoRA rank",
    "model.train": "fine-tuning",
    "network.down": "downlink",
    "network.up": "uplink",
    "population.file": "population file",
    "population.gflops": "median GFLOP/s",
    "population.memory": "memory classes",
    "population.name": "population",
    "population.seed": "population seed",
    "population.shares": "memory shares",
    "sensors.interval": "sensor interval",
    "train": "training",
    "train.device": "processor",
    "train.optimizer": "optimiser",
    "versions.code": "code version",
    "versions.flwr": "Flower version",
    "versions.fltui": "fltui version",
    "versions.python": "Python version",
    "versions.torch": "PyTorch version",
}
_WORDS = {"lr": "learning rate", "optimizer": "optimiser", "num": "number of", "stddev": "deviation"}
_WORDS |= {"mu": "μ", "alpha": "α", "beta": "β", "delta": "δ", "eta": "η", "tau": "τ"}


def published_name(key: str, value: object) -> object:
    """Returns a setting's value as a paper would write it. A user's own class is known by its name."""
    if not isinstance(value, str):
        return value
    if key in _NAMED_BY_CLASS and ".py:" in value:
        return value.rpartition(":")[2]
    if key == "model.name" and ":" not in value:
        return re.sub("|".join(_MODEL_WORDS), lambda word: _MODEL_WORDS[word[0]], value)
    return basename(value) if key == "model.name" and ".py:" not in value else _VALUES.get(key, {}).get(value, value)


def shown_value(key: str, value: object, renames: Renames) -> object:
    """Returns the user's name for a setting's value, or else its published one."""
    if isinstance(value, str) and (key, value) in renames:
        return renames[key, value]
    return published_name(key, value)


def setting_name(key: str) -> str:
    """Returns a setting's name as it stands within a sentence, such as "learning rate"."""
    if key in _SETTINGS:
        return _SETTINGS[key]
    return " ".join(_WORDS.get(word, word) for word in key.rpartition(".")[2].split("_"))


def setting_heading(key: str) -> str:
    name = setting_name(key)
    return name[0].upper() + name[1:] if name[:1].isascii() and name else name


def value_text(value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value)
    if isinstance(value, list):
        return "/".join(map(value_text, value)) or "none"
    return json.dumps(value) if isinstance(value, dict) else str(value)


def setting_phrase(key: str, value: object) -> str:
    """Returns a setting with its value, such as "learning rate 0.1", "μ = 0.01" or "no augmentation"."""
    name = setting_name(key)
    if isinstance(value, bool):
        return name if value else f"no {name}"
    if key == "clients.count":
        return f"{value} clients"
    is_symbol = not name[-1:].isascii()
    return f"{name} = {value_text(value)}" if is_symbol else f"{name} {value_text(value)}"


def parse_names(texts: Iterable[str]) -> dict[str, str]:
    """Parses the values of --name."""
    names = {}
    for text in texts:
        old, is_pair, new = text.partition("=")
        if not is_pair:
            raise InputError(f"--name {text:.80}: expected OLD=NEW.", 'Write it as --name "fedprox=Our method".')
        names[old] = new
    return names


def find_renames(names: Mapping[str, str], settings: Iterable[Row]) -> Renames:
    """Finds the values that the user means. Each is known as the scenario has it, or by its published name."""
    values = dict.fromkeys((key, one[key]) for one in settings for key in _RENAMEABLE if key in one)
    usual = {(key, value): basename(str(published_name(key, value))) for key, value in values}
    renames: dict[tuple[str, str], str] = {}
    for old, new in names.items():
        wanted = old.strip().casefold()
        spellings = {found: (found[1], basename(found[1]), name) for found, name in usual.items()}
        meant = [found for found, texts in spellings.items() if wanted in map(str.casefold, texts)]
        if not meant:
            known = dict.fromkeys(usual.values())
            raise InputError(f"--name: these runs have nothing that is called {old!r:.80}.", suggest(old, known))
        if not new.strip():
            raise InputError(f"--name: the new name of {old:.80} is empty.")
        renames |= dict.fromkeys(meant, one_line(new))
    for (key, value), new in renames.items():
        others = [other for other in usual if other[0] == key and usual[other] != usual[key, value]]
        if any(renames.get(other, usual[other]) == new for other in others):
            raise InputError(f"--name: more than one {setting_name(key)} would be called {new!r:.80}.")
    return renames
