"""Measures each variant's training time and peak memory.

Each variant runs in a separate agent, so running out of memory affects only that variant.
"""

import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from fltui_core.algorithms.frozen_tensors import frozen_arrays
from fltui_core.common.errors import DeviceError
from fltui_core.device.link.frozen import Frozen
from fltui_core.device.link.wire import Arrays
from fltui_core.inventory.devices import Device
from fltui_core.planning.measurements import Measurement, Measurements
from fltui_core.planning.pool import PoolEntry
from fltui_core.probes.standalone_agent import standalone_agent
from fltui_core.remote.access import Access
from fltui_core.remote.board import Progress
from fltui_core.remote.exchange import TaskSettings
from fltui_core.remote.residuals import ResidualVersions
from fltui_core.remote.session import Session
from fltui_core.remote.tasks import ClientTask, TaskOutcome

TRAINING_S = 1.0  # Each variant trains for long enough to average over the cycles of a CPU governor or limiter.
_BATCHES = 3  # After this many, the optimiser's state exists and the allocator is stable.
_MAX_BATCHES = 200
_OUT_OF_MEMORY = re.compile("out of memory|memory ran out|MemoryError|allocate memory|bad_alloc", re.IGNORECASE)


class _DoesNotFit(Exception):
    pass


def measure(
    entries: Sequence[PoolEntry], device: Device, access: Access, progress: Progress, fresh: bool = False
) -> Measurements:
    """Measures the entries that are not known yet, or all of them if `fresh`. It saves each result at once."""
    measurements = Measurements(device)
    if not entries:
        return measurements
    with _agent(entries[0], device, access, progress) as (_, hardware):
        measurements.keep_if_from(hardware)
    wanted = {entry.key: entry for entry in entries if fresh or entry.key not in measurements.found}
    for number, entry in enumerate(wanted.values(), 1):
        progress(f"{number} of {len(wanted)}: {entry.strategy.scenario.algorithm.name}, {entry.variant.label}")
        with _agent(entry, device, access, lambda _: None) as (session, _), tempfile.TemporaryDirectory() as folder:
            try:
                measurements.add(entry.key, _Trial(session, entry, Path(folder)).measure())
            except _DoesNotFit:
                measurements.add(entry.key, Measurement())
    return measurements


@contextmanager
def _agent(
    entry: PoolEntry, device: Device, access: Access, progress: Progress
) -> Iterator[tuple[Session, dict[str, Any]]]:
    train = entry.strategy.scenario.train
    threads = train.threads or (1 if device.emulated else None)
    with standalone_agent(
        device,
        access,
        progress,
        claim_for="pool",
        needs=entry.strategy.scenario.model.requirements,
    ) as session:
        ready = session.set_up(threads, train.device, code=entry.strategy.code, kernels=train.kernels or "auto")
        yield session, ready["hardware"]


class _Trial:
    def __init__(self, session: Session, entry: PoolEntry, folder: Path) -> None:
        strategy = entry.strategy
        self._session = session
        self._entry = entry
        self._state = folder / "state.npz"
        self._arrays = strategy.payload(entry.size, strategy.start_arrays(), 1)
        self._frozen = Frozen(frozen_arrays(strategy))
        self._batch = strategy.scenario.train.batch_size
        self._settings = TaskSettings()
        self._coding = entry.first.coding
        self._broadcast = self._coding.pack_payload(self._frozen.split(self._arrays)[0]) if self._coding else None

    def measure(self) -> Measurement:
        self._session.spare_memory(True)
        before, _ = self._session.measure_memory()
        for config in self._entry.first.step_configs * 2:  # The second time, the client has a state.
            self._train(config, _BATCHES)
        _, peak = self._session.measure_memory()
        self._session.spare_memory("memory" in self._entry.strategy.scenario.limits)  # as in the run
        starts, steps = zip(*map(self._time, self._entry.first.step_configs), strict=True)
        return Measurement(fmean(starts), fmean(steps), round(peak - before) if peak and before else None)

    def _time(self, config: dict[str, Any]) -> tuple[float, float]:
        """Returns the fixed time of a round and the time of each step, by comparing one batch with many."""
        enough = TRAINING_S / math.sqrt(len(self._entry.first.step_configs))
        batches = _BATCHES
        one = median(self._train(config, 1) for _ in range(3))
        while (many := self._train(config, batches)) < enough / 2 and batches < _MAX_BATCHES:
            batches = min(_MAX_BATCHES, math.ceil(batches * min(8, enough / many)))
        step_s = min(max((many - one) / (batches - 1), many / batches / 10), many / batches)
        return many - batches * step_s, step_s

    def _train(self, config: dict[str, Any], batches: int) -> float:
        samples = batches * self._batch
        variant = self._entry.variant
        self._session.replace_shard(0, self._shard(samples))
        # A tiny learning rate takes the same time, and cannot diverge. SCAFFOLD divides by it, so it is not zero.
        amounts = {"epochs": 1, "steps": batches} if self._entry.first.exact_steps else {"epochs": 1}
        task = ClientTask(0, 0, 1, 0, 0, config | amounts | {"lr": 1e-12}, lambda: self._arrays, samples)
        task.reply_layout = self._entry.reply_layout
        task.frozen = self._frozen
        task.coding = self._coding
        task.broadcast = self._broadcast
        task.residual = ResidualVersions(None, "trial", old="trial", new="trial", keep=[])
        if self._entry.first.spec.keeps_features:  # They are computed once, and not in each round.
            self._session.perform(TaskOutcome(task), self._settings)
        state = self._state if self._state.exists() else None
        outcome = TaskOutcome(replace(task, state_bytes=variant.state_bytes, state=state, next_state=self._state))
        self._session.perform(outcome, self._settings)
        if outcome.status != "ok":
            if _OUT_OF_MEMORY.search(outcome.error or ""):
                raise _DoesNotFit
            raise DeviceError(f"Training {variant.label} failed: {outcome.error}", "`fltui doctor` may say why.")
        return outcome.train_s or 1e-3

    def _shard(self, samples: int) -> Arrays:
        shard = self._entry.strategy.data.shard(0)
        return shard.take(np.arange(samples) % len(shard)).packed()
