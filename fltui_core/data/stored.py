"""What a run keeps of its data, so that its models can be used where the data is not. It holds no sample."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from fltui_core.data.corpus import Samples
from fltui_core.data.federated import FederatedData
from fltui_core.device.scoring.task_spec import TaskSpec

READING_FILE = "reading.json"  # in a run's folder. It names categories and words, so a bundle leaves it out.


def stored_reading(data: FederatedData) -> dict[str, Any]:
    """Returns all that was decided from the training data, and that a new sample needs."""
    return {
        "spec": data.spec,
        "task": data.task.spec.dumps(),
        "class_names": data.class_names,
        "preparation": data.preparation(),
        "words": list(data.words),
        "shifts": [[channel, *shift] for channel, shift in data._shifts.items()],
    }


class StoredData(FederatedData):
    """A run's data as `stored_reading` described it. Only a question about the samples has `load` read them again."""

    def __init__(self, reading: dict[str, Any], sizes: Sequence[int], load: Callable[[], FederatedData]) -> None:
        self.spec = reading["spec"]
        self.class_names = reading["class_names"]
        self.words = reading["words"]
        self.clients = len(sizes)
        self._task_spec = TaskSpec.loads(reading["task"])
        self._preparation: dict[str, Any] = reading["preparation"]
        self.shifts = {channel: (origin, unit) for channel, origin, unit in reading["shifts"]}
        self._sizes = sizes
        self._load = load

    @cached_property
    def _whole(self) -> FederatedData:
        return self._load()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_whole":
            raise AttributeError(name)
        return getattr(self._whole, name)

    def preparation(self) -> dict[str, Any]:
        return dict(self._preparation)

    def size(self, client: int) -> int:
        return self._sizes[client]

    def shard(self, client: int) -> Samples:
        return self._whole.shard(client)

    def held_out(self, client: int) -> Samples | None:
        return self._whole.held_out(client)
