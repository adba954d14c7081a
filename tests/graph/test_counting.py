import numpy as np
import pytest

from fastrel import Graph
from fastrel.graph import counting
from fastrel.partition import count_blocks, links_to_groups


@pytest.fixture(params=[7, 1 << 18], ids=["in parts", "at once"])
def graph(request, monkeypatch):
    monkeypatch.setattr(counting, "_FEWEST_ROWS", request.param)
    rng = np.random.default_rng(0)
    return Graph(rng.integers(40, size=(900, 2)), nodes=range(41), weights=rng.integers(5, size=900))


@pytest.mark.parametrize("n_groups", [3, 300])
def test_sums_equal_those_of_dense_matrices(graph, n_groups):
    labels = np.random.default_rng(1).integers(n_groups, size=41)
    members, upper = np.eye(n_groups)[labels], np.zeros((41, 41))
    upper[tuple(graph.links.T)] = graph.weights
    ends = counting.count_ends(graph.links, 41, graph.weights)
    assert np.array_equal(ends.T, [upper.sum(axis=1), upper.sum(axis=0)])
    blocks = count_blocks(graph.links, labels, n_groups, graph.weights)
    assert np.array_equal(blocks.toarray(), members.T @ upper @ members)
    to_groups = links_to_groups(graph.adjacency(np.int8), labels, n_groups)
    assert np.array_equal(to_groups.toarray(), graph.adjacency() @ members)


def test_an_adjacency_matrix_in_another_order(graph):
    order = np.random.default_rng(1).permutation(41)
    matrix = graph.adjacency(np.int8, order)
    assert matrix.dtype == np.int8 and matrix.has_canonical_format
    assert np.array_equal(matrix.toarray(), graph.adjacency().toarray()[np.ix_(order, order)])
    with pytest.raises(ValueError, match="each of the positions"):
        graph.adjacency(order=order // 2)
