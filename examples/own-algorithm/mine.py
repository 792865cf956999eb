"""A width method with a damped server step. Its clients smooth their labels."""

from collections.abc import Iterator
from typing import Any, ClassVar

from fltui_core import WidthAlgorithm


class Damped(WidthAlgorithm):
    trainer = "smoothing.py:Smoothing"
    defaults: ClassVar = {"step": 0.9, "smoothing": 0.1}

    def spec(self, size: float) -> Any:
        return self.model(width=self.width(size))

    def trainer_settings(self, size: float, server_round: int) -> dict[str, Any]:
        return {"smoothing": self.settings.smoothing}

    def merge(self, server_round: int, arrays: dict, replies: Iterator) -> dict:
        mean = super().merge(server_round, arrays, replies)
        return {name: old + self.settings.step * (mean[name] - old) for name, old in arrays.items()}
