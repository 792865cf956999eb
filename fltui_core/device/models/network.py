"""An architecture at the width and depth that a spec asks for, with methods to load and read its values."""

from __future__ import annotations

import math
from typing import Any, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .axis import Axis
from .heads import Head, exit_neck
from .layers import BatchNorm, Context, Declared, Layer, memory_format
from .structure import Block, Structure, Tokens
from .tensors import BUFFER, LEARNT, PARAMETER, STATISTIC, Description, TensorInfo

STEM = -1
CLASSIFIER = ("head.classifier.weight", "head.classifier.bias")


def block_of(name: str) -> int | None:
    """Returns the index of the block that a tensor belongs to, STEM for the stem, or None for a head or an exit."""
    part, index = name.split(".")[:2]
    return int(index) if part == "blocks" else STEM if part == "stem" else None


def _flattens(block: Block) -> bool:
    return isinstance(next(block.module.children(), None), nn.Flatten)


class Network(nn.Module):
    """A model made of a stem, a sequence of blocks, and a head or several exits.

    Its tensors are named stem.*, blocks.N.*, exits.N.* and head.*, in the same way at every width and depth.
    """

    def __init__(self, context: Context, structure: Structure) -> None:
        super().__init__()
        spec = context.spec
        self.context = context
        self.all_blocks = structure.blocks
        kept = structure.blocks[: spec.blocks]
        self.stem = structure.stem
        self.blocks = nn.ModuleList(block.module for block in kept)

        def plain_neck(inputs: Axis) -> Block:
            return structure.neck(inputs) if structure.neck else Block(nn.Identity(), inputs)

        self.exits = nn.ModuleDict()
        for depth in spec.exits:
            inputs = kept[depth - 1].outputs
            later = structure.blocks[depth:]
            convolutional = later and spec.kind in ("image", "signal") and spec.name != "autoencoder"
            convolutional = convolutional and not any(map(_flattens, kept[:depth]))
            neck = exit_neck(context, inputs, later) if convolutional and not spec.plain_exits else plain_neck(inputs)
            self.exits[str(depth)] = Head(context, neck)
        if not spec.exits:
            self.head = Head(context, plain_neck((structure.blocks if spec.full_head else kept)[-1].outputs))

    def forward(self, x: Tensor) -> Tensor:
        """Returns the class scores. With several exits, it returns the mean of their scores."""
        if self.exits:
            return torch.stack(self.exit_logits(x)).mean(0)
        return self.head.classifier(self.features(x))

    def features(self, x: Tensor) -> Tensor:
        """Returns the features that the classifier takes as its input."""
        depth = len(self.blocks)
        hidden = self.through(x, 0, depth)
        return self.head.features(self.skip_to_head(hidden, depth) if self.context.spec.full_head else hidden)

    def through(self, x: Any, start: int, stop: int) -> Any:
        """Runs blocks `start` to `stop` - 1. The stem runs together with block 0."""
        for index, block in enumerate(self.blocks):
            if start <= index < stop:
                x = block(self.stem(x) if index == 0 else x)
        return x

    def exit_logits(self, x: Tensor) -> list[Tensor]:
        logits = []
        start = 0
        for depth in self.context.spec.exits:
            x = self.through(x, start, depth)
            start = depth
            logits.append(self.exits[str(depth)](x))
        return logits

    def skip_to_head(self, x: Tensor | Tokens, depth: int) -> Tensor | Tokens:
        """Replaces the blocks from `depth` on by steps with no parameters: subsampling, and adding zero channels."""
        if isinstance(x, Tokens) or depth == len(self.all_blocks):
            return x
        stride = math.prod(block.stride for block in self.all_blocks[depth:])
        x = x[(slice(None), slice(None), *[slice(None, None, stride)] * (x.dim() - 2))]
        missing = self.all_blocks[-1].outputs.size(self.context.width) - x.shape[1]
        return functional.pad(x, [0, 0] * (x.dim() - 2) + [missing // 2, missing - missing // 2])

    def _slots(self) -> Iterator[tuple[str, Layer, str]]:
        for path, layer in self.named_modules():
            if isinstance(layer, Layer):
                yield from ((f"{path}.{name}", layer, name) for name in layer.declared)

    def declared(self) -> dict[str, Declared]:
        return {path: layer.declared[name] for path, layer, name in self._slots()}

    def tensors(self) -> dict[str, Tensor]:
        """Returns the parameters and statistics by name. A repeated layer appears once, under its first block."""
        return {path: getattr(layer, name) for path, layer, name in self._slots()}

    def layers(self) -> dict[str, nn.Module]:
        """Returns every module, by the name that its tensors' names begin with."""
        return dict(self.named_modules())

    def description(self) -> Description:
        """Returns what each of the model's tensors is."""
        described = {}
        for name, tensor in self.tensors().items():
            role, kind = (LEARNT, PARAMETER) if isinstance(tensor, nn.Parameter) else (STATISTIC, BUFFER)
            described[name] = TensorInfo(role, kind, tuple(tensor.shape), tensor.dtype)
        return Description(described)

    def parameter_names(self) -> list[str]:
        return self.description().parameters()

    def initial_arrays(self, seed: int) -> dict[str, np.ndarray]:
        generator = torch.Generator().manual_seed(seed)
        tensors = self.tensors()
        arrays = {}
        for path, (_, centre, spread) in self.declared().items():
            values = torch.empty(tensors[path].shape).uniform_(centre - spread, centre + spread, generator=generator)
            arrays[path] = values.numpy()
        return arrays

    def load(self, arrays: Mapping[str, np.ndarray], processor: str) -> Network:
        """Copies the values that the network needs from `arrays`, and returns the network."""
        for path, layer, name in self._slots():
            tensor = torch.tensor(arrays[path], device=processor)
            if tensor.dim() == 4:
                tensor = tensor.contiguous(memory_format=memory_format(processor))
            setattr(layer, name, nn.Parameter(tensor) if isinstance(getattr(layer, name), nn.Parameter) else tensor)
        return self

    def arrays(self) -> dict[str, np.ndarray]:
        return {path: tensor.detach().cpu().contiguous().numpy() for path, tensor in self.tensors().items()}

    def exported(self) -> dict[str, np.ndarray]:
        """Returns every array that inference needs, including the statistics that static BatchNorm was given."""
        arrays = self.arrays()
        for path, layer in self.named_modules():
            for name, statistic in zip(("mean", "variance"), getattr(layer, "calibrated", None) or ()):
                arrays[f"{path}.{name}"] = statistic.cpu().numpy()
        return arrays

    def load_exported(self, arrays: Mapping[str, np.ndarray], processor: str) -> Network:
        """Takes back all or some of what `exported` gave, into a network that has its values already."""
        for path, layer in self.named_modules():
            if isinstance(layer, BatchNorm) and self.context.spec.static_norm and f"{path}.mean" in arrays:
                mean = torch.tensor(arrays[f"{path}.mean"], device=processor)
                layer.calibrated = mean, torch.tensor(arrays[f"{path}.variance"], device=processor)
        return self.load({**self.arrays(), **arrays}, processor)
