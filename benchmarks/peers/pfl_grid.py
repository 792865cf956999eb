"""Runs a scenario's whole grid and all its seeds on pfl-research, and prints each method's results as JSON.

Argument: a scenario like `tuned.toml`. Everything runs in this one process on one thread, which takes the least CPU
time. Each run has fltui's partition and picks of clients, and is scored once, at its end.
"""

import json
import math
import sys
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pfl.aggregate.simulate import SimulatedBackend
from pfl.aggregate.weighting import WeightByDatapoints
from pfl.algorithm import FederatedAveraging, FedProx, FedProxParams, NNAlgorithmParams
from pfl.data.federated_dataset import FederatedDataset
from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
from pfl.metrics import Weighted
from pfl.model.pytorch import PyTorchModel
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.peers.networks import TEST_BATCH
from benchmarks.peers.pfl_loop import Shuffled
from fltui_core.data.federated import load_federated
from fltui_core.data.last_loaded import LastLoaded
from fltui_core.policies.picker import generator_for
from fltui_core.policies.selections.uniform import draw_uniformly
from fltui_core.scenario.data import DataSettings

Table = dict[str, Any]


class LeNet(nn.Sequential):
    """It pools before each ReLU, as fltui's does, which gives the same values for less work."""

    def __init__(self) -> None:
        super().__init__(
            *(nn.Conv2d(1, 6, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True), nn.Flatten()),
            *(nn.Linear(256, 120), nn.ReLU(inplace=True), nn.Linear(120, 84), nn.ReLU(inplace=True), nn.Linear(84, 10)),
        )
        self.to(memory_format=torch.channels_last)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return cross_entropy(self(x), y)

    def metrics(self, x: Tensor, y: Tensor) -> dict[str, Weighted]:
        return {}  # pfl-research would score every client before and after its first round.

    @torch.no_grad()
    def accuracy(self, x: Tensor, y: Tensor) -> float:
        predictions = torch.cat([self(batch).argmax(1) for batch in x.split(TEST_BATCH)])
        return float((predictions == y).float().mean())


class FlowersAdam(torch.optim.Optimizer):
    """The server's step of Flower's FedAdam, whose bias correction differs from that of torch's Adam."""

    def __init__(self, parameters: Iterable[Tensor], method: Table) -> None:
        super().__init__(parameters, {"lr": method["eta"]})
        self._method = method
        self._round = 0

    @torch.no_grad()
    def step(self) -> None:
        self._round += 1
        eta, first, second, tau = (self._method[key] for key in ("eta", "beta_1", "beta_2", "tau"))
        rate = eta * math.sqrt(1 - second ** (self._round + 1)) / (1 - first ** (self._round + 1))
        for weights in self.param_groups[0]["params"]:
            state = self.state[weights]
            state["m"] = first * state.get("m", 0) + (1 - first) * weights.grad
            state["v"] = second * state.get("v", 0) + (1 - second) * weights.grad**2
            weights -= rate * state["m"] / (state["v"].sqrt() + tau)


class Seed:
    """One seed's data, normalised once for all the runs that use it."""

    def __init__(self, scenario: Table, seed: int) -> None:
        self._scenario = scenario
        self._seed = seed
        self._clients = list(range(scenario["clients"]["count"]))
        self._cohort = round(len(self._clients) * scenario["clients"]["fraction"])
        data = load_federated(DataSettings(**scenario["data"]), len(self._clients), seed)
        [mean], [std] = data.spec["mean"], data.spec["std"]

        def tensors(samples: Any) -> tuple[Tensor, Tensor]:
            return torch.from_numpy(samples.x.astype(np.float32)).sub_(mean).div_(std), torch.tensor(samples.y).long()

        self._shards = [Shuffled(tensors(data.shard(client))) for client in self._clients]
        self.validation = tensors(data.validation)
        self.test = tensors(data.test)

    def _picks(self) -> Iterator[int]:
        for round_ in range(1, self._scenario["rounds"] + 1):
            yield from draw_uniformly(generator_for(self._seed, round_), self._clients, self._cohort)

    def train(self, method: Table, rate: float) -> LeNet:
        torch.manual_seed(self._seed)
        net = LeNet()
        rounds = self._scenario["rounds"]
        train = self._scenario["train"]
        server: torch.optim.Optimizer = torch.optim.SGD(net.parameters(), 1.0, method.get("server_momentum", 0))
        if method["name"] == "fedadam":
            server = FlowersAdam(net.parameters(), method)
        algorithm = FederatedAveraging()
        settings = NNAlgorithmParams(rounds, rounds + 1, self._cohort, None)
        if method["name"] == "fedprox":
            algorithm = FedProx()
            settings = FedProxParams(rounds, rounds + 1, self._cohort, None, method["mu"])
        users = FederatedDataset(self._shards.__getitem__, self._picks().__next__)
        algorithm.run(
            settings,
            SimulatedBackend(users, None, [WeightByDatapoints()]),
            PyTorchModel(net, torch.optim.SGD, server),
            NNTrainHyperParams(
                local_num_epochs=train["epochs"], local_learning_rate=rate, local_batch_size=train["batch_size"]
            ),
            NNEvalHyperParams(local_batch_size=None),
            send_metrics_to_platform=False,
        )
        return net


def main(scenario: Table) -> None:
    torch.set_num_threads(1)
    LastLoaded.enabled = True  # The dataset is read once.
    methods = scenario["sweep"]["algorithm"]
    tuning = Seed(scenario, scenario["tune"]["seed"])
    results = {}
    for method in methods:
        scores = {
            rate: tuning.train(method, rate).accuracy(*tuning.validation) for rate in scenario["tune"]["train.lr"]
        }
        results[method["name"]] = {"lr": max(scores, key=scores.__getitem__), "validation": [], "test": []}
    for number in scenario["sweep"]["seed"]:
        seed = Seed(scenario, number)
        for method in methods:
            result = results[method["name"]]
            net = seed.train(method, result["lr"])
            result["validation"].append(net.accuracy(*seed.validation))
            result["test"].append(net.accuracy(*seed.test))
    print(json.dumps(results))


if __name__ == "__main__":
    main(tomllib.loads(Path(sys.argv[1]).read_text()))
