"""What a trainer takes and gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

import numpy as np


@dataclass
class Job:
    config: dict[str, Any]  # as the strategy built it
    arrays: dict[str, np.ndarray]  # may be read-only
    state: dict[str, np.ndarray]  # this client's own; empty at first
    x: np.ndarray
    y: np.ndarray
    seed: int
    processor: str  # "cpu" or "cuda[:N]"
    progress: Callable[[float], None]  # called after every step with the share done; may sleep or raise


@dataclass
class Update:
    arrays: dict[str, np.ndarray]  # with the same names, order, shapes and types in every round
    metrics: dict[str, float]
    state: dict[str, np.ndarray]
