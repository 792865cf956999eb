"""The scenario's [model] and [train] tables, and the defaults that depend on the dataset and the algorithm."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from fltui_core.common.documents import Document, TomlTable, key_error
from fltui_core.common.errors import suggest
from fltui_core.device.reading.files import has_a_file_for_each_user
from fltui_core.scenario.algorithms import CALIBRATION_SAMPLES, Registry, TopologySettings, find_algorithm
from fltui_core.scenario.constraints import LIMITS
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE
from fltui_core.scenario.models import AUTOENCODER, DEFAULT_MODELS, DLINEAR, MODELS, default_family
from fltui_core.scenario.pretrained import PEFT_FOR, HubReference, hub_reference, requirement
from fltui_core.scenario.references import is_code


class ModelSettings(TomlTable):
    name: str | None = None
    weights: str | None = Field(None, min_length=1)
    strict: bool | None = None
    width: float = Field(1.0, gt=0, le=4)
    depth: float = Field(1.0, gt=0, le=1)
    norm: Literal["batch", "group"] | None = None
    # For a pretrained model:
    train: Literal["all", "head", "lora"] | None = None
    rank: int | None = Field(None, ge=1, le=1024)
    adapters: Literal["attention", "linear"] | None = None
    input_size: int | None = Field(None, ge=4, le=4096)
    revision: str | None = Field(None, min_length=1, max_length=200)

    @property
    def is_from_hub(self) -> bool:
        return hub_reference(self.name) is not None

    @property
    def hub(self) -> HubReference | None:
        """Returns the pretrained model that `name` or `weights` gives, if either does."""
        return hub_reference(self.name) or hub_reference(self.weights)

    @property
    def libraries(self) -> list[str]:
        """Returns the packages that a device needs to build the model."""
        reference = hub_reference(self.name)
        if reference is None:
            return []
        return [reference.library, "peft"] if self.train == "lora" else [reference.library]

    @property
    def requirements(self) -> list[str]:
        """Returns pip's requirements for all that a device imports to build the model."""
        needs = [requirement(library) for library in self.libraries if library != "peft"]
        if "peft" in self.libraries:
            needs.append(PEFT_FOR[self.libraries[0]])
        if "timm" in self.libraries or str(self.name).startswith("torchvision:"):
            needs.append("torchvision")
        return needs

    @model_validator(mode="after")
    def _check_pretrained(self) -> Self:
        if self.train not in (None, "all") and not self.is_from_hub:
            raise key_error(
                "train", "is for timm: and hf: models. In your own, freeze layers with requires_grad_(False)"
            )
        for key in ("rank", "adapters", "input_size", "revision"):
            if getattr(self, key) and not self.hub:
                raise key_error(key, "is for pretrained models, whose names begin with timm: or hf:")
        for key in ("rank", "adapters"):
            if getattr(self, key) and not self.train:
                raise key_error(key, 'has no effect without model.train = "lora"')
        if hub_reference(self.weights) and not str(self.name).startswith("albert-"):
            raise key_error("weights", "only the built-in ALBERTs start from a hub's weights; give it as model.name")
        return self

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        name = self.name
        if (
            name is None
            or name in MODELS
            or self.is_from_hub
            or is_code(name)
            or re.fullmatch(r"torchvision:\w+", name)
        ):
            return self
        advice = f"Name its function too: {name}:build" if name.endswith(".py") else suggest(name, MODELS)
        raise key_error("name", f"unknown value {name!r:.80}. {advice}")


OPTIMISER_KEYS = ("optimizer", "lr", "momentum", "weight_decay", "clip_norm", "schedule", "milestones", "lr_decay")


class TrainSettings(TomlTable):
    """The settings of local training. The defaults are those of the IoT-Edge paper."""

    epochs: int = Field(2, ge=1, le=10_000)
    batch_size: int = Field(16, ge=1, le=1_000_000)
    optimizer: Literal["sgd", "adam"] = "sgd"
    lr: float = Field(0.01, gt=0, le=1e30)  # Steps are taken in single precision.
    momentum: float = Field(0.0, ge=0, lt=1)
    weight_decay: float = Field(0.0, ge=0, le=1000)
    clip_norm: float = Field(0.0, ge=0, le=1e9)
    schedule: Literal["constant", "cosine", "step", "exponential"] = "constant"
    milestones: list[Annotated[int, Field(ge=1)]] | None = Field(None, min_length=1, max_length=100)
    lr_decay: float | None = Field(None, gt=0, le=1)
    same_optimizer: bool | None = None
    threads: int | None = Field(None, ge=1, le=1024)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    kernels: Literal["onednn", "native"] | None = None

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.optimizer == "adam" and self.momentum:
            raise key_error("momentum", 'is a setting of SGD; remove it, or set train.optimizer = "sgd"')
        if self.schedule == "step" and not self.milestones:
            raise key_error("schedule", "'step' needs train.milestones, the rounds after which the rate falls")
        if self.milestones and "schedule" not in self.model_fields_set:
            raise key_error("milestones", 'has no effect without train.schedule = "step"')
        if self.lr_decay and "schedule" not in self.model_fields_set:
            raise key_error("lr_decay", 'has no effect without train.schedule = "step" or "exponential"')
        return self

    def lr_at(self, server_round: int, rounds: int) -> float:
        done = server_round - 1
        match self.schedule:
            case "cosine":
                return self.lr * (1 + math.cos(math.pi * done / rounds)) / 2
            case "step":
                return self.lr * (self.lr_decay or 0.1) ** sum(done >= last for last in self.milestones or ())
            case "exponential":
                return self.lr * (self.lr_decay or 0.998) ** done
        return self.lr


DEFAULT_ROUNDS = 20
_SAME_SGD = {"momentum": 0.9, "weight_decay": 5e-4, "clip_norm": 5.0}
_ADAM_LR = 1e-3
_GENTLE_ADAM_LR = 1e-4  # for ALBERT, and for changing all of a pretrained model
_TABLES = ("data", "model", "algorithm", "train", "evaluate", "constraints")


def _with_schedule(train: Document, schedule: str | tuple[float, ...], rounds: object) -> Document:
    """Returns the [train] table with the schedule of the method's source, whose steps are scaled to the rounds."""
    if isinstance(schedule, str) or type(rounds) is not int:
        return train | {"schedule": schedule if isinstance(schedule, str) else "constant"}
    return {"milestones": [max(1, math.ceil(share * rounds)) for share in schedule]} | train | {"schedule": "step"}


def with_defaults(document: Document, registry: Registry) -> Document:
    """Fills in what a scenario leaves out, before it is validated. Validation reports whatever is malformed."""
    tables: Any = {name: document.get(name, {}) for name in _TABLES}
    if not all(isinstance(table, dict) for table in tables.values()):
        return document
    data, model, algorithm, train, evaluate, constraints = tables.values()
    dataset = str(data.get("dataset"))
    name = str(algorithm.get("name", "fedavg"))
    if not (entry := find_algorithm(name, registry)):
        return document
    info = DATASETS.get(dataset)  # What suits the user's own data is settled when that has been read.
    kind = info.kind if info else ""
    detects_anomalies = data.get("task") == "anomaly" or "normal" in data

    if info:
        has_users = info.has_users
    else:
        has_users = "user" in data or dataset == ON_DEVICE or has_a_file_for_each_user(dataset, data.get("test"))
    if has_users and not data.keys() & {"partition", "alpha", "min_classes", "max_classes", "samples_per_class"}:
        data = {"partition": "natural"} | data
    extra = entry.settings.scenario_defaults(dataset)
    data = extra.get("data", {}) | data
    algorithm = extra.get("algorithm", {}) | algorithm
    if is_pretrained := bool(hub_reference(model.get("name"))):
        model = extra.get("model", {}) | model
    if mixes_models := issubclass(entry.settings, TopologySettings):
        algorithm = {"architectures": list(default_family(dataset, kind, model.get("name")))} | algorithm
    elif "horizon" in data:
        model = {"name": DLINEAR} | model
    elif kind and not is_code(data.get("task")):
        model = {"name": AUTOENCODER if detects_anomalies else DEFAULT_MODELS[kind]} | model

    prefers_adam = detects_anomalies or kind in ("text", "next-word") or data.get("task") == "next-word"
    prefers_adam = prefers_adam or "horizon" in data  # The rates at which SGD is stable depend on the window.
    if train.get("optimizer", "adam" if prefers_adam or is_pretrained or "text" in data else "sgd") == "adam":
        albert = "albert" in str((mixes_models and algorithm["architectures"]) or model.get("name"))
        is_delicate = model.get("train", "all") == "all" if is_pretrained else albert
        train = {"optimizer": "adam", "lr": _GENTLE_ADAM_LR if is_delicate else _ADAM_LR} | train
    else:
        train = (_SAME_SGD if train.get("same_optimizer") else entry.sgd) | train
    if train.get("schedule") == "source":
        rounds = document.get("planned_rounds") or document.get("rounds", DEFAULT_ROUNDS)
        train = _with_schedule(train, entry.schedule, rounds)

    if any(map(constraints.get, LIMITS)):  # Such runs are ranked, so all must get the same treatment before a test.
        evaluate = {"calibration_samples": CALIBRATION_SAMPLES} | evaluate
    samples = evaluate.get("calibration_samples")
    if type(samples) is int and samples > 1 and "calibration_samples" in entry.settings.model_fields:
        algorithm = algorithm if is_code(name) else {"calibration_samples": samples} | algorithm
    return document | {"data": data, "model": model, "algorithm": algorithm, "train": train, "evaluate": evaluate}
