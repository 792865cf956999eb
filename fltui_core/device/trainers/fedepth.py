"""FeDepth on a device: trains the model one group of blocks at a time, so that only one group's gradients exist."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor, nn

from ..models.structure import Tokens
from .plain import Trainer


class FeDepthTrainer(Trainer):
    def fit(self) -> None:
        groups = list(zip(self.config["starts"], self.config["stops"]))
        self.total_steps *= len(groups)
        for start, stop in groups:
            self.fit_group(start, stop)

    def fit_group(self, start: int, stop: int) -> None:
        """Trains blocks `start` to `stop` - 1 and the head. Earlier blocks are frozen, and later ones are skipped."""
        model = self.model.eval()
        active = nn.ModuleList([*([] if start else [model.stem]), *list(model.blocks)[start:stop], model.head]).train()
        cached = self.cached_prefix(start) if self.config["cache"] and start else None

        def backward(rows: Tensor) -> Tensor:
            x, y = self.batch(rows)
            hidden = cached(rows) if cached else self.frozen_prefix(x, start)
            loss = self.task.loss(model.head(model.skip_to_head(model.through(hidden, start, stop), stop)), y)
            loss.backward()
            return loss

        self.run_epochs(active.parameters(), backward)

    @torch.no_grad()
    def frozen_prefix(self, x: Tensor, start: int) -> Any:
        return self.model.through(x, 0, start)

    def cached_prefix(self, start: int) -> Callable[[Tensor], Any]:
        batches = torch.arange(len(self.inputs)).split(self.config["batch_size"])
        parts = [self.frozen_prefix(self.inputs.take(rows), start) for rows in batches]
        if not isinstance(parts[0], Tokens):
            return torch.cat(parts).__getitem__
        values, present = map(torch.cat, zip(*parts))
        return lambda rows: Tokens(values[rows], present[rows])
