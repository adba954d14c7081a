"""Feature propagation over a graph's links, as in simplified graph convolution (Wu et al. 2019)."""

import numpy as np
import scipy.sparse as sp

from fastrel._jit import jit
from fastrel.graph.counting import parts_of
from fastrel.linalg.sparse import sparse_product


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
