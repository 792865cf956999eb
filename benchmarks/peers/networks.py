"""The workload for the peers in simulation: fltui's models in plain PyTorch, and the same client data."""

from typing import Any

from torch import nn

EPOCHS, BATCH, LR, TEST_BATCH = 2, 16, 0.01, 256
CLIENTS = {"cifar10": 8, "uci-har": 100}


def federated(dataset: str) -> Any:
    from fltui_core.data.federated import load_federated  # Imported here to keep the bare script small.
    from fltui_core.scenario.data import DataSettings

    settings = DataSettings(dataset=dataset, partitions=64 if dataset == "cifar10" else None)
    return load_federated(settings, CLIENTS[dataset], 0)


def cnn3(pool_first: bool = False) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in (3, 32), (32, 64):
        after = [nn.ReLU(inplace=True), nn.MaxPool2d(2)]
        layers += [nn.Conv2d(inputs, outputs, 5), *(reversed(after) if pool_first else after)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(1600, 512), nn.ReLU(inplace=True), nn.Linear(512, 10))


def har_cnn() -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in (9, 32), (32, 64), (64, 128), (128, 128):
        layers += [nn.Conv1d(inputs, outputs, 5, padding=2, bias=False), nn.BatchNorm1d(outputs)]
        layers += [nn.ReLU(inplace=True), nn.MaxPool1d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(128, 6))
