"""Autograd over the edge-gated layer's kernels. csrc/math/gated.h describes each array."""

from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastrel._backends import Backend, backend_for
from fastrel._backends.aligned import empty_rows
from fastrel._memory import available_memory
from fastrel.ops.products import multiply_rows, sum_outer
from fastrel.ops.tensors import allows_tf32, first_derivative, opaque

_NODES_ONLY, _FUSED, _UNFUSED, _AFFINE = range(4)
# Up to these widths a kernel multiplies the edge states itself, and needs no E×D scratch array.
_FUSED_WIDTHS = {"cuda": 64, "cpp": 256, "numba": 0}
_KEPT_SHARE = 32  # Eight layers' kept sums take at most a quarter of the memory.


class Inputs(NamedTuple):
    """The layer's tensors, contiguous and float32, and the adjacency's index arrays."""

    nodes: Tensor
    edges: Tensor
    node_weight: Tensor
    edge_weight: Tensor | None
    norm_weight: Tensor
    norm_bias: Tensor
    edge_values: Tensor | None
    offsets: Tensor
    walks: Tensor


class _Saved(NamedTuple):
    """What the forward pass leaves for the backward one, which computes again what is None."""

    statistics: Tensor
    means: Tensor
    projected: Tensor | None
    sums: Tensor | None


class GatedFunction(torch.autograd.Function):
    """From `*Inputs, running, training, keep_sums` to the new nodes and edges, and the batch statistics."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        *inputs, running, ctx.training, keep_sums = arguments
        new_nodes, new_edges, statistics, *saved = _forward(inputs, running, ctx.training, keep_sums)
        ctx.save_for_backward(*inputs, statistics, *saved)
        ctx.mark_non_differentiable(statistics)
        ctx.set_materialize_grads(False)  # or each pass would fill zeros for `statistics`
        ctx.is_spent = False
        return new_nodes, new_edges, statistics

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        *inputs, statistics, means, sums, projected = ctx.saved_tensors
        # Gradients overwrite these two, so a second pass, or a compiled one, computes them again.
        if torch.compiler.is_compiling() or ctx.is_spent:
            projected = sums = None
        else:
            ctx.is_spent = True
            sums = sums.data if sums.numel() else None  # `data`: the caller may change a gradient in place
        layer, saved = Inputs(*inputs), [statistics, means, projected, sums]
        incoming = [
            layer.nodes.new_zeros(shape) if x is None else x.contiguous()
            for x, shape in zip(cotangents[:2], _state_shapes(layer), strict=True)
        ]
        gradients = first_derivative(
            lambda *_: _backward(inputs, saved, incoming, ctx.training), *inputs, *incoming
        )
        if layer.edge_weight is None:
            gradients = *gradients[:3], None, *gradients[4:]
        return *gradients, None, None, None, None, None, None


def can_keep_sums(edges: Tensor) -> bool:
    """Whether to save the backward pass a product, by holding an E×D array until it becomes the gradient.

    One layer's peak is the same either way, and so are the results. A stack holds one array for each layer.
    """
    return not torch.compiler.is_compiling() and _KEPT_SHARE * 4 * edges.numel() <= _memory_of(edges.device)


def _state_shapes(layer: Inputs) -> tuple[tuple[int, int], tuple[int, int]]:
    n_nodes, width = layer.nodes.shape
    return (n_nodes, width), (0 if layer.edge_weight is None else layer.walks.shape[1], width)


def _empty_outputs(layer: Inputs, keep_sums: bool) -> tuple[Tensor, ...]:
    (n_nodes, width), n_edges = layer.nodes.shape, layer.walks.shape[1]
    empty = layer.nodes.new_empty
    return (
        *map(empty, _state_shapes(layer)),
        empty((layer.norm_weight.shape[0], 3, width)),
        empty((n_nodes, 2, width)),
        empty((n_edges if keep_sums else 0, width)),
    )


def _empty_projected(layer: Inputs) -> Tensor:
    return layer.nodes.new_empty((layer.nodes.shape[0], layer.node_weight.shape[0]))


def _empty_like(*tensors: Any) -> tuple[Tensor, ...]:
    return tuple(tensors[0].new_empty(0) if x is None else torch.empty_like(x) for x in tensors)


# A compiled graph's operators take lists of tensors, and no records.
@opaque(
    "gated_forward",
    lambda inputs, running, training, keep_sums: (
        *_empty_outputs(Inputs(*inputs), keep_sums),
        _empty_projected(Inputs(*inputs)),
    ),
)
def _forward(
    inputs: list[Tensor | None], running: Tensor, training: bool, keep_sums: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    layer = Inputs._make(inputs)
    projected = _projected(backend_for(layer.nodes.device), layer)
    return *forward_from_projected(layer, projected, running, training, keep_sums), projected


def empty_table(like: Tensor, *shape: int) -> Tensor:
    """For rows that are read at random."""
    return torch.from_numpy(empty_rows(*shape)) if like.is_cpu else like.new_empty(shape)


def _projected(backend: Backend, layer: Inputs) -> Tensor:
    out = empty_table(layer.nodes, layer.nodes.shape[0], layer.node_weight.shape[0])
    return multiply_rows(backend, layer.nodes, layer.node_weight.T, out)


def forward_from_projected(
    layer: Inputs, projected: Tensor, running: Tensor, training: bool, keep_sums: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The new nodes and edges, the statistics, the gated means, and the sums if they are kept."""
    edges, edge_weight, backend = layer.edges, layer.edge_weight, backend_for(layer.nodes.device)
    shared = _shared_arguments(backend, layer, training)
    keep_sums = keep_sums and shared["mode"] in (_FUSED, _UNFUSED)
    new_nodes, new_edges, statistics, means, sums = _empty_outputs(layer, keep_sums)
    products = torch.empty_like(edges) if shared["mode"] == _AFFINE else sums if keep_sums else new_edges
    if edge_weight is not None and shared["mode"] != _FUSED:
        multiply_rows(backend, edges, edge_weight.T, products)
    backend.run(
        "gated_forward",
        **shared,
        projected=projected,
        means=means,
        statistics=statistics,
        products=products,
        running=running,
        new_nodes=new_nodes,
        new_edges=new_edges,
    )
    return new_nodes, new_edges, statistics, means, sums


@opaque("gated_backward", lambda inputs, *_: _empty_like(*inputs[:6]))
def _backward(
    inputs: list[Tensor | None], saved: list[Tensor | None], incoming: list[Tensor], training: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    layer = Inputs._make(inputs)
    nodes, edges, node_weight, edge_weight, norm_weight, norm_bias = layer[:6]
    statistics, means, projected, sums = _Saved._make(saved)
    grad_new_nodes, grad_new_edges = incoming
    backend = backend_for(nodes.device)
    shared = _shared_arguments(backend, layer, training)
    mode, width = shared["mode"], shared["width"]
    grad_edges = sums if sums is not None and mode == _FUSED else torch.empty_like(edges)
    grad_nodes, grad_node_weight, grad_edge_weight, grad_norm_weight, grad_norm_bias = _empty_like(
        nodes, node_weight, edge_weight, norm_weight, norm_bias
    )
    if projected is None:
        projected = _projected(backend, layer)
    grad_projected = torch.empty_like(projected) if mode == _AFFINE else projected
    products, outer_sums = grad_edges, None
    if mode == _FUSED:
        outer_sums = nodes.new_empty((_n_parts(shared["n_edges"], shared["edge_part_bits"]), width, width))
    elif sums is not None:
        products = sums
    elif edge_weight is not None:
        products = multiply_rows(backend, edges, edge_weight.T, torch.empty_like(edges))
    backend.run(
        "gated_backward",
        **shared,
        projected=projected,
        means=means,
        statistics=statistics,
        products=products,
        kept_sums=sums is not None,
        grad_new_nodes=grad_new_nodes,
        grad_new_edges=grad_new_edges,
        grad_messages=grad_nodes,
        row_sums=torch.empty_like(means),
        outer_sums=outer_sums,
        grad_projected=grad_projected,
        grad_edges=grad_edges,
        grad_edge_weight=grad_edge_weight,
        grad_norm_weight=grad_norm_weight,
        grad_norm_bias=grad_norm_bias,
    )
    if edge_weight is not None and mode != _FUSED:
        multiply_rows(backend, products, edge_weight, grad_edges, add=grad_edges)
        sum_outer(backend, products, edges, grad_edge_weight)
    multiply_rows(backend, grad_projected, node_weight, grad_nodes, add=grad_new_nodes)
    sum_outer(backend, grad_projected, nodes, grad_node_weight)
    return grad_nodes, grad_edges, grad_node_weight, grad_edge_weight, grad_norm_weight, grad_norm_bias


def _shared_arguments(backend: Backend, layer: Inputs, training: bool) -> dict[str, Any]:
    (n_nodes, width), n_edges = layer.nodes.shape, layer.walks.shape[1]
    node_bits, edge_bits = _part_bits(backend, n_nodes), _part_bits(backend, n_edges)
    n_parts = max(_n_parts(n_nodes, node_bits), _n_parts(n_edges, edge_bits))
    return {
        "n_nodes": n_nodes,
        "n_edges": n_edges,
        "width": width,
        "node_part_bits": node_bits,
        "edge_part_bits": edge_bits,
        "mode": _mode(backend, layer),
        "training": training,
        "tf32": backend.family == "cuda" and allows_tf32(),
        "offsets": layer.offsets,
        "walks": layer.walks,
        "nodes": layer.nodes,
        "edges": layer.edges,
        "edge_values": layer.edge_values,
        "edge_weight": layer.edge_weight,
        "norm_weight": layer.norm_weight,
        "norm_bias": layer.norm_bias,
        "part_sums": layer.nodes.new_empty((n_parts, 8, width)),
    }


def _mode(backend: Backend, layer: Inputs) -> int:
    n_states, width = layer.edges.shape
    if layer.edge_weight is None:
        return _NODES_ONLY
    if layer.edge_values is not None or n_states != layer.walks.shape[1]:
        return _AFFINE
    if width > _FUSED_WIDTHS[backend.family]:
        return _UNFUSED
    return _FUSED if backend.name != "cuda" or _has_tf32_units(layer.nodes.device) else _UNFUSED


def _part_bits(backend: Backend, n_rows: int) -> int:
    """log2 of the rows in one task. It follows from the size alone, so that threads cannot change a sum."""
    size_bits = n_rows.bit_length()
    if backend.family == "cuda":
        return max(6, size_bits - 12)
    return max(9, min(size_bits - 6, 13), size_bits - 10)


def _n_parts(n_rows: int, bits: int) -> int:
    return -(-n_rows >> bits)


@cache
def _memory_of(device: torch.device) -> int:
    return (
        torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else available_memory()
    )


@cache
def _has_tf32_units(device: torch.device) -> bool:
    return torch.cuda.get_device_capability(device) >= (8, 0)
