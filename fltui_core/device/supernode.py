"""A SuperNode under an agent, and what its ClientApp does in the new process that Flower starts for each message."""

from __future__ import annotations

import itertools
import json
import os
import re
import socket
import subprocess
import threading
import time
import traceback
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from . import user_code, wire
from .channel import Channel
from .flower_programs import LOOPBACK, FlowerPrograms, free_port
from .monitor import Monitor
from .processor import take_processor
from .tunnel import Tunnel


class SuperNode:
    """Sends `node` once it has joined, then `received` and `trained` around each task, and `error` if it ends."""

    def __init__(
        self, channel: Channel, monitor: Monitor | None, setup: wire.Header, shards: dict[str, wire.Arrays]
    ) -> None:
        self._channel, self._monitor, programs = channel, monitor, FlowerPrograms()
        channel.on_exit.append(programs.close)
        self.tunnel = Tunnel(lambda stream, data: channel.send("tunnel", stream=stream, data=data))
        folder = programs.folder
        for name, shard in shards.items():
            np.savez(folder / f"{name}.npz", x=shard["x"], y=shard["y"])
        root = Path(__file__).parents[str(__package__).count(".") + 1]
        (folder / "setup.json").write_text(json.dumps({**setup, "root": str(root), "package": __package__}))
        os.mkfifo(folder / "news")
        entrance = socket.create_server((LOOPBACK, 0))
        command = ["flower-supernode", "--insecure", "--superlink", f"{LOOPBACK}:{entrance.getsockname()[1]}"]
        command += [
            "--host",
            LOOPBACK,
            "--port",
            str(free_port()),
            "--node-config",
            f"folder={json.dumps(str(folder))}",
        ]
        process = programs.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        for job, argument in ((self._accept, entrance), (self._read_log, process), (self._pass_news, folder / "news")):
            threading.Thread(target=job, args=[argument], daemon=True).start()

    def _accept(self, entrance: socket.socket) -> None:
        for stream in itertools.count():
            self.tunnel.attach(stream, entrance.accept()[0])

    def _read_log(self, process: subprocess.Popen) -> None:
        last: deque[str] = deque(maxlen=20)
        for line in process.stdout or ():
            last.append(line.decode(errors="replace"))
            if joined := re.search(r"SuperNode ID: (\d+)", last[-1]):
                self._channel.send("node", id=int(joined[1]))
        self._channel.send("error", message=f"its SuperNode ended with status {process.wait()}", detail="".join(last))

    def _pass_news(self, path: Path) -> None:
        while True:
            with path.open() as news:
                for line in news:
                    if line.strip() == "received" and self._monitor:
                        self._monitor.begin_training()
                    usage = self._monitor.end_training() if line.strip() == "trained" and self._monitor else {}
                    self._channel.send(line.strip(), usage=usage)


def perform(
    folder: Path, task: wire.Header, arrays: wire.Arrays, state: wire.Arrays
) -> tuple[Any, wire.Arrays, wire.Arrays]:
    """The reply's header, its arrays, and the client's new state."""
    from .trainers import Job, train

    setup = json.loads((folder / "setup.json").read_text())
    try:
        user_code.install(setup["code"])
        processor = take_processor(setup, setup["board"])
        with np.load(folder / f"{task['shard']}.npz") as shard, (folder / "news").open("w", buffering=1) as news:
            job = Job(
                task["config"], arrays, state, shard["x"], shard["y"], task["seed"], processor, lambda share: None
            )
            print("received", file=news)
            began = time.monotonic()
            update = train(job)
            time.sleep(max(0.0, began + task["pace_s"] - time.monotonic()))
            header = {"metrics": update.metrics, "train_s": time.monotonic() - began}
            print("trained", file=news)
    except Exception as error:
        return (
            {"message": f"{type(error).__name__}: {error}", "detail": user_code.tidied(traceback.format_exc())},
            {},
            {},
        )
    return header, update.arrays, update.state
