"""Estimates training memory by tracking the tensors of two real training steps. Those tensors hold no values."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fltui_core.algorithms import costs
from fltui_core.device.wire import Arrays

_estimated: dict[str, int] = {}


class _LiveBytes(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.now = self.peak = 0
        self._seen: set[int] = set()

    def __torch_dispatch__(
        self, operation: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = operation(*args, **(kwargs or {}))
        for storage in (leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)):
            if id(storage) not in self._seen:
                self._seen.add(id(storage))
                self.now += storage.nbytes()
                weakref.finalize(storage, self._free, id(storage), storage.nbytes())
        self.peak = max(self.peak, self.now)
        return result

    def _free(self, identity: int, size: int) -> None:
        self._seen.discard(identity)
        self.now -= size


def peak_tensor_bytes(config: dict[str, Any], arrays: Arrays, state: Arrays) -> int:
    """Returns the peak size of the weights, activations, gradients and optimiser state together.

    It takes two steps, because the optimiser's state exists only from the second step on.
    """
    if (key := costs.step_identity(config)) not in _estimated:
        with torch.random.fork_rng(devices=[]), _LiveBytes() as live:
            trainer = costs.blank_trainer(config, arrays, state, 2 * config["batch_size"])
            live.peak = live.now  # Building a model declares tensors that never get values.
            trainer.fit()
        _estimated[key] = live.peak
    return _estimated[key]
