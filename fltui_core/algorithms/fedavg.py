"""FedAvg (McMahan et al., 2017): every client trains the whole model, and the mean is weighted by samples."""

from collections.abc import Iterator

from fltui_core.algorithms.averaging import MaskedMean
from fltui_core.algorithms.base import Algorithm, Reply
from fltui_core.common.words import some_of
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models.spec import ModelSpec
from fltui_core.models.descriptions import description_of


class FedAvg(Algorithm[float]):
    """Federated averaging, which is the usual base class of a method whose clients all train the same model."""

    def offered_sizes(self) -> list[float]:
        return [1.0]

    def plan_warnings(self) -> list[str]:
        warnings = []
        if "levels" in self.settings.model_fields_set and "levels" not in self.defaults:
            warnings.append("algorithm.levels has no effect, since FedAvg gives every client the whole model.")
        shared = description_of(self.global_spec()).shared
        unsaved = [name for name, info in shared.items() if not info.is_saved]
        if unsaved:
            warnings.append(
                f"Clients share {some_of(unsaved, 3)}, which the model's state dict leaves out, so an exported model "
                "will lack those values. To export them, keep them in persistent buffers."
            )
        return warnings

    def spec(self, size: float) -> ModelSpec:
        return self.model()

    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        mean = MaskedMean(arrays)
        for reply in replies:
            mean.add(reply.arrays, reply.samples)
        return mean.result()
