"""Shared code for the comparisons: their result type, and functions that run fltui or a peer and time its rounds."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any, Literal

import numpy as np

from benchmarks.peers.turns import pipes_for
from benchmarks.stand_in_boards import fltui
from fltui_core import Run, open_run

HERE = Path(__file__).parent
Peer = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Result:
    """One measurement of fltui (`ours`) and of a peer (`theirs`), with the target for their ratio or difference."""

    measure: str
    ours: float
    theirs: float
    unit: str
    kind: Literal["as fast", "as much", "more"]  # the score: theirs / ours; ours / theirs; ours - theirs
    target: float | None

    @property
    def score(self) -> float:
        if self.kind == "more":
            return self.ours - self.theirs
        return self.theirs / self.ours if self.kind == "as fast" else self.ours / self.theirs

    def verdict(self, score: float) -> tuple[str, str]:
        """Returns the target as text, and whether `score` meets it."""
        if self.target is None:
            return "none", ""
        amount = f"{self.target:g}{f' {self.unit}' if self.kind == 'more' else 'x'} {self.kind}"
        is_met = score >= self.target if self.kind == "as fast" else score <= self.target
        return amount if self.kind == "as fast" else f"at most {amount}", "yes" if is_met else "**no**"


@dataclass(frozen=True)
class Timed:
    """A run of fltui with its median round time and peak memory."""

    run: Run
    round_s: float  # on the wall clock, checkpoints included
    peak_mb: float


@dataclass(frozen=True)
class InTurns:
    """The round times of fltui and its peers, from a run in which their rounds alternated."""

    timed: Timed
    ours_s: float  # the mean of a round, without the peers' turns
    theirs_s: dict[str, float]  # by peer
    printed: list[bytes]  # by each of the peers' processes


def between(moments: list[float]) -> float:
    """Returns the median time between the ends of rounds, which leaves out start-up and the first round."""
    return median(later - earlier for earlier, later in pairwise(moments))


def seconds(*arguments: str, **options: Any) -> float:
    """Returns how long Python takes, from its start to its end, with these arguments."""
    began = time.monotonic()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return time.monotonic() - began


def peak_mb(pid: int | str = "self") -> float:
    """Returns a process's peak resident memory in MB, or 0 if the process has ended."""
    try:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0.0
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def time_fltui(
    scenario: str,
    rounds: int,
    *settings: str,
    weighed: Callable[[], list[int]] | None = None,
    peers: Sequence[Peer] = (),
) -> Timed:
    """Runs fltui and times `rounds` rounds.

    The run is stopped before its last round, which is always evaluated. Peak memory is that of the run's process, or of
    the processes whose ids `weighed` returns.
    """
    sets = (f"--set={setting}" for setting in (*settings, f"rounds={rounds + 100}"))
    started = fltui("run", scenario, "--detach", *sets)
    run, moments = open_run(started["run_id"]), []
    with run.log_path.open() as log:
        while len(moments) < rounds:
            if not (line := log.readline()):
                assert run.is_alive(), run.log_path.read_text()
                for failed in (peer for peer in peers if peer.poll()):
                    os.kill(started["pid"], signal.SIGKILL)  # It would wait for that peer for ever.
                    printed_by(failed)
                time.sleep(0.005)
            elif merged := re.search(r"round \d+: (\d+) of (\d+) clients", line):
                assert merged[1] == merged[2], line
                moments.append(time.monotonic())
    peak = max(map(peak_mb, weighed() if weighed else [started["pid"]]))
    run.request_stop()
    run.wait()
    return Timed(run, between(moments), peak)


def in_turns(
    scenario: str, rounds: int, starts: Mapping[str, Callable[[], list[Peer]]], *settings: str, **options: Any
) -> InTurns:
    """Alternates fltui's rounds with those of the peers. The first turn is not timed.

    `starts` has a function that launches each peer's processes, by the name of its module.
    """
    pipes = [pipe for peer in starts for pipe in pipes_for(peer, rounds)]
    for pipe in pipes:
        os.mkfifo(pipe)
    peers = [process for start in starts.values() for process in start()]
    pausing = f"algorithm.name={HERE}/pausing.py:Pausing"
    timed = time_fltui(scenario, rounds + 1, *settings, pausing, peers=peers, **options)
    noted = Path("turns.txt")
    began, ended = np.loadtxt(noted).T.reshape(2, rounds, len(starts))
    printed = list(map(printed_by, peers))
    for path in (*pipes, noted):
        path.unlink()
    theirs_s = dict(zip(sorted(starts), np.mean(ended[1:] - began[1:], axis=0), strict=True))
    return InTurns(timed, np.mean(began[1:, 0] - ended[:-1, -1]), theirs_s, printed)


def start_peer(module: str, *arguments: object, **options: Any) -> Peer:
    command = [sys.executable, "-m", f"{__package__}.{module}", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def printed_by(peer: Peer) -> bytes:
    printed, errors = peer.communicate()
    assert peer.returncode == 0, errors.decode()
    return printed
