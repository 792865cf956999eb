"""Each algorithm's device half."""

from __future__ import annotations

from .job import Job, Update
from .plain import Trainer

__all__ = ["TRAINERS", "Job", "Update", "train"]

TRAINERS: dict[str, type[Trainer]] = {"plain": Trainer}


def train(job: Job) -> Update:
    """One client's local training. The result depends on the job alone."""
    trainer = TRAINERS[job.config["trainer"]](job)
    trainer.fit()
    return trainer.update()
