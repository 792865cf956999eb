"""The comparisons that time whole commands: starting a run, and planning and running sweeps."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.peers.contest import Result, seconds
from benchmarks.peers.simulation import BASELINE, CORES
from benchmarks.stand_in_boards import Board, fltui
from fltui_core import open_run

# It has a client for each core, so that no runs go side by side.
TINY = f'rounds = 1\ndata = {{ dataset = "digits", partitions = {max(64, CORES)} }}\nclients.count = {CORES}\n'
HARDWARE = """[sweep]
"clients.devices" = ["pi3:8", "pi4:4,nano:4"]
"network.bandwidth" = ["100Mbps", "10Mbps"]
"clients.profiles" = ["default", "iot-edge-paper"]
"""


def _timed(*arguments: str) -> tuple[float, list[str]]:
    """Runs an fltui command in a new home. Returns its seconds, and the hashes of its runs' final weights."""
    with tempfile.TemporaryDirectory() as home:
        taken = seconds("-m", "fltui", *arguments, env=os.environ | {"FLTUI_HOME": home})
        return taken, sorted(open_run(str(path)).summary()["weights_sha256"] for path in Path(home).glob("runs/*"))


def start_up(_: Board) -> Iterator[Result]:
    Path("tiny.toml").write_text(TINY)
    Path("seeds.toml").write_text(f"{TINY}sweep.seed = {list(range(11))}")
    pairs = [(_timed("run", "tiny.toml")[0], seconds("-c", "import torch, flwr")) for _ in range(3)]
    one, importing = map(median, zip(*pairs, strict=True))
    yield Result(
        "`fltui run` of one tiny round, beside importing torch and Flower", one, importing, "s", "as much", 1.5
    )
    further = (_timed("run", "seeds.toml")[0] - one) / 10
    yield Result("Each further run of a sweep, with its tiny training", further, 0, "s", "more", 0.5)


def hardware_only(_: Board) -> Iterator[Result]:
    Path("hardware.toml").write_text(f'extends = "{BASELINE}"\n{HARDWARE}')
    (one, [weights]), (eight, shared) = (_timed("run", name, "--set=rounds=2") for name in (BASELINE, "hardware.toml"))
    assert shared == [weights] * 8
    yield Result("Eight runs that differ only in hardware, beside one", eight, one, "s", "as much", 1.3)


def plans(_: Board) -> Iterator[Result]:
    """CIFAR-10 stands in for CIFAR-100. It has as many images, so the same ResNets take as long to plan."""
    full_size = ("pracmhbench/cifar100", "--set=data.dataset=cifar10")
    with tempfile.TemporaryDirectory() as home:
        for measure, arguments, goal in [
            ("`plan demo`, the first time", ["demo"], None),
            ("`plan demo`, again", ["demo"], 1),
            ("`plan pracmhbench/cifar100`, the first time", full_size, 10),
            ("`plan pracmhbench/cifar100`, again", full_size, 2),
            ("`plan pracmhbench/cifar100`, after a change", [*full_size, "--set=rounds=500"], None),
        ]:
            taken = seconds("-m", "fltui", "plan", *arguments, env=os.environ | {"FLTUI_HOME": home})
            yield Result(measure, taken, 0, "s", "more", goal)


def commands(_: Board) -> Iterator[Result]:
    if not Path("runs").exists():
        fltui("run", "demo", "--set=rounds=1")
    torch = seconds("-c", "import torch")
    for command in ("--help", "runs", "show latest"):
        ours = median(seconds("-m", "fltui", *command.split()) for _ in range(3))
        yield Result(f"`fltui {command}`, beside importing torch", ours, torch, "s", "as much", 0.25)
