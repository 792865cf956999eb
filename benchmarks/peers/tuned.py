"""Times a tuned comparison of methods: `fltui advise` beside the full grid and all the seeds on pfl-research.

python -m benchmarks.peers.tuned [fltui | pfl]        # needs MNIST, and pfl as `make bench` installs it

Each side is one command, and its CPU time includes its start-up and every process that it starts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.cpu_time import with_cpu_seconds
from fltui_core.store.sweeps import list_sweeps

SCENARIO = Path(__file__).with_name("tuned.toml").absolute()


def _last_line(*arguments: object) -> str:
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def on_fltui() -> float:
    with tempfile.TemporaryDirectory() as home:
        os.environ["FLTUI_HOME"] = home
        command = ("fltui", "advise", SCENARIO, "--json", "--out", Path(home, "best.toml"))
        printed, seconds = with_cpu_seconds(partial(_last_line, *command))
        advice = json.loads(printed)
        [sweep] = list_sweeps()
        rounds = sum(run.summary()["rounds_completed"] for run in sweep.runs(with_trials=True))
        print(f"fltui: {seconds:.0f} s and {rounds} rounds. Best: {advice['best']}. Leading: {advice['leading']}.")
        for name in dict.fromkeys(run.record().algorithm for run in sweep.runs()):
            runs = [run for run in sweep.runs() if run.record().algorithm == name]
            scores = [run.last_scores("validation").get("accuracy") or 0 for run in runs]
            _print_method(name, runs[0].record().scenario["train"]["lr"], scores)
    return seconds


def on_pfl() -> float:
    printed, seconds = with_cpu_seconds(partial(_last_line, "benchmarks.peers.pfl_grid", SCENARIO))
    results = json.loads(printed)
    print(f"pfl-research: {seconds:.0f} s. Best: {max(results, key=lambda name: fmean(results[name]['validation']))}.")
    for name, result in results.items():
        _print_method(name, result["lr"], result["validation"])
    return seconds


def _print_method(name: str, rate: float, scores: list[float]) -> None:
    print(f"  {name}: rate {rate}, validation accuracy {fmean(scores):.3f} over {len(scores)} seeds", flush=True)


def main() -> None:
    sides = {"fltui": on_fltui, "pfl": on_pfl}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", nargs="?", choices=sides, help="by default both")
    side = parser.parse_args().side
    if side:
        sides[side]()
    else:
        ours = on_fltui()
        print(f"fltui is {on_pfl() / ours:.2f} times as fast. The target is 4.")


if __name__ == "__main__":
    main()
