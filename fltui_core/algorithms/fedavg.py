"""FedAvg (McMahan et al., 2017): every client trains the whole model, and the mean is weighted by samples."""

from collections.abc import Iterator

from fltui_core.algorithms.averaging import MaskedMean
from fltui_core.algorithms.base import Algorithm, Reply
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.wire import Arrays


class FedAvg(Algorithm[float]):
    def _offered_sizes(self) -> list[float]:
        return [1.0]

    def plan_warnings(self) -> list[str]:
        unused = "levels" in self.settings.model_fields_set and "levels" not in self.defaults
        return ["algorithm.levels has no effect, since FedAvg gives every client the whole model."] * unused

    def spec(self, size: float) -> ModelSpec:
        return self.model()

    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        mean = MaskedMean(arrays)
        for reply in replies:
            mean.add(reply.arrays, reply.samples)
        return mean.result()
