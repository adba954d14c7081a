"""The groups that are there are found, and no others."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from bench.graphs import load_graph
from fastrel import SBM, Graph
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from tests.models.sbm.graphs import blockmodel, configuration_model, from_matrix, ring_of_cliques, weighted

MODELS = [{}, {"assortative": True}, {"nested": True}]
each_model = pytest.mark.parametrize("options", MODELS, ids=["general", "assortative", "nested"])


def assert_found(model, truth, least=0.99):
    assert model.n_groups_ == len(set(truth))
    assert nmi(truth, model.labels_) >= least


@each_model
def test_fifty_planted_groups(options):
    graph, truth = planted_partition(10_000, 50)
    assert_found(SBM(**options).fit(graph), truth)


@each_model
@pytest.mark.parametrize("seed", range(3))
def test_noise_is_one_group(options, seed):
    sparse, dense = (blockmodel([1000], [[density]], seed)[0] for density in (0.002, 0.02))
    directed = blockmodel([500], [[0.02]], seed, directed=True)[0]
    for graph in (sparse, dense, directed, configuration_model(3000, seed)):
        labels, pieces = (
            SBM(random_state=seed, **options).fit_predict(graph),
            connected_components(graph.adjacency())[1],
        )
        assert (
            np.ptp(labels[pieces == np.bincount(pieces).argmax()] if options.get("assortative") else labels)
            == 0
        )


@pytest.mark.parametrize("options", MODELS[1:])
@pytest.mark.parametrize("n_cliques", [30, 300])
def test_a_ring_of_cliques_has_no_resolution_limit(options, n_cliques):
    graph, truth = ring_of_cliques(n_cliques, 10)
    assert_found(SBM(**options).fit(graph), truth, 1 - 1e-9)


@pytest.mark.parametrize("options", [*MODELS, {"n_groups": 11}])
def test_a_large_group_stays_whole_beside_small_ones(options):
    sizes = np.array([1500] + [40] * 10)
    graph, truth = blockmodel(sizes, 0.002 + np.diag(14 / sizes))
    assert_found(SBM(**options).fit(graph), truth, 0.97)


@pytest.mark.parametrize(("n_groups", "size", "degree"), [(2, 20, 10), (2, 1000, 4), (5, 300, 40)])
def test_groups_that_link_only_to_each_other(n_groups, size, degree):
    graph, truth = blockmodel([size] * n_groups, (1 - np.eye(n_groups)) * degree / size / (n_groups - 1))
    linked = graph.adjacency().sum(axis=1) > 0
    model = SBM().fit(graph)
    assert model.n_groups_ == n_groups
    assert nmi(truth[linked], model.labels_[linked]) > 0.97
    assert np.ptp(SBM(assortative=True).fit_predict(graph)[graph.links]) == 0


def test_a_core_and_its_periphery():
    graph, truth = blockmodel([60, 500], [[0.5, 0.1], [0.1, 0.002]])
    assert_found(SBM().fit(graph), truth)


def test_groups_that_only_direction_shows():
    graph, truth = blockmodel(
        [100] * 3, 0.04 * np.eye(3) + 0.08 * np.roll(np.eye(3), 1, axis=1), directed=True
    )
    assert_found(SBM().fit(graph), truth, 0.95)
    assert SBM().fit(graph.plain()).n_groups_ == 1


def test_bipartite_groups_keep_to_their_side_and_communities_span_both():
    rows, columns = np.arange(300) % 3, np.arange(150) % 3
    chance = np.where(rows[:, None] == columns, 0.3, 0.02)
    graph = Graph(np.argwhere(np.random.default_rng(0).random(chance.shape) < chance), bipartite=True)
    communities = np.concatenate([rows, columns])
    assert_found(SBM().fit(graph), 2 * communities + graph.sides)
    assert_found(SBM(nested=True).fit(graph), 2 * communities + graph.sides)
    assert_found(SBM(assortative=True).fit(graph), communities)
    assert_found(SBM(2).fit(graph), graph.sides)


@pytest.mark.parametrize(("weight_model", "density"), [("counts", 1.0), ("real", 1.0), ("real", 0.2)])
@pytest.mark.parametrize("rates", [(8, 2), (2, 8)])
def test_groups_that_only_weights_show(weight_model, density, rates):
    graph, _ = blockmodel([200], [[density]])
    truth = np.arange(200) % 4
    same = truth[graph.links[:, 0]] == truth[graph.links[:, 1]]
    weights = np.random.default_rng(0).poisson(np.where(same, *rates))
    assert_found(SBM(weight_model=weight_model).fit(weighted(graph, weights)), truth)


@each_model
def test_real_weights_that_are_noise_add_no_groups(options):
    graph, _ = blockmodel([400], [[0.05]])
    rng = np.random.default_rng(0)
    for weights in (rng.lognormal(0, 4, graph.n_edges), rng.choice([0.0, 0.5], graph.n_edges), 0.5):
        noisy = weighted(graph, np.broadcast_to(weights, graph.n_edges))
        assert SBM(weight_model="real", **options).fit(noisy).n_groups_ == 1


@pytest.mark.parametrize("objective", ["likelihood", "description_length"])
def test_political_blogs_split_by_party_only_with_degree_correction(data_dir, objective):
    graph, parties = load_graph("polblogs")
    components = connected_components(graph.adjacency())[1]
    kept = components == np.bincount(components).argmax()
    linked = graph.adjacency().toarray()[np.ix_(kept, kept)]
    graph, parties, degrees = from_matrix(linked), parties[kept], linked.sum(axis=1)
    assert nmi(parties, SBM(2, objective=objective).fit_predict(graph)) >= 0.70
    plain = SBM(2, objective=objective, degree_corrected=False).fit_predict(graph)
    assert nmi(parties, plain) < 0.02
    assert np.percentile(degrees[plain == 1], 5) > np.percentile(degrees[plain == 0], 95)


@pytest.mark.parametrize(("name", "median"), [("football", 1787.37), ("cora", 35029), ("polblogs", 51933)])
def test_as_short_as_the_median_of_three_graph_tool_runs(data_dir, name, median):
    assert SBM().fit(load_graph(name)[0]).description_length_ <= median
