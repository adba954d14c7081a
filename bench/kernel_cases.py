"""Inputs for the kernel benchmarks, and one forward and backward pass of each contender."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import torch

from fastrel.nn import GatedLayer
from fastrel.ops import Adjacency, set_attention
from tests import oracles


class Step(NamedTuple):
    run: Callable
    result_bytes: int  # the outputs and the inputs' gradients
    least_bytes: int  # what any implementation must move to and from memory
    least_flops: int


class GatedCase(NamedTuple):
    n_nodes: int
    n_edges: int
    width: int
    degrees: str = "uniform"
    # "training": forward and backward. "evaluation": so on running statistics. "inference": its forward.
    passes: str = "training"

    def __str__(self):
        return f"{self.n_edges:,} {self.degrees} edges, width {self.width}, {self.passes}"


def forward_and_backward(function, inputs, cotangents):
    return lambda: torch.autograd.grad(function(*inputs), inputs, cotangents)


def n_bytes(tensors):
    return sum(tensor.nbytes for tensor in tensors)


def random_edges(n_nodes, n_edges, degrees, device):
    """Both ends uniform, or drawn so that degrees follow a power law of exponent 2.5."""
    ranks = torch.rand(2, n_edges, device=device) ** (1 if degrees == "uniform" else 3)
    return torch.randperm(n_nodes, device=device)[(ranks * n_nodes).long().clamp(max=n_nodes - 1)]


@lru_cache(maxsize=1)
def gated_inputs(device, n_nodes, n_edges, width, degrees):
    torch.manual_seed(0)
    adjacency = Adjacency(random_edges(n_nodes, n_edges, degrees, device), n_nodes)
    states = [torch.randn(n, width, device=device, requires_grad=True) for n in (n_nodes, n_edges)]
    return GatedLayer(width).to(device), adjacency, states, [torch.randn_like(x) for x in states]


def gated_step(contender, device, case):
    layer, adjacency, states, cotangents = gated_inputs(device, *case[:4])
    edge_index, training = adjacency.edge_index, case.passes == "training"
    layer.train(training)

    def ours(nodes, edges, *_):
        return layer(nodes, edges, adjacency)

    def plain(nodes, edges, *weights):
        return oracles.gated_layer(
            nodes, edges, edge_index, *weights, None if training else layer.running, training
        )

    function, inputs = choose(contender, ours, plain), [*states, *layer.parameters()]
    # Each of the five matrices takes one product forward and two backward.
    size, flops = n_bytes(states), 2 * case.width**2 * (case.n_edges + 4 * case.n_nodes)
    if case.passes == "inference":
        return Step(torch.no_grad()(lambda: function(*inputs)), size, 2 * size, flops)
    # The states are read each way, and their gradients once; batch statistics double that. Two are written.
    return Step(
        forward_and_backward(function, inputs, cotangents), 2 * size, (8 if training else 5) * size, 3 * flops
    )


def first_layer_step(contender, n_nodes, n_edges, width):
    """From edge states that are affine in a value. PyTorch spells them out."""
    layer, adjacency, (nodes, edges), cotangents = gated_inputs("cpu", n_nodes, n_edges, width, "uniform")
    rows, values = edges[:2].detach().requires_grad_(), torch.rand(n_edges)
    edge_index = adjacency.edge_index

    def ours(nodes, rows, *_):
        return layer(nodes, rows, adjacency, values)

    def plain(nodes, rows, *weights):
        return oracles.gated_layer(nodes, rows[0] + values[:, None] * rows[1], edge_index, *weights)

    run = forward_and_backward(choose(contender, ours, plain), [nodes, rows, *layer.parameters()], cotangents)
    return Step(
        run, 2 * nodes.nbytes + edges.nbytes, 8 * nodes.nbytes + 3 * edges.nbytes, 24 * width**2 * n_nodes
    )


def attention_step(contender, device, n, width=32, dtype=torch.float32, n_heads=4):
    torch.manual_seed(0)
    *inputs, cotangent = (torch.randn(n_heads, n, width, device=device, dtype=dtype) for _ in range(4))
    function = (
        fused_softmax if contender == "softmax" else choose(contender, set_attention, oracles.set_attention)
    )
    run = forward_and_backward(function, [x.requires_grad_() for x in inputs], cotangent)
    # Two products forward and five backward, since the scores are not kept.
    return Step(run, 4 * cotangent.nbytes, 11 * cotangent.nbytes, 14 * n_heads * n**2 * width)


def fused_softmax(q, k, v):
    """Another function, for scale: torch's own fused attention."""
    return torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def choose(contender, ours, plain):
    if contender == "compile":
        torch.compiler.reset()
        return torch.compile(plain, dynamic=False)
    return plain if contender == "eager" else ours
