"""The edge-gated layer (GatedGCN; Bresson and Laurent 2017) with the interface of a PyG convolution."""

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

from fastrel.nn.gated import GatedLayer
from fastrel.ops.adjacency import Adjacency
from fastrel.ops.tensors import check_floats


class GatedConv(nn.Module):
    """`GatedLayer` on a plain `edge_index`, with edge states in the caller's order of edges.

    Returns the new node states (N×`dim`) and edge states (E×`dim`). With `edge_dim`, a linear map first takes
    `edge_attr` from that width to `dim`. Without it, `edge_attr` is E×`dim`, as an earlier layer returns it,
    or None for states of zero.

    >>> edge_index = torch.tensor([[0, 1, 2], [1, 2, 0]])
    >>> x, edge_attr = GatedConv(8, edge_dim=2)(torch.randn(3, 8), edge_index, torch.randn(3, 2))
    >>> x, edge_attr = GatedConv(8)(x, edge_index, edge_attr)
    """

    def __init__(self, dim: int, edge_dim: int | None = None) -> None:
        super().__init__()
        self.layer = GatedLayer(dim)
        self.edge_encoder = None if edge_dim is None else nn.Linear(edge_dim, dim)

    def reset_parameters(self) -> None:
        self.layer.reset_parameters()
        if self.edge_encoder is not None:
            self.edge_encoder.reset_parameters()

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        check_floats(2, x=x)
        if x.shape[1] != self.layer.dim:
            raise ValueError(f"x must have {self.layer.dim} columns, not the shape {tuple(x.shape)}")
        # Sorting depends on the values of the indices, so it stays out of a compiled graph.
        sort = torch.compiler.disable(_sort_edges) if torch.compiler.is_compiling() else _sort_edges
        adjacency = sort(edge_index, x.shape[0])
        return self.layer(x, self._edge_states(x, edge_attr, adjacency.n_edges), adjacency)

    def _edge_states(self, x: Tensor, edge_attr: Tensor | None, n_edges: int) -> Tensor:
        encoder = self.edge_encoder
        shape = n_edges, self.layer.dim if encoder is None else encoder.in_features
        if edge_attr is None:
            if encoder is not None:
                raise ValueError(f"edge_dim is set, so edge_attr must be given, with the shape {shape}")
            return x.new_zeros(1, self.layer.dim)
        if isinstance(edge_attr, Tensor) and edge_attr.dim() == 1 and shape[1] == 1:
            edge_attr = edge_attr[:, None]
        check_floats(2, edge_attr=edge_attr)
        if edge_attr.shape != shape:
            found = tuple(edge_attr.shape)
            raise ValueError(f"edge_attr must have the shape {shape}, not {found}; edge_dim sets its width")
        return edge_attr if encoder is None else encoder(edge_attr)


# A network's layers share one sort of their edges, which lasts as long as the `edge_index` does.
_SORTED = WeakTensorKeyDictionary()


def _sort_edges(edge_index: Tensor, n_nodes: int) -> Adjacency:
    if not isinstance(edge_index, Tensor) or edge_index.layout != torch.strided:
        raise TypeError("edge_index must be a dense torch tensor of the shape (2, E)")
    if edge_index in _SORTED:
        seen, adjacency = _SORTED[edge_index]
        if adjacency.n_nodes == n_nodes and torch.equal(seen, edge_index):  # It may have changed in place.
            return adjacency
    with torch.inference_mode(False):  # so that a later call can save these for its backward pass
        adjacency = Adjacency(edge_index, n_nodes, reorder=False)
        _SORTED[edge_index] = edge_index.clone(), adjacency
    return adjacency
