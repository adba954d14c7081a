"""The kernels in plain PyTorch: oracles in float64, and the benchmarks' baselines in float32."""

from itertools import pairwise

import torch
from torch.nn.functional import batch_norm


def gated_layer(
    nodes, edges, edge_index, node_weight, edge_weight, norm_weight, norm_bias, running=None, training=True
):
    """`GatedLayer`'s formula. `running`, if given, is updated in place when training."""

    def activate(states, sums, norm):
        mean, variance = (None, None) if running is None else running[norm]
        return states + batch_norm(sums, mean, variance, norm_weight[norm], norm_bias[norm], training).relu()

    sources, targets = edge_index
    own, values, *at_ends = (nodes @ matrix.T for matrix in node_weight.split(nodes.shape[1]))
    gates = edges.sigmoid()
    messages = torch.zeros_like(nodes).index_add(0, targets, gates * values.index_select(0, sources))
    weights = torch.zeros_like(nodes).index_add(0, targets, gates)
    new_nodes = activate(nodes, own + messages / (weights + 1e-6), 0)
    if edge_weight is None:
        return new_nodes, edges
    at_target, at_source = at_ends
    sums = at_target.index_select(0, targets) + at_source.index_select(0, sources) + edges @ edge_weight.T
    return new_nodes, activate(edges, sums, 1)


def set_attention(q, k, v, key_offsets=None, query_offsets=None):
    if key_offsets is None:
        return torch.relu(q @ k.mT) @ v
    bounds = pairwise(torch.as_tensor(key_offsets).tolist())
    sums = torch.stack([set_attention(q, k[:, begin:end], v[:, begin:end]) for begin, end in bounds])
    if query_offsets is None:
        return sums
    rows, starts = torch.arange(q.shape[1]), torch.as_tensor(query_offsets).cpu()[:, None]
    is_in_run = (starts[:-1] <= rows) & (rows < starts[1:])
    return (sums * is_in_run[:, None, :, None]).sum(0)


def describe_messages(messages):
    stacked = torch.stack(list(messages), dim=-2)
    products = stacked @ stacked.mT
    lengths = (products.diagonal(dim1=-2, dim2=-1) + 1e-3).sqrt()
    cosines = products / (lengths[..., None] * lengths[..., None, :])
    return torch.cat([cosines.flatten(-2), 1 + lengths.log()], dim=-1)


def mix_messages(weights, messages):
    return (torch.stack(list(messages), dim=-2) * weights[..., None]).sum(-2)
