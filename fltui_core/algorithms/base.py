"""The base class of every algorithm's server half. It has what a method may override, and a few helpers."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, SupportsFloat

import numpy as np
import torch
from torch import Tensor

from fltui_core.algorithms.messages import MessageStrategy, Reply, Size
from fltui_core.algorithms.paces import Pace, paces_of
from fltui_core.algorithms.traits import is_the_model, overrides, sends_the_model
from fltui_core.common.errors import InputError
from fltui_core.data.federated import FederatedData
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models.network import Network
from fltui_core.device.models.spec import ModelSpec
from fltui_core.models import counting, model_specs, outlines, trials
from fltui_core.models.builder import Predictor, builder_for
from fltui_core.policies.assignment import Assignment
from fltui_core.policies.device_facts import SeesDevices
from fltui_core.policies.participants import Participants
from fltui_core.policies.round_policy import RoundPolicy
from fltui_core.scenario.algorithms import LevelSettings, TopologySettings
from fltui_core.scenario.datasets import DATASETS
from fltui_core.scenario.models import default_family
from fltui_core.scenario.references import is_code, short_name
from fltui_core.scenario.schema import Scenario

__all__ = ["Algorithm", "Reply"]


class Algorithm(MessageStrategy[Size], SeesDevices):
    """The server half of a federated learning algorithm.

    A subclass says which model a client of each size trains (`spec`) and how replies are merged (`merge`).

    In every method, `arrays` is everything that the server trains. By default it is the global model, and a client is
    sent those of its tensors that the client's model has.
    """

    trainer = "plain"
    defaults: ClassVar[dict[str, Any]] = {}  # the settings of a user's algorithm
    has_global_model = True
    has_personal_models = False  # If true, the headline is each client's own model on its own test data.
    starts_from_one_model = True  # If true, model.weights can give it its starting values.
    needs_server_test_set = False  # If true, it cannot use data that stays on the devices.
    needs_classes = False  # If true, it refuses regression and anomaly detection.
    has_probabilities = True  # The softmax of its models' outputs is a probability, which loss and AUROC need.
    uses_public_data = False  # If true, the server trains on data.public.
    moves_weights = False  # If true, a place in a payload holds another weight in each round, so no residual fits.
    can_send_early = True  # Making the next round's messages before this round is scored changes nothing.

    def __init__(
        self, scenario: Scenario, data: FederatedData, participants: Participants, code: dict[str, str]
    ) -> None:
        super().__init__(scenario, data, code)
        if self.needs_classes and not data.task.has_classes:
            raise InputError(
                f"{short_name(scenario.algorithm.name)} shares what it learns class by class, "
                f"and the task here, {data.task.spec.name}, has no classes to predict.",
                "Choose an algorithm that merges weights, such as fedavg or sheterofl.",
            )
        self.participants = participants
        self._device_facts = participants.facts
        self.clients = participants.count
        self.settings: Any = scenario.algorithm
        self.sizes: Sequence[Size] = self.offered_sizes()
        self.assigned: Sequence[Size] = ()  # each client's planned size, unless sizes are given out in turn
        self.model_builder = builder_for(scenario, data, participants.eligible)
        self.prepare()

    # The hooks that a subclass overrides.

    @abstractmethod
    def spec(self, size: Size) -> ModelSpec:
        """Returns a description of the model that clients of this size train."""

    @abstractmethod
    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        """Merges one round's replies into `arrays`, and returns the server's next arrays.

        The replies come in client order. They can be counted and read again, as a list can, but not after this call.
        """

    def assign(self, server_round: int, clients: list[int]) -> Mapping[int, Assignment] | None:
        """Returns the work of the clients that are about to be sent a task. One that is left out gets its planned work.

        A round may ask several times: for a retry, or whenever an asynchronous round has room for more clients.
        """
        return {}

    def prepare(self) -> None:
        """Sets up what the server remembers between rounds. It is called once, at the end of the constructor."""

    def check(self) -> None:
        """Raises InputError if the settings cannot work together."""

    def plan_warnings(self) -> list[str]:
        """Returns a sentence for each setting that works, but not as the user may expect. The run keeps them."""
        return []

    def round_policy(self) -> RoundPolicy:
        """Returns whether rounds are asynchronous, and whether clients may return partial work."""
        return RoundPolicy()

    def global_spec(self) -> ModelSpec:
        """Returns a description of the global model.

        By default it is the largest model that any client has had, since anything beyond that is untrained.
        """
        return self.spec(max(self.sizes_held()))

    def start_arrays(self) -> Arrays:
        """Returns the server's arrays before round 1.

        By default they are the global model's random or pretrained weights, or those that model.weights names.
        """
        return model_specs.starting_weights(self._spec_of_arrays(), self.scenario, self.data)

    @sends_the_model
    def payload(self, size: Size, arrays: Arrays, server_round: int) -> Arrays:
        """Returns the arrays that a client of this size is sent. By default they are the tensors that its model has."""
        return {name: arrays[name] for name in outlines.placeholders(self.spec(size))}

    def payload_layout(self, size: Size) -> Arrays:
        """Returns arrays with the names, shapes and types of what a client is sent, for plans."""
        if is_the_model(self.payload):
            return outlines.placeholders(self.spec(size))
        return outlines.placeholders_like(self.payload(size, self.start_arrays(), 1))

    def reply_layout(self, size: Size) -> Arrays:
        """Returns arrays with the names, shapes and types of what a client sends back, for plans.

        For a user's trainer, they are found by training on one batch.
        """
        sent = self.payload_layout(size)
        if not is_code(self.trainer):
            return sent
        update = trials.trial_update(self.train_config(size, 1), sent, self.state_layout(size))
        return update.arrays if update else sent

    def state_layout(self, size: Size) -> Arrays:
        """Returns arrays with the names, shapes and types of what a client keeps between rounds, for plans."""
        return {}

    def trainer_settings(self, size: Size, server_round: int) -> dict[str, Any]:
        """Returns the settings that the trainer needs beyond the [train] table. It finds them in its `config`."""
        return {}

    def label(self, size: Size) -> str:
        """Returns the name under which plans and results show the model of this size."""
        return model_specs.describe(self.spec(size))

    def global_model(self, arrays: Arrays) -> Predictor:
        """Returns the model that the server scores on the test set, built from the server's arrays."""
        if self.may_resize and self._spec_of_arrays() != self.global_spec():
            return self.device_model(max(self.sizes_held()), arrays)
        return self.model_builder.for_test(self.global_spec(), arrays)

    def device_model(self, size: Size, arrays: Arrays) -> Predictor:
        """Returns the model that is scored for clients of this size. By default it is built from their payload."""
        return self.model_builder.for_test(self.spec(size), self.payload(size, arrays, 1))

    def personal_model(self, client: int, weights: Arrays, arrays: Arrays) -> Predictor:
        """Returns the model that is scored for a client that uses `weights` of its own."""
        return self.model_builder.for_test(self.spec(self.size_of(client)), weights, client)

    def client_arrays(self, client: int, arrays: Arrays, state: Arrays) -> Arrays:
        """Returns the weights of the model that a client uses, given the server's arrays and the client's state.

        By default they are those that its trainer would start the next round from.
        """
        size = self.size_of(client)
        config = self.train_config(size, self.round_state.next_round)
        sent = self.payload(size, arrays, self.round_state.next_round)
        if not trials.chooses_own_start(config):
            return sent
        # A built-in trainer's choice does not depend on the samples, which a finished run may no longer have.
        samples = self.data.shard(client) if trials.is_users(config) else None
        return trials.starting_arrays(config, sent, state, samples or trials.made_up_samples(self.data), seed=client)

    def save_state(self) -> Arrays:
        """Returns everything that the server remembers besides its arrays, to be saved in a checkpoint."""
        return {}

    def load_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restores what `save_state` returned, when a run is resumed."""

    def offered_sizes(self) -> Sequence[Any]:
        """Returns the sizes that clients can be given. By default they are the settings' levels or architectures."""
        if isinstance(self.settings, LevelSettings):
            return self.settings.levels
        if not isinstance(self.settings, TopologySettings):
            return [1.0]
        if self.settings.architectures:
            return self.settings.architectures
        dataset = self.scenario.data.dataset
        if dataset in DATASETS:  # Reading the scenario has filled in its family, if it has one.
            return ()
        return default_family(dataset, self.data.spec["kind"], self.scenario.model.name)

    def step_configs(self, config: dict[str, Any]) -> list[dict[str, Any]]:
        """Returns a config for each kind of step that a trainer takes under `config`. They must be equally likely.

        A cost is the mean of their times, and the largest of their memory needs.
        """
        return [config]

    def aggregation_flops(self, clients: Iterable[int]) -> float:
        """Returns the FLOPs of any training that the server itself does in a round with these clients."""
        return 0.0

    def aggregation_work(self, clients: Iterable[int]) -> Mapping[str, float]:
        """Returns such training as amounts of each kind of work, which are priced more exactly than FLOPs."""
        return {}

    def planned_privacy(self) -> dict[str, float]:
        """Returns the `epsilon` and `delta` of the whole run if every round is complete, or nothing if it has none."""
        return {}

    # The helpers that a subclass calls.

    def model(self, name: str | None = None, **changes: Any) -> ModelSpec:
        """Returns the spec of the scenario's model, at the scenario's width and depth, with `changes` applied."""
        return replace(model_specs.scenario_model(self.scenario, self.data, name, self._revision), **changes)

    def outline(self, size: Size) -> Network:
        """Returns the model of this size without values, to read the names and kinds of its tensors and layers."""
        return outlines.outline(self.spec(size))

    def blocks_at(self, level: float) -> int:
        """Returns how many blocks the model keeps at this depth level."""
        return model_specs.share_of_blocks(self.model(blocks=None), self.scenario.model.depth * level)

    def size_of(self, client: int) -> Size:
        """Returns a client's size: that of its last merged reply or, until it has one, its planned size."""
        size: Size = self.round_state.last_sizes.get(client) or self._dealt_size(client)
        return size

    def planned_size(self, client: int) -> Size:
        """Returns the size that a client gets unless it is assigned another."""
        return self._dealt_size(client) if client in self.round_state.last_sizes else self.size_of(client)

    @cached_property
    def sizes_in_use(self) -> list[Size]:
        """Returns the sizes that some client has or may be assigned, in sorted order."""
        if self.may_resize:
            return sorted(set(self.sizes))
        return sorted({self.size_of(client) for client in range(self.clients)})

    def sizes_held(self) -> list[Size]:
        """Returns the sizes that some client has now, or has had a reply merged at, in sorted order."""
        if not self.may_resize or len(self.round_state.merged_sizes) == len(self.sizes_in_use):
            return self.sizes_in_use
        return sorted(self.round_state.merged_sizes.union(map(self.size_of, range(self.clients))))

    def current_arrays(self) -> Arrays:
        """Returns the server's arrays as they are now, for `assign` to make a client's own from."""
        return dict(self.round_state.arrays)

    def paces(self, client: int, count: int = 3) -> list[Pace]:
        """Returns what a client's latest measured tasks took, as multiples of what `cost` predicts. Oldest first."""
        return paces_of(self, self._device_facts.history, client, count)

    def network(self, arrays: Arrays, size: Size | None = None) -> Network:
        """Returns a torch module with these weights, in eval mode. Without a size, it is the global model."""
        return self.model_builder.network(self.global_spec() if size is None else self.spec(size), arrays)

    def public_batches(self, batch_size: int, steps: int) -> Iterator[Tensor]:
        """Yields `steps` random batches of the server's unlabelled data, ready for a `network`."""
        public = self.data.public
        if not self.uses_public_data:
            raise ValueError("set uses_public_data = True in your class, so that comparisons say that it uses them")
        if public is None:
            raise InputError(
                f"{short_name(self.scenario.algorithm.name)} needs unlabelled data on the server, and has none.",
                "Set data.public to a share of the training data, such as 0.1.",
            )
        for _ in range(steps):
            rows = torch.randperm(len(public))[:batch_size].numpy()
            yield self.model_builder.inputs(public[rows]).take(slice(None))

    def forward_flops(self, size: Size | None = None) -> float:
        """Returns the FLOPs of predicting one sample. Without a size, they are the global model's."""
        return counting.forward_flops(self.global_spec() if size is None else self.spec(size))

    def label_counts(self, client: int) -> np.ndarray:
        """Returns how many samples of each class a client trains on. A client that flips labels has them in reverse."""
        counts = self.data.label_counts(client)
        return counts[::-1] if self.participants.attacks.get(client) == "label_flip" else counts

    def log(self, name: str, value: SupportsFloat) -> None:
        """Records a number for this round. A name that is logged several times gets their mean."""
        self.round_state.log(str(name), float(value))

    # What fltui asks of an algorithm.

    @cached_property
    def assigns(self) -> bool:
        """Returns whether clients may get other work than was planned."""
        return overrides(self, "assign", Algorithm) or (self.scenario.adapts and len(set(self.sizes)) > 1)

    @cached_property
    def may_resize(self) -> bool:  # type: ignore[override]
        """Returns whether a client's size may change during the run. A level can, and an architecture cannot."""
        return self.assigns and len(set(self.sizes)) > 1 and not isinstance(self.sizes[0], str)

    @cached_property
    def assigned_labels(self) -> dict[Size, str]:
        """Returns the `model` that the tables show for a task of each size, where that is not its client's planned one.

        Sizes that have one label are told apart by their levels.
        """
        labels = {size: self.label(size) for size in self.sizes_in_use}
        uses = Counter(labels.values())
        return {size: label if uses[label] == 1 else f"{label} at {size:g}" for size, label in labels.items()}

    def _dealt_size(self, client: int) -> Size:
        """Returns the size that a client's budget affords, or else the next in turn."""
        return self.assigned[client] if self.assigned else self.sizes[client % len(self.sizes)]

    def _spec_of_arrays(self) -> ModelSpec:
        """Returns the model that the server's arrays hold. It has room for any size that may be assigned later."""
        spec = self.global_spec()
        if self.may_resize and spec == self.spec(max(self.sizes_held())):
            return self.spec(max(self.sizes_in_use))
        return spec
