"""Small layers that start from a given generator, so that building a network leaves torch's own alone."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from fastrel.nn import GatedLayer


class Dense(nn.Module):
    """An affine map whose outputs start with `gain` times its inputs' spread."""

    def __init__(self, n_in: int, n_out: int, generator: torch.Generator, gain: float = 1.0) -> None:
        super().__init__()
        weight = torch.randn(n_out, n_in, generator=generator, dtype=torch.float32, device="cpu")
        self.weight = nn.Parameter(weight * (gain / math.sqrt(n_in)))
        self.bias = nn.Parameter(weight.new_zeros(n_out))

    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


def perceptron(sizes: list[int], generator: torch.Generator, last_gain: float = 0.1) -> nn.Sequential:
    """Layers of these widths with SiLU between them. The last starts small, so that it disturbs little."""
    layers: list[nn.Module] = []
    for n_in, n_out in pairwise(sizes[:-1]):
        layers += [Dense(n_in, n_out, generator, 1.3), nn.SiLU()]
    return nn.Sequential(*layers, Dense(sizes[-2], sizes[-1], generator, last_gain))


def gated_layer(dim: int, generator: torch.Generator) -> GatedLayer:
    """Its batch norms keep their first statistics: a graph's own would hide how clear its groups are."""
    with torch.device("meta"):  # building it for real would draw from torch's global generator
        layer = GatedLayer(dim)
    shapes = {name: tensor.shape for name, tensor in layer.state_dict().items()}
    blank = {name: torch.empty(shape, dtype=torch.float32, device="cpu") for name, shape in shapes.items()}
    layer.load_state_dict(blank, assign=True)
    layer.reset_parameters(generator)
    nn.init.constant_(layer.norm_weight[0], 0.2)
    return layer.eval()


def unit(rows: Tensor, least: float = 1e-2) -> Tensor:
    """Rows of length one. Those shorter than `least` stay short."""
    return rows / torch.linalg.vector_norm(rows, dim=-1, keepdim=True).clamp(min=least)


def bounded(values: Tensor, bound: float) -> Tensor:
    """bound × tanh(values / bound), by way of the sigmoid, which torch computes several times faster."""
    return (values * (2 / bound)).sigmoid() * (2 * bound) - bound
