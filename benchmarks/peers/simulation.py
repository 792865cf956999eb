"""The comparisons that need no board."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.peers.contest import Peer, Result, in_turns, start_peer, time_fltui
from benchmarks.peers.networks import federated
from benchmarks.stand_in_boards import Board
from fltui_core.device.flower.flower_programs import LOOPBACK, free_port

BASELINE = "iot-edge/baseline"
NO_EVALUATION = "evaluate.every=100000"
CORES = len(os.sched_getaffinity(0))
_CLIENTS = 8
_TURNS = 3
_TESTS = 10_000


def save_shard() -> str:
    """Saves the shard of the baseline's first client, and returns the file's name."""
    shard = federated("cifar10").shard(0)
    np.savez("shard.npz", x=shard.x, y=shard.y)
    return "shard.npz"


def baseline(_: Board) -> Iterator[Result]:
    workers = min(CORES, _CLIENTS)

    def start_pfl() -> list[Peer]:
        group = {"TORCHELASTIC_RUN_ID": "bench", "WORLD_SIZE": str(workers), "GLOO_SOCKET_IFNAME": "lo"}
        group |= {"MASTER_ADDR": LOOPBACK, "MASTER_PORT": str(free_port()), "OMP_NUM_THREADS": "1", **os.environ}
        return [start_peer("pfl_loop", _TURNS, env=group | {"RANK": str(rank)}) for rank in range(workers)]

    def start_steps() -> list[Peer]:
        return [start_peer("bare_steps", _TURNS, -(-_CLIENTS // workers), _TESTS // workers) for _ in range(workers)]

    starts = {"plain_loop": partial(_start_plain, "cifar10"), "pfl_loop": start_pfl, "bare_steps": start_steps}
    turns = in_turns(BASELINE, _TURNS, starts)
    for peer, name, goal in [
        ("plain_loop", "a plain PyTorch loop", 2),
        ("pfl_loop", "pfl-research", 1.25),
        ("bare_steps", "its arithmetic alone", 0.95),
    ]:
        yield Result(f"Baseline round, beside {name}", turns.ours_s, turns.theirs_s[peer], "s", "as fast", goal)


def small_model(_: Board) -> Iterator[Result]:
    Path("har.toml").write_text('data = { dataset = "uci-har", partition = "iid" }\nclients.count = 100')
    turns = in_turns("har.toml", _TURNS, {"plain_loop": partial(_start_plain, "uci-har")})
    measure = "100 clients on UCI-HAR, beside a plain PyTorch loop"
    yield Result(measure, turns.ours_s, turns.theirs_s["plain_loop"], "s", "as fast", 2.5)


def _start_plain(dataset: str) -> list[Peer]:
    return [start_peer("plain_loop", dataset, _TURNS)]


def server_memory(_: Board) -> Iterator[Result]:
    Path("resnet.toml").write_text('data = { dataset = "digits", partitions = 400 }\nmodel.name = "resnet18"')
    settings = ("train.epochs=1", NO_EVALUATION)
    few, many = (time_fltui("resnet.toml", 2, *settings, f"clients.count={count}").peak_mb for count in (8, 64))
    yield Result("Server's memory for 64 ResNet-18s, beside 8", many, few, "MB", "as much", 1.2)


def many_clients(_: Board) -> Iterator[Result]:
    """Compares round time and memory for 10,000 clients and for 1,000. Each client holds 32 rows of 64 columns."""
    timed, data_mb = [], []
    for count in (1_000, 10_000):
        x = np.random.default_rng(0).random((32 * count, 64), np.float32)
        y = x[:, :10].argmax(1)
        np.savez("rows.npz", x_train=x, y_train=y, x_test=x[:1000], y_test=y[:1000])
        Path("many.toml").write_text(f'data.dataset = "rows.npz"\nclients = {{ count = {count} }}')
        timed.append(time_fltui("many.toml", 8, f"clients.fraction={100 / count}"))
        data_mb.append((x.nbytes + y.nbytes) / 1e6)
    few, many = timed
    yield Result("A round among 10,000 clients, beside 1,000", many.round_s, few.round_s, "s", "as much", 1.2)
    grown = many.peak_mb - few.peak_mb
    yield Result("Their further memory, beside their further data", grown, np.ptp(data_mb), "MB", "as much", 1.2)
