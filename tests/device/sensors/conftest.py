import os
import time

import pytest

from fltui_core.device.sensors import Sensors


class Board:
    """A made-up board: files under a root of its own, and tools on a PATH that has no real ones."""

    def __init__(self, folder):
        self.root, self.tools = folder / "root", folder / "bin"
        self.root.mkdir()
        self.tools.mkdir()
        self.started = []
        for name in ("cat", "sleep", "yes"):
            (self.tools / name).symlink_to(next(p for p in (f"/bin/{name}", f"/usr/bin/{name}") if os.path.exists(p)))

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(f"{content}\0" if "device-tree" in name else f"{content}\n")

    def install(self, name, script):
        (self.tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.tools / name).chmod(0o755)

    def sensors(self, **options):
        self.started.append(Sensors(root=self.root, **options))
        return self.started[-1]


@pytest.fixture
def board(tmp_path, monkeypatch):
    board = Board(tmp_path)
    monkeypatch.setenv("PATH", str(board.tools))
    yield board
    for sensors in board.started:
        sensors.close()


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    return wait
