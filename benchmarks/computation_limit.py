"""Checks whether a computation limit holds on boards that are slowed unequally from outside fltui.

sudo python -m benchmarks.computation_limit        # needs MNIST
"""

from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.prediction import cpu_limit
from benchmarks.stand_in_boards import fltui, run, stand_in_boards, write_inventory

PERCENTS_OF_A_CORE = (15, 30, 60)
LIMIT_S = 2.0
ALGORITHMS = ("sheterofl", "inclusivefl")
SCENARIO = f"""rounds = 5
data = {{ dataset = "mnist", partitions = 100 }}
train = {{ epochs = 1, batch_size = 32 }}
constraints.computation = "{LIMIT_S}s"
evaluate.every = 5
"""


def main() -> None:
    with stand_in_boards(len(PERCENTS_OF_A_CORE)) as boards, ExitStack() as limits:
        for board, percent in zip(boards, PERCENTS_OF_A_CORE, strict=True):
            limits.enter_context(cpu_limit(board, percent))
        write_inventory(boards)
        Path("limited.toml").write_text(SCENARIO)
        print("| Algorithm | Share of a core | Model | Median training, s | Against the limit |")
        for name in ALGORITHMS:
            fltui("pool", "limited.toml", "--devices=all", f"--algorithm={name}")
            rows = run("limited.toml", f"algorithm.name={name}").table("clients")
            for board, percent in zip(boards, PERCENTS_OF_A_CORE, strict=True):
                board_rows = [row for row in rows if row["device"] == board.name]
                train_s = median(row["train_s"] for row in board_rows)
                print(
                    f"| {name} | {percent}% | {board_rows[0]['model']} | {train_s:.2f} | {train_s / LIMIT_S - 1:+.0%} |"
                )


if __name__ == "__main__":
    main()
