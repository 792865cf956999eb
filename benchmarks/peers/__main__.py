"""Runs fltui and each peer in turn, and prints the median ratio with its range.

sudo make bench [ARGS="--repeats 3 sim cli"]        # needs CIFAR-10 and UCI-HAR
"""

import argparse
import os
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.peers import boards, simulation, studies
from benchmarks.peers.contest import Result
from benchmarks.stand_in_boards import sh, stand_in_boards

CONTESTS = {
    "plan": studies.plans,
    "exchange": boards.exchange,
    "start": studies.start_up,
    "cli": studies.commands,
    "sim": simulation.baseline,
    "round": boards.empty_round,
    "small": simulation.small_model,
    "agent": boards.agent,
    "clients": simulation.many_clients,
    "hardware": studies.hardware_only,
    "memory": simulation.server_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contests", nargs="*", metavar="CONTEST", help=f"by default all of: {', '.join(CONTESTS)}")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.contests) - CONTESTS.keys():
        parser.error(f"no contest is named {', '.join(unknown)}")
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    with stand_in_boards(1) as [board]:
        sh("ip link set lo up")
        print("| Measure | fltui | Peer | Result (range) | Goal | Met |")
        for name in arguments.contests or CONTESTS:
            repeats: dict[str, list[Result]] = defaultdict(list)
            for _ in range(arguments.repeats):
                for result in CONTESTS[name](board):
                    repeats[result.measure].append(result)
            for results in repeats.values():
                print(_row(results), flush=True)


def _row(results: list[Result]) -> str:
    first, scores = results[0], [result.score for result in results]
    ours, theirs = median(result.ours for result in results), median(result.theirs for result in results)
    cells = [first.measure, f"{ours:.4g} {first.unit}", f"{theirs:.4g} {first.unit}"]
    cells += [f"{median(scores):.3g} ({min(scores):.3g} to {max(scores):.3g})", *first.verdict(median(scores))]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
