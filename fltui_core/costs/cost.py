"""Defines what an assignment costs, and the client on which it is priced. Importing this loads no torch."""

import math
from dataclasses import dataclass

from fltui_core.inventory.profiles import Profile

# A low estimate can kill a board, so a bound on memory has a margin. docs/results/prediction.md has their basis.
ESTIMATED_MARGIN = 1.12
MEASURED_MARGIN = 1.1


@dataclass(frozen=True, slots=True)
class Client:
    """All that a cost depends on besides the assignment: a client's device, and how much data it has."""

    profile: Profile
    samples: int
    device_samples: int = 0  # those of all the clients on its device, which keeps them in memory
    time_factor: float = 1.0  # how much longer than its profile says the device was measured to take
    memory_factor: float = ESTIMATED_MARGIN  # what turns the estimate of its memory into a safe bound


@dataclass(frozen=True, slots=True)
class Cost:
    """What one assignment costs one client."""

    train_s: float
    loading_s: float  # the part of `train_s` that loads the model, however many steps follow
    steps: int  # of the optimiser
    flops: float
    bytes_down: int
    bytes_up: int
    transfer_s: float  # the download and the upload, with nobody else on the link
    energy_j: float | None  # of the download, the training and the upload, where the device's power is known
    features_s: float = 0.0  # what the client's first task adds, to compute a fixed backbone's features
    features_flops: float = 0.0
    memory_bytes: int | None = None  # a safe bound, where one was asked for

    def by_limit(self) -> dict[str, float]:
        """Returns what counts against each of a scenario's constraints, leaving out what is not known."""
        known = {
            "computation": self.train_s,
            "communication": self.transfer_s,
            "energy": self.energy_j,
            "memory": self.memory_bytes,
        }
        return {limit: value for limit, value in known.items() if value is not None}

    def steps_for(self, share: float) -> int:
        """Returns the steps that a client takes for this share of its work, rounded up to a whole step."""
        return math.ceil(round(share * self.steps, 9))

    def train_s_for(self, steps: int | None) -> float:
        """Returns the training time if the optimiser takes these steps, and not the expected number."""
        if not (steps and self.steps) or steps == self.steps:
            return self.train_s
        return self.loading_s + (self.train_s - self.loading_s) * steps / self.steps
