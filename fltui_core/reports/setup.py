"""Writes the paragraph of a paper that says how its experiments were set up."""

from collections.abc import Callable, Iterator, Sequence
from os.path import basename

from fltui_core.common.units import format_duration, format_energy, parse_duration, parse_energy
from fltui_core.common.words import counted
from fltui_core.reports import setup_details
from fltui_core.results.experiments import Experiment
from fltui_core.results.labels import setting_text
from fltui_core.results.metrics import grouped
from fltui_core.results.names import published_name
from fltui_core.results.text import listed, number, one_line, timing_sentence
from fltui_core.scenario.conditions import ConditionSettings
from fltui_core.scenario.constraints import LIMITS
from fltui_core.scenario.datasets import APP, DATASETS, ON_DEVICE
from fltui_core.store.reader import Row

_MOST_VARIANTS = 8
_RACE = "The methods were compared on validation data, and only those that could still be the best got more seeds."
_SOFTWARE = {"fltui": "fltui", "flwr": "Flower", "torch": "PyTorch", "python": "Python"}
_SELECTIONS = {"energy": "their charge and the joules spent"}
_TEST_DATA = {
    "random": "drawn at random",
    "time": "the latest part of each recording",
    "blocks": "the latest part of each class in each recording",
    "users": "that of whole users, who did not train",
}
_PARTITIONS = {
    "iid": "at random (IID)",
    "non-iid": "with skewed labels (non-IID)",
    "extreme-non-iid": "with extremely skewed labels (extreme non-IID)",
    "dirichlet": "with labels skewed by a Dirichlet draw (α = {alpha:g})",
    "quantity": "in unequal amounts (α = {alpha:g})",
    "few-classes": "with {min_classes} to {max_classes} classes each",
    "natural": "by user",
}


def setup_paragraph(experiments: Sequence[Experiment], is_race: bool = False) -> str:
    """Describes the data, methods, training, devices, seeds, software and times. What differs is listed with "or"."""
    methods = [each for each in experiments if not each.is_smallest_model] or experiments
    own = [each for each in methods if each.settings["algorithm.name"] != APP]
    sentences = list(_learning(own)) if own else []
    if len(own) < len(methods):
        sentences.append("A Flower app chose its own data, model and training.")
    sentences += [
        f"The devices were {_either(methods, _devices)}.",
        *_if_any(methods, _network, "The network had {}."),
        *_if_any(methods, _conditions, "The devices had {}."),
        *_if_any(methods, _budgets, "Each client had the largest model that met {}."),
        *_if_any(methods, _faults, "The scripted faults were {}."),
        *_if_any(methods, setup_details.other_settings, "Other settings were {}."),
        *_smallest_models(experiments),
        f"Each experiment ran with {_either(methods, _seeds)}.",
        *([_RACE] if is_race else []),
        f"The server ran {_either(methods, _versions)}.",
        *_if_any(methods, _board_versions, "The boards ran {}."),
        timing_sentence(each.timing for each in methods),
    ]
    return one_line(" ".join(sentences))


def _learning(experiments: Sequence[Experiment]) -> Iterator[str]:
    names = list(dict.fromkeys(map(_introduced, experiments)))
    yield f"We ran {listed(names)} on {_either(experiments, _dataset)}."
    yield from _if_any(experiments, _forecast, "The task was to forecast {}.")
    yield from _if_any(experiments, setup_details.data_sizes, "There were {}.")
    yield from _if_any(experiments, _test_data, "The test data was {}.")
    yield f"The training data was divided among {_either(experiments, _partition)}."
    if held := setup_details.client_sizes(experiments):
        yield f"A client trained on {held} samples."
    yield from _if_any(experiments, _held_out, "Of the training data, {}.")
    if augmented := [each.settings["data.augment"] for each in experiments if each.settings["data.augment"]]:
        where = " in some runs" if len(augmented) < len(experiments) else ""
        yield f"Images were randomly cropped and flipped{where}."
    yield f"The model was {_either(experiments, _model)}."
    yield from _parameters(experiments)
    yield from _method_settings(experiments)
    yield f"Training took {_either(experiments, _rounds)}."
    yield from _if_any(experiments, _selection, "Clients were selected by {}.")
    yield f"In a round, a client trained for {_either(experiments, _epochs)}."
    yield f"The optimiser was {_either(experiments, _optimiser)}."
    yield from _if_any(experiments, lambda each: each.tuning.description, "Each method had {}.")
    yield from _tuned_values(experiments)


def _introduced(experiment: Experiment) -> str:
    """Returns its method's name, with the published one too if the user renamed it."""
    name = experiment.name_of("algorithm.name")
    usual = basename(str(published_name("algorithm.name", experiment.settings["algorithm.name"])))
    return name if name == usual else f"{name} ({usual})"


def _by_method(experiments: Sequence[Experiment]) -> dict[str, list[Experiment]]:
    return grouped(experiments, lambda each: each.name_of("algorithm.name"))


def _parameters(experiments: Sequence[Experiment]) -> Iterator[str]:
    counts = {name: setup_details.parameters(alike) for name, alike in _by_method(experiments).items()}
    names = grouped(filter(counts.get, counts), counts.__getitem__)
    if len(set(counts.values())) == 1 and names:
        yield f"A client's model had {next(iter(names))} parameters."
    elif names:
        parts = [f"{text} parameters for {listed(found)}" for text, found in names.items()]
        yield f"A client's model had {'; '.join(parts)}."


def _method_settings(experiments: Sequence[Experiment]) -> Iterator[str]:
    texts = {
        name: "; or ".join(dict.fromkeys(filter(None, map(setup_details.method_settings, alike))))
        for name, alike in _by_method(experiments).items()
    }
    for text, names in grouped(filter(texts.get, texts), texts.__getitem__).items():
        yield f"{listed(names)} had {text}."


def _tuned_values(experiments: Sequence[Experiment]) -> Iterator[str]:
    groups = grouped(filter(setup_details.tuned_values, experiments), setup_details.tuned_values)
    parts = [f"{text} for {listed(list(dict.fromkeys(each.name for each in alike)))}" for text, alike in groups.items()]
    if parts:
        yield f"Tuning chose {'; '.join(parts)}."


def _smallest_models(experiments: Sequence[Experiment]) -> Iterator[str]:
    if models := dict.fromkeys(_model(each) for each in experiments if each.is_smallest_model):
        yield f"Effectiveness was measured against FedAvg, without limits, on {'; and '.join(models)}."


def _either(experiments: Sequence[Experiment], describe: Callable[[Experiment], str]) -> str:
    """Joins the different descriptions. If the method alone decides which one applies, it names the methods."""
    groups = grouped(experiments, describe)
    methods = {text: list(dict.fromkeys(e.name_of("algorithm.name") for e in alike)) for text, alike in groups.items()}
    names = [name for found in methods.values() for name in found]
    by_method = len(groups) > 1 and len(names) == len(set(names))
    texts = [f"{text} for {listed(found)}" if by_method else text for text, found in methods.items()]
    if len(texts) > _MOST_VARIANTS and not by_method:
        texts[_MOST_VARIANTS - 1 :] = ["another of those in the table of experiments"]
    if by_method:
        return "; ".join(texts)
    if any("," in text for text in texts):
        return "; or ".join(texts)
    return " or ".join(texts)


def _if_any(experiments: Sequence[Experiment], describe: Callable[[Experiment], str], form: str) -> Iterator[str]:
    if having := list(filter(describe, experiments)):
        sentence = form.format(_either(having, describe))
        is_partial = len(having) < len(experiments)
        yield f"In some experiments, {sentence[0].lower()}{sentence[1:]}" if is_partial else sentence


def _dataset(experiment: Experiment) -> str:
    name = experiment.settings["data.dataset"]
    if info := DATASETS.get(name):
        return f"{experiment.name_of('data.dataset')} ({info.credit})"
    return "data that stayed on the devices" if name == ON_DEVICE else str(name)


def _forecast(experiment: Experiment) -> str:
    settings = experiment.settings
    horizon = settings.get("data.horizon")
    return f"the next {counted(horizon, 'rows')} from the last {settings['data.window']:,}" if horizon else ""


def _test_data(experiment: Experiment) -> str:
    return _TEST_DATA.get(experiment.first.record.test_split, "")


def _partition(experiment: Experiment) -> str:
    settings = experiment.settings
    clients = experiment.traits["clients.count"]
    how = _PARTITIONS[settings["data.partition"]]
    how = how.format(**{key.removeprefix("data."): value for key, value in settings.items()})
    partitions = settings.get("data.partitions") or clients
    used = f", of which {clients:,} took part" if partitions > clients else ""
    return f"{counted(partitions, 'clients')} {how}{used}"


def _held_out(experiment: Experiment) -> str:
    uses = {"data.validation": "was held out for validation", "data.public": "was set aside without its labels"}
    parts = [f"{number(100 * share)}% {use}" for key, use in uses.items() if (share := experiment.settings.get(key))]
    return " and ".join(parts)


def _model(experiment: Experiment) -> str:
    settings = experiment.settings
    if family := settings.get("algorithm.architectures"):
        text = "one of " + listed([str(published_name("model.name", name)) for name in family])
    elif "model.name" in settings:
        text = experiment.name_of("model.name")
    else:  # The data decided it.
        text = listed(sorted({row["model"] for row in experiment.first.work}) or ["the default"])
    if revision := settings.get("model.revision"):
        trains = published_name("model.train", settings.get("model.train", "all"))
        return f"the pretrained {text} (revision {revision[:7]}, {trains})"
    sizes = [
        f"{settings[f'model.{key}']:g} of its {key}" for key in ("width", "depth") if settings[f"model.{key}"] != 1
    ]
    return text + (f" at {' and '.join(sizes)}" if sizes else "")


def _rounds(experiment: Experiment) -> str:
    share = experiment.settings["clients.fraction"]
    taking_part = "every client" if share == 1 else f"{number(100 * share)}% of the clients"
    if _may_be_absent(experiment):
        taking_part = "the clients that were online" if share == 1 else f"up to {taking_part}"
    rounds = "round" if experiment.rounds_text == "1" else "rounds"
    return f"{experiment.rounds_text} {rounds} with {taking_part} in each"


def _may_be_absent(experiment: Experiment) -> bool:
    record = experiment.first.record
    settings = ConditionSettings.model_validate(record.scenario.get("conditions", {}))
    return settings.allows_absences and not record.pooled_clients


def _selection(experiment: Experiment) -> str:
    name = experiment.settings["clients.selection"]
    if name == "over-select":
        return f"over-selection of {number(experiment.settings['clients.over_select'])} times as many as were merged"
    if name == "random":
        return ""
    return _SELECTIONS.get(name, experiment.name_of("clients.selection")) + _own_settings(experiment, "selection")


def _own_settings(experiment: Experiment, table: str) -> str:
    """Returns the keys of a table that a class declares, in brackets, or nothing if the scenario gives none."""
    given = [
        f"{key.removeprefix(f'{table}.')} = {setting_text(value)}"
        for key, value in experiment.settings.items()
        if key.startswith(f"{table}.")
    ]
    return f" ({', '.join(given)})" if given else ""


def _epochs(experiment: Experiment) -> str:
    settings = experiment.settings
    planned = f"{counted(settings['train.epochs'], 'epochs')} in batches of {settings['train.batch_size']}"
    if any(run.record.unplanned_work for run in experiment.runs):
        return f"{planned}, unless the method gave it other work"
    return planned


def _optimiser(experiment: Experiment) -> str:
    settings = experiment.given_settings
    words = {"lr": "a learning rate of", "momentum": "a momentum of", "weight_decay": "a weight decay of"}
    words["clip_norm"] = "gradients clipped to a norm of"
    parts = [f"{text} {number(value)}" for key, text in words.items() if (value := settings.get(f"train.{key}"))]
    if (schedule := settings.get("train.schedule", "constant")) != "constant":
        parts.append(f"{schedule} decay of the rate")
    return experiment.name_of("train.optimizer") + (f" with {listed(parts)}" if parts else "")


def _devices(experiment: Experiment) -> str:
    def kind_of(device: Row) -> str:
        if experiment.timing == "modelled" or not device["host"]:
            return f"{'simulated' if experiment.timing == 'modelled' else 'emulated'} {device['device_type']}"
        return str((device["hardware"] or {}).get("board") or device["device_type"])

    return listed([f"{len(found):,} × {name}" for name, found in grouped(experiment.first.devices, kind_of).items()])


def _network(experiment: Experiment) -> str:
    words = {"bandwidth": "{} for each device", "up": "{} up", "down": "{} down", "latency": "a latency of {}"}
    words |= {"server_bandwidth": "{} at the server", "compression": "{} compression"}
    given = {key: experiment.settings.get(f"network.{key}", "none") for key in words}
    if given["compression"] != "none":
        given["compression"] = experiment.name_of("network.compression")
    parts = [words[key].format(value) for key, value in given.items() if value != "none"]
    return listed(parts) + _own_settings(experiment, "compression") if parts else ""


def _conditions(experiment: Experiment) -> str:
    if experiment.first.record.pooled_clients:  # They do not apply to it.
        return ""
    given = experiment.first.record.scenario.get("conditions", {})
    parts = []
    if "links" in given:
        parts.append(f"links that followed the bandwidth traces {basename(given['links'])}")
    if "online" in given:
        online, offline = (format_duration(parse_duration(given[key])) for key in ("online", "offline"))
        parts.append(f"spells of {online} online and {offline} offline on average")
    if "battery" in given:
        battery = f"{experiment.battery_basis} batteries of {format_energy(parse_energy(given['battery']))}"
        if given.get("floor"):
            battery += f" with a floor of {number(100 * given['floor'])}%"
        if "charge" in given:
            battery += f" that recharged at {given['charge']}"
        parts.append(battery)
    if "file" in given:
        parts.append(f"the changes that {basename(given['file'])} lists")
    return listed(parts) if parts else ""


def _budgets(experiment: Experiment) -> str:
    parts = []
    for limit in LIMITS:
        value = experiment.settings.get(f"constraints.{limit}")
        if value is True:
            parts.append(f"a limit on {limit}")
        elif value:
            parts.append(f"a limit on {limit} of {value}")
    return listed(parts) if parts else ""


def _faults(experiment: Experiment) -> str:
    keys = ("dropout", "slowdown_rate", "label_flip", "sign_flip")
    shares = {key.replace("_", " "): experiment.settings.get(f"faults.{key}") for key in keys}
    parts = [f"a {name} of {number(100 * share)}%" for name, share in shares.items() if share]
    if experiment.settings.get("faults.outages"):
        parts.append("outages of devices")
    return listed(parts) if parts else ""


def _seeds(experiment: Experiment) -> str:
    seeds = "seeds" if len(experiment.seeds) > 1 else "seed"
    return f"the {seeds} {listed(list(map(str, sorted(experiment.seeds))))}"


def _versions(experiment: Experiment) -> str:
    versions = experiment.first.record.versions
    return listed([f"{title} {versions[key]}" for key, title in _SOFTWARE.items() if key in versions] or ["fltui"])


def _board_versions(experiment: Experiment) -> str:
    described = [device["hardware"] or {} for device in experiment.first.devices if device["host"]]
    found = {f"{title} {facts[key]}": None for key, title in _SOFTWARE.items() for facts in described if facts.get(key)}
    return listed(list(found)) if found else ""
