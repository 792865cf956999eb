"""Profile boards that are slowed from outside fltui, then predict a scenario that profiling has not seen.

sudo python -m benchmarks.prediction        # needs MNIST, tc and cpulimit
"""

import subprocess
import threading
from pathlib import Path
from statistics import fmean

import psutil

from benchmarks.shelf import Board, fltui, run, shelf
from fltui_core import Run, open_run

SLOWED = [(20, 20), (40, 50)]  # per cent of a core, Mbps
SCENARIO = """rounds = 5
[data]
dataset = "mnist"
partitions = 100
[clients]
devices = "all"
[train]
batch_size = 32
"""


def limit_cpu(boards: list[Board], done: threading.Event) -> None:
    """Attach cpulimit to each Python that appears on a board. It ends with its process."""
    limited: set[psutil.Process] = set()
    while not done.wait(0.2):
        for board, (percent, _) in zip(boards, SLOWED, strict=True):
            for process in set(board.processes("python")) - limited:
                limited.add(process)
                subprocess.Popen(["cpulimit", "--quiet", "--lazy", f"--limit={percent}", f"--pid={process.pid}"])


def means(own: Run) -> dict[str, float]:
    clients, found = own.table("clients"), {"round": fmean(row["round_s"] for row in own.table("rounds"))}
    for device in dict.fromkeys(row["device"] for row in clients):
        for part in ("download", "train", "upload"):
            found[f"{device} {part}"] = fmean(row[f"{part}_s"] for row in clients if row["device"] == device)
    return found


def main() -> None:
    with shelf(len(SLOWED)) as boards:
        for board, (_, mbps) in zip(boards, SLOWED, strict=True):
            board.limit_rate(mbps)
        Path("unseen.toml").write_text(SCENARIO)
        threading.Thread(target=limit_cpu, args=[boards, done := threading.Event()], daemon=True).start()
        fltui("profile")
        measured = means(run("unseen.toml"))
        done.set()
        predicted = means(open_run(fltui("run", "unseen.toml", "--set=rounds=1")["run_id"]))
        print("| Time | Measured, s | Predicted, s | Error |\n|---|---|---|---|")
        for name, seconds in measured.items():
            print(f"| {name} | {seconds:.2f} | {predicted[name]:.2f} | {predicted[name] / seconds - 1:+.1%} |")


if __name__ == "__main__":
    main()
