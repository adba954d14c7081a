"""A batch's links, with differentiable sums and products over them (SpMM and SDDMM)."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from fastrel.linalg import entry_products, weighted_sums
from fastrel.models.darm.inputs.reading import Inputs
from fastrel.models.darm.inputs.tiling import Workspace
from fastrel.models.darm.settings import SETTINGS
from fastrel.ops import Adjacency
from fastrel.ops.gated_runs import TargetRuns


class Links:
    """The graphs side by side. Each link is there in both directions, and all are sorted by target."""

    def __init__(self, graphs: Sequence[Inputs], n_padded: int, device: torch.device) -> None:
        def joined(arrays: list[np.ndarray]) -> np.ndarray:
            return np.hstack(arrays) if len(arrays) > 1 else arrays[0]

        matrices, self.n_nodes = [graph.adjacency for graph in graphs], len(graphs) * n_padded
        self.workspace = Workspace()
        firsts = np.cumsum([0, *(matrix.nnz for matrix in matrices)]).tolist()
        counts = joined([np.pad(np.diff(m.indptr), (0, n_padded - m.shape[0])) for m in matrices])
        sources = joined([m.indices + place * n_padded for place, m in enumerate(matrices)])
        self._csr = np.r_[0, counts.cumsum()].astype(np.int32), sources.astype(np.int32, copy=False)
        reverse = joined([graph.reverse + first for graph, first in zip(graphs, firsts, strict=False)])
        self.offsets, self.sources, self.reverse, self.facts = (
            torch.as_tensor(array, device=device)
            for array in (*self._csr, reverse, joined([graph.link_facts for graph in graphs]))
        )

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def ones(self) -> Tensor:
        return torch.ones_like(self.facts[0])

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency(
            torch.stack([self.sources, torch.repeat_interleave(self.offsets.diff())]), self.n_nodes
        )

    @cached_property
    def runs(self) -> TargetRuns | None:
        """None if the links are few enough to be taken at once."""
        size = SETTINGS.links_at_once if self.sources.is_cpu else SETTINGS.links_at_once_on_gpu
        return TargetRuns(*self._csr, size, self.sources.device) if len(self) > size else None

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
        if rows.is_cpu:
            sums = self.workspace.empty(rows, len(rows))
            weighted_sums(*self._csr, shares.numpy(), rows.numpy(), sums.numpy())
            return sums
        return embedding_bag(
            self.sources, rows, self.offsets, mode="sum", per_sample_weights=shares, include_last_offset=True
        )

    def _dots(self, of_targets: Tensor, of_sources: Tensor) -> Tensor:
        of_targets, of_sources = of_targets.detach().contiguous(), of_sources.detach().contiguous()
        if of_targets.is_cpu:
            return torch.from_numpy(entry_products(*self._csr, of_targets.numpy(), of_sources.numpy()))
        return torch.sparse.sampled_addmm(self._pattern, of_targets, of_sources.T, beta=0).values()

    @cached_property
    def _pattern(self) -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # torch calls its CSR tensors a beta
            return torch.sparse_csr_tensor(
                self.offsets, self.sources, self.facts[0], (self.n_nodes,) * 2, device=self.sources.device
            )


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
