"""Topological features of a pair of nodes: degrees, clustering, common neighbours and short walks."""

from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from fastrel.graph import Graph
from fastrel.linalg import normalized_adjacency, propagate
from fastrel.linalg.triangles import upward_triangles
from fastrel.models.links import walks
from fastrel.models.links.settings import SETTINGS
from fastrel.ranking import OpenPairs, Structure, link_matrix


def _find_hubs(degrees: np.ndarray) -> np.ndarray:
    """The nodes through which long walks are not followed, so that their cost stays linear in the links."""
    rising = np.sort(degrees)
    affordable = np.cumsum(rising**2) <= SETTINGS.steps_per_end * degrees.sum()
    return degrees >= rising[~affordable].min(initial=len(degrees))


class Topology(Structure):
    """A graph's lists of neighbours, its hubs, and tables of local statistics with a row for each node.

    All are of the positive links, which `graph` holds. `signed_graph` is the graph as it was given.
    """

    def __init__(self, graph: Graph, is_hub: np.ndarray | None = None) -> None:
        super().__init__(graph.positive())
        self.signed_graph = graph
        self._of_both_signs = Topology(graph.unweighted()) if graph.signed else None
        self.starts, self.neighbours = self.adjacency.indptr, self.adjacency.indices
        self.is_hub = _find_hubs(self.degrees) if is_hub is None else is_hub
        self.tails = np.repeat(np.arange(graph.n_nodes), self.degrees)  # whose list each entry is in

    @property
    def linked(self) -> "Topology":
        """The same for all linked pairs, whatever their sign."""
        return self._of_both_signs or self

    @cached_property
    def open_pairs(self) -> OpenPairs:
        return OpenPairs(self) if self.linked is self else self.linked.open_pairs

    @cached_property
    def is_unlinked(self) -> np.ndarray:
        return self.linked.degrees == 0

    def is_tie(self, pairs: np.ndarray) -> np.ndarray:
        """Whether each of M×2 positions is a positive link."""
        rows = self.open_pairs.link_rows(pairs)
        weights = self.signed_graph.weights
        return (rows >= 0) & (weights[rows] > 0) if weights is not None and len(weights) else rows >= 0

    def propagate(self, vectors: np.ndarray, hops: tuple[int, ...]) -> np.ndarray:
        """N × len(hops) × D unit vectors, after so many steps of averaging with the neighbours."""
        return propagate(vectors, normalized_adjacency(self.adjacency, self_loops=True), hops)

    @cached_property
    def directions(self) -> np.ndarray:
        """For each entry of `neighbours`, whether the link runs out, in or both ways."""
        if not self.graph.directed:
            return np.zeros(len(self.neighbours), np.int8)
        links = link_matrix(self.graph)
        return (walks.OUT * links + walks.IN * links.T).sorted_indices().data

    @cached_property
    def clustering(self) -> np.ndarray:
        """Each node's local clustering coefficient, shrunk towards the graph's transitivity."""
        links, triangles = self._triangles
        closed = np.bincount(links.ravel(), np.tile(triangles, 2), len(self.degrees))
        wedges = self.degrees * (self.degrees - 1)
        return ((closed + closed.sum() / max(wedges.sum(), 1)) / (wedges + 1)).astype(np.float32)

    @cached_property
    def components(self) -> np.ndarray:
        return connected_components(self.adjacency, connection="strong")[1]  # which needs no transpose

    @cached_property
    def degree_table(self) -> np.ndarray:
        columns = [np.log1p(self.degrees), self.degrees == 0, self.degrees == 1]
        return np.column_stack(columns).astype(np.float32)

    @cached_property
    def directed_degrees(self) -> np.ndarray:
        counts = [np.bincount(ends, minlength=self.graph.n_nodes) for ends in self.graph.links.T]
        return np.log1p(np.column_stack(counts), dtype=np.float32)

    @cached_property
    def surroundings(self) -> np.ndarray:
        """Each node's clustering and triangles, and summaries of its neighbours' degrees and clustering."""
        degrees, (links, triangles) = self.degrees, self._triangles
        in_no_triangle = np.bincount(links[:, triangles == 0].ravel(), minlength=len(degrees))
        own = [np.log1p(degrees), 1 / np.maximum(degrees, 1), self.clustering, np.log1p(in_no_triangle)]
        sums = self.adjacency @ np.column_stack([*own, degrees, degrees == 1])
        most = np.zeros((2, len(degrees)), np.int64)
        np.maximum.at(most[0], self.tails, degrees[self.neighbours])
        np.maximum.at(most[1], links.ravel(), np.tile(triangles, 2))
        counts = np.column_stack([sums[:, 4:], *most, np.bincount(self.components)[self.components]])
        means = sums[:, :4] / np.maximum(degrees, 1)[:, None]
        return np.column_stack([*own[2:], means, np.log1p(counts)]).astype(np.float32)

    @cached_property
    def _triangles(self) -> tuple[np.ndarray, np.ndarray]:
        """2×M plain links, and how many triangles each is in."""
        upward, counts = upward_triangles(self.adjacency, self.ranks)
        return np.stack([self.tails[upward], self.neighbours[upward]]), counts


class Pairs:
    """Pairs of one graph's nodes, as positions.

    `ordered` has the node of higher degree first, so that both orders of a pair get the same description.
    """

    def __init__(self, structure: Topology, given: np.ndarray) -> None:
        self.structure, self.given = structure, given
        self.is_turned = structure.ranks[given[:, :1]] < structure.ranks[given[:, 1:]]
        self.ordered = np.where(self.is_turned, given[:, ::-1], given)

    @cached_property
    def walks(self) -> np.ndarray:
        structure = self.structure
        n_columns = walks.N_DIRECTED if structure.graph.directed else walks.N_PLAIN
        counts = np.zeros((len(self.given), n_columns), np.float32)
        lists = walks.Lists(structure.starts, structure.neighbours, structure.directions)
        order = np.argsort(self.ordered[:, 0])
        walks.count_walks(lists, structure.is_hub, structure.clustering, self.ordered, order, counts)
        return counts

    def at_ends(self, table: np.ndarray) -> list[np.ndarray]:
        return [table.take(ends, axis=0) for ends in self.ordered.T]


def describe_degrees(pairs: Pairs) -> list[np.ndarray]:
    structure = pairs.structure
    columns = pairs.at_ends(structure.degree_table)
    if structure.graph.sides is not None:
        columns.append(structure.graph.sides[pairs.ordered[:, :1]])
    if structure.graph.directed:
        columns += [pairs.is_turned, *(structure.directed_degrees[ends] for ends in pairs.given.T)]
    return columns


def describe_walks(pairs: Pairs) -> list[np.ndarray]:
    structure, counts = pairs.structure, pairs.walks
    degrees = np.maximum(structure.degrees[pairs.ordered], 1).astype(np.float32)
    common, components = counts[:, [walks.COMMON]], structure.components[pairs.ordered]
    columns = [
        np.log1p(counts[:, : walks.N_PLAIN] * walks.SCALES),
        common > 0,
        common / degrees,
        np.log1p(degrees - common),
        counts[:, [walks.NEAR]] / degrees[:, 1:],
        components[:, :1] == components[:, 1:],
        *pairs.at_ends(structure.surroundings),
    ]
    if structure.graph.directed:
        forward, backward = (
            counts[:, [walks.FORWARD, walks.ZIGZAG]],
            counts[:, [walks.BACKWARD, walks.ZIGZAG_BACK]],
        )
        paths = np.where(pairs.is_turned, [backward, forward], [forward, backward])
        columns += [*np.log1p(paths), np.log1p(counts[:, [walks.LINKED, walks.BOTH_OUT, walks.BOTH_IN]])]
    return columns
