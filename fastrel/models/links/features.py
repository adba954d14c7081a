"""Similarities of two nodes' features: cosines of TF-IDF rows and of propagated principal components."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from fastrel._backends.threads import map_threads
from fastrel._jit import jit
from fastrel.graph import Graph
from fastrel.graph.values import Features
from fastrel.linalg import cosines, link_covariance_axes, principal_components, scaled_features
from fastrel.linalg.neighbours import find_cells
from fastrel.linalg.rows import unit_rows
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Pairs, Topology
from fastrel.ranking import Nearest, Proposer
from fastrel.storage.stored import Floats, Indices, Matrix, OrNone, Record


class NodeFeatures(NamedTuple):
    """The features in the forms that do not depend on the links."""

    points: np.ndarray  # principal components, partly whitened
    cells: np.ndarray  # each node's k-means cluster, from which similar non-links are drawn
    counts: sp.csr_array | None  # a sparse table's TF-IDF rows: components lose its rare columns

    @classmethod
    def of(cls, features: Features | None, rng: np.random.Generator) -> Self | None:
        """None if no feature tells two nodes apart."""
        if features is None or not (table := scaled_features(features)).size:
            return None
        counts = table if isinstance(table, sp.csr_array) else None
        points = principal_components(table, SETTINGS.max_components, rng)
        if not points.size:
            return None
        variances = points.var(axis=0)
        points /= np.sqrt(variances + variances.mean())
        points /= np.sqrt(points.var(axis=0).sum())
        return cls(points, find_cells(points if counts is None else unit_rows(points), rng), counts)

    def compare(self, pairs: Pairs) -> list[np.ndarray]:
        """Distances of measurements, or cosines of counts, without propagation."""
        points, _, counts = self
        if counts is None:
            gaps = np.subtract(*pairs.at_ends(points))
            return [np.log(np.einsum("ij,ij->i", gaps, gaps) + 1e-6)[:, None]]
        table = counts.indptr, counts.indices, counts.data, counts.shape[1]
        lists = pairs.structure.starts, pairs.structure.neighbours
        found = (
            _compare_counts(table, lists, SETTINGS.n_neighbours, first, second, np.argsort(first))
            for first, second in (pairs.ordered.T.copy(), pairs.ordered.T[::-1].copy())
        )
        return [np.sqrt(np.maximum(part, 0)) for part in found]


def similarity_bytes(graph: Graph) -> float:
    """About the most memory that describing one graph's features takes."""
    if graph.features is None:
        return 0
    n_columns = min(graph.features.shape[1], graph.features.size)  # size counts stored values
    return (
        4 * min(n_columns, SETTINGS.max_components) * (7 * graph.n_nodes + 2 * n_columns)
        + 16 * graph.features.size
    )


class FeatureSimilarity:
    """Cosines of the features, weighted by their covariance across links, and propagated."""

    def __init__(self, features: NodeFeatures, structure: Topology) -> None:
        self.features, points = features, features.points
        covariances, axes = link_covariance_axes(points, structure.adjacency)
        alike = points @ (axes * np.sqrt(np.maximum(covariances, 0)))[:, : SETTINGS.n_alike_axes]
        opposed = points @ (axes * np.sqrt(np.maximum(-covariances, 0)))[:, -SETTINGS.n_opposed_axes :]
        self.levels = structure.propagate(alike, SETTINGS.feature_hops)
        self.opposed = structure.propagate(opposed, (0,))
        # For each node: the length of its vector, and its cosines with its own propagated vectors.
        with_itself = cosines(self.levels, np.arange(len(points)).repeat(2).reshape(-1, 2))
        lengths = np.einsum("ij,ij->i", alike, alike)
        strength = np.log(lengths / (lengths.mean() + 1e-30) + 0.01)
        self.own = np.column_stack([strength, with_itself[:, [1, 2, 3, len(SETTINGS.feature_hops) + 2]]])

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        return [
            cosines(self.levels, pairs.ordered),
            cosines(self.opposed, pairs.ordered),
            *pairs.at_ends(self.own),
        ]

    def proposers(self) -> list[Proposer]:
        points, _, counts = self.features
        return map_threads(Nearest, [points if counts is None else unit_rows(points), self.levels[:, 1]])


@jit(fastmath=True)
def _compare_counts(
    table: tuple[np.ndarray, np.ndarray, np.ndarray, int],
    lists: tuple[np.ndarray, np.ndarray],
    n_neighbours: int,
    firsts: np.ndarray,
    seconds: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """Each first node's cosine with the second, and its mean and largest with the second's neighbours."""
    (rows, columns, values, n_columns), (starts, neighbours) = table, lists
    found, dense_row, first = np.zeros((len(firsts), 3), np.float32), np.zeros(n_columns, np.float32), 0
    for pair in order:
        for entry in range(rows[first], rows[first + 1]):
            dense_row[columns[entry]] = 0
        first, second = firsts[pair], seconds[pair]
        for entry in range(rows[first], rows[first + 1]):
            dense_row[columns[entry]] = values[entry]
        degree = starts[second + 1] - starts[second]
        n_asked = min(degree, n_neighbours)
        for place in range(-1, n_asked):
            other = second if place < 0 else neighbours[starts[second] + place * degree // n_asked]
            cosine = np.float32(0)
            for entry in range(np.uint64(rows[other]), np.uint64(rows[other + 1])):
                cosine += dense_row[np.uint64(columns[entry])] * values[entry]
            if place < 0:
                found[pair, 0] = cosine
            else:
                found[pair, 1] += cosine / n_asked
                found[pair, 2] = max(found[pair, 2], cosine)
    return found


STORED_FEATURES: OrNone = OrNone(
    Record(
        NodeFeatures,
        points=Floats("N *"),
        cells=Indices("N", "N"),
        counts=OrNone(Matrix("N *", sparse_only=True)),
    )
)
