"""A model of 8.6 MB and an algorithm that trains nothing, so that a round is all overhead."""

import torch
from torch import nn

from fltui_core import FedAvg

VALUES = 2_150_000


def heavy(shape: tuple[int, ...], classes: int) -> nn.Module:
    model = nn.Sequential(nn.Flatten(), nn.Linear(torch.Size(shape).numel(), classes))
    model.register_parameter("ballast", nn.Parameter(torch.ones(VALUES)))
    return model


class Echo(FedAvg):
    trainer = "idle_trainer.py:Idle"
