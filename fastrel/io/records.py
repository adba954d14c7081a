"""What a reader found in a file, before it becomes a Graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrel.graph import Graph
from fastrel.graph.ids import with_side


@dataclass(frozen=True)
class Options:
    """The options of `read_graph` that readers see."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    source: str | int | None = None
    target: str | int | None = None
    weight: str | int | bool | None = None
    id_column: str | int | None = None
    name_by: str | None = None
    fill_missing: bool = False
    bipartite: bool = False


@dataclass
class Records:
    """Rows of positions in `nodes`. `directed` holds for all rows, or is a mask of the rows that are arcs."""

    nodes: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    directed: bool | np.ndarray = False
    bipartite: bool = False
    features: Any = None
    half_matrix: bool = False  # the rows are one triangle of a symmetric matrix
    feature_names: tuple[str, ...] | None = None

    def split_sides(self) -> None:
        """Keep the sources' ids apart from the targets'. A node in neither column goes on side 0."""
        right = np.zeros(len(self.nodes), dtype=bool)
        right[self.targets] = True
        left = ~right
        left[self.sources] = True
        self.sources = (left.cumsum() - 1)[self.sources]
        self.targets = (right.cumsum() - 1 + left.sum())[self.targets]
        if self.features is not None:
            self.features = self.features[np.r_[np.flatnonzero(left), np.flatnonzero(right)]]
        self.nodes = np.concatenate([with_side(0, self.nodes[left]), with_side(1, self.nodes[right])])
        self.bipartite = True

    def to_graph(self, directed: bool | None = None) -> Graph:
        sources, targets, weights = self.sources, self.targets, self.weights
        directed = bool(np.any(self.directed)) if directed is None else directed
        if directed and (self.half_matrix or np.any(self.directed) != np.all(self.directed)):
            both_ways = np.flatnonzero(~np.broadcast_to(self.directed, len(sources)))
            sources, targets = np.r_[sources, targets[both_ways]], np.r_[targets, sources[both_ways]]
            weights = None if weights is None else np.r_[weights, weights[both_ways]]
        return Graph.from_positions(
            self.nodes,
            sources,
            targets,
            features=self.features,
            feature_names=self.feature_names,
            weights=weights,
            directed=directed,
            bipartite=self.bipartite,
        )


def matrix_records(matrix: Any, nodes: np.ndarray) -> Records:
    """The links of a square CSR matrix without repeats: undirected if it is symmetric."""
    symmetric = (matrix != matrix.T).nnz == 0
    entries = matrix.tocoo()
    kept = entries.row <= entries.col if symmetric else slice(None)
    weights = None if (entries.data[entries.row != entries.col] == 1).all() else entries.data[kept]
    return Records(
        nodes, entries.row[kept], entries.col[kept], weights, directed=not symmetric, half_matrix=symmetric
    )


def check_positions(ends: np.ndarray, n_nodes: int, first: int) -> np.ndarray:
    """Node numbers that count from `first`, as positions."""
    wrong = ends[(ends < first) | (ends >= first + n_nodes)]
    if len(wrong):
        raise ValueError(
            f"a link names the node {wrong[0]}, but the nodes are {first} to {first + n_nodes - 1}"
        )
    return ends - first if first else ends
