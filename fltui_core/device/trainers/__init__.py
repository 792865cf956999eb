"""Each algorithm's device half."""

from __future__ import annotations

import sys
from contextlib import suppress

from .. import user_code
from ..pacer import EnoughWork
from ..wire import check_sendable
from .depthfl import DepthFlTrainer
from .fedepth import FeDepthTrainer
from .fedproto import FedProtoTrainer
from .fedprox import FedProxTrainer
from .fjord import FjordTrainer
from .heterofl import HeteroFlTrainer
from .job import Job, Update
from .plain import Trainer
from .qfedavg import QFedAvgTrainer
from .scorer import Scorer

__all__ = ["TRAINERS", "Job", "Trainer", "Update", "train", "trainer_for"]

TRAINERS: dict[str, type[Trainer]] = {
    "plain": Trainer,
    "fedprox": FedProxTrainer,
    "heterofl": HeteroFlTrainer,
    "fjord": FjordTrainer,
    "depthfl": DepthFlTrainer,
    "fedepth": FeDepthTrainer,
    "fedproto": FedProtoTrainer,
    "qfedavg": QFedAvgTrainer,
    "scorer": Scorer,
}


def trainer_for(job: Job) -> Trainer:
    name = job.config["trainer"]
    return (user_code.load(name, job.config["code"]) if ":" in name else TRAINERS[name])(job)


def train(job: Job) -> Update:
    """One client's local training. The result depends on the job alone."""
    trainer = trainer_for(job)
    with suppress(EnoughWork):
        trainer.fit()
    update = trainer.update()
    check_sendable(update.arrays)
    check_sendable(update.state)
    return update


# This package has another name on a board, so users' trainers import it as `fltui_trainer`.
sys.modules["fltui_trainer"] = sys.modules[__name__]
