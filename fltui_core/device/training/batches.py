"""Turns samples held in memory into a model's input, a whole batch at a time."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..models.layers import memory_format
from ..windows import Stored, WindowView

_CROP_PADDING = 4


class WindowTensor:
    """Stands for the tensor of a view's windows. Indexing it copies out only the windows that are asked for."""

    def __init__(self, view: WindowView, processor: str) -> None:
        view = view.compact()
        self.shape = view.shape
        self._starts = torch.tensor(view.starts, dtype=torch.int64, device=processor)
        self._windows = torch.tensor(view.series, device=processor).unfold(1, view.length, 1).transpose(0, 1)
        self.device = self._starts.device

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, samples: Tensor | slice) -> Tensor:
        return self._windows[self._starts[samples]].reshape(-1, *self.shape[1:])


class Inputs:
    """Keeps samples in their compact type, and augments and normalises each batch as it is taken."""

    def __init__(
        self, x: Stored | Tensor, mean: Sequence[float], std: Sequence[float], processor: str, augment: bool = False
    ) -> None:
        self.samples: Any = x
        if isinstance(x, WindowView):
            self.samples = WindowTensor(x, processor)
        elif not isinstance(x, Tensor):
            self.samples = torch.tensor(x, device=processor)
        self.augment = augment
        self.layout = memory_format(processor) if x.ndim == 4 else torch.contiguous_format
        self.normalisers = [self._as_sample(values) for values in (mean, std) if len(values)]

    def _as_sample(self, by_channel: Sequence[float]) -> Tensor:
        """Expands one value per channel to the shape and memory layout of a sample.

        Arithmetic is vectorised only between tensors that have the same layout.
        """
        shape = self.samples.shape[1:]
        values = torch.tensor(list(by_channel), dtype=torch.float32, device=self.samples.device)
        return values.view(-1, *[1] * (len(shape) - 1)).expand(1, *shape).contiguous(memory_format=self.layout)

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: Tensor | slice, generator: torch.Generator | None = None) -> Tensor:
        x = self.samples[rows]
        if not self.normalisers:  # Word numbers are not normalised.
            return x.long()
        if self.augment:
            x = crop_and_flip(x, generator)
        mean, std = self.normalisers
        return x.to(torch.float32, memory_format=self.layout, copy=True).sub_(mean).div_(std)


def crop_and_flip(images: Tensor, generator: torch.Generator | None) -> Tensor:
    """Pads the images with black, then gives each a random crop and, half the time, a mirror flip."""
    count, _, height, width = images.shape
    padding = min(_CROP_PADDING, height // 7)  # More would crop most of a tiny image away.
    # These are drawn on the CPU, so that a GPU gets the same ones. A blocking copy would wait for the GPU's queue.
    top, left = torch.randint(2 * padding + 1, (2, count), generator=generator).to(images.device, non_blocking=True)
    flipped = (torch.rand(count, 1, 1, 1, generator=generator) < 0.5).to(images.device, non_blocking=True)
    windows = functional.pad(images, [padding] * 4).unfold(2, height, 1).unfold(3, width, 1)
    crops = windows[torch.arange(count, device=images.device), :, top, left]
    return torch.where(flipped, crops.flip(3), crops)
