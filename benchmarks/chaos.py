"""Break a run in seeded ways, and check that it completes with each round recorded once and nothing left running.

sudo python -m benchmarks.chaos --devices 16 --rounds 200 --faults 100
"""

import argparse
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from benchmarks.stand_in_boards import Board, fltui, stand_in_boards
from fltui_core import Run, open_run

SCENARIO = """engine = "fleet"
[data]
dataset = "digits"
[model]
width = 0.25
[train]
epochs = 1
lr = 0.05
[network]
latency = "400ms"       # Slow rounds give lost boards time to rejoin.
"""
BOARD_FAULTS = ("kill", "freeze", "sshd restart", "partition")
FAULTS_PER_SERVER_KILL = 25
AGENT_EXIT_S = 60  # An agent that is cut off leaves after 30 s of silence.


def inject_fault(kind: str, board: Board, seconds: float) -> None:
    if kind == "kill":
        board.signal("python", signal.SIGKILL)
    elif kind == "freeze":
        board.signal("python", signal.SIGSTOP)
        time.sleep(seconds)
        board.signal("python", signal.SIGCONT)
    elif kind == "sshd restart":
        board.signal("sshd", signal.SIGKILL)
        time.sleep(seconds / 4)
        board.start_sshd()
    else:
        board.cut_off(True)
        time.sleep(seconds)
        board.cut_off(False)


def inject_faults(run: Run, boards: list[Board], rounds: int, faults: int, seed: int) -> Counter[str]:
    """Injects faults while the run goes on, and returns the count of each kind.

    A board fault only hits a board that is taking part in the run at that time.
    """
    rng, injected, under_way = random.Random(seed), Counter[str](), dict[str, threading.Thread]()
    server_kills = max(1, faults // FAULTS_PER_SERVER_KILL)
    kinds = ["server kill"] * server_kills + [BOARD_FAULTS[n % 4] for n in range(faults - server_kills)]
    rng.shuffle(kinds)
    for number, kind in enumerate(kinds):
        due, order, seconds = (
            1 + number * (rounds - 4) // faults,
            rng.sample(boards, len(boards)),
            rng.uniform(2, 14),
        )
        while run.is_alive():
            present = {row["device"] for row in run.devices() if row["state"] not in ("lost", "starting")}
            present -= {name for name, thread in under_way.items() if thread.is_alive()}
            if present and run.summary()["rounds_completed"] >= due:
                break
            time.sleep(0.2)
        else:
            break
        if kind == "server kill":
            os.kill(run.summary()["pid"], signal.SIGKILL)
            run.wait()
            fltui("resume", run.id, "--detach")
        else:
            board = next(candidate for candidate in order if candidate.name in present)
            under_way[board.name] = threading.Thread(target=inject_fault, args=[kind, board, seconds])
            under_way[board.name].start()
        injected[kind] += 1
    for thread in under_way.values():
        thread.join()
    return injected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("devices", 16), ("rounds", 200), ("faults", 100), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--python", default=sys.executable, help="the boards' interpreter")
    options = parser.parse_args()
    with stand_in_boards(options.devices, options.python) as boards:
        Path("chaos.toml").write_text(f"rounds = {options.rounds}\n{SCENARIO}")
        run = open_run(fltui("run", "chaos.toml", "--detach")["run_id"])
        try:
            injected = inject_faults(run, boards, options.rounds, options.faults, options.seed)
            run.wait()
        finally:
            run.request_stop()
        deadline = time.monotonic() + AGENT_EXIT_S
        while (
            left := [process for board in boards for process in board.processes("python")]
        ) and time.monotonic() < deadline:
            time.sleep(0.5)
        summary, clients = run.summary(), run.table("clients")
        merged = Counter((row["round"], row["client"]) for row in clients if row["status"] == "ok")
        checks = {
            "completed": summary["status"] == "completed",
            "every fault was dealt": injected.total() == options.faults,
            "each round once": [row["round"] for row in run.table("rounds")] == list(range(1, options.rounds + 1)),
            "no reply merged twice": set(merged.values()) == {1},
            "no process left": not left,
        }
        print(f"faults: {dict(injected)}\nclient rounds: {dict(Counter(row['status'] for row in clients))}")
        print(f"accuracy: {summary['accuracy']}, resumes: {summary['resumes']}, error: {summary['error']}\n{checks}")
        sys.exit(0 if all(checks.values()) else run.log_path.read_text()[-5000:])


if __name__ == "__main__":
    main()
