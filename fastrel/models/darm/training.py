"""Gradient steps on graphs with groups, for pretraining, for users' examples and for a fit's own graph."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fastrel._ranks import ALONE, Ranks
from fastrel.models.darm.optimizer import Optimizer


class Trainer:
    """Trains one part of the network.

    Where the codes or groups tip one way or the other, a graph's gradient is a thousand times the usual one.
    So each is clipped to the running median of their norms.
    """

    def __init__(self, part: nn.Module, ranks: Ranks = ALONE) -> None:
        self.optimizer, self.ranks = Optimizer(part.parameters()), ranks
        self.usual_norm = math.nan

    @property
    def n_done(self) -> int:
        return self.optimizer.n_done

    def step(self, losses: Iterable[tuple[Tensor, int]], rate: float) -> None:
        """`losses` gives each batch's loss and its number of graphs. The ranks' gradients are summed."""
        weights = self.optimizer.weights
        total = weights[0].new_zeros(sum(weight.numel() for weight in weights))
        for loss, count in losses:
            parts = torch.autograd.grad(loss, weights, materialize_grads=True)
            gradient = torch.cat([part.flatten() for part in parts])
            if math.isfinite(norm := float(gradient.norm()) / math.sqrt(count)) and norm > 0:
                usual = norm if math.isnan(self.usual_norm) else self.usual_norm
                total += gradient / max(norm, usual)
                self.usual_norm = usual * (1.02 if norm > usual else 0.98)
        if self.ranks.size > 1:
            total = torch.from_numpy(self.ranks.sum(total.cpu().numpy())).to(total.device)
        parts = total.split([weight.numel() for weight in weights])
        self.optimizer.step([part.view_as(weight) for part, weight in zip(parts, weights, strict=True)], rate)

    def snapshot(self) -> list[Any]:
        return [np.array(self.usual_norm), *self.optimizer.snapshot()]

    def restore(self, snapshot: list[Any]) -> None:
        self.usual_norm = float(snapshot[0].item())
        self.optimizer.restore(snapshot[1:])


def learning_rate(step: int, n_steps: int, peak: float) -> float:
    """It warms up, stays at `peak`, and falls to zero over the last two thirds."""
    return peak * min((step + 1) / min(20, n_steps / 4 + 1), 1, 1.5 * (1 - step / n_steps))
