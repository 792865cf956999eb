"""The agent, a long-lived process that trains for its server. docs/reference/architecture.md lists the frames."""

from __future__ import annotations

import os
import traceback
from typing import Any

import numpy as np

from . import FEATURES_VARIABLE, user_code
from .board import hardware
from .board.allocator import reuse_freed_memory, spare_memory
from .board.footprint import footprint, volunteer_for_memory_kill
from .board.processor import NoGpu, take_processor, use_kernels
from .link import wire
from .link.channel import Channel
from .link.coding import Coding
from .link.encoder import Encoder
from .link.frozen import NOTHING_FROZEN, Frozen
from .link.printing import Printer
from .link.shards import Shards
from .mistakes import FAILURES, describe
from .reading.local_data import open_local_data
from .reading.targets import BadData
from .sensors import Sensors
from .sensors.monitor import Monitor
from .training.pacer import Interruption, Pacer
from .windows import unpacked


class Refusal(Exception):
    """A failure that needs no traceback. Its arguments are the reason and the fix."""


class Agent:
    def __init__(self, channel: Channel, workdir: str | None) -> None:
        self._channel = channel
        self._shards = Shards(workdir)
        self._encoder = Encoder(workdir)
        self._monitor: Monitor | None = None
        self._processor = "cpu"
        self._reply: wire.Arrays = {}
        self._state: wire.Arrays = {}
        self._updated_state: wire.Arrays = {}
        channel.on_exit.append(user_code.discard)

    def serve_one(self) -> None:
        header, arrays = self._channel.receive()
        try:
            getattr(self, f"on_{header['kind']}")(header, arrays)
        except Interruption:
            self._channel.send("interrupted")
        except Refusal as refusal:
            self._channel.send("error", message=refusal.args[0], detail=refusal.args[1])
        except FAILURES as error:
            self._channel.send("error", message=describe(error), detail=user_code.tidied(traceback.format_exc()))
        if header["kind"] == "task" and self._monitor:
            self._monitor.abandon_training()  # in case the task was cut short

    def on_setup(self, setup: wire.Header, _: wire.Arrays) -> None:
        board = hardware.describe()
        if setup["features"]:
            os.environ[FEATURES_VARIABLE] = setup["features"]
        user_code.install(setup["code"])
        if setup["sensors"]:
            self._start_sensors(**setup["sensors"])
        self._setup = {**setup, "board": board}
        try:
            if setup["trains"]:  # Beside a SuperNode the agent does not train, and leaves it the memory.
                self._processor = take_processor(setup, board)
        except NoGpu as reason:
            fix = 'Run `fltui doctor`, or set train.device = "cpu" to train without the GPU.'
            raise Refusal(str(reason), fix) from None
        self._channel.send("ready", hardware=board, processor=self._processor if setup["trains"] else None)

    def on_offer(self, offer: wire.Header, _: wire.Arrays) -> None:
        self._channel.send("missing", shards=[name for name in offer["shards"] if not self._shards.load(name)])

    def on_shard(self, header: wire.Header, shard: wire.Arrays) -> None:
        if header["keep"]:
            self._shards.keep(header["name"], shard)
        else:
            self._shards.loaded[header["name"]] = shard

    def on_preload(self, header: wire.Header, shard: wire.Arrays) -> None:
        import torch

        samples: Any = unpacked(shard, "x")
        if isinstance(samples, np.ndarray):  # The series behind windows is small enough to be moved for each task.
            shard = {**shard, "x": torch.tensor(samples, device=self._processor)}  # type: ignore[dict-item]
        self._shards.loaded[header["name"]] = shard

    def on_open_data(self, request: wire.Header, _: wire.Arrays) -> None:
        try:
            self._shards.loaded, summary = open_local_data(request["path"], request["data_kind"], **request["reading"])
        except BadData as error:
            fix = error.fix or "Correct the file, or its path in the inventory."
            raise Refusal(f"{request['path']}: {error}", fix) from None
        except ImportError as error:
            message = f"It lacks a library for reading {request['path']}: {error}"
            raise Refusal(message, "Run `fltui deploy`, which installs it.") from None
        self._channel.send("opened", summary=summary)

    def on_state(self, _: wire.Header, state: wire.Arrays) -> None:
        self._state = state
        self._channel.send("received")

    def on_fetch_state(self, _: wire.Header, __: wire.Arrays) -> None:
        self._channel.send("state", self._updated_state)

    def on_residual(self, header: wire.Header, arrays: wire.Arrays) -> None:
        self._encoder.on_board.write(header["name"], arrays["file"].tobytes())
        self._channel.send("received")

    def on_fetch_residual(self, request: wire.Header, _: wire.Arrays) -> None:
        content = self._encoder.on_board.read(request["name"]) or b""
        self._channel.send("residual", {"file": np.frombuffer(content, np.uint8)} if content else {})

    def on_forget_residuals(self, request: wire.Header, _: wire.Arrays) -> None:
        self._encoder.on_board.forget(request["prefix"])
        self._channel.send("received")

    def on_task(self, task: wire.Header, packed: wire.Arrays) -> None:
        from .trainers import Job, train

        shard = self._shards.loaded[task["shard"]]
        rows = slice(task["samples"])
        state = {"sent": self._state, "kept": self._updated_state, "none": {}}[task["state"]]
        self._reply = self._state = self._updated_state = {}
        if self._monitor:
            self._monitor.begin_training()
        pacer = Pacer(task, self._channel)
        frozen = Frozen(self._shards.loaded[task["frozen"]], task["frozen"]) if task["frozen"] else NOTHING_FROZEN
        coding = Coding(**task["coding"]) if task["coding"] else None
        received = frozen.joined(coding.unpack_payload(packed) if coding else packed, task["frozen_places"])
        x, y = unpacked(shard, "x")[rows], unpacked(shard, "y")[rows]
        # Compression later subtracts what was received, so a trainer that works in place must get a copy.
        # So must one that could change the frozen tensors, which are kept for later rounds.
        needs_copy = coding or (frozen and "code" in task["config"])
        arrays = {name: values.copy() for name, values in received.items()} if needs_copy else received
        update = train(Job(task["config"], arrays, state, x, y, task["seed"], self._processor, pacer.step))
        del arrays  # A codec needs the room.
        if self._processor != "cpu":
            import torch

            torch.cuda.synchronize()
        changed = frozen.split(update.arrays)[0]
        reply, coded = self._encoder.encode(coding, task["residual"], changed, received) if coding else (changed, {})
        timing = pacer.finish(update.steps)
        usage = self._monitor.end_training() if self._monitor else {}
        self._updated_state = update.state
        self._reply = reply
        state_bytes = wire.size_of(wire.layout_of(update.state)) if update.state else None
        facts = {"state_bytes": state_bytes, "unfrozen": [name for name in changed if name in frozen.arrays], **timing}
        self._channel.send("trained", {}, metrics=update.metrics, usage=usage, **facts, **coded)

    def on_supernode(self, _: wire.Header, __: wire.Arrays) -> None:
        from .flower.supernode import SuperNode

        self._supernode = SuperNode(self._channel, self._monitor, self._setup, self._shards.loaded)

    def on_tunnel(self, header: wire.Header, _: wire.Arrays) -> None:
        self._supernode.tunnel.deliver(header["stream"], header["data"])

    def on_time_training(self, request: wire.Header, _: wire.Arrays) -> None:
        from .timing import time_training

        times = time_training(request["config"], request["seconds"], self._processor)
        self._channel.send("timed", {}, **times)

    def on_kernels(self, request: wire.Header, _: wire.Arrays) -> None:
        self._channel.send("kernels", name=use_kernels(request["name"]))

    def on_spare_memory(self, request: wire.Header, _: wire.Arrays) -> None:
        if request["spares"]:
            spare_memory()
        else:
            reuse_freed_memory()

    def on_measure_memory(self, _: wire.Header, __: wire.Arrays) -> None:
        volunteer_for_memory_kill()
        self._channel.send("memory", {}, **footprint(self._processor))

    def on_fetch_reply(self, _: wire.Header, __: wire.Arrays) -> None:
        self._channel.send("reply", self._reply)
        self._reply = {}

    def _start_sensors(self, interval: float, **settings: Any) -> None:
        sensors = Sensors(interval, **settings)
        self._channel.on_exit.append(sensors.close)
        self._monitor = Monitor(sensors, interval, lambda at, read: self._channel.send("sample", at=at, reading=read))


def main(workdir: str | None = None) -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # This makes results on CUDA repeatable.
    # When agents share a machine's cores, idle threads that keep spinning make training a hundred times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    reuse_freed_memory()
    channel = Channel()
    agent = Agent(channel, workdir)
    printer = Printer(channel.send)
    while True:
        with printer.forwarding():
            agent.serve_one()


if __name__ == "__main__":
    main()
