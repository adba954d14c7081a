"""Vectors for nodes, smoothed over the links, and their cosines for pairs."""

import numpy as np
from numba import njit

from fastrel._backends.numba.prefetch import prefetch
from fastrel.models.links.structure import Pairs, Structure

_DIFFUSION_CELLS = 1 << 24
_ROWS_AHEAD, _LINE = 8, 16  # floats in a cache line


def smoothed(vectors: np.ndarray, structure: Structure, hops: tuple[int, ...]) -> np.ndarray:
    """N × len(hops) × D: rows of length one (or zero), after so many rounds of mixing over the links."""
    levels = np.empty((len(vectors), len(hops), vectors.shape[1]), np.float32)
    vectors, spare = np.array(vectors, np.float32, order="C"), np.empty(vectors.shape, np.float32)
    scales = ((structure.degrees + 1) ** -0.5).astype(np.float32)
    for hop in range(hops[-1] + 1):
        if hop:
            _mix(structure.starts, structure.neighbours, scales, vectors, spare)
            vectors, spare = spare, vectors
        if hop in hops:
            _store_directions(vectors, levels, hops.index(hop))
    return levels


def diffusion_width(n_nodes: int) -> int:
    return int(np.clip(_DIFFUSION_CELLS // n_nodes // 16 * 16, 16, 128))


class Diffusion:
    """Random signs smoothed over the links: their cosines tell how much two nodes' long walks overlap."""

    def __init__(self, structure: Structure, rng: np.random.Generator) -> None:
        n_nodes = len(structure.degrees)
        width = diffusion_width(n_nodes)
        bits = np.unpackbits(rng.integers(256, size=(n_nodes, width // 8), dtype=np.uint8), axis=1)
        signs = np.subtract(bits, 0.5, dtype=np.float32)
        # They lose their share of the walk's resting state, which would make all nodes alike in the end.
        resting = np.sqrt((structure.degrees + 1) * (structure.degrees > 0), dtype=np.float32)
        signs -= np.outer(resting, np.einsum("i,ij->j", resting, signs) / max(np.square(resting).sum(), 1))
        signs[structure.degrees == 0] = 0
        self.levels = smoothed(signs, structure, (3, 8, 24))

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        return [cosines(self.levels, pairs.ordered)]


@njit(cache=True, nogil=True, fastmath=True)
def _mix(
    starts: np.ndarray, neighbours: np.ndarray, scales: np.ndarray, vectors: np.ndarray, mixed: np.ndarray
) -> None:
    cells, width, last = vectors.reshape(-1), vectors.shape[1], len(neighbours) - 1
    for node in range(len(vectors)):
        for column in range(vectors.shape[1]):
            mixed[node, column] = scales[node] * scales[node] * vectors[node, column]
        for entry in range(starts[node], starts[node + 1]):
            ahead = np.int64(neighbours[min(entry + _ROWS_AHEAD, last)]) * width
            for column in range(0, width + _LINE - 1, _LINE):
                prefetch(cells, ahead + column)
            other = neighbours[entry]
            weight = scales[node] * scales[other]
            for column in range(vectors.shape[1]):
                mixed[node, column] += weight * vectors[other, column]


@njit(cache=True, nogil=True, fastmath=True)
def _store_directions(vectors: np.ndarray, levels: np.ndarray, level: int) -> None:
    for node in range(len(vectors)):
        square = np.float32(1e-30)
        for column in range(vectors.shape[1]):
            square += vectors[node, column] ** 2
        scale = np.float32(1) / np.sqrt(square)
        for column in range(vectors.shape[1]):
            levels[node, level, column] = scale * vectors[node, column]


@njit(cache=True, nogil=True, fastmath=True)
def cosines(levels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair, every level of its first node against every level of its second."""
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
