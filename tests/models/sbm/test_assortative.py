"""The default communities: each part by itself, small and faint groups, and none in noise."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from bench.communities import labelled, largest_component, noise
from fastrel import MMDCB, SBM, Graph
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from fastrel.models.sbm.assortative.linkage import Blocks, agglomerate
from fastrel.partition.arcs import as_arcs
from tests.models.sbm.graphs import ring_of_cliques

KARATE = nx.to_scipy_sparse_array(nx.karate_club_graph(), weight=None)


def communities(graph, **options):
    return SBM(assortative=True, **options).fit_predict(graph)


def test_the_tree_is_average_linkage():
    links = squareform(np.random.default_rng(0).random(40 * 39 // 2).astype(np.float32))
    forest = agglomerate(Blocks(as_arcs(sp.csr_array(links)), np.zeros(40), np.ones(40), np.ones(40)))
    expected = linkage(1 - squareform(links), "average")[:, 2]
    np.testing.assert_allclose(np.sort(1 - forest.densities()), expected, atol=1e-5)


@pytest.mark.parametrize("n_bridges", [0, 20])
@pytest.mark.parametrize("model", [SBM(assortative=True), MMDCB(n_sweeps=8)], ids=["SBM", "MMDCB"])
def test_eight_copies_give_eight_times_the_groups(model, n_bridges):
    graph, truth = planted_partition(300, 3, mean_degree=20, mixing=0.3)
    bridges = [(300 * copy + at, 300 * copy + 300 + at) for copy in range(7) for at in range(n_bridges)]
    labels = model.fit_predict(
        [*(link for copy in range(8) for link in (graph.links + 300 * copy).tolist()), *bridges]
    )
    assert labels.max() + 1 == 24 and nmi((truth + 3 * np.arange(8)[:, None]).ravel(), labels) > 0.98


@pytest.mark.parametrize("name", ["karate", "football", "polblogs", "email-eu-core", "cora"])
def test_a_component_is_divided_as_it_is_alone(data_dir, name):
    matrix, other = labelled(name)[0].adjacency(), planted_partition(1500, 4)[0].adjacency()
    together = communities(sp.block_diag([other, matrix, KARATE], format="csr"))
    assert nmi(together[1500:-34], communities(matrix)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "least"), [("karate", 0.75), ("football", 0.88), ("email-eu-core", 0.5), ("cora", 0.33)]
)
def test_the_chosen_scale_is_near_the_known_classes(data_dir, name, least):
    """Modularity's own optimum scores 0.46, 0.81, 0.34 and 0.28."""
    graph, classes = labelled(name)
    assert adjusted_rand_score(classes, communities(graph)) > least


@pytest.mark.parametrize(
    ("piece", "count"), [(nx.path_graph(2), 2), (nx.complete_graph(3), 100), (nx.star_graph(39), 5)]
)
def test_nodes_without_a_path_are_apart_and_unlinked_ones_together(piece, count):
    graph = nx.disjoint_union_all([piece] * count + [nx.empty_graph(7)])
    model = SBM(assortative=True).fit(graph)
    assert nmi(np.r_[np.arange(count).repeat(len(piece)), [count] * 7], model.labels_) == pytest.approx(1)
    assert "7 unlinked" in repr(model)


def test_small_clear_groups():
    assert sorted(np.bincount(communities(nx.barbell_graph(5, 1)))) == [5, 6]
    graph, cliques = ring_of_cliques(200, 5)
    assert nmi(cliques, communities(graph)) == pytest.approx(1)


def test_separate_clouds_in_fifty_dimensions_stay_whole():
    points, truth = make_blobs(2000, centers=30 * np.eye(4, 50), random_state=0)
    nearest = kneighbors_graph(points, 15)
    assert nmi(truth, communities(nearest + nearest.T > 0)) == pytest.approx(1)


@pytest.mark.parametrize("n_dimensions", [2, 10])
def test_separate_clouds_of_points_stay_whole_and_touching_ones_are_parted(n_dimensions):
    centres = np.outer([0, 100, 200, 205.5], np.eye(n_dimensions)[0])
    points, truth = make_blobs(1200, centers=centres, random_state=0)
    nearest = kneighbors_graph(points, 15)
    labels = communities(nearest + nearest.T > 0)
    assert [len(set(labels[truth == cloud])) for cloud in (0, 1)] == [1, 1]
    assert adjusted_rand_score(truth, labels) > 0.65


@pytest.mark.parametrize("tail", [None, 2.5])
@pytest.mark.parametrize("n_nodes", [30, 300])
def test_noise_is_left_whole(n_nodes, tail):
    rng = np.random.default_rng(0)
    graphs = [noise(n_nodes, degree, tail, rng) for degree in (2, 4, 12) for _ in range(14)]
    assert sum(np.ptp(communities(graph)[largest_component(graph)]) > 0 for graph in graphs) <= 2


@pytest.mark.parametrize(("n_groups", "degree"), [(2, 10), (4, 5)])
def test_faint_groups_are_found_near_the_detection_limit(n_groups, degree):
    mixing = (1 - np.sqrt(1.5 / degree)) * (1 - 1 / n_groups)
    graph, truth = planted_partition(5000, n_groups, mean_degree=degree, mixing=mixing)
    nodes = largest_component(graph)
    labels = communities(graph)[nodes]
    assert len(set(labels)) == n_groups and nmi(truth[nodes], labels) > 0.15


@pytest.mark.parametrize("options", [{}, {"assortative": True}], ids=str)
def test_the_summary_says_when_nothing_is_found(options):
    graph = planted_partition(300, 1, mean_degree=8)[0]
    with_crumbs = Graph([*graph.edges.tolist(), (300, 301)], nodes=range(305))
    assert "no group structure found" in repr(SBM(**options).fit(with_crumbs))
    for found in (SBM(1, **options).fit(graph), SBM(**options).fit(planted_partition(300, 3)[0])):
        assert "no group structure" not in repr(found)


@pytest.mark.parametrize(("degree", "mixing"), [(60, 0.6), (40, 0.56)])
def test_dense_faint_groups_are_found_where_louvain_finds_only_one(degree, mixing):
    graph, truth = planted_partition(2000, 5, mean_degree=degree, mixing=mixing, random_state=1)
    assert nmi(truth, communities(graph)) > 0.9
