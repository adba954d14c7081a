from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from fastrel import SBM, Graph
from fastrel.datasets import planted_partition
from fastrel.metrics import accuracy, auc
from fastrel.models.sbm.general import solver
from fastrel.models.sbm.general.network import from_links
from fastrel.models.sbm.general.objective import make_objective
from fastrel.models.sbm.general.partition import Problem
from fastrel.models.sbm.general.sweep import Rule
from tests.models.sbm import oracle
from tests.models.sbm.graphs import blockmodel, from_matrix, ring_of_cliques


def together(partitions):
    return partitions[:, :, None] == partitions[:, None, :]


def test_the_general_sampler_follows_the_exact_posterior(monkeypatch):
    monkeypatch.setattr(solver, "shortlist_rule", lambda problem: Rule(0, 1))  # most groups are off the list
    graph = Graph([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5)], nodes=range(7))
    partitions = np.array([labels for labels in product(range(3), repeat=7) if len(set(labels)) == 3])
    arcs, network = oracle.arcs_of(graph), from_links(7, graph.links)
    lengths = [oracle.description_length(arcs, labels, False) for labels in partitions]
    exact = np.tensordot(softmax(-np.array(lengths)), together(partitions), 1)
    problem = Problem(network, make_objective(network), np.random.default_rng(0))
    samples = solver.Blockmodel(problem, 0).sample(partitions[0], n_samples=20_000)
    np.testing.assert_allclose(together(samples).mean(axis=0), exact, atol=0.02)


def test_a_node_between_two_cliques_is_in_doubt():
    graph, _ = ring_of_cliques(2, 15)
    model = SBM(assortative=True).fit(np.vstack([graph.edges, [(30, 5), (30, 20)]]))
    assert model.memberships_[:30].max(axis=1).min() == 1
    np.testing.assert_allclose(model.memberships_[30], 0.5, atol=0.2)


@pytest.mark.parametrize("assortative", [False, True])
def test_confidence_is_the_share_of_nodes_that_are_right(assortative):
    graph, truth = planted_partition(4000, 4, mean_degree=6, mixing=0.2)
    model = SBM(assortative=assortative).fit(graph)
    right = accuracy(truth, model.labels_)
    assert right < 0.98
    assert model.to_frame().confidence.mean() == pytest.approx(right, abs=0.02)


@pytest.mark.parametrize(
    "options", [{}, {"assortative": True}, {"nested": True}, {"degree_corrected": False}]
)
@pytest.mark.parametrize("directed", [False, True])
def test_link_probabilities_match_the_blocks_that_made_the_graph(options, directed):
    chances = np.array([[0.9, 0.01, 0.05], [0.01, 0.3, 0.0], [0.0 if directed else 0.05, 0.0, 0.2]])
    graph, truth = blockmodel([40, 80, 120], chances, directed=directed)
    pairs = np.argwhere(~np.eye(240, dtype=bool))
    predicted, true = SBM(**options).fit(graph).predict_links(pairs), chances[tuple(truth[pairs].T)]
    assert predicted.min() > 0 and predicted.max() < 1
    assert predicted.sum() == pytest.approx(graph.n_edges * (1 if directed else 2), rel=0.03)
    for chance in np.unique(chances):
        assert predicted[true == chance].mean() == pytest.approx(chance, abs=0.02)


def test_hidden_links_outscore_other_pairs():
    graph, _ = planted_partition(1000, 10, mixing=0.1)
    rng = np.random.default_rng(0)
    hidden = rng.random(graph.n_edges) < 0.1
    pairs = np.vstack([graph.edges[hidden], rng.integers(1000, size=(hidden.sum(), 2))])
    model = SBM().fit(graph.with_links(~hidden))
    assert auc(np.arange(len(pairs)) < hidden.sum(), model.predict_links(pairs)) > 0.85
    np.testing.assert_allclose(model.predict_links(pairs), model.predict_links(pairs[:, ::-1]))
    assert model.predict_links(pairs[:0]).shape == (0,)


@pytest.mark.parametrize("options", [{}, {"assortative": True}, {"n_groups": 1}])
def test_bipartite_links_join_the_two_sides(options):
    graph = Graph(np.argwhere(np.random.default_rng(0).random((60, 40)) < 0.3), bipartite=True)
    pairs = list(product(graph.nodes, repeat=2))
    across = np.array([first[0] != second[0] for first, second in pairs])
    predicted = SBM(**options).fit(graph).predict_links(pairs)
    assert predicted[~across].max() == 0
    assert predicted[across].mean() == pytest.approx(0.3, abs=0.02)


def test_counts_do_not_inflate_the_probability_of_a_link():
    graph = from_matrix(np.random.default_rng(0).random((100, 100)) < 0.1)
    heavy = Graph(graph.edges, weights=np.full(graph.n_edges, 50))
    pairs = np.column_stack(np.triu_indices(100, 1))
    assert SBM(1, weight_model="counts").fit(heavy).predict_links(pairs).mean() == pytest.approx(
        0.1, abs=0.01
    )
