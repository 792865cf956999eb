"""What the contests share: a result, and running fltui or a peer while timing its rounds."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any, Literal

from benchmarks.shelf import fltui
from fltui_core import Run, open_run


@dataclass(frozen=True)
class Result:
    measure: str
    ours: float
    theirs: float
    unit: str
    kind: Literal["as fast", "as much", "more"]  # theirs over ours; ours over theirs; ours less theirs
    target: float

    @property
    def score(self) -> float:
        if self.kind == "more":
            return self.ours - self.theirs
        return self.theirs / self.ours if self.kind == "as fast" else self.ours / self.theirs

    @property
    def target_text(self) -> str:
        amount = f"{self.target:g}{f' {self.unit}' if self.kind == 'more' else 'x'} {self.kind}"
        return amount if self.kind == "as fast" else f"at most {amount}"

    def is_met(self, score: float) -> bool:
        return score >= self.target if self.kind == "as fast" else score <= self.target


@dataclass(frozen=True)
class Timed:
    run: Run
    round_s: float  # on the wall clock, checkpoints included
    peak_mb: float


def between(moments: list[float]) -> float:
    """The median gap between the ends of rounds, which leaves out start-up and the first round."""
    return median(later - earlier for earlier, later in pairwise(moments))


def peak_mb(pid: int | str = "self") -> float:
    """Resident memory at its highest; 0 once the process has ended."""
    try:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0.0
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def time_fltui(scenario: str, rounds: int, *settings: str, weighed: Callable[[], list[int]] | None = None) -> Timed:
    """Stopped before its last round, which is always evaluated. Weighs the run's process, or those `weighed`."""
    sets = (f"--set={own}" for own in (*settings, f"rounds={rounds + 100}"))
    started = fltui("run", scenario, "--detach", *sets)
    run, moments = open_run(started["run_id"]), []
    with run.log_path.open() as log:
        while len(moments) < rounds:
            if not (line := log.readline()):
                assert run.is_alive(), run.log_path.read_text()
                time.sleep(0.005)
            elif merged := re.search(r"round \d+: (\d+) of (\d+) clients", line):
                assert merged[1] == merged[2], line
                moments.append(time.monotonic())
    peak = max(map(peak_mb, weighed() if weighed else [started["pid"]]))
    run.request_stop()
    run.wait()
    return Timed(run, between(moments), peak)


def start_peer(module: str, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", f"{__package__}.{module}", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def report_of(peer: subprocess.Popen[bytes]) -> Any:
    """Its last line, which is JSON."""
    printed, errors = peer.communicate()
    assert peer.returncode == 0, errors.decode()
    return json.loads(printed.splitlines()[-1])
