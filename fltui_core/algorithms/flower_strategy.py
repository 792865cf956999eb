"""Runs a plain Flower strategy, stock or the user's, inside fltui's round loop."""

from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp import strategy as flower

from fltui_core.algorithms import costs, snapshots
from fltui_core.algorithms.averaging import MaskedMean
from fltui_core.algorithms.base import Reply
from fltui_core.algorithms.fedavg import FedAvg
from fltui_core.algorithms.records import from_record, to_record
from fltui_core.algorithms.registry import ALGORITHMS, FlowerSettings
from fltui_core.common.errors import InputError
from fltui_core.device.wire import Arrays


def grid_of(nodes: Sequence[int]) -> Grid:
    """Enough of a Grid to configure a round."""
    return cast(Grid, SimpleNamespace(get_node_ids=lambda: list(nodes)))


class FlowerStrategy(FedAvg):
    """The guest sees only parameters. BatchNorm's statistics are averaged, since a server step could spoil them."""

    guest: flower.Strategy

    def host(self, guest: flower.Strategy) -> None:
        self.guest = guest
        # Flower's own loop keeps one record from round to round, and strategies change it.
        self.config: dict[str, Any] = {"lr": self.scenario.train.lr}
        self.configured = 0
        self._parameters = list(costs.parameter_placeholders(self.global_spec()))
        for own in (guest, getattr(guest, "strategy", None)):
            if isinstance(own, flower.FedAvg):  # fltui picks the clients, and Flower would wait for ever for more.
                own.min_available_nodes = own.min_train_nodes = 1

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterator[Message]:
        if server_round > self.configured:  # Warm-ups and retries ask again.
            record, sent = ConfigRecord(self.config), ArrayRecord({name: arrays[name] for name in self._parameters})
            list(self.guest.configure_train(server_round, sent, record, grid_of(range(self.clients))))
            self.config, self.configured = dict(record), server_round
        return super().configure_train(server_round, arrays, config, grid)

    def trainer_settings(self, size: float, server_round: int) -> dict[str, Any]:
        return {key: own for key, own in self.config.items() if (key, own) != ("lr", self.scenario.train.lr)}

    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        statistics, messages = MaskedMean(arrays), []
        for reply in replies:
            values = dict(reply.arrays)
            record = to_record({name: values.pop(name) for name in self._parameters})
            statistics.add(values, reply.samples)
            content = RecordDict({"arrays": record, "metrics": MetricRecord({"num-examples": reply.samples})})
            messages.append(Message(content, reply_to=Message(RecordDict(), reply.client, MessageType.TRAIN)))
        merged, _ = self.guest.aggregate_train(server_round, messages)
        stepped = from_record(merged or ArrayRecord())
        return statistics.result() | {name: own.astype(arrays[name].dtype) for name, own in stepped.items()}

    def save_state(self) -> Arrays:
        return snapshots.take({"guest": self.guest, "config": self.config, "configured": self.configured})

    def load_state(self, state: Mapping[str, np.ndarray]) -> None:
        snapshots.restore(self, state)


def _flower_class(name: str) -> Any:
    settings = ALGORITHMS[name].settings
    return vars(flower)[settings.flower_class] if issubclass(settings, FlowerSettings) else flower.FedAvg


class NamedFlowerStrategy(FlowerStrategy):
    def prepare(self) -> None:
        settings = self.settings.model_dump(exclude={"name"})
        if "strategy" in settings:
            picked = self.scenario.clients.wanted_of(self.clients)
            settings |= {"strategy": _flower_class(settings["strategy"])(), "num_sampled_clients": picked}
        try:
            self.host(_flower_class(self.settings.name)(**settings))
        except ValueError as error:
            raise InputError(f"algorithm: Flower refuses these settings of {self.settings.name}: {error}") from None
        if "strategy" in settings and len(self._parameters) < len(self.payload_layout(1.0)):
            raise InputError(
                f"{self.settings.name} adds no noise to BatchNorm's statistics, which this model would send.",
                "Choose a model without them, such as cnn3.",
            )
