"""A FedAvg that pauses in each round so that peers can run (see turns.py), and records each pause's start and end."""

import time
from collections.abc import Iterator
from pathlib import Path

from fltui_core import FedAvg
from fltui_core.algorithms.base import Reply
from fltui_core.device.link.wire import Arrays


class Pausing(FedAvg):
    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        for turn in sorted(Path().glob(f"turn-{server_round}.*")):
            began = time.monotonic()
            turn.read_bytes()
            with open("turns.txt", "a") as noted:
                print(began, time.monotonic(), file=noted)
        return super().merge(server_round, arrays, replies)
