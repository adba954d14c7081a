"""Feature propagation over a graph's links, as in simplified graph convolution (Wu et al. 2019)."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from fastrel._backends.numba.prefetch import prefetch
from fastrel._jit import jit
from fastrel.graph.counting import parts_of

_ROWS_AHEAD, _FLOATS_PER_CACHE_LINE = 8, 16
_PRODUCTS_PER_CALL = 100_000_000  # compiled loops return this often, so that Python sees Ctrl-C


def sparse_product(matrix: sp.csr_array, dense: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`matrix @ dense` in float32. It prefetches rows, where SciPy's product waits for each in turn."""
    if matrix.shape[1] != len(dense):
        raise ValueError(f"cannot multiply matrices of the shapes {matrix.shape} and {dense.shape}")
    dense, values = np.ascontiguousarray(dense, np.float32), matrix.data.astype(np.float32, copy=False)
    if out is None:
        out = np.empty((matrix.shape[0], dense.shape[1]), np.float32)
    marks = np.arange(0, max(matrix.nnz, 1), _PRODUCTS_PER_CALL // max(dense.shape[1], 16))
    for first, stop in pairwise(np.r_[np.searchsorted(matrix.indptr, marks), len(out)]):
        _multiply_rows(matrix.indptr[first:], matrix.indices, values, dense, out[first:stop])
    return out


def normalized_adjacency(adjacency: sp.csr_array, *, self_loops: bool = False) -> sp.csr_array:
    """D^-1/2 A D^-1/2 in float32, optionally of A + I. Degrees under 1 count as 1."""
    matrix = adjacency.astype(np.float32)
    if self_loops:
        matrix = matrix + sp.eye_array(matrix.shape[0], dtype=np.float32, format="csr")
    scales = np.maximum(matrix.sum(axis=1), 1) ** -0.5
    matrix.data *= np.repeat(scales, np.diff(matrix.indptr))
    for part in parts_of(matrix.nnz):
        matrix.data[part] *= scales[matrix.indices[part]]
    return matrix


def propagate(vectors: np.ndarray, step: sp.csr_array, hops: tuple[int, ...]) -> np.ndarray:
    """N × len(hops) × D: the rows of step^h @ vectors for each h of the rising `hops`, at length 1 (or 0)."""
    levels = np.empty((len(vectors), len(hops), vectors.shape[1]), np.float32)
    vectors, spare = np.array(vectors, np.float32, order="C"), np.empty(vectors.shape, np.float32)
    for hop in range(hops[-1] + 1):
        if hop:
            vectors, spare = sparse_product(step, vectors, spare), vectors
        if hop in hops:
            _store_unit_rows(vectors, levels, hops.index(hop))
    return levels


@jit(fastmath={"contract"})
def _multiply_rows(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray, out: np.ndarray
) -> None:
    cells, width, last = dense.reshape(-1), dense.shape[1], len(columns) - 1
    for row in range(len(out)):
        for column in range(width):
            out[row, column] = 0
        for entry in range(starts[row], starts[row + 1]):
            ahead = np.int64(columns[min(entry + _ROWS_AHEAD, last)]) * width
            for column in range(0, width + _FLOATS_PER_CACHE_LINE - 1, _FLOATS_PER_CACHE_LINE):
                prefetch(cells, ahead + column)
            other, value = columns[entry], values[entry]
            for column in range(width):
                out[row, column] += value * dense[other, column]


@jit(fastmath=True)
def _store_unit_rows(vectors: np.ndarray, levels: np.ndarray, level: int) -> None:
    for node in range(len(vectors)):
        square = np.float32(1e-30)
        for column in range(vectors.shape[1]):
            square += vectors[node, column] ** 2
        scale = np.float32(1) / np.sqrt(square)
        for column in range(vectors.shape[1]):
            levels[node, level, column] = scale * vectors[node, column]


@jit(fastmath=True)
def cosines(levels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair, the cosine of each level of its first node with each of its second; see `propagate`."""
    n_levels = levels.shape[1]
    found = np.empty((len(pairs), n_levels * n_levels), np.float32)
    for row in range(len(pairs)):
        ours, theirs = levels[pairs[row, 0]], levels[pairs[row, 1]]
        for first in range(n_levels):
            for second in range(n_levels):
                total = np.float32(0)
                for column in range(levels.shape[2]):
                    total += ours[first, column] * theirs[second, column]
                found[row, first * n_levels + second] = total
    return found
