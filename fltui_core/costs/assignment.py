"""Defines an assignment, which is one client's work in one round, and the one function that prices it.

The plan, the budgets, the virtual clock and emulation all take their times, bytes, memory and joules from `cost_on`.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from fltui_core.algorithms.base import Algorithm
from fltui_core.costs.compression import ChosenCodec, CodedSizes, foreseen_sizes
from fltui_core.costs.cost import Client, Cost
from fltui_core.costs.memory import (
    cuda_context_bytes,
    kept_bytes_per_sample,
    library_bytes,
    thread_bytes,
    training_bytes,
)
from fltui_core.device.link.coding import Coding
from fltui_core.device.link.wire import Arrays, Layout, layout_of, size_of
from fltui_core.device.models.spec import ModelSpec
from fltui_core.inventory.profiles import Profile, ServerProfile
from fltui_core.inventory.work import KINDS, LOADING_KINDS, Amounts, TrainingWork, flops_in, seconds_for
from fltui_core.models import counting, outlines, trials

_RESIDUAL_COPIES = 4  # the old one, the new one, and what a codec such as topk works out from them


@dataclass(frozen=True, eq=False)
class ClientWork:
    """One client's work in one round. Its arrays need no values, since only their names, shapes and types count."""

    strategy: Algorithm
    size: Any
    config: dict[str, Any]  # as the trainer receives it
    arrays: Arrays  # what the client is sent
    state: Arrays  # what it has kept from earlier rounds
    reply_layout: Layout | None  # what it sends back, if that differs from what it is sent
    frozen: Arrays  # those of the arrays that the device already has, and that do not travel
    _work: dict[int, Amounts] = field(default_factory=dict)  # by number of samples

    def cost_on(self, client: Client, server: ServerProfile, with_memory: bool = False) -> Cost:
        """Returns what the assignment costs this client. Estimating memory takes a further trial, so it is optional."""
        profile = client.profile
        samples = client.samples
        train_s = client.time_factor * self.estimated_s(profile, samples)
        transfer_s = profile.transfer_s(self.bytes_down, self.bytes_up, server.bandwidth)
        features = self._feature_work(samples)
        loading = {kind: self.work(samples)[kind] for kind in LOADING_KINDS}
        return Cost(
            train_s=train_s,
            loading_s=client.time_factor * self._seconds(loading, profile, batches=0),
            steps=self.steps(samples),
            flops=flops_in(self.work(samples)),
            bytes_down=self.bytes_down,
            bytes_up=self.bytes_up,
            transfer_s=transfer_s,
            energy_j=profile.energy_j(train_s, transfer_s + server.receive_s),
            features_s=self._seconds(features, profile, batches=0) if features else 0.0,
            features_flops=flops_in(features),
            memory_bytes=self._memory_bound(client) if with_memory else None,
        )

    # Bytes.

    @cached_property
    def bytes_down(self) -> int:
        return self.coded_sizes.down

    @cached_property
    def bytes_up(self) -> int:
        """Returns the bytes of the reply. Under a codec they are a forecast, and a run is billed for the real ones."""
        return self.coded_sizes.up

    @cached_property
    def coded_sizes(self) -> CodedSizes:
        if self.coding:
            return foreseen_sizes(self.coding, self.travelling_down, self.travelling_up)
        return CodedSizes(size_of(self.travelling_down), size_of(self.travelling_up), state=0)

    @cached_property
    def coding(self) -> Coding | None:
        """Returns how the scenario's codec, if it has one, applies to these arrays."""
        if self.strategy.scenario.network.compression == "none":
            return None
        codec = ChosenCodec(self.strategy.scenario, self.strategy.code, self.config)
        return codec.coding(self.spec, layout_of(self.arrays), self.travelling_down, self._reply)

    @property
    def travelling_down(self) -> Layout:
        return [entry for entry in layout_of(self.arrays) if entry[0] not in self.frozen]

    @property
    def travelling_up(self) -> Layout:
        return [entry for entry in self._reply if entry[0] not in self.frozen]

    @property
    def _reply(self) -> Layout:
        return layout_of(self.arrays) if self.reply_layout is None else self.reply_layout

    # Work and time.

    @cached_property
    def spec(self) -> ModelSpec:
        return ModelSpec.loads(self.config["model"])

    @cached_property
    def step_configs(self) -> list[dict[str, Any]]:
        return self.strategy.step_configs(self.config)

    @cached_property
    def counted(self) -> list[TrainingWork]:
        """Returns the counted work of each of `step_configs`."""
        return [counting.training_work(config, self.arrays, self.state) for config in self.step_configs]

    @cached_property
    def exact_steps(self) -> int | None:
        """Returns the steps of each phase of training, or None if the epochs decide them."""
        is_exact = "steps" in self.config and trials.follows_steps(self.config, self.arrays, self.state)
        return self.config["steps"] if is_exact else None

    @cached_property
    def signature(self) -> str:
        """Returns text that is equal for two assignments that cost every client the same."""
        amounts = self.config["epochs"], self.exact_steps, self.config["batch_size"], self.bytes_down, self.bytes_up
        return repr([self.size, self.counted, amounts, outlines.byte_count(self.state)])

    def work(self, samples: int) -> Amounts:
        """Returns the work of a client's round, as the mean over the algorithm's kinds of step."""
        if samples not in self._work:
            batch_size = self.config["batch_size"]
            if self.exact_steps:
                rounds = [work.of_steps(samples, batch_size, self.exact_steps) for work in self.counted]
            else:
                rounds = [work.of_round(samples, batch_size, self.config["epochs"]) for work in self.counted]
            self._work[samples] = {kind: fmean(amounts[kind] for amounts in rounds) for kind in KINDS}
        return self._work[samples]

    def batches(self, samples: int) -> int:
        return self.exact_steps or int(self.config["epochs"] * math.ceil(samples / self.config["batch_size"]))

    def steps(self, samples: int) -> int:
        """Returns the optimiser's steps. A trainer with several phases takes more than one for each batch."""
        return round(self.work(samples)["steps"]) or self.batches(samples)

    def estimated_s(self, profile: Profile, samples: int) -> float:
        return self._seconds(self.work(samples), profile, self.batches(samples))

    def _seconds(self, work: Amounts, profile: Profile, batches: int) -> float:
        if profile.rates:
            return seconds_for(work, profile.rates)
        return profile.flat_train_s(flops_in(work), batches, outlines.parameter_count(self.spec))

    def _feature_work(self, samples: int) -> Amounts:
        """Returns the work that a client does once, to compute a fixed backbone's features."""
        at_a_time = self.config.get("features_batch_size", self.config["batch_size"])
        each = counting.feature_work(self.spec, at_a_time) if self.spec.keeps_features else {}
        return {kind: samples * amount for kind, amount in each.items()}

    # Memory.

    def estimated_memory(self, profile: Profile | None = None) -> int:
        """Estimates the bytes of training, with the arrays and libraries that the agent holds.

        Where the device's kernels are not known, it assumes those that need more.
        """
        train = self.strategy.scenario.train
        kernels: str | None = train.kernels
        if profile and kernels not in self._memory_by_kernels:
            kernels = profile.kernels
        on_one_thread = self._memory_by_kernels.get(kernels or "") or max(self._memory_by_kernels.values())
        return on_one_thread + thread_bytes(train.threads or (profile and profile.threads) or 1)

    @cached_property
    def _memory_by_kernels(self) -> dict[str, int]:
        unpacked = 2 * outlines.byte_count(self.arrays) if self.coding else 0
        unpacked += _RESIDUAL_COPIES * self.coded_sizes.state
        beside = self.bytes_down + unpacked + outlines.byte_count(self.frozen) + outlines.byte_count(self.state)
        libraries = library_bytes(self.strategy.scenario.model.libraries, self.spec.name, self.strategy.code)
        training = training_bytes(self.step_configs, self.arrays, self.state)
        return {kernels: round(needed + beside + libraries) for kernels, needed in training.items()}

    def _memory_bound(self, client: Client) -> int:
        """Returns the most memory that a client may need: that of training with a safety margin, and that of data."""
        sample_bytes = self.strategy.data.sample_bytes
        # The agent holds the data of all its clients, and the trainer copies that of one.
        data_bytes = (client.device_samples + client.samples) * sample_bytes + client.samples * self._kept_per_sample
        context = cuda_context_bytes(client.profile.processor, self.strategy.scenario.train.device)
        return round(client.memory_factor * self.estimated_memory(client.profile) + data_bytes + context)

    @cached_property
    def _kept_per_sample(self) -> int:
        return max(kept_bytes_per_sample(config, self.arrays, self.state) for config in self.step_configs)
