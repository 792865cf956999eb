"""Small tables for regression and anomaly detection."""

from pathlib import Path

import numpy as np


def sensors(count=240, seed=0):
    """Returns four readings that follow one hidden cause, and that cause."""
    random = np.random.default_rng(seed)
    cause = random.uniform(-1, 1, count)
    return np.outer(cause, [1, -2, 3, 0.5]) + random.normal(scale=0.05, size=(count, 4)), cause


def write_npz(name, x, y):
    cut = len(x) * 3 // 4
    np.savez(name, x_train=x[:cut], y_train=y[:cut], x_test=x[cut:], y_test=y[cut:])
    return str(Path(name).absolute())


def regression_data(name="values.npz", seed=0, **keys):
    """Writes the file, and returns its [data] table."""
    x, cause = sensors(seed=seed)
    return {"dataset": write_npz(name, x, 1000 + 100 * cause), **keys}


def anomaly_data(name="faults.npz", seed=0, **keys):
    x, _ = sensors(seed=seed)
    faulty = np.arange(len(x)) % 8 == 0
    x[faulty, 0] *= -1.5
    x[faulty, 3] += 0.5
    return {"dataset": write_npz(name, x, np.where(faulty, "fault", "fine")), "normal": "fine", **keys}


def forecasting_data(name="tides.csv", **keys):
    """Writes two stations' tides, whose period is eight rows, with a reading that is only noise."""
    random = np.random.default_rng(0)
    lines = ["station,hour,level,wind"]
    for station, phase in (("bay", 0), ("cape", 1)):
        for hour in range(80):
            level = 300 + 50 * np.sin(phase + hour * np.pi / 4) + random.normal()
            lines.append(f"{station},{hour},{level:.2f},{random.normal():.2f}")
    Path(name).write_text("\n".join(lines))
    columns = {"label": "level", "user": "station", "time": "hour"}
    return {"dataset": str(Path(name).absolute()), **columns, "window": 12, "horizon": 3, **keys}
