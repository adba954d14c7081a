import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from fastrel.partition import one_hot
from fastrel.partition.arcs import as_arcs, components, induced, quotient
from fastrel.partition.louvain import best_moves, louvain, modularity_within


@pytest.fixture(scope="module")
def planted():
    graph, truth = planted_partition(400, 4, mean_degree=12, mixing=0.15)
    return graph.adjacency(), truth


def test_planted_groups_are_found_with_their_quotient_graph(planted):
    matrix, truth = planted
    arcs = as_arcs(matrix, weighted=False)
    labels, blocks = louvain(arcs, modularity_within(arcs.degrees()), 5, 0)
    assert nmi(truth, labels) > 0.95
    expected = (one_hot(labels).T @ matrix @ one_hot(labels)).toarray()
    assert np.array_equal(blocks.matrix().toarray() + np.diag(quotient(arcs, labels)[1]), expected)


def test_each_part_is_divided_as_it_would_be_alone(planted):
    noise = planted_partition(300, 1, mean_degree=5)[0].adjacency()
    alone, both = as_arcs(noise), as_arcs(sp.block_diag([planted[0], noise], format="csr"))
    parts = np.repeat([0, 1], [400, 300])
    labels = louvain(both, modularity_within(both.degrees(), parts), 5, 1)[0][400:]
    assert np.array_equal(labels - labels.min(), louvain(alone, modularity_within(alone.degrees()), 5, 1)[0])


def test_induced_subgraphs_keep_the_links_inside_groups(planted):
    matrix, truth = planted
    nodes = np.r_[np.flatnonzero(truth == 3), np.flatnonzero(truth == 1)]
    expected = (3 * matrix.toarray() * (truth[:, None] == truth))[np.ix_(nodes, nodes)]
    assert np.array_equal(induced(as_arcs(3 * matrix), nodes, truth).matrix().toarray(), expected)


def test_synchronous_moves_mend_strays_from_a_run_of_rows(planted):
    matrix, truth = planted
    volumes, labels = matrix.sum(axis=1).astype(float), truth.astype(np.int32)
    strays = np.array([210, 350], np.int32)
    labels[strays] = 0
    totals, rows = np.bincount(labels, volumes), as_arcs(matrix[200:])
    best, inside = best_moves(rows, 200, modularity_within(volumes), labels, totals, strays)
    assert best.tolist() == truth[strays].tolist() and not labels[strays].any()
    assert inside == (matrix[strays] @ (labels == 0)).sum()


@pytest.mark.parametrize("seed", range(3))
def test_components_are_scipys(seed):
    matrix = planted_partition(300, 1, mean_degree=1.5, random_state=seed)[0].adjacency()
    assert np.array_equal(components(as_arcs(matrix)), connected_components(matrix)[1])
