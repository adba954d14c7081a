"""Triangle counting by the forward algorithm (Schank and Wagner 2005)."""

import numpy as np
import scipy.sparse as sp

from fastrel._jit import jit


def reverse_entries(adjacency: sp.csr_array) -> np.ndarray:
    """For each stored entry (i, j) of a symmetric matrix with sorted indices, the place of (j, i)."""
    places = np.arange(adjacency.nnz, dtype=adjacency.indptr.dtype)
    return sp.csr_array((places, adjacency.indices, adjacency.indptr), adjacency.shape).tocsc().data


def common_neighbours(adjacency: sp.csr_array, reverse: np.ndarray) -> np.ndarray:
    """How many triangles each stored entry is in."""
    ranks = np.argsort(np.argsort(np.diff(adjacency.indptr), kind="stable")).astype(np.int32)
    upward, found = upward_triangles(adjacency, ranks)
    counts = np.zeros(adjacency.nnz, np.float32)
    counts[upward] = counts[reverse[upward]] = found
    return counts


def upward_triangles(adjacency: sp.csr_array, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which entries lead to a node of higher rank in degree, and how many triangles each of those is in."""
    upward = ranks.repeat(np.diff(adjacency.indptr)) < ranks[adjacency.indices]
    starts = np.r_[0, upward.cumsum()][adjacency.indptr]
    return upward, _count_triangles(starts, adjacency.indices[upward].astype(np.int64))


@jit
def _count_triangles(starts: np.ndarray, higher: np.ndarray) -> np.ndarray:
    """The triangles on each link, from lists of the neighbours of higher degree, which are always short."""
    counts = np.zeros(len(higher), np.int64)
    entry_of = np.full(len(starts) - 1, -1, np.int64)
    for node in range(len(entry_of)):
        for entry in range(starts[node], starts[node + 1]):
            entry_of[higher[entry]] = entry
        for entry in range(starts[node], starts[node + 1]):
            for onward in range(starts[higher[entry]], starts[higher[entry] + 1]):
                closing = entry_of[higher[onward]]
                if closing >= starts[node]:
                    counts[entry] += 1
                    counts[onward] += 1
                    counts[closing] += 1
    return counts
