"""The model, and made-up data: is the bright bar in a noisy image level or upright?"""

import torch
from torch import Tensor, nn


def make_model() -> nn.Module:
    return nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 2))


def load_partition(partition: int, partitions: int, testing: bool) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(int(testing))
    images, labels = torch.rand(640, 1, 8, 8, generator=generator), torch.randint(2, (640,), generator=generator)
    for image, label, place in zip(images, labels, torch.randint(1, 7, (640,), generator=generator), strict=True):
        (image[0].T if label else image[0])[place] = 2
    return images[partition::partitions] - 0.5, labels[partition::partitions]
