"""FedProto (Tan et al., 2022): models stay private, and clients agree on one mean feature vector per class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fltui_core.algorithms.averaging import MaskedMean
from fltui_core.algorithms.base import Algorithm, Reply
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models import build
from fltui_core.device.models.network import Network
from fltui_core.device.models.spec import ModelSpec
from fltui_core.models import outlines
from fltui_core.models.builder import Predictor


class FedProto(Algorithm[str]):
    trainer = "fedproto"
    has_global_model = False
    starts_from_one_model = False
    needs_server_test_set = True
    needs_classes = True
    has_probabilities = False

    def spec(self, size: str) -> ModelSpec:
        return self.model(size, features=self.settings.features)

    def start_arrays(self) -> Arrays:
        classes = self.data.spec["classes"]
        prototypes = np.zeros((classes, self.settings.features), np.float32)
        return {"prototypes": prototypes, "known": np.zeros(classes, np.float32)}

    def payload(self, size: str, arrays: Arrays, server_round: int) -> Arrays:
        return arrays

    def payload_layout(self, size: str) -> Arrays:
        return self.start_arrays()

    def state_layout(self, size: str) -> Arrays:
        return outlines.placeholders(self.spec(size))

    def trainer_settings(self, size: str, server_round: int) -> dict[str, Any]:
        return {"prototype_weight": self.settings.prototype_weight, "model_seed": self.scenario.seed}

    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        mean = MaskedMean(arrays)
        for reply in replies:
            reported = np.flatnonzero(reply.arrays["known"])
            values = {"prototypes": reply.arrays["prototypes"][reported], "known": np.ones(len(reported))}
            mean.add(values, 1, dict.fromkeys(values, reported))
        return mean.result()

    def client_arrays(self, client: int, arrays: Arrays, state: Arrays) -> Arrays:
        return state  # A client that has not trained has none, and uses the `device_model` of its size.

    def device_model(self, size: str, arrays: Arrays) -> Predictor:
        initial = build(self.spec(size)).initial_arrays(self.scenario.seed)
        return NearestPrototype(
            self.model_builder.for_test(self.spec(size), initial), arrays, self.model_builder.processor
        )

    def personal_model(self, client: int, weights: Arrays, arrays: Arrays) -> Predictor:
        model = self.model_builder.for_test(self.spec(self.size_of(client)), weights, client)
        return NearestPrototype(model, arrays, self.model_builder.processor)


class NearestPrototype:
    """A client's model, which predicts the class whose prototype is nearest to a sample's features."""

    def __init__(self, network: Network, arrays: Arrays, processor: str) -> None:
        self._network = network
        self._arrays = arrays
        self._prototypes = torch.tensor(arrays["prototypes"], device=processor)
        self._unknown = torch.tensor(arrays["known"] == 0, device=processor)

    def __call__(self, x: Tensor) -> Tensor:
        """It works out `torch.cdist` itself, which cannot be exported to ONNX."""
        features = self._network.features(x)
        lengths = features.square().sum(1, keepdim=True) + self._prototypes.square().sum(1)
        distances = torch.addmm(lengths, features, self._prototypes.T, alpha=-2).clamp(min=0).sqrt()
        return distances.neg().masked_fill(self._unknown, -torch.inf)

    def exported(self) -> Arrays:
        return self._network.exported() | self._arrays
