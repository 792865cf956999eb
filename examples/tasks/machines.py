"""Made-up readings of eight sensors on four machines. The sensors follow a machine's load and its wear."""

import numpy as np

SENSORS = 8


def readings(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the readings, each one's machine, and that machine's wear from 0 to 1."""
    random = np.random.default_rng(0)
    machine, wear, load = random.integers(4, size=count), random.random(count), random.normal(size=count)
    causes = np.column_stack([wear * 3, load, wear * load])
    noise = random.normal(scale=0.1, size=(count, SENSORS))
    return 50 + causes @ random.normal(size=(3, SENSORS)) + noise, machine, wear


def remaining_life() -> dict[str, np.ndarray]:
    """The target is the hours that a machine has left."""
    x, machine, wear = readings(2000)
    return {"x": x, "y": 500 * (1 - wear), "user": machine}


def faults() -> dict[str, np.ndarray]:
    """In one reading of twenty, one sensor has drifted away from what the others imply."""
    x, machine, _ = readings(2000)
    faulty = np.arange(len(x)) % 20 == 0
    x[faulty, np.arange(faulty.sum()) % SENSORS] += 1.5
    return {"x": x, "y": np.where(faulty, "drift", "healthy"), "user": machine}
