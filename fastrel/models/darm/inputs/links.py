"""A batch's links, with differentiable sums and products over them (SpMM and SDDMM)."""

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from fastrel.models.darm.inputs.reading import Inputs
from fastrel.models.darm.settings import SETTINGS
from fastrel.ops import Adjacency


class Part(NamedTuple):
    """A run of nodes, and the links that end at them."""

    nodes: slice
    links: slice
    adjacency: Adjacency


class Links:
    """The graphs side by side. Each link is there in both directions, and all are sorted by target."""

    def __init__(self, graphs: Sequence[Inputs], n_padded: int, device: torch.device) -> None:
        def joined(arrays: list[np.ndarray]) -> Tensor:
            return torch.as_tensor(np.hstack(arrays) if len(arrays) > 1 else arrays[0], device=device)

        matrices, n_nodes = [graph.adjacency for graph in graphs], len(graphs) * n_padded
        firsts = np.cumsum([0, *(matrix.nnz for matrix in matrices)]).tolist()
        counts = np.hstack([np.pad(np.diff(m.indptr), (0, n_padded - m.shape[0])) for m in matrices])
        offsets = np.r_[0, counts.cumsum()]
        self.offsets = joined([offsets]).int()
        self.sources = joined([m.indices + place * n_padded for place, m in enumerate(matrices)]).int()
        self.reverse = joined([graph.reverse + first for graph, first in zip(graphs, firsts, strict=False)])
        self.facts = joined([graph.link_facts for graph in graphs])
        with warnings.catch_warnings(action="ignore"):  # torch calls its CSR tensors a beta
            self._pattern = torch.sparse_csr_tensor(
                self.offsets, self.sources, self.facts[0], (n_nodes,) * 2, device=device
            )

        marks = np.arange(SETTINGS.links_at_once, offsets[-1], SETTINGS.links_at_once)
        self.parts = []
        for first, stop in pairwise(np.unique(np.r_[0, np.searchsorted(offsets, marks), n_nodes]).tolist()):
            links = slice(int(offsets[first]), int(offsets[stop]))
            targets = joined([np.arange(first, stop, dtype=np.int32).repeat(counts[first:stop])])
            adjacency = Adjacency(torch.stack([self.sources[links], targets]), n_nodes)
            self.parts.append(Part(slice(first, stop), links, adjacency))

    def __len__(self) -> int:
        return len(self.sources)

    def sums(self, rows: Tensor, shares: Tensor) -> Tensor:
        """For each node, the sum of its neighbours' rows, each times its link's share."""
        flat = rows.flatten(0, -2)
        found = _Sums.apply(flat, shares, self) if torch.is_grad_enabled() else self._sums(flat, shares)
        return found.view(rows.shape)

    def dots(self, rows: Tensor) -> Tensor:
        """For each link, the product of its two ends' rows."""
        flat = rows.flatten(0, -2)
        return _Dots.apply(flat, self) if torch.is_grad_enabled() else self._dots(flat, flat)

    def _sums(self, rows: Tensor, shares: Tensor) -> Tensor:
        rows, shares = rows.detach().contiguous(), shares.detach().contiguous()
        return embedding_bag(
            self.sources, rows, self.offsets, mode="sum", per_sample_weights=shares, include_last_offset=True
        )

    def _dots(self, of_targets: Tensor, of_sources: Tensor) -> Tensor:
        of_targets, of_sources = of_targets.contiguous(), of_sources.contiguous()
        return torch.sparse.sampled_addmm(self._pattern, of_targets, of_sources.T, beta=0).values()


# Each is the other's derivative. Torch's own derivatives of these two sort the links anew in every call.
class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, shares: Tensor, links: Links) -> Tensor:
        ctx.save_for_backward(rows, shares)
        ctx.links = links
        return links._sums(rows, shares)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (rows, shares), links, needs = ctx.saved_tensors, ctx.links, ctx.needs_input_grad
        by_rows = links._sums(gradient, shares.index_select(0, links.reverse)) if needs[0] else None
        return by_rows, links._dots(gradient, rows) if needs[1] else None, None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, links: Links) -> Tensor:
        ctx.save_for_backward(rows)
        ctx.links = links
        return links._dots(rows, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (rows,), links = ctx.saved_tensors, ctx.links
        return links._sums(rows, gradient + gradient.index_select(0, links.reverse)), None
