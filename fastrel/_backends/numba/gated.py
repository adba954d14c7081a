"""The edge-gated layer, a block of nodes at a time. The caller multiplies the edge states by C."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy import float32
from numpy import ndarray as Array

from fastrel._backends.numba import blocks
from fastrel._backends.numba.prefetch import prefetch
from fastrel._backends.numba.products import products_outer, products_rows
from fastrel._backends.threads import map_threads
from fastrel._jit import jit

_GATE_EPSILON = 1e-6
_NORM_EPSILON = 1e-5
_BLOCK = 2048
_EDGES_AHEAD = 12
_NODES_ONLY, _AFFINE = 0, 3
_W, _V, _A, _B = range(4)
_MEAN, _VARIANCE, _INVERSE_STD = range(3)

kernel = jit(error_model="numpy", fastmath={"contract"})


class _Walk(NamedTuple):
    """The edges in the order of one of their walks: each node's steps, and each step's other end and edge."""

    offsets: Array
    others: Array
    edges: Array


class _States(NamedTuple):
    edges: Array
    projected: Array
    means: Array


class _Gradients(NamedTuple):
    messages: Array
    new_edges: Array
    edges: Array
    projected: Array


class _Norm(NamedTuple):
    statistics: Array
    weight: Array
    bias: Array


def gated_forward(**arguments: Any) -> None:
    x = _unpack(arguments)
    _in_blocks(_gather, x.n_nodes, x.by_target, x.states, x.new_nodes)
    if x.mode != _NODES_ONLY:
        _in_blocks(_add_ends, x.n_edges, x.walks, x.projected, x.products)
    for norm, (states, sums, out) in enumerate(
        [(x.nodes, x.new_nodes, x.new_nodes), (x.edges, x.products, x.new_edges)][: len(x.statistics)]
    ):
        totals = _in_blocks(_moments, len(sums), sums) if x.training and len(sums) else None
        _set_statistics(sums, totals, x.running[norm], x.statistics[norm])
        _in_blocks(_activate, len(sums), states, sums, x.norms[norm], out)


def gated_backward(**arguments: Any) -> None:
    x = _unpack(arguments)
    if x.mode == _AFFINE:
        x.grad_edges = np.empty_like(x.edges)
    grad_projected = x.grad_projected.reshape(x.projected.shape)
    grad_sums = np.add(x.projected[:, _W], x.means[:, 0], out=x.grad_messages)
    if x.mode != _NODES_ONLY and not x.kept_sums:
        _in_blocks(_add_ends, x.n_edges, x.walks, x.projected, x.products)
    for norm, (sums, grad) in enumerate(
        [(grad_sums, x.grad_new_nodes), (x.products, x.grad_new_edges)][: len(x.statistics)]
    ):
        operands = sums, grad, x.norms[norm]
        totals = np.zeros((2, x.width)) + _in_blocks(_rectified_moments, len(sums), *operands)
        x.grad_norm_bias[norm], x.grad_norm_weight[norm] = totals
        slopes = (totals * (x.training / max(len(sums), 1))).astype(float32)
        _in_blocks(_unnormalize, len(sums), *operands, slopes)
    grad_projected[:, _W] = grad_sums
    grad_sums *= x.means[:, 1]
    gradients = _Gradients(grad_sums, x.grad_new_edges, x.grad_edges, grad_projected)
    _in_blocks(_gate_gradients, x.n_nodes, x.by_source, x.states, gradients)
    if x.mode != _NODES_ONLY:
        _in_blocks(_sum_over_edges, x.n_nodes, x.by_target, x.products, grad_projected, _A)
        _in_blocks(_sum_over_edges, x.n_nodes, x.by_source, x.products, grad_projected, _B)
    if x.mode == _AFFINE:
        products_outer(x.factors, x.grad_edges, arguments["grad_edges"])
        products_outer(x.factors, x.products, arguments["products"])


def _unpack(arguments: dict[str, Any]) -> SimpleNamespace:
    x = SimpleNamespace(**arguments)
    x.projected = x.projected.reshape(len(x.projected), 2 * len(x.statistics), x.width)
    if x.mode == _AFFINE:  # spelt out
        x.factors = np.ones((x.n_edges, len(x.edges)), float32)
        if x.edge_values is not None:
            x.factors[:, 1] = x.edge_values
        x.edges, x.products = (np.empty((x.n_edges, x.width), float32) for _ in range(2))
        products_rows(x.factors, arguments["edges"], None, x.edges)
        products_rows(x.factors, arguments["products"], None, x.products)
    x.by_target, x.by_source = _Walk(x.offsets[0], *x.walks[1:3]), _Walk(x.offsets[-1], *x.walks[-2:])
    x.states = _States(x.edges, x.projected, x.means)
    x.norms = list(map(_Norm, x.statistics, x.norm_weight, x.norm_bias))
    return x


def _in_blocks(function: Callable[..., Array | None], count: int, *operands: Any) -> Any:
    """Run `function` on each block of rows, and add what it returns in the blocks' order."""
    results = map_threads(lambda rows: function(rows.start, rows.stop, *operands), blocks(count, _BLOCK))
    return sum(result for result in results if result is not None)


@kernel
def _sigmoid(x: Any) -> Any:
    """As in csrc/core/vec.h: unlike a call to the C library, this vectorises."""
    power, limit, rounder = x * float32(-1.44269504), float32(100), float32(12582912 + 127)
    power = -limit if power < -limit else power
    power = limit if power > limit else power
    shifted = float32(power + rounder)
    r = power - (shifted - rounder)
    series = r * float32(0.00132647271) + float32(0.00967151286)
    series = series * r + float32(0.0555073375)
    series = series * r + float32(0.240222421)
    series = series * r + float32(0.693146978)
    series = series * r + float32(1)
    return float32(1) / (series * np.int32(shifted.view(np.int32) << 23).view(float32) + float32(1))


@njit(forceinline=True)
def _fetch(rows: Array, row: int) -> None:
    for column in range(0, rows.shape[1], 16):
        prefetch(rows[row], column)


@kernel
def _gather(start: int, stop: int, walk: _Walk, states: _States, sums: Array) -> None:
    edges, projected, means = states
    width = edges.shape[1]
    messages, weights = np.empty(width), np.empty(width)
    for node in range(start, stop):
        messages[:] = 0
        weights[:] = _GATE_EPSILON
        for step in range(walk.offsets[node], walk.offsets[node + 1]):
            source, edge = walk.others[step], walk.edges[step]
            for c in range(width):
                gate = _sigmoid(edges[edge, c])
                messages[c] += gate * projected[source, _V, c]
                weights[c] += gate
        for c in range(width):
            means[node, 1, c] = float32(1) / float32(weights[c])
        for c in range(width):
            means[node, 0, c] = float32(messages[c]) * means[node, 1, c]
        for c in range(width):
            sums[node, c] = projected[node, _W, c] + means[node, 0, c]


@kernel
def _add_ends(start: int, stop: int, walks: Array, projected: Array, products: Array) -> None:
    for step in range(start, stop):
        target, source, edge = walks[0, step], walks[1, step], walks[2, step]
        for c in range(products.shape[1]):
            products[edge, c] += projected[target, _A, c] + projected[source, _B, c]


@kernel
def _moments(start: int, stop: int, sums: Array) -> Array:
    """About the first row, so that a large mean does not cancel the variance."""
    totals = np.zeros((2, sums.shape[1]))
    for row in range(start, stop):
        for c in range(sums.shape[1]):
            shifted = np.float64(sums[row, c] - sums[0, c])
            totals[0, c] += shifted
            totals[1, c] += shifted * shifted
    return totals


@kernel
def _set_statistics(sums: Array, totals: Array | None, running: Array, statistics: Array) -> None:
    count = len(sums)
    for c in range(sums.shape[1]):
        mean, variance = running[_MEAN, c], running[_VARIANCE, c]
        statistics[_VARIANCE, c] = variance
        if totals is not None:
            shift = totals[0, c] / count
            mean, variance = sums[0, c] + shift, np.maximum(totals[1, c] / count - shift**2, 0)
            if count > 1:
                statistics[_VARIANCE, c] = variance * count / (count - 1)
        statistics[_MEAN, c], statistics[_INVERSE_STD, c] = mean, 1 / np.sqrt(variance + _NORM_EPSILON)


@kernel
def _activate(start: int, stop: int, states: Array, sums: Array, norm: _Norm, out: Array) -> None:
    statistics, weight, bias = norm
    outputs = np.empty_like(weight)  # `out` may be `sums`, and a loop with both would not vectorise
    for row in range(start, stop):
        for c in range(len(outputs)):
            standard = (sums[row, c] - statistics[_MEAN, c]) * statistics[_INVERSE_STD, c]
            outputs[c] = standard * weight[c] + bias[c]
        for c in range(len(outputs)):
            out[row, c] = states[row, c] + (float32(0) if outputs[c] < 0 else outputs[c])


@kernel
def _rectified_moments(start: int, stop: int, sums: Array, grad: Array, norm: _Norm) -> Array:
    """Standardises `sums` in place."""
    statistics, weight, bias = norm
    totals = np.zeros((2, sums.shape[1]))
    for row in range(start, stop):
        for c in range(sums.shape[1]):
            sums[row, c] = (sums[row, c] - statistics[_MEAN, c]) * statistics[_INVERSE_STD, c]
        for c in range(sums.shape[1]):
            passed = grad[row, c] * float32(sums[row, c] * weight[c] + bias[c] > 0)
            totals[0, c] += passed
            totals[1, c] += passed * sums[row, c]
    return totals


@kernel
def _unnormalize(start: int, stop: int, standard: Array, grad: Array, norm: _Norm, slopes: Array) -> None:
    """Replaces the standardised sums by the gradient of the sums."""
    statistics, weight, bias = norm
    for row in range(start, stop):
        for c in range(standard.shape[1]):
            passed = grad[row, c] * float32(standard[row, c] * weight[c] + bias[c] > 0)
            centred = passed - slopes[0, c] - standard[row, c] * slopes[1, c]
            standard[row, c] = centred * weight[c] * statistics[_INVERSE_STD, c]


@kernel
def _gate_gradients(start: int, stop: int, walk: _Walk, states: _States, gradients: _Gradients) -> None:
    edges, projected, means = states
    grad_messages, grad_new_edges, grad_edges, grad_projected = gradients
    width = edges.shape[1]
    total, gated_means = np.empty(width), means[:, 0]
    for source in range(start, stop):
        total[:] = 0
        for step in range(walk.offsets[source], walk.offsets[source + 1]):
            ahead = min(step + _EDGES_AHEAD, len(edges) - 1)
            _fetch(edges, walk.edges[ahead])
            _fetch(grad_edges, walk.edges[ahead])
            _fetch(grad_messages, walk.others[ahead])
            _fetch(gated_means, walk.others[ahead])
            if len(grad_new_edges):
                _fetch(grad_new_edges, walk.edges[ahead])
            target, edge = walk.others[step], walk.edges[step]
            for c in range(width):
                gate = _sigmoid(edges[edge, c])
                share = gate * grad_messages[target, c]
                total[c] += share
                grad_edges[edge, c] = (
                    share * (float32(1) - gate) * (projected[source, _V, c] - means[target, 0, c])
                )
            if len(grad_new_edges):
                for c in range(width):
                    grad_edges[edge, c] += grad_new_edges[edge, c]
        for c in range(width):
            grad_projected[source, _V, c] = total[c]


@kernel
def _sum_over_edges(
    start: int, stop: int, walk: _Walk, grad_sums: Array, grad_projected: Array, which: int
) -> None:
    total = np.empty(grad_sums.shape[1])
    for node in range(start, stop):
        total[:] = 0
        for step in range(walk.offsets[node], walk.offsets[node + 1]):
            _fetch(grad_sums, walk.edges[min(step + _EDGES_AHEAD, len(grad_sums) - 1)])
            edge = walk.edges[step]
            for c in range(len(total)):
                total[c] += grad_sums[edge, c]
        for c in range(len(total)):
            grad_projected[node, which, c] = total[c]
