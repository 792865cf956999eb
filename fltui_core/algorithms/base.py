"""What every algorithm's server half shares: dealing out sizes, building messages, costs and evaluation."""

import logging
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from fltui_core.algorithms import costs
from fltui_core.algorithms.costs import Variant
from fltui_core.algorithms.evaluation import ClientScore, Evaluator, Predictor, Score
from fltui_core.algorithms.records import from_record, to_record
from fltui_core.algorithms.round_policy import RoundPolicy
from fltui_core.algorithms.weights import with_weights
from fltui_core.data.federated import FederatedData
from fltui_core.device import user_code
from fltui_core.device.models import build
from fltui_core.device.models.network import Network
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.wire import Arrays
from fltui_core.scenario.algorithms import LevelSettings, StaticNormSettings, TopologySettings
from fltui_core.scenario.datasets import DATASETS
from fltui_core.scenario.models import DEFAULT_MODELS, default_family
from fltui_core.scenario.references import is_code, short_name
from fltui_core.scenario.schema import Scenario

Size = TypeVar("Size", float, str)  # a level, or an architecture's name
States = Mapping[int, Arrays]


class Reply(NamedTuple):
    client: int
    samples: int
    arrays: Arrays
    sent: Arrays | None  # in an asynchronous run, what the client started from
    staleness: int  # and how many rounds ago


class Algorithm(Strategy, Generic[Size]):
    """A subclass says which model each size is (`spec`) and how replies merge (`merge`).

    `arrays` is everything the server trains. By default it is the global model, and a client is sent the tensors
    of it that its own model has.
    """

    trainer = "plain"
    defaults: ClassVar[dict[str, Any]] = {}  # the settings of a user's algorithm
    has_global_model = True
    starts_from_one_model = True  # so that model.weights can give it its starting values
    needs_server_test_set = False  # so that it cannot use data that stays on the devices

    def __init__(self, scenario: Scenario, data: FederatedData, clients: int, code: dict[str, str]) -> None:
        self.code, self._revision = code, user_code.install(code)
        self.scenario, self.data, self.clients = scenario, data, clients
        self.assigned: Sequence[Size] = ()  # each client's size, where they are not dealt in turn
        self.settings: Any = scenario.algorithm
        self.sizes: Sequence[Size] = self._offered_sizes()
        calibrates = isinstance(self.settings, StaticNormSettings) and len(data.test)
        calibration_samples = self.settings.calibration_samples if calibrates else 0
        self.evaluator = Evaluator(data, clients, scenario.seed, scenario.train.device, calibration_samples)
        self._variants: dict[Size, Variant] = {}
        self._merge_base: Arrays = {}
        self._last_scored: tuple[ArrayRecord, Predictor] | None = None
        self.prepare()

    def _offered_sizes(self) -> Any:
        """Returns the levels or architectures that clients can be given."""
        if not isinstance(self.settings, TopologySettings):
            return self.settings.levels if isinstance(self.settings, LevelSettings) else [1.0]
        if self.settings.architectures:
            return self.settings.architectures
        dataset = self.scenario.data.dataset  # The kind of a user's data was not known when the scenario was read.
        return () if dataset in DATASETS else default_family(dataset, self.data.spec["kind"], self.scenario.model.name)

    # What an algorithm states.

    @abstractmethod
    def spec(self, size: Size) -> ModelSpec:
        """The model that clients of this size train."""

    @abstractmethod
    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        """The server's next arrays. Replies come once, in client order, and are not to be kept."""

    def prepare(self) -> None:
        """Set up what the server will remember."""

    def check(self) -> None:
        """Raise InputError for settings that cannot work together."""

    def plan_warnings(self) -> list[str]:
        """Returns a sentence for each setting that works, but not as the user may expect. The run keeps them."""
        return []

    def round_policy(self) -> RoundPolicy:
        """Says whether rounds are asynchronous, and whether clients may return partial work."""
        return RoundPolicy()

    def global_spec(self) -> ModelSpec:
        """By default the largest model that any client holds, since the rest would never be trained."""
        return self.spec(max(self.held))

    def start_arrays(self) -> Arrays:
        model, arrays = self.scenario.model, build(self.global_spec()).initial_arrays(self.scenario.seed)
        return with_weights(arrays, Path(model.weights), model.strict is not False) if model.weights else arrays

    def payload(self, size: Size, arrays: Arrays, server_round: int) -> Arrays:
        return {name: arrays[name] for name in build(self.spec(size)).declared()}

    def payload_layout(self, size: Size) -> Arrays:
        return costs.placeholders(self.spec(size))

    def state_layout(self, size: Size) -> Arrays:
        return {}

    def trainer_settings(self, size: Size, server_round: int) -> dict[str, Any]:
        """What this algorithm's trainer needs beyond the [train] table."""
        return {}

    def label(self, size: Size) -> str:
        return self.describe(self.spec(size))

    def global_model(self, arrays: Arrays) -> Predictor:
        return self.evaluator.network(self.global_spec(), arrays)

    def device_model(self, size: Size, arrays: Arrays) -> Predictor:
        return self.evaluator.network(self.spec(size), self.payload(size, arrays, 1))

    def on_own_data(self, model: Predictor, client: int) -> Predictor:
        """How a client's model is scored on the client's own test data."""
        return model

    def save_state(self) -> Arrays:
        """All that the server keeps beside its arrays."""
        return {}

    def load_state(self, state: Mapping[str, np.ndarray]) -> None:
        pass

    # Models and their costs.

    def model(self, name: str | None = None, **changes: Any) -> ModelSpec:
        """The scenario's model, at the scenario's width and depth, with `changes`."""
        data, model = self.data.spec, self.scenario.model
        shape, vocabulary = tuple(data["shape"]), data["vocabulary"] or 0
        name = short_name(name or model.name or DEFAULT_MODELS[data["kind"]])
        spec = ModelSpec(
            name,
            data["kind"],
            shape,
            data["classes"],
            vocabulary,
            model.width,
            code=self._revision if is_code(name) else "",
        )
        return replace(spec, **{"blocks": _share_of_blocks(spec, model.depth), **changes})

    def blocks_at(self, level: float) -> int:
        """How many blocks a depth level keeps."""
        return _share_of_blocks(self.model(blocks=None), self.scenario.model.depth * level)

    @staticmethod
    def describe(spec: ModelSpec) -> str:
        total = len(build(spec).all_blocks)
        width = f" x{spec.width:.4g}" if spec.width != 1 else ""
        return spec.name + width + (f" {spec.blocks}/{total} blocks" if spec.blocks not in (None, total) else "")

    def size_of(self, client: int) -> Size:
        return self.assigned[client] if self.assigned else self.sizes[client % len(self.sizes)]

    @cached_property
    def held(self) -> list[Size]:
        """The sizes that at least one client has."""
        return sorted({self.size_of(client) for client in range(self.clients)})

    def has_one_model(self) -> bool:
        return len({self.spec(size) for size in self.held}) == 1

    def variant(self, client: int) -> Variant:
        return self.variant_of(self.size_of(client))

    def variant_of(self, size: Size) -> Variant:
        if size not in self._variants:
            self._variants[size] = Variant(
                label=self.label(size),
                parameters=costs.parameter_count(self.spec(size)),
                bytes=costs.byte_count(self.payload_layout(size)),
                state_bytes=costs.byte_count(self.state_layout(size)),
                flops_per_sample=self.training_flops(size),
            )
        return self._variants[size]

    def step_configs(self, size: Size) -> list[dict[str, Any]]:
        """One for each kind of training step that is equally likely. Time is their mean, and memory their most."""
        return [self.train_config(size, 1)]

    def training_flops(self, size: Size) -> float:
        layouts = self.payload_layout(size), self.state_layout(size)
        return fmean(costs.training_flops(config, *layouts) for config in self.step_configs(size))

    def evaluation_flops(self) -> float:
        spec = self.global_spec()
        return costs.forward_flops(spec) * (len(self.data.test.y) + self.evaluator.calibration_size(spec))

    def aggregation_flops(self, clients: Iterable[int]) -> float:
        """The training that the server itself does in a round with these clients."""
        return 0.0

    # Flower's hooks.

    def initial_arrays(self) -> ArrayRecord:
        return to_record(self.start_arrays())

    def train_config(self, size: Size, server_round: int) -> dict[str, Any]:
        train = self.scenario.train
        return {
            "trainer": self.trainer,
            **({"code": self._revision} if is_code(self.trainer) else {}),
            "round": server_round,
            "model": self.spec(size).dumps(),
            "mean": list(self.data.spec["mean"]),
            "std": list(self.data.spec["std"]),
            "augment": self.scenario.data.augment,
            "lr": train.lr_at(server_round, self.scenario.rounds),
            **train.model_dump(include={"epochs", "batch_size", "optimizer", "momentum", "weight_decay", "clip_norm"}),
            **self.trainer_settings(size, server_round),
        }

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterator[Message]:
        self._merge_base = from_record(arrays)  # Flower's own loop passes the server's arrays only here.
        return self._messages(server_round, self._merge_base, config, grid.get_node_ids())

    def _messages(
        self, server_round: int, arrays: Arrays, config: ConfigRecord, clients: Iterable[int], scoring: bool = False
    ) -> Iterator[Message]:
        kind, changes = (MessageType.EVALUATE, {"trainer": "scorer"}) if scoring else (MessageType.TRAIN, {})
        contents: dict[Size, dict[str, Any]] = {}
        for client in clients:
            size = self.size_of(client)
            if size not in contents:
                contents[size] = {
                    "arrays": to_record(self.payload(size, arrays, server_round)),
                    "config": ConfigRecord({**config, **self.train_config(size, server_round), **changes}),
                }
            yield Message(RecordDict(contents[size]), dst_node_id=client, message_type=kind)

    def aggregate_train_into(
        self, arrays: ArrayRecord, server_round: int, replies: Iterable[Message]
    ) -> ArrayRecord | None:
        """Merges the replies into `arrays`, the server's current ones. None means that nothing was merged.

        These are not always what was last sent: an asynchronous round may send nothing at all.
        """
        self._merge_base = from_record(arrays)
        return self.aggregate_train(server_round, replies)[0]

    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> tuple[ArrayRecord | None, MetricRecord]:
        losses, weights = [], []

        def read() -> Iterator[Reply]:
            for message in replies:
                client = message.metadata.src_node_id
                # A client's weight is the size of the shard it was dealt, whatever its device claims.
                weights.append(self.data.size(client))
                metrics: Any = message.content.metric_records["metrics"]
                losses.append(metrics["train_loss"])
                arrays = {name: from_record(record) for name, record in message.content.array_records.items()}
                yield Reply(client, weights[-1], arrays["arrays"], arrays.get("sent"), metrics.get("staleness", 0))

        merged = self.merge(server_round, self._merge_base, read())
        return to_record(merged), MetricRecord({"train_loss": float(np.average(losses, weights=weights))})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Called only where the test data stays on the devices. Each scores the model that it holds."""
        return self._messages(server_round, from_record(arrays), config, grid.get_node_ids(), scoring=True)

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        return None

    def summary(self) -> None:
        logging.getLogger("flwr").info("%s", self.settings)

    # Evaluation.

    def evaluate(self, arrays: ArrayRecord, states: States) -> Score:
        self._last_scored = arrays, self.global_model(from_record(arrays))
        return self.evaluator.test(self._last_scored[1])

    def exported(self, arrays: ArrayRecord) -> Arrays | None:
        """The global model, for use without fltui."""
        if not self.has_global_model:
            return None
        scored, model = self._last_scored or (None, None)
        model = model if scored is arrays else self.global_model(from_record(arrays))
        return model.exported() if isinstance(model, Network) else None

    def evaluate_clients(self, arrays: ArrayRecord, states: States) -> list[ClientScore]:
        """Each client's own model, in client order."""
        scores = []
        for model, clients in self.distinct_models(from_record(arrays), states):
            accuracy = self.evaluator.test(model).accuracy
            for client in clients:
                own = self.data.held_out(client)
                score = self.evaluator.score(self.on_own_data(model, client), own) if own else None
                scores.append(ClientScore(client, accuracy, score.accuracy if score else None))
        return sorted(scores, key=lambda score: score.client)

    def distinct_models(self, arrays: Arrays, states: States) -> Iterator[tuple[Predictor, list[int]]]:
        """Each model that devices hold, with the clients that hold it."""
        holders: dict[ModelSpec, list[int]] = {}
        specs = {size: self.spec(size) for size in self.held}
        for client in range(self.clients):
            holders.setdefault(specs[self.size_of(client)], []).append(client)
        for clients in holders.values():
            yield self.device_model(self.size_of(clients[0]), arrays), clients


@cache
def _share_of_blocks(spec: ModelSpec, depth: float) -> int:
    """The nearest whole number of blocks to this share of the model's, and at least one."""
    return max(1, int(depth * len(build(spec).blocks) + 0.5))
