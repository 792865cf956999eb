"""Builds models that are ready to predict on the server, on a GPU where the scenario allows one and there is one."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fltui_core.data.federated import FederatedData
from fltui_core.device.board.processor import make_gpu_repeatable, why_no_gpu
from fltui_core.device.link.shards import digest
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models import build
from fltui_core.device.models.layers import BatchNorm
from fltui_core.device.models.network import Network
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.training.batches import Inputs
from fltui_core.device.windows import Stored
from fltui_core.models.outlines import has_batch_norm
from fltui_core.scenario.algorithms import StaticNormSettings
from fltui_core.scenario.datasets import ON_DEVICE
from fltui_core.scenario.schema import Scenario

CPU_BATCH = 64  # small enough for a batch's activations to stay in the cache
_GPU_BATCH = 512

Predictor = Callable[[Tensor], Tensor]


class ModelBuilder:
    """Builds models from their arrays, and prepares their inputs.

    Before a test, `static_samples` training samples set the statistics of BatchNorm layers that keep none, and
    `running_samples` replace those of the layers that do. The samples come from `clients`.
    """

    def __init__(
        self,
        data: FederatedData,
        clients: Sequence[int],
        seed: int,
        device: str,
        static_samples: int,
        running_samples: int = 0,
    ) -> None:
        self._data = data
        self._clients = clients
        self._seed = seed
        self._use_cuda = device != "cpu"
        self._static_samples = static_samples
        self._running_samples = running_samples
        self._calibration: dict[int, Inputs] = {}  # by number of samples
        # While this is a dictionary, it keeps what each calibration found, so that a finished run needs no data.
        self.statistics: Arrays | None = None

    @cached_property
    def processor(self) -> str:
        if not self._use_cuda or why_no_gpu():
            return "cpu"
        make_gpu_repeatable()
        return "cuda"

    def inputs(self, x: Stored) -> Inputs:
        return Inputs(x, self._data.spec["mean"], self._data.spec["std"], self.processor)

    def batches(self, count: int) -> Iterator[slice]:
        size = CPU_BATCH if self.processor == "cpu" else _GPU_BATCH
        return (slice(start, start + size) for start in range(0, count, size))

    def network(self, spec: ModelSpec, arrays: Arrays) -> Network:
        """Builds a model from `arrays` that is ready to predict. It keeps any running statistics that it was given."""
        return self.for_test(spec, arrays) if spec.static_norm else build(spec).load(arrays, self.processor).eval()

    def for_test(self, spec: ModelSpec, arrays: Arrays, client: int | None = None) -> Network:
        """Builds a model that is ready to be scored. The personal model of a `client` is calibrated on its own data."""
        model = build(spec).load(arrays, self.processor).eval()
        count = self.calibration_size(spec)
        if not count:
            return model
        if spec.static_norm:
            client = None
        if self.statistics is None:
            self._calibrate(model, self._calibration_sample(count, client))
            return model
        key = hashlib.sha256(f"{spec.dumps()} {client} {digest(model.arrays())}".encode()).hexdigest()[:32]
        if key not in self.statistics:
            self._calibrate(model, self._calibration_sample(count, client))
            self.statistics[key] = torch.cat(_statistics_of(model)).cpu().numpy()
        else:
            self._restore(model, self.statistics[key])
        return model

    def calibration_size(self, spec: ModelSpec) -> int:
        """Returns how many training samples set this model's BatchNorm statistics before a test."""
        wanted = self._static_samples if spec.static_norm else self._running_samples
        return min(wanted, sum(map(self._data.size, self._clients))) if wanted and has_batch_norm(spec) else 0

    @torch.no_grad()
    def _calibrate(self, model: Network, inputs: Inputs) -> None:
        """Gives the BatchNorm layers their cumulative statistics over these inputs."""
        norms = [layer for layer in model.modules() if isinstance(layer, BatchNorm)]
        seen = 0
        for rows in self.batches(len(inputs)):
            x = inputs.take(rows)
            seen += len(x)
            for norm in norms:
                norm.calibration_share = len(x) / seen
            model(x)
        for norm in norms:
            norm.calibration_share = 0.0

    @torch.no_grad()
    def _restore(self, model: Network, values: np.ndarray) -> None:
        statistics = _statistics_of(model)
        parts = torch.tensor(values).split([len(statistic) for statistic in statistics])
        for statistic, part in zip(statistics, parts, strict=True):
            statistic.copy_(part)

    def _calibration_sample(self, count: int, client: int | None) -> Inputs:
        if client is None:
            return self._sample_of_all_clients(count)
        random = np.random.default_rng([self._seed, client, *b"calibration"])
        return self.inputs(self._draw(client, count, random))

    def _draw(self, client: int, count: int, random: np.random.Generator) -> np.ndarray:
        shard = self._data.shard(client)
        return shard.take(random.permutation(len(shard))[:count]).x

    def _sample_of_all_clients(self, count: int) -> Inputs:
        """Returns a random sample of the clients' data, shuffled so that no batch comes from a single client."""
        if count not in self._calibration:
            random = np.random.default_rng([self._seed, *b"calibration"])
            counts = random.multivariate_hypergeometric(list(map(self._data.size, self._clients)), count)
            drawn = zip(self._clients, counts, strict=True)
            parts = [self._draw(client, n, random) for client, n in drawn if n]
            self._calibration[count] = self.inputs(random.permutation(np.concatenate(parts)))
        return self._calibration[count]


def _statistics_of(model: Network) -> list[Tensor]:
    norms = [layer for layer in model.modules() if isinstance(layer, BatchNorm)]
    return [statistic for norm in norms for statistic in norm.statistics()]


def builder_for(scenario: Scenario, data: FederatedData, clients: Sequence[int]) -> ModelBuilder:
    """Returns the builder of a scenario's models, which calibrates them on the data of `clients`."""
    static_samples = 0
    running_samples = 0
    if scenario.data.dataset != ON_DEVICE:
        running_samples = scenario.evaluate.calibration_samples or 0
        if isinstance(scenario.algorithm, StaticNormSettings):
            static_samples = scenario.algorithm.calibration_samples
    return ModelBuilder(data, clients, scenario.seed, scenario.train.device, static_samples, running_samples)
