"""DaRM's network. Equation numbers are those of Liu, Zhou and Wang (AAAI 2022)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from fastrel.nn import GatedLayer
from fastrel.ops import Adjacency, set_attention

TEMPERATURE = 0.1  # τ
BASE_DEVIATION = 0.1  # σ₀
_N_HEADS = 2
_HIDDEN = 16
_FIRST_BOUND = 0.65  # the cosine to z at which an untrained decoder lets a node join


class Dense(nn.Module):
    """An affine map that starts from a given generator; with `gain=0`, from nothing."""

    def __init__(self, n_in: int, n_out: int, generator: torch.Generator, gain: float = 1.0) -> None:
        super().__init__()
        weight = torch.randn(n_out, n_in, generator=generator, dtype=torch.float32, device="cpu")
        self.weight = nn.Parameter(weight * (gain / math.sqrt(max(n_in, 1))))
        self.bias = nn.Parameter(weight.new_zeros(n_out))

    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


def _feed_forward(n_in: int, n_out: int, generator: torch.Generator) -> nn.Module:
    """The paper's f. It starts at zero, so the residual paths give sensible groups from the first step."""
    hidden = 2 * _HIDDEN
    norm = nn.LayerNorm(hidden, dtype=torch.float32, device="cpu")
    return nn.Sequential(Dense(n_in, hidden, generator), norm, nn.ReLU(), Dense(hidden, n_out, generator, 0))


def gated_layer(dim: int, update_edges: bool, generator: torch.Generator) -> GatedLayer:
    with torch.device("meta"):  # building it for real would draw from torch's global generator
        layer = GatedLayer(dim, update_edges=update_edges)
    shapes = {name: tensor.shape for name, tensor in layer.state_dict().items()}
    blank = {name: torch.empty(shape, dtype=torch.float32, device="cpu") for name, shape in shapes.items()}
    layer.load_state_dict(blank, assign=True)
    layer.reset_parameters(generator)
    nn.init.constant_(layer.norm_weight[0], 0.2)  # a new layer should disturb its input little
    return layer


class Encoder(nn.Module):
    """Eq. 5 and 6: an embedding for each node. If `weighted`, an edge's first state follows its value."""

    def __init__(
        self, dim: int, n_features: int, n_layers: int, generator: torch.Generator, weighted: bool = False
    ) -> None:
        super().__init__()
        self.positions = Dense(dim, dim, generator, 0)
        self.features = Dense(n_features, dim, generator, 0)
        self.edge_state = nn.Parameter(torch.zeros_like(self.positions.bias))
        self.edge_slope = nn.Parameter(torch.ones_like(self.edge_state)) if weighted else None
        self.layers = nn.ModuleList(gated_layer(dim, n < n_layers - 1, generator) for n in range(n_layers))

    def forward(
        self, positions: Tensor, features: Tensor, adjacency: Adjacency, edge_values: Tensor | None = None
    ) -> Tensor:
        nodes, edges = self.first_layer(self.first_nodes(positions, features), adjacency, edge_values)
        for layer in self.layers[1:]:
            nodes, edges = layer(nodes, edges, adjacency)
        return nodes

    def first_nodes(self, positions: Tensor, features: Tensor) -> Tensor:
        kept = torch.diag(torch.ones_like(self.edge_state))  # the residual path, at no pass of its own
        nodes = linear(positions, kept + self.positions.weight, self.positions.bias + self.features.bias)
        return nodes.addmm(features, self.features.weight.T) if features.shape[1] else nodes

    def first_layer(
        self, nodes: Tensor, adjacency: Adjacency, edge_values: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        if edge_values is None or self.edge_slope is None:
            return self.layers[0](nodes, self.edge_state[None], adjacency)
        return self.layers[0](nodes, torch.stack([self.edge_state, self.edge_slope]), adjacency, edge_values)


class Network(nn.Module):
    """The encoder, and the parts that peel one group off its embeddings."""

    def __init__(
        self, dim: int, n_features: int, n_layers: int, generator: torch.Generator, weighted: bool = False
    ) -> None:
        super().__init__()
        self.encoder = Encoder(dim, n_features, n_layers, generator, weighted)
        self.prototype_shift = _feed_forward(dim, dim, generator)
        self.query_key_value = Dense(dim, 3 * 2 * _HIDDEN, generator)
        self.context_shift = _feed_forward(4 * _HIDDEN, dim, generator)
        self.prior_shift = _feed_forward(dim, 2 * dim, generator)
        self.posterior_shift = _feed_forward(dim + 2 * _HIDDEN, 2 * dim, generator)
        self.threshold = _feed_forward(dim, 2, generator)

    def prototypes(self, anchors: Tensor) -> Tensor:
        """m of eq. 7, of length one. Made from a member's embedding, so any number of groups has them."""
        return normalize(anchors + self.prototype_shift(anchors), dim=-1)

    def attend(self, queries: Tensor, keys: Tensor, key_offsets: Tensor | list[int]) -> Tensor:
        """Eq. 9: for each run of keys, the sum of what each query reads from it; runs × n × width."""
        q, k, v = self._heads(queries)
        if keys is not queries:
            _, k, v = self._heads(keys)
        return set_attention(q / _HIDDEN, k, v, key_offsets).transpose(1, 2).flatten(2)

    def _heads(self, embeddings: Tensor) -> Tensor:
        return self.query_key_value(embeddings).unflatten(1, (3, _N_HEADS, -1)).permute(1, 2, 0, 3)

    def in_context(self, embeddings: Tensor, finished: Tensor, unassigned: Tensor) -> Tensor:
        """w of eq. 8 and 10, from the mean attention to the finished groups and to the nodes left."""
        return embeddings + self.context_shift(torch.cat([finished, unassigned], dim=-1))

    def prior(self, pioneers_in_context: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 8: the mean and log deviation of the group's vector z."""
        pooled = pioneers_in_context.mean(dim=-2)
        return _gaussian(pooled, self.prior_shift(pooled))

    def posterior(self, members_mean: Tensor, pioneers_context: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 11: the same, knowing the group's members."""
        return _gaussian(
            members_mean, self.posterior_shift(torch.cat([members_mean, pioneers_context], dim=-1))
        )

    def join_logits(self, cosines: Tensor, nodes_in_context: Tensor) -> Tensor:
        """Eq. 10: each node's w sets how near to z it must be to join, and how sharp that bound is."""
        shift, sharpness = self.threshold(nodes_in_context).unbind(-1)
        return (cosines - _FIRST_BOUND) / TEMPERATURE * (1.5 + sharpness.tanh()) + shift


def cosines_of(vectors: Tensor, embeddings: Tensor) -> Tensor:
    return normalize(vectors, dim=-1) @ normalize(embeddings, dim=-1).mT


def _gaussian(centre: Tensor, shifts: Tensor) -> tuple[Tensor, Tensor]:
    shift, spread = shifts.chunk(2, dim=-1)
    return normalize(centre + shift, dim=-1), math.log(BASE_DEVIATION) - spread / 2
