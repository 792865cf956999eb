"""Profile boards that are slowed from outside fltui, then predict a scenario that profiling has not seen.

sudo python -m benchmarks.prediction        # needs MNIST and tc
"""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean

from benchmarks.stand_in_boards import Board, fltui, run, stand_in_boards, write_inventory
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


@contextmanager
def cpu_limit(board: Board, percent: int) -> Iterator[None]:
    """Run the board's Python in a control group with a share of one core in every 10 ms."""
    root = Path("/sys/fs/cgroup")
    unified = (root / "cgroup.controllers").exists()
    group = (root if unified else root / "cpu") / f"fltui-{os.getpid()}-{board.name}"
    group.mkdir()
    try:
        quota = percent * 100
        limits = {"cpu.max": f"{quota} 10000"} if unified else {"cpu.cfs_period_us": 10000, "cpu.cfs_quota_us": quota}
        for name, value in limits.items():
            (group / name).write_text(str(value))
        board.python = f"""sh -c 'echo $$ > {group}/cgroup.procs && exec "$0" "$@"' {board.python}"""
        yield
    finally:
        while (group / "cgroup.procs").read_text():
            board.signal("python", signal.SIGKILL)
            time.sleep(0.1)
        group.rmdir()


def means(finished: Run) -> dict[str, float]:
    """Returns a run's mean round time, and each device's mean download, training and upload time."""
    clients, found = finished.table("clients"), {"round": fmean(row["round_s"] for row in finished.table("rounds"))}
    for device in dict.fromkeys(row["device"] for row in clients):
        for part in ("download", "train", "upload"):
            found[f"{device} {part}"] = fmean(row[f"{part}_s"] for row in clients if row["device"] == device)
    return found


def main() -> None:
    with stand_in_boards(len(SLOWED)) as boards, ExitStack() as limits:
        for board, (percent, mbps) in zip(boards, SLOWED, strict=True):
            board.limit_rate(mbps)
            limits.enter_context(cpu_limit(board, percent))
        write_inventory(boards)
        Path("unseen.toml").write_text(SCENARIO)
        fltui("profile")
        measured = means(run("unseen.toml"))
        predicted = means(open_run(fltui("run", "unseen.toml", "--set=rounds=1")["run_id"]))
        print("| Time | Measured, s | Predicted, s | Error |\n|---|---|---|---|")
        for name, seconds in measured.items():
            print(f"| {name} | {seconds:.2f} | {predicted[name]:.2f} | {predicted[name] / seconds - 1:+.1%} |")


if __name__ == "__main__":
    main()
