"""DLinear (Zeng et al., 2023), the linear baseline of forecasting."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from .axis import Axis
from .layers import Context, Layer
from .network import Network
from .structure import Block

_AVERAGED_ROWS = 25  # as in the paper


class _Forecaster(Layer):
    """Splits each target's window into a moving average and the remainder, and maps both linearly to its next rows.

    The paper's two layers are the two halves of `weight`. All the targets share them.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        task = context.spec.task_spec
        window = context.spec.shape[1]
        self.targets = len(task.mean)
        self.declare("weight", (task.horizon, 2 * window), centre=1 / window)  # It starts at the window's mean.
        self.declare("bias", (task.horizon,))

    def forward(self, x: Tensor) -> Tensor:
        past = x[:, : self.targets]
        edge = _AVERAGED_ROWS // 2
        padded = torch.cat([past[:, :, :1].expand(-1, -1, edge), past, past[:, :, -1:].expand(-1, -1, edge)], 2)
        trend = functional.avg_pool1d(padded, _AVERAGED_ROWS, stride=1)
        parts = torch.cat([trend, past - trend], 2)
        return functional.linear(parts, self.running("weight"), self.running("bias")).flatten(1)


class DLinear(Network):
    """It is a single layer, with no hidden units and no head, and so it comes in one size."""

    def __init__(self, context: Context) -> None:
        nn.Module.__init__(self)
        self.context = context
        forecaster = _Forecaster(context)
        self.stem = nn.Identity()
        self.all_blocks = [Block(forecaster, Axis(context.spec.classes))]
        self.blocks = nn.ModuleList([forecaster])

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks[0](x)
