"""Batches of 128 small graphs, and one forward and backward pass over them by each contender."""

import torch

from bench.kernel_cases import forward_and_backward
from fastrel.nn import GatedConv
from fastrel.ops import set_attention
from tests import oracles

N_GRAPHS = 128
# The fewest and most nodes of a graph, and the mean degree.
KINDS = {"molecules": (10, 38, 2), "communities": (40, 190, 8)}


def random_batch(kind):
    """The graphs' bounds, and their edges in both directions, sorted by source as PyG keeps them."""
    fewest, most, degree = KINDS[kind]
    torch.manual_seed(0)
    sizes = torch.randint(fewest, most + 1, (N_GRAPHS,))
    bounds = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])
    graphs = torch.repeat_interleave(sizes * degree // 2)
    ends = bounds[graphs] + (torch.rand(2, len(graphs)) * sizes[graphs]).long()
    edge_index = torch.cat([ends, ends.flip(0)], 1)
    return bounds, edge_index[:, edge_index[0].argsort(stable=True)]


def batched_attention_step(contender, kind, n_heads, width):
    bounds, _ = random_batch(kind)
    sizes = bounds.diff()
    graphs, longest = torch.repeat_interleave(sizes), int(sizes.max())
    places = graphs * longest + torch.arange(len(graphs)) - bounds[graphs]
    *inputs, cotangent = (torch.randn(n_heads, len(graphs), width) for _ in range(4))

    def ours(q, k, v):
        return set_attention(q, k, v, query_offsets=bounds, key_offsets=bounds)

    def pad(rows):
        padded = rows.new_zeros(n_heads, N_GRAPHS * longest, width).index_copy_(1, places, rows)
        return padded.view(-1, longest, width)

    def padded(*rows):
        return oracles.set_attention(*map(pad, rows)).view(n_heads, -1, width).index_select(1, places)

    if contender == "already padded":  # The caller keeps all its tensors padded, so it copies nothing.
        inputs, cotangent = list(map(pad, inputs)), pad(cotangent)
    function = {"padded": padded, "already padded": oracles.set_attention}.get(contender, ours)
    return forward_and_backward(function, [x.requires_grad_() for x in inputs], cotangent)


def conv_step(contender, kind, width):
    """One layer on a new batch, so that ours sorts the edges in every call."""
    bounds, edge_index = random_batch(kind)
    states = [torch.randn(n, width, requires_grad=True) for n in (bounds[-1], edge_index.shape[1])]
    cotangents = [torch.randn_like(x) for x in states]
    if contender == "PyG":  # Its nearest layer has no batch norm, and returns no edge states.
        from torch_geometric.nn import ResGatedGraphConv

        conv, cotangents = ResGatedGraphConv(width, width, edge_dim=width), cotangents[0]
    else:
        conv = GatedConv(width)

    def layer(nodes, edges, *weights):
        if contender == "eager":
            return oracles.gated_layer(nodes, edges, edge_index, *weights)
        return conv(nodes, edge_index.detach(), edges)

    return forward_and_backward(layer, [*states, *conv.parameters()], cotangents)
