"""The trainer of idle.py's algorithm."""

from fltui_trainer import Trainer


class Idle(Trainer):
    def fit(self) -> None:
        pass
