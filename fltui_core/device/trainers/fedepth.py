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
        """Earlier blocks are frozen, later ones are skipped, and the head trains throughout."""
        model = self.model.eval()
        active = nn.ModuleList([*([] if start else [model.stem]), *list(model.blocks)[start:stop], model.head]).train()
        prefix = self.cached_prefix(start) if self.config["cache"] and start else self.frozen_prefix(start)

        def backward(rows: Tensor) -> Tensor:
            logits = model.head(model.skip_to_head(model.through(prefix(rows), start, stop), stop))
            loss = self.cross_entropy(logits, self.labels[rows].flatten())
            loss.backward()
            return loss

        self.run_epochs(active.parameters(), backward)

    def frozen_prefix(self, start: int) -> Callable[[Tensor], Any]:
        @torch.no_grad()
        def outputs(rows: Tensor) -> Any:
            return self.model.through(self.inputs.take(rows, self.generator), 0, start)

        return outputs

    def cached_prefix(self, start: int) -> Callable[[Tensor], Any]:
        compute = self.frozen_prefix(start)
        parts = [compute(rows) for rows in torch.arange(len(self.inputs)).split(self.config["batch_size"])]
        if not isinstance(parts[0], Tokens):
            return torch.cat(parts).__getitem__
        values, present = map(torch.cat, zip(*parts))
        return lambda rows: Tokens(values[rows], present[rows])
