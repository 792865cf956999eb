"""Describes a pretrained model to the devices, and reads its published weights."""

import inspect
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from fltui_core.common.errors import InputError
from fltui_core.data.federated import FederatedData
from fltui_core.data.hub import HubModel, hub_model
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models.pretrained import transformers_class
from fltui_core.device.models.spec import ModelSpec
from fltui_core.models.descriptions import description_of
from fltui_core.scenario.models import INPUTS
from fltui_core.scenario.pretrained import DEFAULT_RANK
from fltui_core.scenario.references import is_code
from fltui_core.scenario.schema import Scenario

_NOT_FOR_DEVICES = ("id2label", "label2id", "num_labels", "problem_type", "auto_map", "architectures", "dtype")
DIGITS_WHITE = 16


class _Published(NamedTuple):
    arrays: Arrays  # without those that the files lack, or have in another shape
    config: dict[str, Any]
    head: list[str]  # the names of the layers that are new or specific to a task
    head_takes_rows: bool  # The head's input is one row of features for each sample.
    forward: dict[str, Any]  # what its forward pass must be told


def as_pretrained(spec: ModelSpec, scenario: Scenario, data: FederatedData) -> ModelSpec:
    """Returns `spec` with all that a device needs to build the scenario's pretrained model."""
    settings = scenario.model
    model = hub_model(scenario.model)
    assert model
    if model.kind != spec.kind or data.task.reads not in ("classes", "values"):
        raise InputError(
            f"model.name: {spec.name} classifies or regresses {INPUTS[model.kind]}, and this is "
            f"{data.task.spec.name} on {INPUTS[spec.kind]}.",
            "For a table that holds text, name its column in data.text." if spec.kind == "table" else "",
        )
    published = _published(model, spec.classes, settings.input_size)
    described = {"library": model.library, "revision": model.revision, "config": published.config}
    described |= {"head": published.head} | (_image_input(model, scenario, data) if spec.kind == "image" else {})
    if settings.adapters:
        described["adapters"] = settings.adapters
    if published.forward:
        described["forward"] = published.forward
    if spec.kind == "text":
        described["padding"] = model.tokenizer.pad_token_id
        if "classification_head.dense" in published.head:  # An encoder with a decoder has this head.
            described["end"] = model.tokenizer.eos_token_id
        most = published.config.get("max_position_embeddings")
        if most and spec.shape[0] > most:
            raise InputError(f"model.input_size: {spec.name} takes at most {most} tokens.")
    trains = settings.train or "all"
    is_fixed = trains == "head" and not scenario.data.augment and not is_code(scenario.algorithm.name)
    return replace(
        spec,
        pretrained=json.dumps(described),
        trains=trains,
        rank=(settings.rank or DEFAULT_RANK) if trains == "lora" else 0,
        keeps_features=is_fixed and published.head_takes_rows and not spec.task_spec.code,
    )


def with_published_weights(initial: Arrays, scenario: Scenario, spec: ModelSpec) -> Arrays:
    """Returns `initial` with the published values. The head and any adapters keep their random ones."""
    model = hub_model(scenario.model)
    assert model
    published = _published(model, spec.classes, scenario.model.input_size).arrays
    shared = description_of(spec).shared
    return initial | {
        name: shared[name].to_array(torch.from_numpy(published[name])) for name in shared.keys() & published
    }


def _image_input(model: HubModel, scenario: Scenario, data: FederatedData) -> dict[str, Any]:
    """Returns the model's input size and normalisation, and what turns the data's normalised pixels back to 0 to 1."""
    mean = np.array(data.spec["mean"])
    std = np.array(data.spec["std"])
    channels = data.spec["shape"][0]
    if channels not in (1, 3, 4) or mean.min() < 0:
        raise InputError(
            f"model.name: {model.name} takes grey or colour images whose pixels are from 0 to 1 or from 0 to 255.",
            "Give the images as they are, without normalising them.",
        )
    if data.spec["name"] == "digits":
        white = DIGITS_WHITE
    elif (mean + std).max() < 1.5:
        white = 1
    else:
        white = 255
    wanted = model.image_input | ({"size": scenario.model.input_size} if scenario.model.input_size else {})
    return wanted | {"scale": (std / white).tolist(), "offset": (mean / white).tolist()}


@lru_cache(maxsize=2)
def _published(model: HubModel, classes: int, input_size: int | None) -> _Published:
    try:
        with torch.random.fork_rng(devices=[]):
            return (_from_timm if model.library == "timm" else _from_transformers)(model, classes, input_size)
    except InputError:
        raise
    except Exception as error:  # The libraries raise many kinds of exception.
        reason = str(error).strip().partition("\n")[0]
        fix = "fltui runs no code from a model's files, so it must be one that the library itself defines."
        raise InputError(f"{model.library} cannot load {model.name}: {reason:.300}", fix) from None


def _from_timm(model: HubModel, classes: int, input_size: int | None) -> _Published:
    import timm

    config = model.read("config.json")
    resized = {}
    if config["pretrained_cfg"].get("fixed_input_size") and input_size not in (None, model.image_input["size"]):
        resized["img_size"] = input_size  # timm resamples the position embeddings as it loads them.
    module: Any = timm.create_model(f"local-dir:{model.folder}", pretrained=True, num_classes=classes, **resized)
    found = module.get_classifier()
    layers = found if isinstance(found, tuple) else (found,)
    head = [name for name, layer in module.named_modules() if any(layer is one for one in layers)]
    arguments = {"model_name": config["architecture"], **config.get("model_args", {}), **resized}
    with torch.device("meta"):
        saved = timm.create_model(**arguments | {"num_classes": config["num_classes"]}).state_dict()
    fresh = {
        name for name, tensor in module.state_dict().items() if name not in saved or saved[name].shape != tensor.shape
    }
    takes_rows = isinstance(found, torch.nn.Linear)
    return _Published(_arrays(module.state_dict(), fresh), arguments, head, takes_rows, {})


def _from_transformers(model: HubModel, classes: int, input_size: int | None) -> _Published:
    if "architecture" in model.read("config.json"):
        raise InputError(f"{model.name} is one of timm's models.", "Write timm: in place of hf:.")
    module, report = load_transformers(transformers_class(model.kind), model, num_labels=classes)
    fresh = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    is_new = (name for name, _ in module.named_parameters() if name in fresh or not _is_in_base(module, name))
    head = list(dict.fromkeys(name.rpartition(".")[0] for name in is_new))
    config = {key: value for key, value in module.config.to_diff_dict().items() if key not in _NOT_FOR_DEVICES}
    if head[0] == "score":  # A decoder classifies from its last token, and its configuration may name no padding.
        config["pad_token_id"] = model.tokenizer.pad_token_id
    forward = {}
    is_resized = model.kind == "image" and (input_size or model.image_input["size"]) != config.get("image_size")
    if is_resized and "interpolate_pos_encoding" in inspect.signature(module.forward).parameters:
        forward["interpolate_pos_encoding"] = True
    # A decoder's head is given every position.
    takes_rows = isinstance(module.get_submodule(head[0]), torch.nn.Linear) and head[0] != "score"
    return _Published(_arrays(module.state_dict(), fresh), config, head, takes_rows, forward)


def _is_in_base(module: Any, name: str) -> bool:
    return name.startswith(f"{module.base_model_prefix}.")


def load_transformers(model_class: Any, model: HubModel, **changes: Any) -> tuple[Any, dict[str, Any]]:
    """Returns a transformers model with its published weights, and the library's report of which were missing."""
    import transformers

    transformers.logging.set_verbosity(logging.ERROR)  # It would warn that a new head has to be trained.
    transformers.logging.disable_progress_bar()
    options = {"trust_remote_code": False, "ignore_mismatched_sizes": True, "output_loading_info": True}
    module, report = model_class.from_pretrained(model.folder, dtype=torch.float32, **options, **changes)
    if len(report["missing_keys"]) + len(report["mismatched_keys"]) > len(module.state_dict()) / 2:
        raise InputError(f"The weights of {model.name} are not those of the model that its config.json describes.")
    return module, report


def _arrays(state: Mapping[str, torch.Tensor], fresh: set[str]) -> Arrays:
    return {name: tensor.numpy() for name, tensor in state.items() if name not in fresh}
