"""FeDepth (Zhang et al., 2023): every client gets the whole model, and trains it in groups that fit its memory."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import torch

from fltui_core.algorithms.averaging import MaskedMean
from fltui_core.algorithms.base import Algorithm, Reply
from fltui_core.common.errors import InputError
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models import build
from fltui_core.device.models.layers import Layer
from fltui_core.device.models.network import STEM, block_of
from fltui_core.device.models.spec import ModelSpec
from fltui_core.models.dispatch import OperatorObserver
from fltui_core.models.kept_counts import kept
from fltui_core.models.outlines import blank_inputs


@cache
def block_memory(spec: ModelSpec, batch_size: int) -> tuple[int, ...]:
    """Returns, for each block, how many values training it adds to memory.

    These are its layers' outputs for one batch, its gradients and its momentum.
    """
    return kept(["block memory", batch_size], spec, tuple[int, ...], lambda: _count_block_memory(spec, batch_size))


def _count_block_memory(spec: ModelSpec, batch_size: int) -> tuple[int, ...]:
    model = build(spec).eval()
    x = blank_inputs(spec, batch_size)
    memory = [0]

    def count(layer: torch.nn.Module, inputs: object, output: torch.Tensor) -> None:
        memory[-1] += output.numel() + 2 * sum(parameter.numel() for parameter in layer.parameters())

    for layer in model.modules():
        if isinstance(layer, Layer):
            layer.register_forward_hook(count)
    with OperatorObserver():
        for block in range(len(model.blocks)):
            memory.append(0)
            x = model.through(x, block, block + 1)
    return tuple(memory[1:])


def partition(memory: Sequence[int], budget: float) -> list[range]:
    """Splits the blocks into consecutive groups, filling each group greedily up to the memory budget.

    A block that exceeds the budget by itself is in no group.
    """
    groups: list[range] = []
    for block, needed in enumerate(memory):
        if groups and groups[-1].stop == block and sum(memory[groups[-1].start : block + 1]) <= budget:
            groups[-1] = range(groups[-1].start, block + 1)
        elif needed <= budget:
            groups.append(range(block, block + 1))
    return groups


class FeDepth(Algorithm[float]):
    """FeDepth's server half. Here a level is a share of the memory needed to train all blocks at once."""

    trainer = "fedepth"

    def check(self) -> None:
        if self.settings.cache and self.scenario.data.augment:
            raise InputError(
                "algorithm.cache cannot be used with data.augment: frozen blocks' outputs would change every epoch.",
                "Turn one of them off.",
            )
        largest = max(self.sizes_held())
        if untrained := set(range(self._depth(largest))).difference(*self.groups[largest]):
            block = max(untrained, key=self._memory.__getitem__)
            share = self._memory[block] / sum(self._memory)
            raise InputError(
                f"No client could train block {block + 1} of {self.scenario.model.name}: it takes {share:.1%} of the "
                f"model's training memory, and the largest level that a client has is {largest:g}.",
                "Put a larger level first in algorithm.levels, or choose a model with more blocks.",
            )

    @cached_property
    def _memory(self) -> tuple[int, ...]:
        return block_memory(self.model(), self.scenario.train.batch_size)

    def _depth(self, size: float) -> int:
        return self.blocks_at(size if self.settings.truncate else 1.0)

    @cached_property
    def groups(self) -> dict[float, list[range]]:
        """Returns the groups of blocks that each level trains. A level too small for any block trains the cheapest."""
        memory = {size: self._memory[: self._depth(size)] for size in self.sizes}
        return {size: partition(needed, max(size * sum(self._memory), min(needed))) for size, needed in memory.items()}

    def spec(self, size: float) -> ModelSpec:
        edges = {edge for groups in self.groups.values() for group in groups for edge in (group.start, group.stop)}
        segments = tuple(sorted(edges))
        return self.model(
            blocks=self._depth(size), full_head=True, segments=segments, static_norm=not self.settings.cache
        )

    def label(self, size: float) -> str:
        groups = len(self.groups[size])
        blocks = sum(map(len, self.groups[size]))
        frozen = f", {self._depth(size) - blocks} frozen" if blocks < self._depth(size) else ""
        return f"{super().label(size)} in {groups} group{'s' if groups > 1 else ''}{frozen}"

    def trainer_settings(self, size: float, server_round: int) -> dict[str, Any]:
        starts = [group.start for group in self.groups[size]]
        stops = [group.stop for group in self.groups[size]]
        return {"starts": starts, "stops": stops, "cache": self.settings.cache}

    def merge(self, server_round: int, arrays: Arrays, replies: Iterator[Reply]) -> Arrays:
        mean = MaskedMean(arrays)
        for reply in replies:
            trained: set[int | None] = {None}.union(*self.groups[reply.size])
            if 0 in trained:
                trained.add(STEM)
            trained_arrays = {name: values for name, values in reply.arrays.items() if block_of(name) in trained}
            mean.add(trained_arrays, reply.samples)
        return mean.result()
