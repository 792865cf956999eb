"""Each algorithm's device half."""

from __future__ import annotations

from contextlib import suppress

from ..pacer import EnoughWork
from .depthfl import DepthFlTrainer
from .fedepth import FeDepthTrainer
from .fedproto import FedProtoTrainer
from .fedprox import FedProxTrainer
from .fjord import FjordTrainer
from .heterofl import HeteroFlTrainer
from .job import Job, Update
from .plain import Trainer

__all__ = ["TRAINERS", "Job", "Trainer", "Update", "train"]

TRAINERS: dict[str, type[Trainer]] = {
    "plain": Trainer,
    "fedprox": FedProxTrainer,
    "heterofl": HeteroFlTrainer,
    "fjord": FjordTrainer,
    "depthfl": DepthFlTrainer,
    "fedepth": FeDepthTrainer,
    "fedproto": FedProtoTrainer,
}


def train(job: Job) -> Update:
    """One client's local training. The result depends on the job alone."""
    trainer = TRAINERS[job.config["trainer"]](job)
    with suppress(EnoughWork):
        trainer.fit()
    return trainer.update()
