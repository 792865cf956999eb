"""Measures how the time and memory of a forecast grow with its table, and what its windows would take as copies.

Run: python -m benchmarks.forecasts [ROWS...]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

COLUMNS = list("abcdefg")
KEYS = {"label": COLUMNS, "time": "date", "window": 336, "horizon": 96, "validation": 0.25}
MOST_GROWTH = 1.3  # The target: time and memory for each row grow by at most this factor.
# It reads and deals the table, sends each of four clients its shard, and trains and scores one round of one epoch.
ROUND = """
import json, sys, time
import fltui_core.device.reading.tables
from fltui_core import load_federated, load_scenario
from fltui_core.device.models import build
from fltui_core.device.trainers import Job, train
from fltui_core.device.windows import unpacked
from fltui_core.evaluation.evaluator import Evaluator
from fltui_core.models.builder import builder_for
from fltui_core.models.model_specs import scenario_model

def peak():
    return 1024 * int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])

scenario = load_scenario({"data": {"dataset": sys.argv[1], **json.loads(sys.argv[2])}})
before, began = peak(), time.process_time()
data = load_federated(scenario.data, 4, 0)
data.description, data.digests()
read = time.process_time()
spec = scenario_model(scenario, data, None, "")
arrays = build(spec).initial_arrays(0)
config = scenario.train.model_dump() | {key: data.spec[key] for key in ("mean", "std")}
config |= {"trainer": "plain", "model": spec.dumps(), "augment": False, "epochs": 1, "batch_size": 32}
sent = 0
for client in range(4):
    shard = data.shard(client).packed()
    sent += sum(values.nbytes for values in shard.values())
    train(Job(config, arrays, {}, unpacked(shard, "x"), unpacked(shard, "y"), 0, "cpu", abs))
builder = builder_for(scenario, data, range(4))
for samples in (data.test, data.validation):
    Evaluator(data, builder).score(builder.network(spec, arrays), samples)
samples = data.description.train + data.description.validation + data.description.test
print(json.dumps([read - began, time.process_time() - read, peak() - before, sent, samples]))
"""


def measure(rows: int, path: Path) -> np.ndarray:
    """Prints the figures for a table of this many rows, and returns the times and the memory for each row."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, len(COLUMNS))).round(3), columns=COLUMNS)
    table.assign(date=pd.date_range("2031-01-01", periods=rows, freq="h")).to_csv(path, index=False)
    printed = subprocess.check_output([sys.executable, "-c", ROUND, str(path), json.dumps(KEYS)])
    read_s, round_s, memory, sent, samples = json.loads(printed)
    as_copies = samples * len(COLUMNS) * (4 * 336 + 8 * 96)
    print(
        f"{rows:,} rows: {read_s:.2f} s to read, {round_s:.1f} s for a round, {memory / 1e6:.0f} MB of memory, "
        f"{sent / 1e6:.1f} MB sent. As copies, the samples would take {as_copies / 1e6:,.0f} MB.",
        flush=True,
    )
    return np.array([read_s, round_s, memory]) / rows


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        costs = [measure(rows, Path(folder, "table.csv")) for rows in map(int, sys.argv[1:] or (17_420, 174_200))]
    growth = (costs[-1] / costs[0]).max()
    print(f"The cost of a row grew by at most {growth:.2f} times. The target is {MOST_GROWTH}.")
    sys.exit(int(growth > MOST_GROWTH))


if __name__ == "__main__":
    main()
