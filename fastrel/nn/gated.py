"""The edge-gated message-passing layer."""

import operator
from typing import Any

import torch
from torch import Tensor, nn

from fastrel.ops.adjacency import Adjacency
from fastrel.ops.gated import GatedFunction, can_keep_sums
from fastrel.ops.tensors import check_floats, check_one_device

_MOMENTUM = 0.1


class GatedLayer(nn.Module):
    """For the edge from j to i, with node states u and edge states e:

        u'_i  = u_i  + relu(BN(W u_i + Σ_j sigmoid(e_ij) ⊙ V u_j / (Σ_j sigmoid(e_ij) + 1e-6)))
        e'_ij = e_ij + relu(BN(A u_i + B u_j + C e_ij))

    `node_weight` stacks W, V, A and B, and `edge_weight` is C. The batch norms act as `nn.BatchNorm1d`
    does by default; the nodes' comes first in `norm_weight`, `norm_bias` and `running` (mean, variance).
    With `update_edges=False`, for a last layer, the edges come back as they are and A, B, C do not exist.

    A first layer's edge states need not be spelt out, which saves most of its work on the edges: `edges` may
    be one row for all; or two rows with `edge_values`, for `edges[0] + edge_values[:, None] * edges[1]`.

    >>> adjacency = Adjacency(torch.tensor([[0, 1, 2], [1, 2, 0]]), n_nodes=3)
    >>> nodes, edges = GatedLayer(8)(torch.randn(3, 8), torch.randn(3, 8), adjacency)
    """

    running: Tensor

    def __init__(self, dim: int, *, update_edges: bool = True) -> None:
        super().__init__()
        self.dim = operator.index(dim)
        if self.dim < 1:
            raise ValueError(f"dim must be at least 1, not {dim}")
        n_norms = 2 if update_edges else 1
        self.node_weight = nn.Parameter(torch.empty(2 * n_norms * dim, dim))
        self.edge_weight = nn.Parameter(torch.empty(dim, dim)) if update_edges else None
        self.norm_weight = nn.Parameter(torch.empty(n_norms, dim))
        self.norm_bias = nn.Parameter(torch.empty(n_norms, dim))
        self.register_buffer("running", torch.empty(n_norms, 2, dim))
        self.reset_parameters()

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """Start again as `nn.Linear` and `nn.BatchNorm1d` do."""
        for weight in (self.node_weight, self.edge_weight):
            if weight is not None:
                nn.init.uniform_(weight, -(self.dim**-0.5), self.dim**-0.5, generator=generator)
        nn.init.ones_(self.norm_weight)
        nn.init.zeros_(self.norm_bias)
        self.running[:, 0] = 0
        self.running[:, 1] = 1

    def forward(
        self, nodes: Tensor, edges: Tensor, adjacency: Adjacency, edge_values: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The new node and edge states, in the inputs' dtypes. The arithmetic is float32."""
        running, edge_weight = self.running, self.edge_weight
        weights = self.node_weight, edge_weight, self.norm_weight, self.norm_bias
        _check(self.dim, adjacency, nodes, edges, *weights, edge_values, running)
        # The kernels take the short forms only to update them, and give `edge_values` no gradient.
        if edge_values is not None and (
            edge_weight is None or edge_values.requires_grad or not adjacency.n_edges
        ):
            edges, edge_values = torch.addcmul(edges[0], edge_values[:, None], edges[1]).to(edges.dtype), None
        elif edge_weight is None and edges.shape[0] != adjacency.n_edges:
            edges = edges.expand(adjacency.n_edges, -1)
        *inputs, dense_running = map(_dense_float32, (nodes, edges, *weights, edge_values, running))
        new_nodes, new_edges, statistics = GatedFunction.apply(
            *inputs,
            adjacency._offsets,
            adjacency._walks,
            dense_running,
            self.training,
            torch.is_grad_enabled() and can_keep_sums(edges),
        )
        if self.training:
            running.lerp_(_as(statistics[:, :2], running.dtype), _MOMENTUM)
        return _as(new_nodes, nodes.dtype), edges if edge_weight is None else _as(new_edges, edges.dtype)

    def extra_repr(self) -> str:
        return f"{self.dim}, update_edges={self.edge_weight is not None}"


def _as(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)  # Asking is quicker than `to`.


def _dense_float32(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else _as(tensor, torch.float32).contiguous()


def _check(dim: int, adjacency: Adjacency, *tensors: Any) -> None:
    """The kernels trust every size, and a caller can replace any parameter."""
    if not isinstance(adjacency, Adjacency):
        raise TypeError(f"adjacency must be a fastrel.ops.Adjacency, not {type(adjacency).__name__}")
    nodes, edges, _, edge_weight, _, _, edge_values, _ = tensors
    check_floats(2, nodes=nodes, edges=edges)
    n_norms, n_states = 1 if edge_weight is None else 2, 1 if edges.shape[0] == 1 else adjacency.n_edges
    if edge_values is not None:
        check_floats(1, edge_values=edge_values)
        n_states = 2
    shapes = {
        "nodes": (adjacency.n_nodes, dim),
        "edges": (n_states, dim),
        "node_weight": (2 * n_norms * dim, dim),
        "edge_weight": (dim, dim),
        "norm_weight": (n_norms, dim),
        "norm_bias": (n_norms, dim),
        "edge_values": (adjacency.n_edges,),
        "running": (n_norms, 2, dim),
    }
    present = {name: tensor for name, tensor in zip(shapes, tensors, strict=True) if tensor is not None}
    for name, tensor in present.items():
        if tensor.shape != shapes[name]:
            raise ValueError(f"{name} must have the shape {shapes[name]}, not {tuple(tensor.shape)}")
    check_floats(2, node_weight=present["node_weight"])
    check_one_device(adjacency=adjacency._walks, **present)
