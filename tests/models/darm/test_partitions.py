import numpy as np
import pytest
import scipy.sparse as sp

from fastrel import Graph
from fastrel.datasets import planted_partition
from fastrel.linalg import scaled_features
from fastrel.metrics import nmi
from fastrel.models.darm.partitions import Links, consensus, training_set
from fastrel.models.darm.partitions.clues import Clues
from fastrel.models.darm.partitions.features import feature_components
from fastrel.models.darm.partitions.strengths import times
from fastrel.models.darm.partitions.votes import votes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

N = 800
RANDOM_GRAPH, _ = planted_partition(N, 1, mean_degree=8)
CLEAR_GRAPH, TRUTH = planted_partition(N, 4, mean_degree=16, mixing=0.2)


def words(rng, lift):
    """A bag of words in which each group uses its own quarter of them `lift` times as often."""
    is_own = np.arange(700) % 4 == TRUTH[:, None]
    return sp.csr_array(rng.random((N, 700)) < np.where(is_own, 0.01 * lift, 0.01))


def clouds(rng):
    return rng.normal(size=(N, 12)) + 2.5 * rng.normal(size=(4, 12))[TRUTH]


USELESS = {
    "normal": lambda rng: rng.normal(size=(N, 32)),
    "uniform": lambda rng: rng.random((N, 2)),
    "skewed": lambda rng: rng.lognormal(size=(N, 5)),
    "one skewed column": lambda rng: rng.lognormal(size=N),
    "coins": lambda rng: rng.random((N, 8)) < 0.5,
    "a few coins": lambda rng: rng.random((N, 6)) < 0.3,
    "a few rare flags": lambda rng: rng.random((N, 5)) < 0.1,
    "words": lambda rng: words(rng, lift=1),
    "common and rare words": lambda rng: sp.csr_array(rng.random((N, 600)) < 0.5 * np.arange(1, 601) ** -0.7),
    "wild scales": lambda rng: rng.normal(size=(N, 20)) * 10.0 ** rng.integers(-300, 300, 20),
    "constant": lambda rng: np.full((N, 3), 7.0),
    "all zero": lambda rng: sp.csr_array((N, 9)),
    "identity": lambda rng: sp.eye_array(N),
}
CLEAR = {
    "signed": clouds,
    "wild scales": lambda rng: (clouds(rng) + 1e3) * 10.0 ** rng.integers(-200, 200, 12),
    "an outlier": lambda rng: clouds(rng) + np.eye(N, 12, -N + 1) * 1e12,
    "with constants": lambda rng: np.c_[clouds(rng), np.ones(N), np.zeros(N)],
    "with many empty columns": lambda rng: np.c_[clouds(rng) + 50, np.zeros((N, 30))],
    "beside a one-hot category": lambda rng: np.c_[clouds(rng) + 50, np.eye(20)[rng.integers(20, size=N)]],
    "beside one-hot ids": lambda rng: np.c_[clouds(rng) + 50, np.eye(N)],
    "one column": lambda rng: 10 * TRUTH + rng.normal(size=N),
    "one-hot": lambda rng: np.eye(4)[TRUTH],
    "words": lambda rng: words(rng, lift=10),
}


def partition(graph, features, n_groups=None):
    graph = Graph(graph.edges, nodes=graph.nodes, features=features, weights=graph.weights)
    return training_set(graph, Links.of(graph), n_groups, np.random.default_rng(0))


@pytest.mark.parametrize("kind", USELESS)
def test_noise_is_one_group(kind):
    assert not partition(RANDOM_GRAPH, USELESS[kind](np.random.default_rng(1))).partitions.any()


@pytest.mark.parametrize("kind", USELESS)
def test_useless_features_leave_a_clear_graphs_groups(kind):
    found = partition(CLEAR_GRAPH, USELESS[kind](np.random.default_rng(1)))
    assert found.source == "links"
    assert nmi(TRUTH, found.partitions[0]) > 0.98


def test_one_hot_ids_are_no_features():
    stars = Graph([(node - node % 10, node) for node in range(400)])  # linked nodes lie in nearby rows
    found, without = partition(stars, sp.eye_array(400)), partition(stars, None)
    assert found.source == "links"
    np.testing.assert_array_equal(found.positions, without.positions)


@pytest.mark.parametrize("kind", CLEAR)
def test_clear_features_give_the_groups_of_a_random_graph(kind):
    found = partition(RANDOM_GRAPH, CLEAR[kind](np.random.default_rng(1)))
    assert found.source == "features"
    assert found.partitions.max() == 3
    assert nmi(TRUTH, found.partitions[0]) > 0.97


@pytest.mark.parametrize("mixing", [0.45, 0.97], ids=["alike", "opposed"])
def test_links_and_features_together_beat_each_alone(mixing):
    graph, truth = planted_partition(1500, 3, mean_degree=8, mixing=mixing, n_features=24, feature_signal=2.5)
    both = partition(graph, graph.features)
    links = partition(graph, None, n_groups=3)
    features = partition(graph.with_links(slice(0)), graph.features, n_groups=3)
    assert (both.source, both.partitions.max()) == ("both", 2)
    alone = max(nmi(truth, found.partitions[0]) for found in (links, features))
    assert nmi(truth, both.partitions[0]) > alone + 0.05


def test_tight_pieces_of_groups_are_not_taken_for_the_groups():
    rng = np.random.default_rng(0)
    pieces, piece_of = planted_partition(1800, 60, mean_degree=8, mixing=0)
    truth = piece_of % 6
    ends = rng.integers(1800, size=(12_000, 2))
    edges = np.r_[pieces.edges, ends[truth[ends[:, 0]] == truth[ends[:, 1]]]]
    features = rng.normal(size=(1800, 30)) + 0.5 * rng.normal(size=(6, 30))[truth]
    found = partition(Graph(edges, nodes=range(1800)), features)
    assert nmi(truth, found.partitions[0]) > 0.97


@pytest.mark.parametrize(
    "make", [clouds, lambda rng: words(rng, lift=3).toarray()], ids=["full", "mostly empty"]
)
def test_dense_and_sparse_storage_give_the_same_partitions(make):
    features = make(np.random.default_rng(1))
    dense, sparse = (partition(CLEAR_GRAPH, table) for table in (features, sp.csr_array(features)))
    np.testing.assert_array_equal(dense.positions, sparse.positions)


@pytest.mark.parametrize("shape", [(300, 40), (300, 700), (300, 3000), (20, 3000)])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_components_are_those_of_an_exact_svd(shape, is_sparse):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(shape[0], 3)) * [3, 2, 1] @ rng.normal(size=(3, shape[1]))
    features += rng.normal(size=shape)
    if is_sparse:
        features = sp.csr_array(features > 3, dtype=np.float32)
    table = scaled_features(features)
    table = table.toarray() if is_sparse else table
    left, sizes, _ = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
    found = feature_components(features, rng)
    np.testing.assert_allclose(
        np.abs(found[:, :3]), np.abs(left * sizes)[:, :3], atol=0.02 * found[:, 0].std()
    )


def test_the_consensus_outvotes_errors_under_any_numbering():
    rng = np.random.default_rng(0)
    partitions = np.stack([np.where(np.arange(N) % 5 == row, (TRUTH + 1) % 4, TRUTH) for row in range(4)])
    partitions[1:] = [rng.permutation(4)[labels] for labels in partitions[1:]]
    np.testing.assert_array_equal(consensus(partitions), TRUTH)


def test_a_word_that_one_node_alone_has_does_not_vote_for_its_label():
    rng = np.random.default_rng(0)
    table = sp.hstack([words(rng, lift=10), *[sp.eye_array(N)] * 20], "csr")
    clues = Clues(Graph([], nodes=range(N), features=table), rng)
    clues.adjacency = sp.csr_array((N, N), dtype=np.float32)
    labels = np.where(np.arange(N) < 40, (TRUTH + 1) % 4, TRUTH)
    chances = votes(clues, labels, np.eye(4, dtype=np.float32))
    assert chances[np.arange(40), TRUTH[:40]].mean() > 0.85


def test_products_with_the_links_are_scipys():
    rng = np.random.default_rng(0)
    matrix = sp.random_array((50, 50), density=0.03, format="csr", dtype=np.float32, rng=rng)
    points = rng.standard_normal((50, 37), np.float32)[:, ::-1]
    np.testing.assert_allclose(times(matrix, points), matrix @ points, atol=1e-5)


def test_groups_too_faint_to_pay_for_their_description_are_found():
    graph, truth = planted_partition(1000, 2, mean_degree=10, mixing=0.25)
    found = partition(graph, None)
    assert found.partitions.max() == 1
    assert nmi(truth, found.partitions[0]) > 0.5


@pytest.mark.parametrize("n_groups", [20, 60])
def test_more_groups_than_features_are_counted_on_weak_links(n_groups):
    graph, truth = planted_partition(
        40 * n_groups, n_groups, mean_degree=4, mixing=0.45, n_features=16, feature_signal=8
    )
    found = partition(graph, graph.features)
    assert abs(found.partitions.max() + 1 - n_groups) <= n_groups // 20
    assert nmi(truth, found.partitions[0]) > 0.93


def weighted(graph, shift):
    """Heavy-tailed weights whose logarithms are `shift` higher inside groups."""
    is_inside = np.diff(TRUTH[graph.links]).ravel() == 0
    weights = np.exp(np.random.default_rng(0).normal(size=graph.n_edges) + shift * is_inside)
    return Graph(graph.edges, nodes=graph.nodes, weights=weights)


@pytest.mark.parametrize("n_groups", [None, 4])
@pytest.mark.parametrize("shift", [2, -2], ids=["strengths", "distances"])
def test_weights_alone_can_hold_the_groups(shift, n_groups):
    found = partition(weighted(planted_partition(N, 1, mean_degree=40)[0], shift), None, n_groups)
    assert found.partitions.max() == 3
    assert nmi(TRUTH, found.partitions[0]) > 0.9


def test_weights_help_weak_features():
    rng, graph = np.random.default_rng(0), planted_partition(N, 1, mean_degree=20)[0]
    features = rng.normal(size=(N, 12)) + 0.5 * rng.normal(size=(4, 12))[TRUTH]
    without, found = (partition(links, features, 4).partitions[0] for links in (graph, weighted(graph, 2)))
    assert nmi(TRUTH, found) > nmi(TRUTH, without) + 0.2


def test_weights_that_say_nothing_change_no_partition():
    assert not partition(weighted(RANDOM_GRAPH, 0), None).partitions.any()
    plain, found = (partition(graph, None).partitions for graph in (CLEAR_GRAPH, weighted(CLEAR_GRAPH, 0)))
    np.testing.assert_array_equal(found, plain)
