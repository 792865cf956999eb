"""FjORD (Horváth et al., 2021): nested widths trained by ordered dropout, each with its own BatchNorm statistics."""

from statistics import fmean
from typing import Any

from fltui_core.device.models.spec import ModelSpec
from fltui_core.strategies.width import WidthAlgorithm


class Fjord(WidthAlgorithm):
    trainer = "fjord"

    def spec(self, size: float) -> ModelSpec:
        return self.model(width=self.width(size), norm_widths=tuple(self.widths_up_to(size)))

    def trainer_settings(self, size: float, server_round: int) -> dict[str, Any]:
        return {"widths": self.widths_up_to(size), "distillation": self.settings.distillation}

    def training_flops(self, size: float, **changes: Any) -> float:
        """The mean over the widths that a batch may draw."""
        at_width = super().training_flops
        return fmean(at_width(size, widths=[width]) for width in self.widths_up_to(size))
