"""The shipped weights: each part earns its place, features do no harm, and noise is one group."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from bench import darm_quality
from bench.graphs import load_graph
from fastrel import DaRM, Graph, train_darm
from fastrel.datasets import planted_partition
from fastrel.metrics import accuracy, nmi

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")

COLUMNS = darm_quality.UNRELATED_COLUMNS


@pytest.mark.usefixtures("data_dir")
def test_the_network_beats_its_untrained_self_and_k_means_on_its_inputs():
    graphs = map(load_graph, ("cora", "dblp-attr", "acm", "wisconsin", "lazega"))
    scores = pd.DataFrame(darm_quality.ablated(graph, truth, 0) for graph, truth in graphs).mean()
    assert scores["DaRM"] > scores["untrained network"] + 0.08
    assert scores["DaRM"] > scores["k-means on its inputs, K given"] + 0.02
    assert scores["DaRM"] > scores["untrained decoder"] + 0.02


@pytest.mark.usefixtures("data_dir")
@pytest.mark.parametrize(
    ("name", "least"),
    [("cora", 0.55), ("acm", 0.7), ("football", 0.9), ("email-eu-core", 0.68), ("polblogs", 0.44)],
)
def test_real_graphs(name, least):
    graph, truth = load_graph(name)
    assert nmi(truth, train_darm(graph).labels_) >= least


def test_small_random_graphs_are_one_group_and_small_cliques_are_not():
    model = DaRM.pretrained()
    noise = [nx.gnm_random_graph(n, 2 * n, seed) for n in (40, 100) for seed in range(10)]
    assert sum(labels.any() for labels in model.partition(noise)) <= 2
    cliques = [nx.caveman_graph(2, 4), nx.barbell_graph(5, 0), nx.connected_caveman_graph(3, 5)]
    assert [labels.max() + 1 for labels in model.partition(cliques)] == [2, 2, 3]


def test_the_karate_club_has_a_few_groups():
    assert 2 <= train_darm(nx.karate_club_graph()).n_groups_ <= 4


@pytest.mark.parametrize("kind", COLUMNS)
def test_unrelated_columns_neither_hide_groups_nor_make_any(kind):
    model, features = DaRM.pretrained(), COLUMNS[kind](500, np.random.default_rng(0))
    (graph, truth), (noise, _) = (planted_partition(500, k, mean_degree=10, mixing=0.3) for k in (5, 1))
    alone, beside = (
        nmi(truth, model.partition(Graph(graph.edges, nodes=graph.nodes, features=x)))
        for x in (None, features)
    )
    assert beside > alone - 0.03
    assert not model.partition(Graph(noise.edges, nodes=noise.nodes, features=features)).any()


def test_weak_features_do_not_hide_faint_groups():
    graph, truth = planted_partition(2000, 5, mean_degree=10, mixing=0.45, n_features=20, feature_signal=1)
    alone = train_darm(Graph(graph.edges, nodes=graph.nodes)).labels_
    assert nmi(truth, train_darm(graph).labels_) > nmi(truth, alone) - 0.03 > 0.3


@pytest.mark.parametrize(("n_links", "least"), [(0, 0.75), (400, 0.9), (1500, 0.9)])
def test_clusters_in_the_features_alone_are_found(n_links, least):
    graph, truth = planted_partition(400, 4, n_features=10, feature_signal=10)
    links = np.array(nx.gnm_random_graph(400, n_links, seed=0).edges, int).reshape(-1, 2)
    assert nmi(truth, train_darm(Graph(links, nodes=graph.nodes, features=graph.features)).labels_) > least


def test_a_table_without_links_has_groups_only_if_it_clumps():
    points, classes = load_digits(return_X_y=True)
    found = train_darm(Graph([(0, 10)], nodes=range(900), features=points[:900])).labels_
    assert nmi(classes[:900], found) > 0.6
    rng = np.random.default_rng(0)
    for cloud in (rng.normal(size=(500, 20)) @ rng.normal(size=(20, 20)), rng.lognormal(size=(500, 20))):
        assert train_darm(Graph([], nodes=range(500), features=cloud)).n_groups_ == 1


def test_small_random_graphs_seldom_have_groups():
    graphs = [
        nx.gnm_random_graph(30, 15 * degree, seed=seed) for degree in (2, 3, 5) for seed in range(10, 24)
    ]
    found = DaRM.pretrained().partition([nx.Graph(graph.edges) for graph in graphs])
    assert sum(np.ptp(labels) > 0 for labels in found) <= 3


def test_groups_in_the_weights_alone_are_found():
    links = planted_partition(150, 1, mean_degree=30)[0].edges
    weights = np.random.default_rng(0).lognormal(2.0 * (np.diff(links % 3)[:, 0] == 0))
    assert nmi(np.arange(150) % 3, train_darm(Graph(links, nodes=range(150), weights=weights)).labels_) > 0.9


@pytest.mark.parametrize("mixing", [0.35, 0.45, 0.6])
def test_confidence_comes_true_from_clear_groups_to_undetectable_ones(mixing):
    gaps = []
    for seed in range(3):
        graph, truth = planted_partition(1000, 4, mean_degree=10, mixing=mixing, random_state=seed)
        model = train_darm(graph, n_groups=4, n_steps=0)
        gaps.append(model.to_frame().confidence.mean() - accuracy(truth, model.labels_))
        assert np.bincount(model.labels_).min() > 20
    assert -0.15 < np.mean(gaps) < 0.05  # near the limit of detection it errs on the side of doubt


@pytest.mark.parametrize("n_pairs", [200, 500])
def test_many_separate_pairs_do_not_hide_the_groups(n_pairs):
    graph, truth = planted_partition(600, 5, random_state=1)
    links = np.r_[graph.links, 600 + np.arange(2 * n_pairs).reshape(-1, 2)]
    assert nmi(truth, train_darm(Graph(links, nodes=range(600 + 2 * n_pairs))).labels_[:600]) > 0.95
