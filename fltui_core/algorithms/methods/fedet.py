"""Fed-ET (Cho et al., 2022): the clients' small models teach a large one on the server, using unlabelled data."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from fltui_core.algorithms.averaging import MaskedMean
from fltui_core.algorithms.base import Algorithm, Reply
from fltui_core.algorithms.methods.ensemble import Teacher, distil
from fltui_core.algorithms.records import with_prefix, without_prefix
from fltui_core.algorithms.traits import sends_the_model
from fltui_core.common.errors import InputError
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models import build
from fltui_core.device.models.network import CLASSIFIER
from fltui_core.device.models.spec import ModelSpec
from fltui_core.inventory.work import Amounts, total
from fltui_core.models import counting, outlines
from fltui_core.models.builder import CPU_BATCH, Predictor
from fltui_core.scenario.models import refuse_unsuitable

_SERVER = "server"
_NO_PUBLIC_DATA = (
    "fed-et needs unlabelled data on the server, and data.public is 0.",
    "Set data.public to a share of the training data, such as 0.1.",
)


class FedEt(Algorithm[str]):
    """Fed-ET's server half.

    Its arrays hold the large model, and one small model for each architecture, prefixed with that architecture's name.
    """

    starts_from_one_model = False
    needs_server_test_set = True
    needs_classes = True
    uses_public_data = True

    def prepare(self) -> None:
        if name := self.settings.server_model:
            refuse_unsuitable("algorithm.server_model", name, self.data.spec["name"], self.data.spec["kind"])

    def check(self) -> None:
        if not self.scenario.data.public:
            raise InputError(*_NO_PUBLIC_DATA)

    @property
    def public(self) -> np.ndarray:
        if self.data.public is None:
            raise InputError(*_NO_PUBLIC_DATA)
        return self.data.public

    def spec(self, size: str) -> ModelSpec:
        return self.model(size, features=self.settings.features)

    def global_spec(self) -> ModelSpec:
        return self._server_spec

    @cached_property
    def _server_spec(self) -> ModelSpec:
        names = [self.settings.server_model] if self.settings.server_model else self.sizes
        return max(map(self.spec, names), key=outlines.parameter_count)

    def start_arrays(self) -> Arrays:
        small = {size: build(self.spec(size)).initial_arrays(self.scenario.seed) for size in self.sizes_in_use}
        return _with_one_head(super().start_arrays(), small)

    @sends_the_model
    def payload(self, size: str, arrays: Arrays, server_round: int) -> Arrays:
        return without_prefix(size, arrays)

    def global_model(self, arrays: Arrays) -> Predictor:
        return super().global_model(without_prefix(_SERVER, arrays))

    def aggregation_work(self, clients: Iterable[int]) -> Amounts:
        batch_size = min(self.settings.server_batch_size, len(self.public))
        steps = self.settings.server_steps
        taught = min(steps * batch_size, len(self.public))
        teachers = [counting.forward_work(self.spec(self.size_of(client))) for client in clients]
        large = self._server_spec.name
        step = counting.training_work(self.train_config(large, 1), self.payload_layout(large), {}).of_step(batch_size)
        training = {kind: steps * amount for kind, amount in step.items()}
        return total([training, *(teacher.of(taught, CPU_BATCH) for teacher in teachers)])

    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        large = MaskedMean(without_prefix(_SERVER, arrays))
        small = {size: MaskedMean(without_prefix(size, arrays)) for size in self.sizes_in_use}
        # Every client's model is needed again as a teacher, so the models are kept on disk.
        with tempfile.TemporaryDirectory(prefix="fltui-") as folder:
            teachers = []
            for reply in replies:
                size = self.size_of(reply.client)
                small[size].add(reply.arrays, 1)
                large.add({name: reply.arrays[name] for name in CLASSIFIER}, 1)
                teachers.append(Teacher.keep(self.spec(size), reply.arrays, Path(folder, f"{reply.client}.npz")))
            student = self.model_builder.network(self.global_spec(), large.result())
            random = np.random.default_rng([self.scenario.seed, server_round, *b"distillation"])
            distil(student, teachers, self.public, self.model_builder, self.scenario, random)
        return _with_one_head(student.arrays(), {size: mean.result() for size, mean in small.items()})


def _with_one_head(large: Arrays, small: dict[str, Arrays]) -> Arrays:
    """Joins the models into the server's arrays, giving every small model the large model's classifier."""
    arrays = with_prefix(_SERVER, large)
    for size, model in small.items():
        arrays |= with_prefix(size, model | {name: large[name] for name in CLASSIFIER})
    return arrays
