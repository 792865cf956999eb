"""Measures the CPU time of `fltui compare` and `fltui report` on synthetic runs of 500 rounds.

Run: python -m benchmarks.reports
"""

import itertools
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from fltui_core.planning.scenarios import parse_scenario
from fltui_core.store.reader import Row, Run
from fltui_core.store.writer import Store
from tests.support.stores import RunWriter, mixed_fleet, write_sweep

ROUNDS = 500
PARTITIONS = ("iid", "non-iid", "extreme-non-iid")
METHODS = ("fedavg", "fedprox", "scaffold")
POINTS = itertools.product((64, 32, 16, 8), ("cifar10", "cifar100"), PARTITIONS, (0.01, 0.02, 0.05))


class _Writer(RunWriter):
    """Records the energy of scoring, as a real run does. Working it out for an older run is far slower."""

    def _round(self, tasks: list[Row], ended_at: float, energies: list[float]) -> Row:
        return super()._round(tasks, ended_at, energies) | {"evaluate_j": 1.0}


def cpu_seconds(*arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "fltui", *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_runs() -> list[Run]:
    return [
        _Writer(
            f"20260101-1200{index:02}-study",
            planned=ROUNDS,
            devices=mixed_fleet(devices),
            sample_s=20,
            jitter=0.05,
            pace=0.02,
            scenario={"data": {"dataset": dataset, "partition": partition}, "train": {"lr": lr}},
        )
        .add_rounds(ROUNDS)
        .finish()
        for index, (devices, dataset, partition, lr) in enumerate(itertools.islice(POINTS, 50))
    ]


def make_seeds(runs: list[Run]) -> None:
    """Turns each nine runs into three methods with three seeds, which is quicker than writing them again."""
    for index, run in enumerate(runs):
        scenario = run.record().scenario
        scenario["seed"] = index % 3
        scenario["algorithm"] = {"name": METHODS[index // 3 % 3]}
        scenario["data"]["partition"] = "iid"
        scenario["train"]["lr"] = 0.01
        store = Store(run.path)
        store.set_meta(scenario=parse_scenario(scenario).to_document())
        store.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["FLTUI_HOME"] = home
        runs = write_runs()
        sweep = write_sweep([({}, run) for run in runs])
        for name, reference in (("One run, 64 devices", runs[0].id), ("50 runs, 16 to 64 devices", sweep.id)):
            compare_s = cpu_seconds("compare", reference)
            report_s = cpu_seconds("report", reference, "--out", home)
            page_mb = Path(home, "report.html").stat().st_size / 1e6
            print(f"{name}: compare {compare_s:.1f} s, report {report_s:.1f} s, page {page_mb:.1f} MB")
        make_seeds(runs)
        print(f"The same as methods with three seeds: compare {cpu_seconds('compare', sweep.id):.1f} s")
        for run in runs:
            (run.path / "totals.json").unlink()
        print(f"The same without the sums that a run saves: compare {cpu_seconds('compare', sweep.id):.1f} s")


if __name__ == "__main__":
    main()
