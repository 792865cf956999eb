"""What a task needs to know of the data. Importing this loads no torch."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class TaskSpec:
    """Names a task and describes its targets. It travels to the devices with the model's spec."""

    name: str
    shape: tuple[int, ...]  # of one sample
    targets: int  # the number of classes, or of the real values that a sample has as its targets
    mean: tuple[float, ...] = ()  # of each real-valued target's column, in the training data
    std: tuple[float, ...] = ()
    code: str = ""  # the revision of the user's files, for a task that is in one
    horizon: int = 0  # A forecast has this many targets for each column, and those columns are its first channels.

    def dumps(self) -> str:
        fields = asdict(self)
        if not self.horizon:  # Boards' stored measurements are filed under this text.
            del fields["horizon"]
        return json.dumps(fields)

    @classmethod
    def loads(cls, text: str) -> TaskSpec:
        fields: Any = json.loads(text)
        return cls(**{**fields, **{key: tuple(fields[key]) for key in ("shape", "mean", "std")}})
