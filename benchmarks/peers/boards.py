"""The comparisons that run over SSH on a stand-in board."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import fmean, median

import tomli_w

from benchmarks.peers.contest import HERE, Result, between, in_turns, printed_by, start_peer, time_fltui
from benchmarks.peers.idle import VALUES
from benchmarks.peers.simulation import BASELINE, NO_EVALUATION, save_shard
from benchmarks.stand_in_boards import Board, write_inventory
from fltui_core.device.flower.flower_programs import LOOPBACK, FlowerPrograms, free_port

CONNECTIONS = 32
_EXCHANGES = 8
_TURNS = 9
_ON_BOARDS = ("engine=fleet", "clients.devices=all", NO_EVALUATION)
_IDLE = (*_ON_BOARDS, f"algorithm.name={HERE}/idle.py:Echo")


def empty_round(_: Board) -> Iterator[Result]:
    Path("empty.toml").write_text('data.dataset = "digits"')
    ours = time_fltui("empty.toml", 30, *_IDLE, f"model.name={HERE}/idle.py:heavy").round_s
    yield Result("Empty round, beside Flower's `start_server`", ours, _grpc_round(30), "s", "as fast", 0.9)
    yield Result("Empty round, beside Flower's SuperLink and SuperNode", ours, _superlink_round(3), "s", "as fast", 50)


def exchange(board: Board) -> Iterator[Result]:
    """The peer goes twice, since ssh prefers ChaCha20 by default and fltui prefers AES-GCM."""
    entries = [board.entry() | {"name": f"board-{n}"} for n in range(CONNECTIONS)]
    Path("inventory.toml").write_text(tomli_w.dumps({"devices": entries}))
    run = time_fltui(BASELINE, _EXCHANGES, *_IDLE).run
    write_inventory([board])
    clients = run.table("clients")
    ours = median(
        max(row["upload_at"] + row["upload_s"] for row in clients if row["round"] == round_row["round"])
        - round_row["started_at"]
        for round_row in run.table("rounds")[1:]
    )
    while board.processes("python"):  # The agents must not be ending while the peer is timed.
        time.sleep(0.1)
    payload = os.urandom(clients[0]["bytes_down"])
    measure = f"Exchange with {CONNECTIONS} devices, beside `ssh` and `cat`"
    yield Result(measure, ours, _ssh_and_cat(board, payload), "s", "as much", 1.3)
    same_cipher = _ssh_and_cat(board, payload, "-c", "aes128-gcm@openssh.com")
    yield Result(f"{measure} with fltui's cipher", ours, same_cipher, "s", "as much", None)


def agent(board: Board) -> Iterator[Result]:
    turns = in_turns(
        BASELINE,
        _TURNS,
        {"bare_steps": lambda: [start_peer("bare_steps", _TURNS, 1, 0, save_shard())]},
        *_ON_BOARDS,
        "train.threads=1",
        weighed=lambda: [process.pid for process in board.processes("python")],
    )
    bare_mb = json.loads(turns.printed[0])["peak_mb"]
    train_s = fmean(row["train_s"] for row in turns.timed.run.table("clients")[2 : _TURNS + 1])
    yield Result("Agent's peak memory, beside a bare script", turns.timed.peak_mb, bare_mb, "MB", "more", 40)
    yield Result("Agent's training, beside a bare script", train_s, turns.theirs_s["bare_steps"], "s", "as much", 1.03)


def _await_port(port: int, new_socket: Callable[[], socket.socket] = socket.socket) -> None:
    while True:
        with new_socket() as probe:
            if not probe.connect_ex((LOOPBACK, port)):
                return
        time.sleep(0.1)


def _grpc_round(rounds: int) -> float:
    address = f"{LOOPBACK}:{(port := free_port())}"
    server = start_peer("flower_grpc", "server", address, rounds, VALUES)
    _await_port(port)
    client = start_peer("flower_grpc", "client", address)
    moments = json.loads(printed_by(server))
    client.communicate()
    return between(moments)


def _superlink_round(rounds: int) -> float:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with closing(FlowerPrograms()) as programs:
        address, report = f"{LOOPBACK}:{(port := free_port())}", programs.folder / "report.json"
        local = ("--insecure", "--host", LOOPBACK, "--port")
        programs.start("flower-superlink", *local, port, "--disable-runtime-dependency-installation", **quiet)
        _await_port(port, programs.network.new_socket)
        programs.start("flower-supernode", *local, free_port(), "--superlink", address, **quiet)
        link = {"superlink": {"default": "own", "own": {"address": address, "insecure": True}}}
        (programs.folder / "config.toml").write_text(tomli_w.dumps(link))
        config = f'rounds={rounds} values={VALUES} report="{report}"'
        programs.start("flwr", "run", HERE / "echo", "own", "--stream", "--run-config", config, **quiet).wait()
        return between(json.loads(report.read_text()))


def _ssh_and_cat(board: Board, payload: bytes, *options: str) -> float:
    entry = board.entry()
    command = ["ssh", *options, "-F", "/dev/null", "-i", entry["identity_file"], "-p", str(entry["port"])]
    command += ["-o", f"UserKnownHostsFile={entry['known_hosts']}", entry["host"], "echo; cat"]
    links, moments = [], []
    for _ in range(CONNECTIONS):
        links.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        links[-1].stdout.readline()
    with ThreadPoolExecutor(2 * CONNECTIONS) as threads:
        for _ in range(_EXCHANGES):
            echoes = [threads.submit(link.stdout.read, len(payload)) for link in links]
            list(threads.map(lambda link: (link.stdin.write(payload), link.stdin.flush()), links))
            assert all(len(echo.result()) == len(payload) for echo in echoes)
            moments.append(time.monotonic())
    for link in links:
        link.communicate()
    return between(moments)
