import numpy as np
import pytest
import scipy.sparse as sp

from fastrel import Graph
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from fastrel.models.sbm.communities import find_communities
from tests.models.sbm.graphs import blockmodel


@pytest.mark.parametrize("n_groups", [None, 8])
def test_planted_communities(n_groups):
    graph, truth = planted_partition(1200, 8)
    assert nmi(truth, find_communities(graph.adjacency(), n_groups)) > 0.99


def test_noise_is_one_group_unless_more_are_asked_for():
    noise = blockmodel([600], [[0.02]])[0].adjacency()
    assert not find_communities(noise).any()
    assert np.bincount(find_communities(noise, 5)).min() > 30


@pytest.mark.parametrize("n_groups", [1, 2, 17, 59, 60])
@pytest.mark.parametrize("density", [0, 0.02, 1])
def test_n_groups_is_obeyed(n_groups, density):
    labels = find_communities(blockmodel([60], [[density]])[0].adjacency(), n_groups)
    np.testing.assert_array_equal(np.unique(labels), np.arange(n_groups))


def test_values_and_loops_are_ignored():
    adjacency = planted_partition(300, 3, mean_degree=8)[0].adjacency()
    other = sp.csr_matrix(0.5 * adjacency + sp.eye_array(300))
    np.testing.assert_array_equal(find_communities(adjacency), find_communities(other))


def test_too_many_groups_are_refused():
    with pytest.raises(ValueError, match="between 1 and the 3 nodes"):
        find_communities(sp.csr_array((3, 3)), 4)


def test_a_small_clique_beside_large_groups_is_a_community():
    graph, truth = planted_partition(1200, 4, mean_degree=12, mixing=0.05)
    clique = 1200 + np.column_stack(np.triu_indices(5, 1))
    ties = np.column_stack([np.arange(1200, 1205), np.flatnonzero(truth == 0)[:5]])
    labels = find_communities(Graph(np.vstack([graph.edges, clique, ties])).adjacency())
    assert nmi(np.r_[truth, [4] * 5], labels) > 0.99 and labels.max() == 4


def test_many_groups_include_the_tightest_clusters():
    graph = planted_partition(3000, 1, mean_degree=6)[0]
    cliques = 4 * np.arange(60)[:, None, None] + np.column_stack(np.triu_indices(4, 1))
    labels = find_communities(Graph(np.vstack([graph.edges, *cliques]), nodes=range(3000)).adjacency(), 400)
    assert labels.max() == 399 and np.mean(np.ptp(labels[:240].reshape(60, 4), axis=1) == 0) > 0.8
