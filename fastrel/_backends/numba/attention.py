"""Set attention, one cache-sized tile of scores at a time."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from fastrel._backends.numba import blocks
from fastrel._backends.numba.multiply import multiply
from fastrel._backends.threads import map_threads
from fastrel._jit import jit

_ACROSS, _DOWN = 64, 48  # a tile's columns and rows
_BLOCK = 4 * _ACROSS

Runs = tuple[Array, Array]  # for the queries and for the keys, 2×S: where each run begins and ends


class _Head(NamedTuple):
    """One head's rows, or their gradients."""

    q: Array
    k: Array
    v: Array


def _each_run(results: Array) -> Array:
    return results if results.ndim == 4 else results[None]


def attention_forward(q: Array, k: Array, v: Array, out: Array, **sizes: Any) -> None:
    runs = _runs(**sizes)

    def attend(task: tuple[int, slice]) -> None:
        head, block = task
        _attend(_Head(q[head], k[head], v[head]), _each_run(out), head, runs, (block.start, block.stop))

    map_threads(attend, product(range(len(q)), blocks(q.shape[1], _BLOCK)))


def attention_backward(q: Array, k: Array, v: Array, grad_out: Array, **rest: Any) -> None:
    runs = _runs(**rest)
    grad_q, grad_k, grad_v = (rest[name] for name in ("grad_q", "grad_k", "grad_v"))
    grad_q[:] = grad_k[:] = grad_v[:] = 0

    def differentiate(head: int) -> None:
        rows, gradients = _Head(q[head], k[head], v[head]), _Head(grad_q[head], grad_k[head], grad_v[head])
        for block in blocks(k.shape[1], _BLOCK):
            _differentiate(rows, gradients, _each_run(grad_out), head, runs, (block.start, block.stop))

    map_threads(differentiate, range(len(q)))


def _runs(query_offsets: Array | None, key_offsets: Array | None, **sizes: Any) -> Runs:
    def bounds(offsets: Array | None, n_rows: int) -> Array:
        if offsets is None:
            return np.repeat([[0], [n_rows]], sizes["n_runs"], axis=1)
        return np.stack([offsets[:-1], offsets[1:]])

    return bounds(query_offsets, sizes["n_queries"]), bounds(key_offsets, sizes["n_keys"])


@jit
def _runs_within(bounds: Array, start: int, stop: int) -> tuple[int, int]:
    """The range of the runs that may hold rows from `start` to `stop`, by binary search."""
    low, high = 0, bounds.shape[1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if bounds[1, middle] <= start else (low, middle)
    while high < bounds.shape[1] and bounds[0, high] < stop:
        high += 1
    return low, high


@jit
def _attend(head: _Head, out: Array, index: int, runs: Runs, block: tuple[int, int]) -> None:
    """Writes the output of the head `index` for a block of queries. A batch's runs share one matrix."""
    (queries, keys), (start, stop) = runs, block
    scores = np.zeros((_DOWN, _ACROSS), np.float32)
    flat = scores.ravel()
    for run in range(*_runs_within(queries, start, stop)):
        end = min(queries[1, run], stop)
        for query in range(max(queries[0, run], start), end, _ACROSS):
            last = min(query + _ACROSS, end)
            columns, sums = _transposed(head.q[query:last]), out[run % len(out), index, query:last]
            sums[:] = 0
            for key in range(keys[0, run], keys[1, run], _DOWN):
                count = min(_DOWN, keys[1, run] - key)
                multiply(head.k[key : key + count], columns, scores[:count, : columns.shape[1]], False)
                for i in range(count * _ACROSS):
                    flat[i] = np.float32(0) if flat[i] <= 0 else flat[i]
                multiply(scores[:count, : last - query].T, head.v[key : key + count], sums, True)


@jit
def _differentiate(
    head: _Head, grad: _Head, grad_out: Array, index: int, runs: Runs, block: tuple[int, int]
) -> None:
    """Adds to the gradients of the head `index` the share of a block of keys."""
    (queries, keys), (start, stop) = runs, block
    scores, grad_scores = np.zeros((_DOWN, _ACROSS), np.float32), np.zeros((_DOWN, _ACROSS), np.float32)
    flat, grad_flat = scores.ravel(), grad_scores.ravel()
    for run in range(*_runs_within(keys, start, stop)):
        end = min(keys[1, run], stop)
        for key in range(max(keys[0, run], start), end, _ACROSS):
            last = min(key + _ACROSS, end)
            key_columns, value_columns = _transposed(head.k[key:last]), _transposed(head.v[key:last])
            for row in range(queries[0, run], queries[1, run], _DOWN):
                count = min(_DOWN, queries[1, run] - row)
                rows = head.q[row : row + count]
                incoming = grad_out[run % len(grad_out), index, row : row + count]
                multiply(rows, key_columns, scores[:count, : key_columns.shape[1]], False)
                multiply(incoming, value_columns, grad_scores[:count, : key_columns.shape[1]], False)
                for i in range(count * _ACROSS):
                    score, grad_score = flat[i], grad_flat[i]
                    flat[i] = np.float32(0) if score <= 0 else score
                    grad_flat[i] = np.float32(0) if score <= 0 else grad_score
                weights, slopes = scores[:count, : last - key], grad_scores[:count, : last - key]
                multiply(slopes, head.k[key:last], grad.q[row : row + count], True)
                multiply(slopes.T, rows, grad.k[key:last], True)
                multiply(weights.T, incoming, grad.v[key:last], True)


@jit
def _transposed(rows: Array) -> Array:
    """With zeros up to whole registers."""
    columns = np.zeros((rows.shape[1], -(-len(rows) // 16) * 16), np.float32)
    for row in range(len(rows)):
        for c in range(rows.shape[1]):
            columns[c, row] = rows[row, c]
    return columns
