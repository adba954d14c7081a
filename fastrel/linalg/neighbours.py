"""Approximate nearest neighbours with an inverted file index (Sivic and Zisserman 2003)."""

from typing import NamedTuple, Self

import numpy as np

from fastrel._jit import jit
from fastrel.linalg.heap import empty_heaps, replace_worst
from fastrel.linalg.kmeans import closeness, group_means, k_means, nearest_centre
from fastrel.partition import compact

_K_MEANS_ROUNDS, _SAMPLE_PER_CELL = 3, 24
_MIN_READ, _READ_PER_NEIGHBOUR = 128, 24  # how many points a query is compared with


class Eligible(NamedTuple):
    """Which partners each node may have: others on its wanted side, but not those in its list. All int64."""

    sides: np.ndarray
    wanted_sides: np.ndarray
    starts: np.ndarray  # of each node's list in `excluded`, as in a CSR matrix
    excluded: np.ndarray

    @classmethod
    def everyone(cls, n_nodes: int) -> Self:
        zeros = np.zeros(n_nodes + 1, np.int64)
        return cls(zeros[1:], zeros[1:], zeros, zeros[:0])


class _Cells(NamedTuple):
    """The points sorted by their cell."""

    points: np.ndarray
    members: np.ndarray  # the node of each row of `points`
    starts: np.ndarray  # the first row of each cell, and the end of the last


def find_cells(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A label for each point, among about 2√N clusters from a few rounds of k-means on a sample."""
    n_cells = min(int(2 * len(points) ** 0.5), len(points))
    sample = points[rng.permutation(len(points))[: _SAMPLE_PER_CELL * n_cells]]
    return compact(nearest_centre(points, k_means(sample, sample[:n_cells], _K_MEANS_ROUNDS)))


class NeighbourIndex:
    """Finds the points at the least Euclidean distance from a point, by reading only its nearest cells."""

    def __init__(self, points: np.ndarray) -> None:
        labels = find_cells(points, np.random.default_rng(0))
        members = np.argsort(labels, kind="stable")
        starts = np.r_[0, np.bincount(labels).cumsum()]
        self._cells = _Cells(np.ascontiguousarray(points[members], np.float32), members, starts)
        self._rows, self._centres = np.argsort(members), group_means(points, labels)

    def search(self, nodes: np.ndarray, k: int, eligible: Eligible | None = None) -> np.ndarray:
        """len(nodes) × k other rows of the points, in no order, with -1 where there are no more.

        It holds len(nodes) × 2√N floats, so ask for a few thousand nodes at a time.
        """
        heaps, queries = empty_heaps(len(nodes), k), self._cells.points[self._rows[nodes]]
        eligible = eligible or Eligible.everyone(len(self._rows))
        _search(nodes, queries, closeness(queries, self._centres), self._cells, eligible, *heaps)
        return heaps[0]


@jit(fastmath={"reassoc", "contract"})
def _search(
    nodes: np.ndarray,
    queries: np.ndarray,
    closeness: np.ndarray,
    cells: _Cells,
    eligible: Eligible,
    partners: np.ndarray,
    values: np.ndarray,
) -> None:
    points, members, starts = cells
    sides, wanted_sides, excluded_starts, excluded = eligible
    closed_to = np.full(len(points), -1, np.int64)
    for row, node in enumerate(nodes):
        closed_to[node] = node
        for entry in range(excluded_starts[node], excluded_starts[node + 1]):
            closed_to[excluded[entry]] = node
        n_left = min(_MIN_READ + _READ_PER_NEIGHBOUR * partners.shape[1], len(points))
        while n_left > 0:
            cell = 0
            for other in range(closeness.shape[1]):
                if closeness[row, other] > closeness[row, cell]:
                    cell = other
            closeness[row, cell] = -np.inf
            # Of a cell too large to read, such as one of many equal rows, each node reads a part of its own.
            size = starts[cell + 1] - starts[cell]
            n_read = min(size, max(n_left, 4 * len(points) // len(starts)))
            first = starts[cell] + node % (size - n_read + 1)
            for place in range(first, first + n_read):
                value = np.float32(0)
                for column in range(points.shape[1]):
                    value -= (queries[row, column] - points[place, column]) ** 2
                other = members[place]
                if value > values[row, 0] and closed_to[other] != node and sides[other] == wanted_sides[node]:
                    replace_worst(partners[row], values[row], other, value)
            n_left -= n_read
