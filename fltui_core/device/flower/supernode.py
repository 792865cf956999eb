"""Runs a Flower SuperNode under an agent, in a private network, and the process that does its tasks."""

from __future__ import annotations

import itertools
import json
import os
import re
import socket
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path

import numpy as np

from ..link import wire
from ..link.channel import Channel
from ..sensors.monitor import Monitor
from ..windows import packed
from .flower_programs import LOOPBACK, FlowerPrograms, free_port
from .tunnel import Tunnel

_SERVE_TASKS = """
import importlib, pathlib, sys
root, package, folder = sys.argv[1:]
sys.path.append(root)
importlib.import_module(package + ".task_server").serve(pathlib.Path(folder))
"""


class SuperNode:
    """Starts a SuperNode and reports its progress to the server.

    It sends `node` once the SuperNode has joined, `received` and `trained` before and after each task, and `error` if
    it exits.
    """

    def __init__(
        self, channel: Channel, monitor: Monitor | None, setup: wire.Header, shards: dict[str, wire.Arrays]
    ) -> None:
        self._channel = channel
        self._monitor = monitor
        programs = FlowerPrograms()
        channel.on_exit.append(programs.close)
        self.tunnel = Tunnel(lambda stream, data: channel.send("tunnel", stream=stream, data=data))
        folder = programs.folder
        for name, shard in shards.items():
            np.savez(folder / f"{name}.npz", **packed(shard))  # type: ignore[arg-type]
        (folder / "setup.json").write_text(json.dumps(setup))
        os.mkfifo(folder / "news")
        root = Path(__file__).parents[str(__package__).count(".") + 1]
        programs.start(sys.executable, "-P", "-c", _SERVE_TASKS, root, __package__, folder, private=False)
        listener = programs.network.new_socket()
        listener.bind((LOOPBACK, free_port()))
        listener.listen()
        command = ["flower-supernode", "--insecure", "--superlink", f"{LOOPBACK}:{listener.getsockname()[1]}"]
        command += [
            "--host",
            LOOPBACK,
            "--port",
            str(free_port()),
            "--node-config",
            f"folder={json.dumps(str(folder))}",
        ]
        process = programs.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        for job, argument in (
            (self._accept, listener),
            (self._read_log, process),
            (self._forward_task_events, folder / "news"),
        ):
            threading.Thread(target=job, args=[argument], daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        for stream in itertools.count():
            self.tunnel.attach(stream, listener.accept()[0])

    def _read_log(self, process: subprocess.Popen) -> None:
        last: deque[str] = deque(maxlen=20)
        for line in process.stdout or ():
            last.append(line.decode(errors="replace"))
            joined = re.search(r"SuperNode ID: (\d+)", last[-1])
            if joined:
                self._channel.send("node", id=int(joined[1]))
        self._channel.send("error", message=f"its SuperNode ended with status {process.wait()}", detail="".join(last))

    def _forward_task_events(self, path: Path) -> None:
        while True:
            with path.open() as events:
                for line in events:
                    kind, _, text = line.strip().partition(" ")
                    if kind == "printed":
                        self._channel.send(kind, text=json.loads(text))
                        continue
                    if kind == "received" and self._monitor:
                        self._monitor.begin_training()
                    usage = self._monitor.end_training() if kind == "trained" and self._monitor else {}
                    self._channel.send(kind, usage=usage)
            if self._monitor:
                self._monitor.abandon_training()  # in case the task failed
