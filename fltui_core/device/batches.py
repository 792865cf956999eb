"""Turns samples held in memory into a model's input, a whole batch at a time."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .models.network import memory_format

_CROP_PADDING = 4


class Inputs:
    """Keeps samples in their compact type, and augments and normalises each batch as it is taken."""

    def __init__(
        self, x: np.ndarray | Tensor, mean: Sequence[float], std: Sequence[float], processor: str, augment: bool = False
    ) -> None:
        self.samples = x if isinstance(x, Tensor) else torch.tensor(x, device=processor)
        self.augment = augment
        self.layout = memory_format(processor)
        per_channel = (-1,) + (1,) * (x.ndim - 2)
        self.mean = torch.tensor(list(mean), dtype=torch.float32, device=processor).view(per_channel)
        self.std = torch.tensor(list(std), dtype=torch.float32, device=processor).view(per_channel)

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: Tensor | slice, generator: torch.Generator | None = None) -> Tensor:
        x = self.samples[rows]
        if not len(self.mean):  # Words.
            return x.long()
        if self.augment:
            x = crop_and_flip(x, generator)
        layout = self.layout if x.dim() == 4 else torch.contiguous_format
        return x.to(torch.float32, memory_format=layout, copy=True).sub_(self.mean).div_(self.std)


def crop_and_flip(images: Tensor, generator: torch.Generator | None) -> Tensor:
    """Pad with black, then give each image its own random crop and, half the time, a mirror flip."""
    count, _, height, width = images.shape
    padding = min(_CROP_PADDING, height // 7)  # More would crop most of a tiny image away.
    top, left = torch.randint(2 * padding + 1, (2, count, 1), generator=generator)
    flipped = torch.rand(count, 1, generator=generator) < 0.5
    across = torch.arange(width)
    rows, columns = top + torch.arange(height), left + torch.where(flipped, across.flip(0), across)
    padded = functional.pad(images, [padding] * 4).permute(0, 2, 3, 1)
    return padded[torch.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)
