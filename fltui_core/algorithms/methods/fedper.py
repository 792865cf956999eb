"""FedPer (Arivazhagan et al., 2019): each client keeps the model's last layer to itself."""

from fltui_core.algorithms.private_layers import PrivateLayers
from fltui_core.common.errors import InputError
from fltui_core.models.output_layer import output_layer
from fltui_core.scenario.models import DLINEAR


class FedPer(PrivateLayers):
    def check(self) -> None:
        super().check()
        if self.model().name == DLINEAR:
            raise InputError(
                f"fedper keeps the last layer private, and {DLINEAR} has no other, so nothing would be shared.",
                'Choose ditto or local, or set model.name = "mlp".',
            )

    def private_parts(self) -> list[str]:
        return output_layer(self.spec(1.0), self.data)
