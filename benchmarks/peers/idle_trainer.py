"""A trainer that does nothing, for the algorithm in idle.py."""

from fltui_trainer import Trainer


class Idle(Trainer):
    def fit(self) -> None:
        pass
