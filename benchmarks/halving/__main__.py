"""Tunes each scenario in this folder with halving and without, and prints a row of docs/results/tuning.md.

python -m benchmarks.halving [SCENARIO...]        # needs MNIST, UCI-HAR and CIFAR-10
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import stdev

from benchmarks.cpu_time import with_cpu_seconds
from fltui_core.launch import forking
from fltui_core.launch.programs import make_plan
from fltui_core.launch.runs import PlaceInSweep, resume_run, start_run
from fltui_core.store.reader import open_run
from fltui_core.store.sweeps import Sweep, open_run_or_sweep
from fltui_core.store.tuning import TuningResult
from fltui_core.studies.study import load_study

HERE = Path(__file__).parent
SETTINGS = ("data.validation=0.1", "evaluate.every=1000", "train.threads=1", "tune.seed=0")
SEEDS = [1, 2, 3, 4, 5]
PAUSES = 5


def tune(scenario: Path, *settings: str) -> tuple[Sweep, TuningResult]:
    sets = [f"--set={setting}" for setting in (*SETTINGS, *settings)]
    done = subprocess.run([sys.executable, "-m", "fltui", "run", scenario, *sets], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    sweep = open_run_or_sweep(done.stderr.split("Sweep ")[1].split()[0])
    assert isinstance(sweep, Sweep)
    tuning = sweep.runs()[0].record().tuning
    assert tuning
    return sweep, tuning


def rounds_trained(tuning: TuningResult) -> int:
    return sum(open_run(trial.run_id).summary()["rounds_completed"] for trial in tuning.trials if trial.run_id)


def pause_s(scenario: Path) -> float:
    """Returns the CPU time that one pause adds to a trial, in a process that forks its runs as a sweep's does."""
    study = load_study(scenario, [*SETTINGS, "tune=false"])
    plan = make_plan(study.points[0].scenario, study.devices[0], study.inventory)

    def train(stops: range) -> None:
        never_judged = [plan.scenario.rounds - 1]
        run = start_run(plan, sweep=PlaceInSweep("sweep-pauses", {}, None, None, True, never_judged, stops[0]))
        run.wait()
        for stop in stops[1:]:
            resume_run(run, rounds=stop)
            run.wait()
        assert run.summary()["rounds_completed"] == stops[-1]

    last = PAUSES + 1
    _, unbroken_s = with_cpu_seconds(partial(train, range(last, last + 1)))
    _, paused_s = with_cpu_seconds(partial(train, range(1, last + 1)))
    return (paused_s - unbroken_s) / PAUSES


def row(scenario: Path) -> list[str]:
    (grid, whole), _ = with_cpu_seconds(partial(tune, scenario, "tune.halving=false", f"sweep.seed={SEEDS}"))
    (_, halved), _ = with_cpu_seconds(partial(tune, scenario, f"seed={SEEDS[0]}"))
    noise = stdev(run.last_scores("validation")["accuracy"] or 0 for run in grid.runs())
    cells = [scenario.stem, str(len(whole.trials)), f"{rounds_trained(halved) / rounds_trained(whole):.2f}"]
    for tuning in (whole, halved):
        score = next(trial.score for trial in tuning.trials if trial.values == tuning.winner)
        values = ", ".join(f"{key.removeprefix('train.')} {value}" for key, value in tuning.winner.items())
        cells.append(f"{score:.3f} ({values})")
    return [*cells, f"{noise:.3f}", f"{pause_s(scenario):.2f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", type=Path, default=sorted(HERE.glob("*.toml")))
    parser.add_argument("--home", type=Path, help="Keep the runs in this folder.")
    arguments = parser.parse_args()
    forking.allow_forking()
    forking.load_libraries()
    print("| Data | Trials | Share of the training | Grid's winner | Halving's winner | Seeds' deviation | A pause |")
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["FLTUI_HOME"] = str(arguments.home or temporary)
        for scenario in arguments.scenarios:
            print(f"| {' | '.join(row(scenario))} |", flush=True)


if __name__ == "__main__":
    main()
