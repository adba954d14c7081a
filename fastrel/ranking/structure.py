"""A graph's adjacency matrix and degrees, and the set of its unlinked pairs."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.graph.splits import PairNumbers
from fastrel.linalg.neighbours import Eligible


class Structure:
    """A graph with the adjacency matrix and the degrees of its plain undirected links."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.adjacency = graph, graph.adjacency()
        self.degrees = np.diff(self.adjacency.indptr).astype(np.int64)
        self.ranks = self.degrees * graph.n_nodes + np.arange(graph.n_nodes)  # by degree, with no ties


def link_matrix(graph: Graph) -> sp.csr_array:
    """N×N with a one for each of `graph.links`, which an undirected graph lists one way round."""
    return sp.csr_array((np.ones(graph.n_edges, np.int8), graph.links.T), (graph.n_nodes, graph.n_nodes))


class OpenPairs:
    """The pairs that could be missing links: two unlinked nodes, on opposite sides if there are any."""

    def __init__(self, structure: Structure) -> None:
        graph = structure.graph
        self.n_nodes, self.directed = graph.n_nodes, graph.directed
        self._numbers = PairNumbers(graph)
        self.count = self._numbers.count * (1 + graph.directed) - graph.n_edges
        self.known = known = link_matrix(graph) if graph.directed else structure.adjacency
        self.sides = (
            np.zeros(graph.n_nodes, np.int64) if graph.sides is None else graph.sides.astype(np.int64)
        )
        self.wanted_sides = self.sides ^ graph.bipartite  # the side of each node's partners
        lists = known.indptr.astype(np.int64), known.indices.astype(np.int64)
        self.eligible = Eligible(self.sides, self.wanted_sides, *lists)
        self._link_keys = np.r_[self.keys(graph.links), self.n_nodes**2]

    def keys(self, pairs: np.ndarray) -> np.ndarray:
        """One number for each pair, the same both ways round unless links have a direction."""
        first, second = pairs.T
        if not self.directed:
            first, second = np.minimum(first, second), np.maximum(first, second)
        return first * self.n_nodes + second

    def pairs(self, keys: np.ndarray) -> np.ndarray:
        return np.column_stack(np.divmod(keys, self.n_nodes))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """The open pairs among `size` distinct random pairs, or among all pairs if there are fewer."""
        count = self._numbers.count
        pairs = self._numbers.pairs(np.sort(rng.choice(count, min(size, count), replace=False)))
        if self.directed:
            pairs = rng.permuted(pairs, axis=1)
        return pairs[~self.is_linked(pairs)]

    def is_linked(self, pairs: np.ndarray) -> np.ndarray:
        return self.link_rows(pairs) >= 0

    def link_rows(self, pairs: np.ndarray) -> np.ndarray:
        """Each pair's row in the graph's `links`, or −1."""
        keys = self.keys(pairs)
        rows = np.searchsorted(self._link_keys, keys)
        return np.where(self._link_keys[rows] == keys, rows, -1)

    def contains(self, pairs: np.ndarray) -> np.ndarray:
        first, second = pairs.T
        return (first != second) & (self.wanted_sides[first] == self.sides[second]) & ~self.is_linked(pairs)


# A proposer generates candidates: for each of some nodes, `width` or more unlinked partners, padded with −1.
Proposer = Callable[[np.ndarray, int, OpenPairs], np.ndarray]
Score = Callable[[np.ndarray], np.ndarray]
