"""Scores one model on one set of samples, on the server."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from fltui_core.data.federated import FederatedData, Samples
from fltui_core.device.models.network import Network
from fltui_core.device.scoring.task import add_up
from fltui_core.device.training.batches import Inputs
from fltui_core.device.training.features import Features
from fltui_core.evaluation.scores import Score
from fltui_core.models.builder import CPU_BATCH, ModelBuilder, Predictor

_MAX_THREADS = 16  # Each holds a batch's activations.

Result = TypeVar("Result")


class Evaluator:
    """Scores models on samples that the server holds."""

    def __init__(self, data: FederatedData, builder: ModelBuilder) -> None:
        self._data = data
        self._builder = builder

    @cached_property
    def _test_inputs(self) -> Inputs:
        """Returns the test inputs. They are cached so that they stay on the GPU, if there is one."""
        return self._builder.inputs(self._data.test.stored()[0])

    def score(self, predict: Predictor, samples: Samples) -> Score:
        task = self._data.task
        statistics = self._over_batches(lambda x, y: task.statistics(predict(x), x, y), samples, predict)
        return Score.of_totals(task, add_up(statistics))

    def test(self, predict: Predictor) -> Score:
        return self.score(predict, self._data.test)

    def trivial_score(self, label_counts: np.ndarray, samples: Samples) -> Score:
        """Scores the trivial model of training data with these counts, such as the commonest class."""
        task = self._data.task
        outputs = task.baseline_outputs(label_counts)
        if outputs is None:
            return Score()
        constant = torch.tensor(outputs, dtype=torch.float32, device=self._builder.processor)
        statistics = self._over_batches(partial(task.baseline_statistics, constant), samples, None)
        return Score.of_totals(task, add_up(statistics))

    def local_score(self, predict: Predictor, samples: Samples | None) -> Score | None:
        """Scores a model for one client. There may be thousands, so the statistics are not kept."""
        return replace(self.score(predict, samples), totals={}) if samples else None

    def predictions(self, predict: Predictor, samples: Samples) -> np.ndarray:
        batches = self._over_batches(lambda x, _: self._data.task.predictions(predict(x), x), samples, predict)
        return torch.cat(list(batches)).cpu().numpy()

    def _over_batches(
        self, work: Callable[[Tensor, Tensor], Result], samples: Samples, model: Predictor | None
    ) -> Iterator[Result]:
        x, y = samples.stored()
        inputs = self._test_inputs if samples is self._data.test else self._builder.inputs(x)
        if isinstance(model, Network) and model.context.spec.keeps_features:
            inputs = Features(model, inputs, CPU_BATCH)

        @torch.no_grad()
        def on_batch(rows: slice) -> Result:
            return work(inputs.take(rows), self._data.task.label_tensor(np.asarray(y[rows]), self._builder.processor))

        # One batch per core is faster than all cores on one batch, but users' modules may not be thread-safe.
        threaded = self._builder.processor == "cpu" and type(model) is Network and not self._data.task.spec.code
        batches = self._builder.batches(len(samples))
        if threaded:
            return self._cores.map(on_batch, batches)
        return map(on_batch, batches)

    @cached_property
    def _cores(self) -> ThreadPoolExecutor:
        threads = min(torch.get_num_threads(), _MAX_THREADS)
        return ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
