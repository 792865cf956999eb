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

from tests.support.stores import finished_run, mixed_fleet, write_sweep

ROUNDS = 500
PARTITIONS = ("iid", "non-iid", "extreme-non-iid")
POINTS = itertools.product((64, 32, 16, 8), ("cifar10", "cifar100"), PARTITIONS, (0.01, 0.02, 0.05))


def cpu_seconds(*arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "fltui", *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["FLTUI_HOME"] = home
        runs = [
            finished_run(
                f"20260101-1200{index:02}-study",
                ROUNDS,
                devices=mixed_fleet(devices),
                sample_s=20,
                jitter=0.05,
                pace=0.02,
                scenario={"data": {"dataset": dataset, "partition": partition}, "train": {"lr": lr}},
            )
            for index, (devices, dataset, partition, lr) in enumerate(itertools.islice(POINTS, 50))
        ]
        sweep = write_sweep([({}, run) for run in runs])
        for name, reference in (("One run, 64 devices", runs[0].id), ("50 runs, 16 to 64 devices", sweep.id)):
            compare_s, report_s = cpu_seconds("compare", reference), cpu_seconds("report", reference, "--out", home)
            page_mb = Path(home, "report.html").stat().st_size / 1e6
            print(f"{name}: compare {compare_s:.1f} s, report {report_s:.1f} s, page {page_mb:.1f} MB")


if __name__ == "__main__":
    main()
