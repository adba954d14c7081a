"""A graph's links as one symmetric matrix, in which each counts for as much as its weight says of groups."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.stats import chi2

from fastrel._jit import jit
from fastrel.graph import Graph
from fastrel.graph.counting import parts_of
from fastrel.graph.merge import merge_rows
from fastrel.models.sbm.weights import normal_scores
from fastrel.partition.jit import prefetch

_STEPS = np.array([-0.5, 0.25, 0.85, 1.4])  # normal scores at which one class of weights ends
_BY_CHANCE = 1e-4  # how often unrelated weights may pass for telling ones
_LEAST_STRENGTH = 0.02
_MAX_SAMPLE = 200_000
_CELLS_PER_CALL = 100_000_000  # so that Python sees Ctrl-C


class Links(NamedTuple):
    """The undirected links. `scores` has the normal score of each entry's weight: only their order counts."""

    plain: sp.csr_array
    scores: np.ndarray | None

    @classmethod
    def of(cls, graph: Graph) -> Self:
        links, weights = graph.links, graph.weights
        if graph.directed and weights is not None:
            links, weights, _ = merge_rows(links[:, 0], links[:, 1], weights / 2, graph.n_nodes, False)
        if weights is None or not weights.size or weights.min() == weights.max():
            return cls(graph.adjacency(np.float32), None)
        plain = graph.adjacency(np.float32)
        upper = sp.csr_array((np.arange(1, len(links) + 1), links.T), plain.shape)
        return cls(plain, normal_scores(weights).real.astype(np.float32)[(upper + upper.T).data - 1])

    def with_values(self, values: np.ndarray) -> sp.csr_array:
        return sp.csr_array(
            (values.astype(np.float32), self.plain.indices, self.plain.indptr), self.plain.shape
        )

    def strengthened(self, likeness: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> sp.csr_array:
        """Each link at the mean `likeness` of the ends of links of about its weight, if that differs.

        So heavy links may count for more or for less, and weights that say nothing of groups are ignored.
        """
        if self.scores is None:
            return self.plain
        classes = np.searchsorted(_STEPS, self.scores)
        sample = np.arange(0, len(classes), 1 + len(classes) // _MAX_SAMPLE)
        sources = np.searchsorted(self.plain.indptr, sample, "right") - 1
        is_first = sources < self.plain.indices[sample]
        sample, sources = sample[is_first], sources[is_first]
        alike = likeness(sources, self.plain.indices[sample]).astype(np.float64)
        counts = np.bincount(classes[sample], minlength=len(_STEPS) + 1)
        means = (np.bincount(classes[sample], alike, len(counts)) + alike.mean()) / (counts + 1)
        spread = counts @ np.square(means - alike.mean())
        if spread <= chi2.isf(_BY_CHANCE, len(_STEPS)) * alike.var() + 1e-9 or means.max() <= 0:
            return self.plain
        strengths = np.maximum(means / means.max(), _LEAST_STRENGTH)[classes]
        return self.with_values(strengths / strengths.mean())

    def strengthened_by(self, labels: np.ndarray) -> sp.csr_array:
        """The likeness is that of being in one group, beyond chance."""
        chance = np.square(np.bincount(labels, np.diff(self.plain.indptr)) / max(self.plain.nnz, 1)).sum()
        return self.strengthened(lambda first, second: (labels[first] == labels[second]) - chance)


def strengths_of(adjacency: sp.csr_array) -> np.ndarray:
    """The sum of each row."""
    return adjacency @ np.ones(adjacency.shape[1], np.float32)


def scaled(adjacency: sp.csr_array, scales: np.ndarray) -> sp.csr_array:
    """Each entry times the scales of its row and its column."""
    values = np.repeat(scales, np.diff(adjacency.indptr))
    for part in parts_of(len(values)):
        values[part] *= adjacency.data[part] * scales[adjacency.indices[part]]
    return sp.csr_array((values, adjacency.indices, adjacency.indptr), adjacency.shape)


def times(adjacency: sp.csr_array, points: np.ndarray) -> np.ndarray:
    """`adjacency @ points`. SciPy's waits for each row that it fetches, and does not see Ctrl-C."""
    points, starts = np.ascontiguousarray(points, np.float32), adjacency.indptr
    sums = np.zeros((adjacency.shape[0], points.shape[1]), np.float32)
    marks = np.arange(0, adjacency.nnz, _CELLS_PER_CALL // max(points.shape[1], 16))
    bounds = np.r_[np.searchsorted(starts, marks), len(sums)]
    for first, stop in pairwise(bounds):
        _add_neighbours(sums[first:stop], starts[first:], adjacency.indices, adjacency.data, points)
    return sums


@jit(fastmath={"contract"})
def _add_neighbours(
    sums: np.ndarray, starts: np.ndarray, neighbours: np.ndarray, values: np.ndarray, points: np.ndarray
) -> None:
    width, cells = points.shape[1], points.reshape(-1)
    for row in range(len(sums)):
        for entry in range(starts[row], starts[row + 1]):
            ahead = np.intp(neighbours[min(entry + 12, len(neighbours) - 1)]) * width
            for column in range(0, width, 16):
                prefetch(cells, ahead + column)
            total, other, value = sums[row], points[neighbours[entry]], values[entry]
            for column in range(width):
                total[column] += value * other[column]
