"""A fingerprint says what a run learns from, by content: its data, its starting weights and the user's code.

A resume must find the inputs that the run began with, and a sweep reuses a run only if their fingerprints are equal.
The keys are `data`, `users`, `weights`, `pretrained`, `files`, `module:NAME` and `package:NAME`, and `links` and
`conditions` for the files of [conditions]. Each value is a hash.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fltui_core.common.errors import InputError
from fltui_core.data.federated import FederatedData, load_corpus
from fltui_core.data.hub import hub_model, pinned, tokenizer_for
from fltui_core.data.on_device import load_on_device
from fltui_core.data.tasks import TaskChoice
from fltui_core.device import user_code
from fltui_core.device.mistakes import FAILURES
from fltui_core.inventory.devices import Device
from fltui_core.planning.earlier_reading import (
    has_released_data,
    read_differently,
    validates_differently,
    was_read_by_earlier_rules,
)
from fltui_core.planning.imports import hash_imports
from fltui_core.planning.plan import Plan
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE
from fltui_core.scenario.learning import ModelSettings
from fltui_core.scenario.pretrained import hub_reference
from fltui_core.scenario.references import is_code, read_code, short_name
from fltui_core.scenario.schema import Scenario

Fingerprint = dict[str, str]


def source_fingerprint(model: ModelSettings, code: dict[str, str], references: Sequence[str]) -> Fingerprint:
    """Returns every part of a fingerprint but the data's: the starting weights and the user's code."""
    return _weights(model) | code_fingerprint(code, references)


def _weights(model: ModelSettings) -> Fingerprint:
    found = {}
    published = hub_model(model)
    if model.weights and not hub_reference(model.weights):
        found["weights"] = _hash_file(Path(model.weights))
    if published:
        found["pretrained"] = published.revision
    return found


def code_fingerprint(files: dict[str, str], references: Sequence[str] = ()) -> Fingerprint:
    """Returns the fingerprint of the user's files and of the modules that they import.

    The objects that `references` name are loaded first, so that any changes the files make to `sys.path` count.
    """
    if not files:
        return {}
    revision = user_code.install(files)
    for reference in filter(is_code, references):
        with suppress(*FAILURES):  # Planning reports the user's error.
            user_code.load(reference, revision)
    return {"files": revision} | hash_imports(files)


class Fingerprinter:
    """Takes the fingerprints of a sweep's scenarios without planning them, and reads each input only once."""

    def __init__(self) -> None:
        self._data: dict[object, dict[str, str]] = {}
        self._code: dict[object, Fingerprint] = {}

    def of(self, scenario: Scenario, devices: Sequence[Device]) -> Fingerprint:
        scenario = pinned(scenario)
        references = scenario.code_references
        key = (scenario.model.weights, scenario.model.revision, *references)
        if key not in self._code:
            self._code[key] = source_fingerprint(scenario.model, read_code(references), references)
        return self._data_digests(scenario, devices) | self._code[key]

    def _data_digests(self, scenario: Scenario, devices: Sequence[Device]) -> dict[str, str]:
        if scenario.data.dataset == ON_DEVICE:
            return load_on_device(scenario.data, devices, read_code(scenario.code_references)).digests()
        clients = scenario.clients.count or len(devices)
        tokenizer = tokenizer_for(scenario.model)
        reads = TaskChoice(scenario.data).reads
        source = (scenario.data.reading_keys(), tokenizer)
        draw = (scenario.data.model_dump_json(), clients, scenario.seed)
        if source not in self._data and draw not in self._data:
            corpus = load_corpus(scenario.data, clients, scenario.seed, reads, tokenizer=tokenizer)[1]
            self._data[draw if corpus.sampled else source] = corpus.digests
        return self._data.get(source) or self._data[draw]


def require_same(then: Fingerprint, now: Fingerprint, scenario: Scenario, owner: str = "run") -> None:
    """Raises InputError if a part that both fingerprints have has changed.

    Installed packages are allowed to change, just as torch is.
    """
    for part in changed_parts(then, now):
        if part == "data" and owner == "sweep" and scenario.data.dataset not in DATASETS:
            raise InputError(
                f"The files of {scenario.data.dataset} are not those that this sweep began with, or an earlier "
                "version of fltui read them differently.",
                "Put them back as they were, or start afresh with `fltui run`.",
            )
        if not part.startswith("package:"):
            raise _changed(_describe(part, scenario), owner)


def changed_parts(then: Fingerprint, now: Fingerprint) -> list[str]:
    return [part for part in then if now.get(part, then[part]) != then[part]]


def require_planned_inputs(plan: Plan, data: FederatedData, needs_weights: bool) -> list[str]:
    """Raises InputError unless the run's inputs are as planned. Returns the installed packages that have changed.

    The starting weights matter only until every client has received later ones.
    """
    scenario = plan.scenario
    if plan.fingerprint:
        has_its_data = not changed_parts(plan.fingerprint, data.digests())
    else:
        has_its_data = has_released_data(plan, data)
    if has_its_data and was_read_by_earlier_rules(plan):
        has_its_data = not validates_differently(plan, data.validation_splits)
    if not has_its_data:
        raise read_differently(plan) if was_read_by_earlier_rules(plan) else _changed(scenario.data.dataset, "run")
    now = code_fingerprint(plan.code, scenario.code_references)
    if needs_weights:
        now |= _weights(scenario.model)
    require_same(plan.fingerprint, now, scenario)
    return [part.removeprefix("package:") for part in changed_parts(plan.fingerprint, now)]


def _changed(what: str, owner: str) -> InputError:
    return InputError(
        f"The files of {what} are not those that this {owner} began with.",
        "Put them back as they were, or start afresh with `fltui run`.",
    )


def _describe(part: str, scenario: Scenario) -> str:
    if part.startswith("module:"):
        return f"the module {part.removeprefix('module:')}"
    if part == "pretrained":
        return "the pretrained model"
    if part in ("links", "conditions"):
        return "conditions.links" if part == "links" else "conditions.file"
    if part == "files":
        return " and ".join(map(short_name, scenario.code_references)) or "the app"
    return f"model.weights, {scenario.model.weights}," if part == "weights" else scenario.data.dataset


def _hash_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"model.weights: {path}: {error.strerror}") from None
