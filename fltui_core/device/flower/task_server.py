"""Does the tasks that a SuperNode receives, each in a new process, as Flower would.

The SuperNode's ClientApp is in a private network. It passes each task to this process, which is outside, so that the
user's code can still download what it needs.
"""

from __future__ import annotations

import importlib
import json
import socketserver
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from .. import user_code
from ..board.processor import take_processor
from ..link import wire
from ..link.printing import Printer
from ..mistakes import FAILURES, describe
from ..windows import unpacked
from .flower_programs import die_with_parent


def serve(folder: Path) -> None:
    """Serves the socket `tasks` in a folder that only this user can enter."""

    class RequestHandler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            die_with_parent()
            with Connection(self.request.detach()) as client_app:
                client_app.send(_perform(folder, *client_app.recv()))
            user_code.discard()

    class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
        pass

    server = Server(str(folder / "tasks"), RequestHandler)
    importlib.import_module("flwr.clientapp")  # A ClientApp's process has it loaded before a task's time is taken.
    server.serve_forever()


def _perform(
    folder: Path, task: wire.Header, arrays: wire.Arrays, state: wire.Arrays
) -> tuple[Any, wire.Arrays, wire.Arrays]:
    """Runs one task, and returns the reply's header, its arrays, and the client's new state."""
    from ..trainers import Job, train

    setup = json.loads((folder / "setup.json").read_text())
    try:
        user_code.install(setup["code"])
        processor = take_processor(setup, setup["board"])
        with np.load(folder / f"{task['shard']}.npz") as shard, (folder / "news").open("w", buffering=1) as events:
            x, y = unpacked(shard, "x"), unpacked(shard, "y")
            job = Job(task["config"], arrays, state, x, y, task["seed"], processor, lambda share: None)
            print("received", file=events)
            began = time.monotonic()
            with Printer(lambda kind, text: print(kind, json.dumps(text), file=events)).forwarding():
                update = train(job)
            time.sleep(max(0.0, began + task["pace_s"] - time.monotonic()))
            header = {"metrics": update.metrics, "steps": update.steps, "train_s": time.monotonic() - began}
            print("trained", file=events)
    except FAILURES as error:
        return {"message": describe(error), "detail": user_code.tidied(traceback.format_exc())}, {}, {}
    return header, update.arrays, update.state
