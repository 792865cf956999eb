"""Works out a run's models: the global one, and the one that each client uses."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from flwr.app import ArrayRecord

from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.records import from_record
from fltui_core.algorithms.traits import overrides
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models.network import Network
from fltui_core.device.models.spec import ModelSpec
from fltui_core.evaluation.evaluator import Evaluator
from fltui_core.models import trials
from fltui_core.models.builder import Predictor

States = Mapping[int, Arrays]  # what each client has kept


class RunModels:
    """The models that follow from a strategy's hooks, given the server's arrays and the clients' states."""

    def __init__(self, strategy: Algorithm) -> None:
        self.strategy = strategy
        self.evaluator = Evaluator(strategy.data, strategy.model_builder)
        self._last_global: tuple[ArrayRecord, Predictor] | None = None

    def global_model(self, arrays: ArrayRecord) -> Predictor:
        """Returns the global model, which is built only once for all of a round's scoring."""
        if not self._last_global or self._last_global[0] is not arrays:
            self._last_global = arrays, self.strategy.global_model(from_record(arrays))
        return self._last_global[1]

    def exported(self, arrays: ArrayRecord) -> Arrays | None:
        """Returns the global model's tensors for use without fltui, or None if it has none."""
        return tensors_of(self.global_model(arrays)) if self.strategy.has_global_model else None

    def client_model(self, client: int, arrays: Arrays, state: Arrays) -> Predictor:
        """Returns the model that one client uses."""
        weights = self.personal_arrays(client, arrays, state)
        if weights:
            return self.strategy.personal_model(client, weights, arrays)
        return self.strategy.device_model(self.strategy.size_of(client), arrays)

    def distinct_models(self, arrays: Arrays, states: States) -> Iterator[tuple[Predictor, list[int]]]:
        """Yields each model that clients use, with the clients that use it."""
        strategy = self.strategy
        specs = {size: strategy.spec(size) for size in strategy.sizes_in_use}
        sharing: dict[ModelSpec, list[int]] = {}
        for client in range(strategy.clients):
            weights = self.personal_arrays_among(client, arrays, states)
            if weights:
                yield strategy.personal_model(client, weights, arrays), [client]
            else:
                sharing.setdefault(specs[strategy.size_of(client)], []).append(client)
        for clients in sharing.values():
            yield strategy.device_model(strategy.size_of(clients[0]), arrays), clients

    def personal_arrays(self, client: int, arrays: Arrays, state: Arrays) -> Arrays | None:
        """Returns the weights that a client uses, or None if those are just what it is sent."""
        if not self._may_be_personal:
            return None
        strategy = self.strategy
        used = strategy.client_arrays(client, arrays, state)
        sent = strategy.payload(strategy.size_of(client), arrays, strategy.round_state.next_round)
        return None if is_part_of(used, sent) else used

    def personal_arrays_among(self, client: int, arrays: Arrays, states: States) -> Arrays | None:
        """Returns `personal_arrays`, and reads the client's state from disk only if that can matter."""
        if not self._may_be_personal:
            return None
        return self.personal_arrays(client, arrays, states.get(client, {}))

    def depend_on_state(self, arrays: Arrays, states: States) -> bool:
        """Returns whether any client's model depends on its state, which makes the models personal.

        State that holds only control variates does not change a model.
        """
        if not self._may_be_personal:
            return False
        for client, state in states.items():
            with_state = self.strategy.client_arrays(client, arrays, state)
            if not is_part_of(with_state, self.strategy.client_arrays(client, arrays, {})):
                return True
        return False

    @cached_property
    def _may_be_personal(self) -> bool:
        strategy = self.strategy
        if overrides(strategy, "client_arrays", Algorithm):
            return True
        return trials.chooses_own_start(strategy.train_config(strategy.size_of(0), 1))


@runtime_checkable
class _Exportable(Protocol):
    def exported(self) -> Arrays: ...


def tensors_of(model: Predictor) -> Arrays | None:
    """Returns a model's tensors for use without fltui, or None if it is only a function."""
    return model.exported() if isinstance(model, _Exportable) else None


def is_same_network(one: Predictor, other: Predictor) -> bool:
    """Returns whether both are the same built-in network, with the same weights and statistics."""
    if type(one) is not Network or type(other) is not Network or one.context.spec != other.context.spec:
        return False
    ours = one.exported()
    theirs = other.exported()
    return ours.keys() == theirs.keys() and is_part_of(ours, theirs)


def is_part_of(arrays: Mapping[str, np.ndarray], others: Mapping[str, np.ndarray]) -> bool:
    """Returns whether every array in `arrays` is also in `others`, with the same name and values."""
    return all(name in others and np.array_equal(values, others[name]) for name, values in arrays.items())
