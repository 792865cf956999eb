"""Runs a small sweep, and prints its rows. `pandas.DataFrame(rows)` takes them as they are."""

from pathlib import Path

import fltui_core

scenario = Path(__file__).parent / "own-model/plain.toml"
runs = fltui_core.run_scenario(scenario, {"rounds": 2, "sweep.seed": [0, 1]})
rows = [{"run_id": run.id} | row for run in runs for row in run.table("rounds")]
for row in rows:
    print(row["run_id"], row["round"], row["accuracy"])
