"""The index structures that the gated layer walks."""

import copy
import operator

import numpy as np
import torch
from torch import Tensor

from fastrel._backends.dispatch import find_backend
from fastrel.ops.tensors import check_integers

_LIMIT = 2**31 - 1


class Adjacency:
    """The edges of a graph, sorted by target and by source. Build it once and pass it to each layer.

    `edge_index` is 2×E, (source, target). Edge states follow `adjacency.edge_index`, which is
    `edge_index[:, adjacency.order]`. With `reorder=False` that is the order given; the layer then reads the
    states out of sequence, which is slower on large graphs.

    >>> Adjacency(torch.tensor([[0, 2], [1, 0]]), n_nodes=3).order
    tensor([1, 0])
    """

    def __init__(self, edge_index: Tensor, n_nodes: int, *, reorder: bool = True) -> None:
        if not isinstance(edge_index, Tensor):  # a copy: torch shares no read-only or reversed array
            edge_index = torch.from_numpy(np.array(edge_index))
        self.n_nodes = operator.index(n_nodes)
        _check(edge_index, self.n_nodes)
        self.n_edges = edge_index.shape[1]
        # `_walks` holds two walks, by target and by source: each step's own end, other end and edge.
        self.order, self._walks, self._offsets = _sort(edge_index.long().contiguous(), self.n_nodes, reorder)

    @property
    def edge_index(self) -> Tensor:
        """The 2×E (source, target) pairs in the order of the edge states."""
        pairs = self._walks[:2].flip(0).long()
        return torch.empty_like(pairs).index_copy_(1, self._walks[2].long(), pairs)

    @property
    def device(self) -> torch.device:
        return self._walks.device

    def to(self, device: torch.device | str) -> "Adjacency":
        """The same structures on another device."""
        moved = copy.copy(self)
        moved.order, moved._walks, moved._offsets = (
            tensor.to(torch.device(device)) for tensor in (self.order, self._walks, self._offsets)
        )
        return moved

    def __repr__(self) -> str:
        return f"Adjacency({self.n_nodes:,} nodes, {self.n_edges:,} edges, on {self.device})"


def _sort(edge_index: Tensor, n_nodes: int, reorder: bool) -> tuple[Tensor, Tensor, Tensor]:
    """By counting sorts in C++ where they can run, and otherwise by torch, with the same result."""
    n_edges = edge_index.shape[1]
    is_plain = edge_index.is_cpu and not torch.compiler.is_compiling()
    if not (backend := is_plain and find_backend("cpp")):
        return _sort_with_torch(edge_index, n_nodes, reorder)
    order = edge_index.new_empty(n_edges)
    walks, offsets = (order.new_empty(shape, dtype=torch.int32) for shape in ((6, n_edges), (2, n_nodes + 1)))
    sizes = {"n_nodes": n_nodes, "n_edges": n_edges, "reorder": reorder}
    backend.run("adjacency_sort", **sizes, edge_index=edge_index, offsets=offsets, walks=walks, order=order)
    return order, walks, offsets


def _sort_with_torch(edge_index: Tensor, n_nodes: int, reorder: bool) -> tuple[Tensor, Tensor, Tensor]:
    sources, targets = edge_index
    columns = torch.argsort(targets * n_nodes + sources, stable=True)
    steps = torch.arange(len(columns), device=columns.device)
    order, edges = (columns, steps) if reorder else (steps, columns)
    by_target = torch.stack([targets[columns].int(), sources[columns].int(), edges.int()])
    by_source = by_target[:, torch.argsort(by_target[1], stable=True)]
    walks = torch.stack([*by_target, by_source[1], by_source[0], by_source[2]])
    bounds = torch.arange(n_nodes + 1, dtype=torch.int32, device=columns.device)
    return (
        order,
        walks,
        torch.stack([torch.searchsorted(rows, bounds, out_int32=True) for rows in walks[::3]]),
    )


def _check(edge_index: Tensor, n_nodes: int) -> None:
    check_integers("edge_index", edge_index)
    if edge_index.dim() != 2 or len(edge_index) != 2:
        raise ValueError(f"edge_index must have the shape (2, E), not {tuple(edge_index.shape)}")
    if not 0 <= n_nodes < _LIMIT or edge_index.shape[1] >= _LIMIT:
        raise ValueError(f"the numbers of nodes and of edges must be from 0 to {_LIMIT - 1:,}")
    if edge_index.numel():
        for node in map(int, torch.aminmax(edge_index.long())):
            if not 0 <= node < n_nodes:
                raise ValueError(f"edge_index names the node {node}, but n_nodes is {n_nodes}")
