"""The input and the output of a trainer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from ..windows import may_hold_windows


@may_hold_windows
@dataclass
class Job:
    """Everything that one client needs for one round of training."""

    config: dict[str, Any]  # as the strategy built it
    arrays: dict[str, np.ndarray]  # may be read-only
    state: dict[str, np.ndarray]  # what this client kept from its last round; empty at first
    x: np.ndarray
    y: np.ndarray
    seed: int
    processor: str  # "cpu" or "cuda[:N]"
    progress: Callable[[float], None]  # called after every step with the share done; may sleep or raise

    @property
    def steps(self) -> int | None:
        """Returns the exact number of steps that each phase of training takes, or None if the epochs decide it."""
        return self.config.get("steps")


@dataclass
class Update:
    """The result of one client's training: the arrays and metrics that it sends back, and its new state."""

    arrays: dict[str, np.ndarray]  # with the same names, order, shapes and types in every round
    metrics: dict[str, float]
    state: dict[str, np.ndarray]
    steps: int | None = None  # that the optimiser took; `train` fills it in
