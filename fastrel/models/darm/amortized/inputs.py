"""A graph as the amortized encoder reads it, with differentiable sums and products over its links."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from fastrel.graph import Graph
from fastrel.models.darm.partitions.feature_groups import count_feature_groups
from fastrel.models.darm.partitions.features import feature_components
from fastrel.models.darm.partitions.smoothing import agreement, whitened
from fastrel.ops import Adjacency

WIDTH = 48  # of a node's code
_CLEAR_SPREAD = 3.0  # of the first component, where features hold clear groups


class GraphInputs:
    """An undirected graph's links, in both directions and sorted by target, and its features.

    Nothing here depends on the units of weights or on what the features' columns mean.
    """

    def __init__(self, graph: Graph, device: torch.device) -> None:
        self.n_nodes, self.n_edges, self.device = graph.n_nodes, graph.n_edges, device
        both_ways = np.hstack([graph.links.T, graph.links.T[::-1]])
        self.adjacency = Adjacency(torch.as_tensor(both_ways, device=device), graph.n_nodes)
        sources, targets = self.adjacency.edge_index
        self.reverse = sources.argsort(stable=True)
        counts = targets.bincount(minlength=graph.n_nodes)
        self.degrees, self.mean_degree = counts.float()[:, None], max(len(sources) / graph.n_nodes, 1.0)
        self.sources, self.offsets = sources.int(), torch.cat([counts.new_zeros(1), counts.cumsum(0)]).int()
        self.ones = self.degrees.new_ones(len(sources))
        with warnings.catch_warnings(action="ignore"):  # torch calls its CSR tensors a beta
            self.pattern = torch.sparse_csr_tensor(
                self.offsets, self.sources, self.ones, (graph.n_nodes,) * 2
            )

        self.features = _features(graph, device)
        self.link_facts = self.ones.new_zeros(2, len(sources))
        if graph.weights is not None:
            self.link_facts[0] = _standard_weights(graph.weights).to(device).repeat(2)[self.adjacency.order]
        if self.features is not None:
            self.link_facts[1] = self.dots(normalize(self.features, dim=1))

    def sums(self, rows: Tensor, shares: Tensor) -> Tensor:
        """For each node, the sum of its neighbours' rows, each times its link's share."""
        return _Sums.apply(rows, shares, self) if torch.is_grad_enabled() else self._sums(rows, shares)

    def totals(self, shares: Tensor) -> Tensor:
        """N×1: the sum of each node's links' shares."""
        return self.sums(torch.ones_like(self.degrees), shares)

    def dots(self, rows: Tensor) -> Tensor:
        """For each link, the product of its two ends' rows."""
        return _Dots.apply(rows, self) if torch.is_grad_enabled() else self._dots(rows, rows)

    def _sums(self, rows: Tensor, shares: Tensor) -> Tensor:
        return embedding_bag(
            self.sources,
            rows.detach().contiguous(),
            self.offsets,
            mode="sum",
            per_sample_weights=shares.detach().contiguous(),
            include_last_offset=True,
        )

    def _dots(self, of_targets: Tensor, of_sources: Tensor) -> Tensor:
        return torch.sparse.sampled_addmm(
            self.pattern, of_targets.contiguous(), of_sources.T, beta=0
        ).values()


# Each is the other's derivative. Torch's own derivatives of these two sort the links anew in every call.
class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, shares: Tensor, graph: GraphInputs) -> Tensor:
        ctx.save_for_backward(rows, shares)
        ctx.graph = graph
        return graph._sums(rows, shares)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (rows, shares), graph = ctx.saved_tensors, ctx.graph
        by_shares = graph._dots(gradient, rows) if ctx.needs_input_grad[1] else None
        by_rows = (
            graph._sums(gradient, shares.index_select(0, graph.reverse)) if ctx.needs_input_grad[0] else None
        )
        return by_rows, by_shares, None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, graph: GraphInputs) -> Tensor:
        ctx.save_for_backward(rows)
        ctx.graph = graph
        return graph._dots(rows, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (rows,), graph = ctx.saved_tensors, ctx.graph
        return graph._sums(rows, gradient + gradient.index_select(0, graph.reverse)), None


def _standard_weights(weights: np.ndarray) -> Tensor:
    """Each weight's rank, scaled to lie about zero. Equal weights are as none."""
    _, places, counts = np.unique(weights, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2) / max(len(weights), 1)
    return torch.tensor(2 * ranks[places] - 1, dtype=torch.float32, device="cpu")


def _features(graph: Graph, device: torch.device) -> Tensor | None:
    """The leading principal components in units of the median one, and shrunk where little above it.

    Features that neither follow the links nor cluster are left out: the rounds would slice their cloud.
    """
    rng = np.random.default_rng(0)
    if graph.features is None or not (components := feature_components(graph.features, rng)).size:
        return None
    follow_links = agreement(whitened(components), graph.adjacency(np.float32)).n_signals > 0
    if not follow_links and count_feature_groups(graph.features, components, rng) == 1:
        return None
    variances = components.var(axis=0)
    noise = np.median(variances) if len(variances) > 8 else variances.min() / 2
    shrunk = (components * (1 - 0.8 * noise / variances).clip(0) / np.sqrt(noise))[:, :WIDTH]
    # Where columns repeat each other the median is no measure of noise, nor where all of a few hold groups.
    spread = shrunk[:, 0].std()
    shrunk *= min(_CLEAR_SPREAD / spread, 1) if follow_links else _CLEAR_SPREAD / spread
    padded = np.pad(shrunk, ((0, 0), (0, WIDTH - shrunk.shape[1])))
    return torch.tensor(padded, dtype=torch.float32, device=device)
