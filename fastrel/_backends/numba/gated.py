"""The edge-gated layer, a block of nodes at a time. The caller multiplies the edge states by C."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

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


def gated_forward(**arguments: Any) -> None:
    x = _unpack(arguments)
    _in_blocks(_gather, x.n_nodes, x.offsets[0], x.ends[1], x.edges, x.projected, x.means, x.new_nodes)
    if x.mode != _NODES_ONLY:
        _in_blocks(_add_ends, x.n_edges, x.ends, x.projected, x.products)
    for norm, (states, sums, out) in enumerate(
        [(x.nodes, x.new_nodes, x.new_nodes), (x.edges, x.products, x.new_edges)][: len(x.statistics)]
    ):
        statistics = x.statistics[norm]
        totals = _in_blocks(_moments, len(sums), sums) if x.training and len(sums) else None
        _set_statistics(sums, totals, x.running[norm], statistics)
        _in_blocks(
            _activate, len(sums), states, sums, statistics, x.norm_weight[norm], x.norm_bias[norm], out
        )


def gated_backward(**arguments: Any) -> None:
    x = _unpack(arguments)
    if x.mode == _AFFINE:
        x.grad_edges = np.empty_like(x.edges)
    grad_projected = x.grad_projected.reshape(x.projected.shape)
    grad_sums = np.add(x.projected[:, _W], x.means[:, 0], out=x.grad_messages)
    if x.mode != _NODES_ONLY and not x.kept_sums:
        _in_blocks(_add_ends, x.n_edges, x.ends, x.projected, x.products)
    for norm, (sums, grad) in enumerate(
        [(grad_sums, x.grad_new_nodes), (x.products, x.grad_new_edges)][: len(x.statistics)]
    ):
        operands = sums, grad, x.statistics[norm], x.norm_weight[norm], x.norm_bias[norm]
        totals = np.zeros((2, x.width)) + _in_blocks(_rectified_moments, len(sums), *operands)
        x.grad_norm_bias[norm], x.grad_norm_weight[norm] = totals
        slopes = (totals * (x.training / max(len(sums), 1))).astype(float32)
        _in_blocks(_unnormalize, len(sums), *operands, slopes)
    grad_projected[:, _W] = grad_sums
    grad_sums *= x.means[:, 1]
    operands = x.edges, x.projected, x.means, grad_sums, x.grad_new_edges
    _in_blocks(_gate_gradients, x.n_nodes, x.offsets[1], x.ends, *operands, x.grad_edges, grad_projected)
    if x.mode != _NODES_ONLY:
        _in_blocks(_sum_at_both_ends, x.n_nodes, x.offsets, x.ends[4], x.products, grad_projected)
    if x.mode == _AFFINE:
        products_outer(x.factors, x.grad_edges, arguments["grad_edges"])
        products_outer(x.factors, x.products, arguments["products"])


def _unpack(arguments: dict[str, Any]) -> SimpleNamespace:
    x = SimpleNamespace(**arguments)
    x.projected = x.projected.reshape(x.n_nodes, 2 * len(x.statistics), x.width)
    if x.mode == _AFFINE:  # spelt out
        x.factors = np.ones((x.n_edges, len(x.edges)), float32)
        if x.edge_values is not None:
            x.factors[:, 1] = x.edge_values
        x.edges, x.products = (np.empty((x.n_edges, x.width), float32) for _ in range(2))
        products_rows(x.factors, arguments["edges"], None, x.edges)
        products_rows(x.factors, arguments["products"], None, x.products)
    return x


def _in_blocks(function: Callable[..., Array | None], count: int, *operands: Array) -> Any:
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
def _gather(
    start: int,
    stop: int,
    offsets: Array,
    sources: Array,
    edges: Array,
    projected: Array,
    means: Array,
    sums: Array,
) -> None:
    width = edges.shape[1]
    messages, weights = np.empty(width), np.empty(width)
    for node in range(start, stop):
        messages[:] = 0
        weights[:] = _GATE_EPSILON
        for edge in range(offsets[node], offsets[node + 1]):
            source = sources[edge]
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
def _add_ends(start: int, stop: int, ends: Array, projected: Array, products: Array) -> None:
    for edge in range(start, stop):
        target, source = ends[0, edge], ends[1, edge]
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
def _activate(
    start: int,
    stop: int,
    states: Array,
    sums: Array,
    statistics: Array,
    weight: Array,
    bias: Array,
    out: Array,
) -> None:
    outputs = np.empty_like(weight)  # `out` may be `sums`, and a loop with both would not vectorise
    for row in range(start, stop):
        for c in range(len(outputs)):
            outputs[c] = (sums[row, c] - statistics[_MEAN, c]) * statistics[_INVERSE_STD, c] * weight[
                c
            ] + bias[c]
        for c in range(len(outputs)):
            out[row, c] = states[row, c] + (float32(0) if outputs[c] < 0 else outputs[c])


@kernel
def _rectified_moments(
    start: int, stop: int, sums: Array, grad: Array, statistics: Array, weight: Array, bias: Array
) -> Array:
    """Standardises `sums` in place."""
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
def _unnormalize(
    start: int,
    stop: int,
    standard: Array,
    grad: Array,
    statistics: Array,
    weight: Array,
    bias: Array,
    slopes: Array,
) -> None:
    """Replaces the standardised sums by the gradient of the sums."""
    for row in range(start, stop):
        for c in range(standard.shape[1]):
            passed = grad[row, c] * float32(standard[row, c] * weight[c] + bias[c] > 0)
            centred = passed - slopes[0, c] - standard[row, c] * slopes[1, c]
            standard[row, c] = centred * weight[c] * statistics[_INVERSE_STD, c]


@kernel
def _gate_gradients(
    start: int,
    stop: int,
    offsets: Array,
    ends: Array,
    edges: Array,
    projected: Array,
    means: Array,
    grad_messages: Array,
    grad_new_edges: Array,
    grad_edges: Array,
    grad_projected: Array,
) -> None:
    width = edges.shape[1]
    total, gated_means = np.empty(width), means[:, 0]
    for source in range(start, stop):
        total[:] = 0
        for step in range(offsets[source], offsets[source + 1]):
            ahead = min(step + _EDGES_AHEAD, len(edges) - 1)
            _fetch(edges, ends[4, ahead])
            _fetch(grad_edges, ends[4, ahead])
            _fetch(grad_messages, ends[3, ahead])
            _fetch(gated_means, ends[3, ahead])
            if len(grad_new_edges):
                _fetch(grad_new_edges, ends[4, ahead])
            target, edge = ends[3, step], ends[4, step]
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
def _sum_at_both_ends(
    start: int, stop: int, offsets: Array, by_source: Array, grad_sums: Array, grad_projected: Array
) -> None:
    total = np.empty(grad_sums.shape[1])
    for node in range(start, stop):
        for walk in range(2):
            total[:] = 0
            for step in range(offsets[walk, node], offsets[walk, node + 1]):
                if walk:
                    _fetch(grad_sums, by_source[min(step + _EDGES_AHEAD, len(by_source) - 1)])
                edge = by_source[step] if walk else step
                for c in range(len(total)):
                    total[c] += grad_sums[edge, c]
            for c in range(len(total)):
                grad_projected[node, _B if walk else _A, c] = total[c]
