"""Loads torch, and chooses whether a device trains on its CPU or a GPU."""

from __future__ import annotations

from typing import Any


class NoGpu(Exception):
    """The device has to train on a GPU, but torch finds none."""


def take_processor(setup: dict[str, Any], board: dict[str, Any]) -> str:
    """Sets torch up and returns the processor to train on. It also adds the library versions and the GPU to `board`."""
    import numpy
    import torch  # Takes a minute on a Pi 3, so it is imported only once heartbeats are being sent.

    processor = "cpu"
    if setup["threads"]:
        torch.set_num_threads(setup["threads"])
    if setup["device"] != "cpu" and torch.cuda.is_available():
        processor = f"cuda:{setup['worker'] % torch.cuda.device_count()}"
        torch.cuda.set_device(processor)
        torch.backends.cudnn.deterministic = True
        board["gpu"] = torch.cuda.get_device_name(processor)
    elif setup["device"] == "cuda" or (setup["device"] == "auto" and board.get("jetson")):
        raise NoGpu(f"torch {torch.__version__} finds no CUDA GPU")
    board.update(torch=str(torch.__version__), numpy=numpy.__version__, threads=torch.get_num_threads())
    return processor
