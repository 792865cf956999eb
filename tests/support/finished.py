"""Runs that are trained to their end in this process, and ways to use their models."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import fltui_core
from fltui_core.common.files import write_json
from fltui_core.data.stored import READING_FILE, stored_reading
from fltui_core.store.writer import Store
from tests.support.federation import Federation


def finished(name="fedavg", rounds=2, clients=2, **tables):
    """Returns the federation. Its `stored` run is as the run's process would have left it."""
    if "." in tables.get("data", {}).get("dataset", ""):
        tables["data"] = tables["data"] | {"dataset": str(Path(tables["data"]["dataset"]).absolute())}
    federation = Federation(name, clients, rounds=rounds, **{"evaluate": {"every": 1}} | tables)
    federation.run(rounds - 1).round(is_last=True)
    write_json(federation.stored.path / READING_FILE, stored_reading(federation.data))
    with closing(Store(federation.stored.path)) as store:
        store.set_meta(status="completed")
    return federation


def predicted(run, source, **options):
    return pd.DataFrame(fltui_core.predict(run, source, **options))


class OnnxFile:
    """Exports a model, and runs the file in ONNX Runtime."""

    def __init__(self, run, **options):
        import onnxruntime

        fltui_core.export_onnx(run, "model.onnx", **options)
        self.session = onnxruntime.InferenceSession("model.onnx")
        self.metadata = {k: json.loads(v) for k, v in self.session.get_modelmeta().custom_metadata_map.items()}
        [described] = self.session.get_inputs()
        self.type = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(int64)": np.int64}[
            described.type
        ]

    def __call__(self, samples):
        return self.session.run(None, {"samples": np.asarray(samples, self.type)})[0]


def readings(count=200, seed=0):
    """Returns a table whose `load` and `state` follow from its other columns."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"temp": random.normal(60, 10, count).round(2), "rpm": random.normal(1500, 90, count).round()})
    table["fuel"] = random.choice(["gas", "oil", "=wood"], count)
    table["load"] = (3 * table.temp + table.rpm / 10 + 40 * (table.fuel == "oil")).round(2)
    table["state"] = np.where(table.load > 345, "hot", "fine")
    return table


def write_tables(train, test, **keys):
    """Writes the two files, and returns the [data] table."""
    train.to_csv("seen.csv", index=False)
    test.to_csv("unseen.csv", index=False)
    return {"dataset": "seen.csv", "test": str(Path("unseen.csv").absolute()), **keys}


def waves(rows=120, start="2031-01-20", rooms=("north", "south")):
    """Returns hourly readings of some rooms, in order of time."""
    hours = np.arange(rows)
    parts = []
    for number, room in enumerate(rooms):
        part = pd.DataFrame({"when": pd.date_range(start, periods=rows, freq="h"), "room": room})
        part["temp"] = (20 + number + 3 * np.sin(hours / 4 + number)).round(2)
        part["co2"] = (600 + 90 * np.cos(hours / 3) + hours % 7).round()
        parts.append(part)
    return pd.concat(parts).sort_values("when", kind="stable", ignore_index=True)
