"""Set attention, one cache-sized tile of scores at a time."""

from itertools import product

import numpy as np
from numpy import ndarray as Array

from fastrel._backends.numba import blocks
from fastrel._backends.numba.multiply import multiply
from fastrel._backends.threads import map_threads
from fastrel._jit import jit

_ACROSS, _DOWN = 64, 48  # a tile's columns and rows
_BLOCK = 4 * _ACROSS


def attention_forward(q: Array, k: Array, v: Array, offsets: Array | None, out: Array, **_: int) -> None:
    bounds = _bounds(offsets, k)

    def attend(task: tuple[int, slice]) -> None:
        head, queries = task
        _attend(q, k, v, bounds, out, head, queries.start, queries.stop)

    map_threads(attend, product(range(len(q)), blocks(q.shape[1], _BLOCK)))


def attention_backward(
    q: Array,
    k: Array,
    v: Array,
    offsets: Array | None,
    grad_out: Array,
    grad_q: Array,
    grad_k: Array,
    grad_v: Array,
    **_: int,
) -> None:
    bounds = _bounds(offsets, k)
    grad_q[:] = grad_k[:] = grad_v[:] = 0

    def differentiate(head: int) -> None:
        for keys in blocks(k.shape[1], _BLOCK):
            _differentiate(q, k, v, bounds, grad_out, grad_q, grad_k, grad_v, head, keys.start, keys.stop)

    map_threads(differentiate, range(len(q)))


def _bounds(offsets: Array | None, k: Array) -> Array:
    return np.array([0, k.shape[1]]) if offsets is None else offsets


@jit
def _attend(
    q: Array, k: Array, v: Array, bounds: Array, out: Array, head: int, start: int, stop: int
) -> None:
    """Writes one head's output for the queries from `start` to `stop`."""
    scores = np.zeros((_DOWN, _ACROSS), np.float32)
    flat = scores.ravel()
    for query in range(start, stop, _ACROSS):
        last = min(query + _ACROSS, stop)
        queries = _transposed(q[head, query:last])
        for run in range(len(bounds) - 1):
            sums = out[0, run, head, query:last]
            sums[:] = 0
            for key in range(bounds[run], bounds[run + 1], _DOWN):
                count = min(_DOWN, bounds[run + 1] - key)
                multiply(k[head, key : key + count], queries, scores[:count, : queries.shape[1]], False)
                for i in range(count * _ACROSS):
                    flat[i] = np.float32(0) if flat[i] <= 0 else flat[i]
                multiply(scores[:count, : last - query].T, v[head, key : key + count], sums, True)


@jit
def _differentiate(
    q: Array,
    k: Array,
    v: Array,
    bounds: Array,
    grad_out: Array,
    grad_q: Array,
    grad_k: Array,
    grad_v: Array,
    head: int,
    start: int,
    stop: int,
) -> None:
    """Adds to the gradients the share of one head's keys from `start` to `stop`."""
    scores, grad_scores = np.zeros((_DOWN, _ACROSS), np.float32), np.zeros((_DOWN, _ACROSS), np.float32)
    flat, grad_flat = scores.ravel(), grad_scores.ravel()
    for run in range(len(bounds) - 1):
        end = min(bounds[run + 1], stop)
        for key in range(max(bounds[run], start), end, _ACROSS):
            last = min(key + _ACROSS, end)
            keys, values = _transposed(k[head, key:last]), _transposed(v[head, key:last])
            for row in range(0, q.shape[1], _DOWN):
                queries, incoming = q[head, row : row + _DOWN], grad_out[run, head, row : row + _DOWN]
                count = len(queries)
                multiply(queries, keys, scores[:count, : keys.shape[1]], False)
                multiply(incoming, values, grad_scores[:count, : keys.shape[1]], False)
                for i in range(count * _ACROSS):
                    score, grad_score = flat[i], grad_flat[i]
                    flat[i] = np.float32(0) if score <= 0 else score
                    grad_flat[i] = np.float32(0) if score <= 0 else grad_score
                weights, slopes = scores[:count, : last - key], grad_scores[:count, : last - key]
                multiply(slopes, k[head, key:last], grad_q[0, head, row : row + _DOWN], True)
                multiply(slopes.T, queries, grad_k[0, head, key:last], True)
                multiply(weights.T, incoming, grad_v[0, head, key:last], True)


@jit
def _transposed(rows: Array) -> Array:
    """With zeros up to whole registers."""
    columns = np.zeros((rows.shape[1], -(-len(rows) // 16) * 16), np.float32)
    for row in range(len(rows)):
        for c in range(rows.shape[1]):
            columns[c, row] = rows[row, c]
    return columns
