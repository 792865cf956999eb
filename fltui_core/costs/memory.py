"""Estimates training memory by tracking the tensors of two real training steps. Those tensors hold no values.

The estimate is for an agent that spares memory, as one does under a limit on memory.
"""

import ast
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from fltui_core.costs.kernel_memory import Convolution, kept_bytes
from fltui_core.device.board.processor import KERNELS
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models.network import Network
from fltui_core.device.models.pretrained import Pretrained
from fltui_core.device.models.spec import ModelSpec
from fltui_core.models import counting, outlines
from fltui_core.models.dispatch import OperatorObserver, tensors_in
from fltui_core.models.trials import blank_trainer, kept_on_disk, remembered

_START_BYTES = 2.8e6  # what the first step sets up, whatever the model. `python -m benchmarks.memory` checks this fit.
_THREAD_BYTES = 1e6  # for each thread after the first: its stack, and its buffers for matrix products
_CUDA_CONTEXT_BYTES = 2e9  # about what it takes on a Jetson Nano, with the kernels of torch and cuDNN
_TORCHVISION_BYTES = 95e6  # for importing it
_LIBRARY_BYTES = {"timm": 210e6, "transformers": 350e6, "peft": 385e6}  # measured likewise; peft includes the others
_passing_bytes = lru_cache(maxsize=4096)(Convolution.passing_bytes)  # A model repeats its convolutions.


class StepMemory(NamedTuple):
    """What a trial of some training steps showed."""

    peaks: dict[str, int]  # by kernels: the most that the tensors and a running convolution took together
    convolutions: set[Convolution]


class _LiveBytes(OperatorObserver):
    def __init__(self) -> None:
        super().__init__()
        self.now = 0
        self.peaks = dict.fromkeys(KERNELS, 0)
        self.convolutions: set[Convolution] = set()
        self._seen: set[int] = set()

    def observe(self, operator: Any, args: Sequence[Any], result: Any) -> None:
        for tensor in tensors_in(result):
            storage = tensor.untyped_storage()
            if id(storage) not in self._seen:
                self._seen.add(id(storage))
                self.now += storage.nbytes()
                weakref.finalize(storage, self._free, id(storage), storage.nbytes())
        convolution = Convolution.of(operator, args, result)
        if convolution:
            self.convolutions.add(convolution)
        for kernels, peak in self.peaks.items():
            needed = self.now + _passing_bytes(convolution, kernels) if convolution else self.now
            if needed > peak:
                self.peaks[kernels] = needed

    def _free(self, identity: int, size: int) -> None:
        self._seen.discard(identity)
        self.now -= size


def training_bytes(configs: Sequence[dict[str, Any]], arrays: Arrays, state: Arrays) -> dict[str, float]:
    """Estimates the memory of training with the most demanding of `configs`, under each choice of kernels."""
    steps = [step_memory(config, arrays, state) for config in configs]
    convolutions = set().union(*(step.convolutions for step in steps))
    return {
        kernels: _START_BYTES + max(step.peaks[kernels] for step in steps) + kept_bytes(convolutions, kernels)
        for kernels in KERNELS
    }


def thread_bytes(threads: int) -> int:
    """Returns what training on this many threads takes beyond training on one."""
    return round(_THREAD_BYTES * (threads - 1))


def cuda_context_bytes(processor: str | None, train_device: str) -> float:
    """Returns the main memory that CUDA takes before any tensor exists, on a device with this processor."""
    has_gpu = processor is not None and processor.startswith("cuda")
    return _CUDA_CONTEXT_BYTES if has_gpu and train_device != "cpu" else 0.0


def library_bytes(pretrained_libraries: Sequence[str], model_name: str, code: Mapping[str, str]) -> float:
    """Returns the memory of the libraries that a device imports for a model, and for the user's files in `code`."""
    if pretrained_libraries:
        return _LIBRARY_BYTES[pretrained_libraries[-1]]
    if model_name.startswith("torchvision:") or "torchvision" in _imported_packages(code):
        return _TORCHVISION_BYTES
    return 0.0


def _imported_packages(code: Mapping[str, str]) -> set[str]:
    """Returns the packages that the files' import statements declare.

    What this process has loaded says nothing about a device, since the server imports more for itself.
    """
    modules = []
    for text in code.values():
        with suppress(SyntaxError, ValueError):  # A file that cannot be parsed imports nothing.
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Import):
                    modules += [alias.name for alias in node.names]
                elif isinstance(node, ast.ImportFrom) and node.module:
                    modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


def step_memory(config: dict[str, Any], arrays: Arrays, state: Arrays) -> StepMemory:
    """Returns the peak size of the weights, activations, gradients and optimiser state together.

    It takes two steps, because the optimiser's state exists only from the second step on.
    """

    def trial() -> StepMemory:
        with _LiveBytes() as live:
            trainer = blank_trainer(config | {"epochs": 1}, arrays, state, 2 * config["batch_size"])
            live.now -= _left_out_bytes(trainer.model)
            live.peaks = dict.fromkeys(KERNELS, live.now)  # What building needed in passing does not count.
            trainer.fit()
            if isinstance(trainer.model, Pretrained) and trainer.spec.keeps_features:
                trainer.model.extract(outlines.blank_inputs(trainer.spec, config["batch_size"]))
        return StepMemory(live.peaks, live.convolutions)

    given = config, arrays, state
    return remembered(("peak", config["batch_size"]), *given, lambda: kept_on_disk("peak", *given, StepMemory, trial))


def _left_out_bytes(model: Network) -> int:
    """Returns the size of the blocks that a shallower model leaves out. They are declared, and never get values."""
    declared = {parameter for block in model.all_blocks for parameter in block.module.parameters()}
    return sum(parameter.nbytes for parameter in declared.difference(model.parameters()))  # Blocks may share some.


def kept_bytes_per_sample(config: dict[str, Any], arrays: Arrays, state: Arrays) -> int:
    """Returns the memory that a trainer needs for each of its client's samples, as for cached outputs of frozen blocks.

    It is twice what stays between steps, because such a cache is built in parts and then joined.
    """

    def kept_after_each_step(samples: int) -> list[int]:
        kept: list[int] = []
        trainer = blank_trainer(config | {"epochs": 1, "batch_size": samples}, arrays, state, samples)
        with _LiveBytes() as live:
            trainer.job.progress = lambda _share: kept.append(live.now)
            trainer.fit()
        return kept

    def trial() -> int:
        if ModelSpec.loads(config["model"]).keeps_features:
            return 2 * blank_trainer(config, arrays, state, 1).inputs.samples.nbytes
        pairs = zip(kept_after_each_step(4), kept_after_each_step(2), strict=False)
        return max([0, *(with_four - with_two for with_four, with_two in pairs)])

    if ModelSpec.loads(config["model"]).keeps_features or counting.trains_in_phases(config):
        given = config, arrays, state
        return remembered("kept", *given, lambda: kept_on_disk("kept", *given, int, trial))
    return 0
