"""One graph as the network's inputs: links, channels, and facts about each link and about the whole."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from fastrel.graph import Graph
from fastrel.linalg import NeighbourIndex, entry_products
from fastrel.linalg.triangles import common_neighbours, reverse_entries
from fastrel.models.darm.inputs import families
from fastrel.models.darm.inputs.channels import Channels, read_channels
from fastrel.models.darm.inputs.features import N_TABLE_FACTS, mean_squares, normalized_rows, read_table
from fastrel.models.darm.settings import SETTINGS, row_runs

N_LINK_FACTS = 4
N_GRAPH_FACTS = 11 + N_TABLE_FACTS


class Inputs(NamedTuple):
    adjacency: sp.csr_array  # symmetric, 0/1; its stored entries are the links, each in both directions
    reverse: np.ndarray  # for each entry, the place of its opposite
    link_facts: np.ndarray  # weight's rank, cosine of the ends' features, and two of common neighbours
    components: np.ndarray  # the features' principal components, N×P
    features: np.ndarray  # the same whitened, and scaled so that X Xᵀ is a ridge regression's hat matrix
    channels: Channels
    facts: np.ndarray  # N_GRAPH_FACTS

    @property
    def n_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def mean_degree(self) -> float:
        """At least 1."""
        return max(self.adjacency.nnz / self.n_nodes, 1.0)


def read_inputs(graph: Graph, rng: np.random.Generator) -> Inputs:
    """Direction is dropped, and weights count by their rank. Clumped points with few links get more."""
    adjacency, table = graph.adjacency(np.float32), read_table(graph.features, rng)
    ranks = _weight_ranks(graph)
    if adjacency.nnz < graph.n_nodes and table is not None and table.has_clumps:
        adjacency, ranks = _with_neighbours(graph, table.components[:, : SETTINGS.code_width]), None
    reverse, found = reverse_entries(adjacency), families.from_links(adjacency, rng)
    link_facts = np.zeros((N_LINK_FACTS, adjacency.nnz), np.float32)
    if ranks is not None:
        link_facts[0] = ranks.data
        found += families.from_weights(ranks, rng)
    components = features = np.zeros((graph.n_nodes, 0), np.float32)
    table_facts = np.zeros(N_TABLE_FACTS)
    if table is not None:
        found += families.from_features(table, adjacency)
        link_facts[1] = _feature_cosines(table.components, adjacency)
        variances = mean_squares(table.whitened)
        features = table.whitened / np.sqrt(graph.n_nodes * (variances + variances.mean() / 2 + 1e-20))
        components, table_facts = table.components, table.facts
    link_facts[2:], clustering = _closure(adjacency, reverse)
    facts = np.r_[_graph_facts(adjacency), clustering, table is not None, ranks is not None, table_facts]
    del table, ranks
    channels = read_channels(found, adjacency, rng)
    return Inputs(adjacency, reverse, link_facts, components, features, channels, facts.astype(np.float32))


def _with_neighbours(graph: Graph, points: np.ndarray) -> sp.csr_array:
    index, nodes = NeighbourIndex(points), np.arange(len(points))
    count = min(SETTINGS.n_neighbours, int(len(points) ** 0.5))
    nearest = np.concatenate([index.search(nodes[rows], count) for rows in row_runs(len(nodes))])
    links = np.column_stack([nodes.repeat(count), nearest.ravel()])
    return Graph(np.r_[graph.links, links[links[:, 1] >= 0]], nodes=nodes).adjacency(np.float32)


def weight_matrix(graph: Graph) -> sp.csr_array:
    """The mean weight of a pair's two directions, with the entries of `graph.adjacency()`."""
    if graph.weights is None:
        return graph.adjacency()
    halves = np.maximum(graph.weights / 2, np.finfo(float).tiny)
    one_way = sp.csr_array((halves, graph.links.T), (graph.n_nodes,) * 2)
    return sp.csr_array(one_way + one_way.T).sorted_indices()


def _weight_ranks(graph: Graph) -> sp.csr_array | None:
    """From −1 to 1. Equal weights are as none."""
    if graph.weights is None or not graph.n_edges or np.ptp((matrix := weight_matrix(graph)).data) == 0:
        return None
    matrix.data = ((2 * rankdata(matrix.data) - 1) / matrix.nnz - 1).astype(np.float32)
    return matrix


def _feature_cosines(components: np.ndarray, adjacency: sp.csr_array) -> np.ndarray:
    directions = normalized_rows(components[:, : SETTINGS.code_width], 0.01)
    return entry_products(adjacency.indptr, adjacency.indices, directions, directions)


def _closure(adjacency: sp.csr_array, reverse: np.ndarray) -> tuple[list[np.ndarray], list[float]]:
    """Common neighbours against those of the configuration model: for each link, and in all."""
    shared, degrees = common_neighbours(adjacency, reverse), np.diff(adjacency.indptr).astype(np.float32)
    others = degrees[adjacency.indices] - 1
    fewer = np.minimum(others, others[reverse])
    rate = float(np.square(degrees, dtype=np.float64).sum() - adjacency.nnz) / max(adjacency.nnz, 1) ** 2
    expected = np.minimum(others * others[reverse] * rate, fewer)
    found, by_chance = (float(counts.sum(dtype=np.float64)) / 6 + 1 for counts in (shared, expected))
    in_all = [
        np.arcsinh(2 * np.log(found / by_chance)),
        2 * np.count_nonzero(shared) / max(len(shared), 1) - 1,
    ]
    return [np.log((shared + 0.5) / (expected + 0.5)) / 2, 2 * shared / (fewer + 1)], in_all


def _graph_facts(adjacency: sp.csr_array) -> list[float]:
    n_nodes, degrees = adjacency.shape[0], np.diff(adjacency.indptr)
    pieces = connected_components(adjacency, connection="strong")[1]  # which needs no transpose
    return [
        np.log(min(n_nodes, SETTINGS.largest_example) / 600),
        np.log(max(degrees.mean(), 0.3) / 8),
        3 * degrees.mean() / n_nodes,
        np.log(degrees.std() / max(degrees.mean(), 1e-3) + 0.1) + 0.3,
        4 * (degrees == 0).mean(),
        4 * (degrees == 1).mean(),
        4 * ((degrees > 0) & (pieces != np.bincount(pieces).argmax())).mean(),
    ]
