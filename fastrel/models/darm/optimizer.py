"""Muon (Jordan et al. 2024) for matrices, and Adam for all other weights.

Here Muon learns in a hundred steps what Adam learns in several hundred. torch's optimisers are not used
because they import its compiler, which takes longer than a fit.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

_MOMENTUM, _SQUARES_MOMENTUM, _WEIGHT_DECAY = 0.9, 0.99, 0.01
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315


class Optimizer:
    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.weights = list(weights)
        self.means, self.squares = ([torch.zeros_like(weight) for weight in self.weights] for _ in range(2))
        self.n_done = 0

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        self.n_done += 1
        for weight, gradient, mean, square in zip(
            self.weights, gradients, self.means, self.squares, strict=True
        ):
            mean.lerp_(gradient, 1 - _MOMENTUM)
            if weight.dim() == 2 and min(weight.shape) >= 4:
                # At this scale its entries move about as far as Adam's.
                change = _orthogonalised(gradient.lerp(mean, _MOMENTUM)) * (
                    0.2 * math.sqrt(max(weight.shape))
                )
                weight.mul_(1 - rate * _WEIGHT_DECAY).sub_(change, alpha=rate)
            else:
                square.lerp_(gradient.square(), 1 - _SQUARES_MOMENTUM)
                spread = (square / (1 - _SQUARES_MOMENTUM**self.n_done)).sqrt() + 1e-8
                weight.addcdiv_(mean, spread, value=-rate / (1 - _MOMENTUM**self.n_done))

    def snapshot(self) -> list[np.ndarray]:
        """The weights, and all that the next steps depend on."""
        return [np.array(self.n_done), *(tensor.detach().cpu().numpy() for tensor in self._tensors())]

    @torch.no_grad()
    def restore(self, snapshot: list[np.ndarray]) -> None:
        self.n_done = int(snapshot[0].item())
        for tensor, array in zip(self._tensors(), snapshot[1:], strict=True):
            tensor.copy_(torch.from_numpy(array))

    def _tensors(self) -> list[Tensor]:
        return [*self.weights, *self.means, *self.squares]


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors with singular values near one, by five Newton–Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
