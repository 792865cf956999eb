"""Defines the training that `fltui profile` times.

Each workload trains CNN3 on noise. Their sizes differ so that the terms of a profile can be estimated separately.
"""

import itertools
import math
import time
from dataclasses import dataclass
from statistics import median

import numpy as np

from fltui_core.algorithms import costs
from fltui_core.algorithms.averaging import MaskedMean
from fltui_core.algorithms.factory import create_strategy
from fltui_core.data.federated import load_federated
from fltui_core.device.models import build
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.wire import Arrays
from fltui_core.planning.scenarios import parse_scenario
from fltui_core.remote.tasks import ClientTask

SAMPLES = 256


@dataclass(frozen=True)
class Workload:
    config: dict[str, object]
    arrays: Arrays
    shard: Arrays
    flops_per_sample: float
    parameters: int
    batch_size: int

    def task(self, samples: int) -> ClientTask:
        """Returns a task that trains on at least `samples`.

        The count is rounded up to whole batches or, beyond one epoch, to whole epochs.
        """
        used = min(SAMPLES, math.ceil(samples / self.batch_size) * self.batch_size) if samples > 1 else 1
        config = self.config | {"epochs": math.ceil(samples / SAMPLES)}
        return ClientTask(0, 0, 1, 0, 0, config, lambda: self.arrays, used)

    def terms(self, task: ClientTask) -> list[float]:
        """Returns what `Profile.train_s` multiplies: GFLOP, steps, and steps times millions of parameters."""
        steps = task.config["epochs"] * math.ceil(task.samples / self.batch_size)
        flops = self.flops_per_sample * task.samples * task.config["epochs"]
        return [flops / 1e9, steps, steps * self.parameters / 1e6]

    @property
    def bytes(self) -> int:
        return costs.byte_count(self.arrays)


class Workloads:
    def __init__(self) -> None:
        scenario = parse_scenario({"data": {"dataset": "digits"}, "model": {"name": "cnn3"}})
        self._strategy = create_strategy(scenario, load_federated(scenario.data, 1, 0), 1)
        self.tiny = self._make((1, 8, 8), 0.125, 16)
        self.large = self._make((3, 32, 32), 1.0, 16)
        others = [((1, 8, 8), 1.0, 16), ((3, 32, 32), 1.0, 4), ((3, 32, 32), 1.0, 64), ((3, 32, 32), 0.5, 16)]
        self.all = [self.tiny, self.large, *itertools.starmap(self._make, others)]

    def server_speeds(self) -> dict[str, float]:
        """Measures this machine's GFLOPS while evaluating, and the seconds that it takes to merge a megabyte."""
        spec, arrays = ModelSpec.loads(str(self.large.config["model"])), self.large.arrays
        evaluator = self._strategy.evaluator
        model, test = evaluator.network(spec, arrays), type(self._strategy.data.test)(**self.large.shard)
        mean, evaluating, merging = MaskedMean(arrays), [], []
        for _ in range(20):
            began = time.monotonic()
            evaluator.score(model, test)
            evaluated = time.monotonic()
            mean.add(arrays, 1)
            evaluating.append(evaluated - began)
            merging.append(time.monotonic() - evaluated)
        gflops = costs.forward_flops(spec) * SAMPLES / 1e9 / median(evaluating)
        return {"gflops": gflops, "merge_s_per_mb": median(merging) / (self.large.bytes / 1e6)}

    def _make(self, shape: tuple[int, ...], width: float, batch_size: int) -> Workload:
        spec, noise = ModelSpec("cnn3", "image", shape, 10, width=width), np.random.default_rng(0)
        overrides = {
            "model": spec.dumps(),
            "mean": [128.0] * shape[0],
            "std": [74.0] * shape[0],
            "batch_size": batch_size,
        }
        config = self._strategy.train_config(1.0, 1) | overrides | {"lr": 1e-4}
        shard: Arrays = {
            "x": noise.integers(256, size=(SAMPLES, *shape), dtype=np.uint8),
            "y": noise.integers(10, size=SAMPLES),
        }
        flops = costs.training_flops(config, costs.placeholders(spec), {})
        return Workload(config, build(spec).initial_arrays(0), shard, flops, costs.parameter_count(spec), batch_size)


def fit_training_time(terms: list[list[float]], seconds: list[float]) -> dict[str, float]:
    """Fits a profile's three compute terms with the least relative error, and keeps each from being negative."""
    relative, best = np.array(terms) / np.array(seconds)[:, None], (math.inf, np.zeros(3))
    for used in ([0], [0, 1], [0, 2], [0, 1, 2]):
        weights = np.zeros(3)
        weights[used] = np.linalg.lstsq(relative[:, used], np.ones(len(seconds)), rcond=None)[0]
        error = float(np.square(relative @ weights - 1).sum())
        if weights[0] > 0 and weights.min() >= 0 and error < best[0]:
            best = (error, weights)
    per_gflop, step_s, step_s_per_million = best[1].tolist()
    return {"gflops": 1 / per_gflop, "step_s": step_s, "step_s_per_million": step_s_per_million}
