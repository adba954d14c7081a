import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

import fastrel
from bench.graphs import load_graph
from fastrel import DaRM, Graph, train_darm
from fastrel.datasets import planted_partition
from fastrel.metrics import accuracy
from tests.odd_graphs import ODD_GRAPHS

PLANTED = {
    "links": {"mean_degree": 14, "mixing": 0.2},
    "both": {"mean_degree": 6, "mixing": 0.4, "n_features": 16, "feature_signal": 4.5},
    "features": {"mean_degree": 6, "mixing": 0.75, "n_features": 16, "feature_signal": 8},
}


def part(graph, nodes, ids=None):
    """These positions, in this order, and the links among them."""
    places = np.full(graph.n_nodes, -1)
    places[nodes] = np.arange(len(nodes))
    ids, kept = graph.nodes[nodes] if ids is None else ids, (places[graph.links] >= 0).all(axis=1)
    features = None if graph.features is None else graph.features[nodes]
    weights = None if graph.weights is None else graph.weights[kept]
    return Graph(ids[places[graph.links[kept]]], nodes=ids, features=features, weights=weights)


def as_fitted(model, truth):
    """`truth` in the numbers of a model that was fitted to its first nodes."""
    return pd.crosstab(truth[: len(model.labels_)], model.labels_).to_numpy().argmax(axis=1)[truth]


@pytest.fixture(scope="module", params=PLANTED)
def grown(request):
    graph, truth = planted_partition(600, 4, **PLANTED[request.param])
    model = train_darm(part(graph, np.arange(450)), n_steps=8)
    assert model.n_groups_ == 4
    return model, graph, as_fitted(model, truth)


def test_the_fitted_graph_keeps_its_labels_in_any_order(grown):
    model, order = grown[0], np.random.default_rng(0).permutation(450)
    np.testing.assert_array_equal(model.predict(model.graph_), model.labels_)
    np.testing.assert_array_equal(model.predict(part(model.graph_, order)), model.labels_[order])


def test_new_nodes_get_the_fitted_numbers(grown, tmp_path):
    model, graph, truth = grown
    before, order = pickle.dumps(model), np.random.default_rng(0).permutation(600)
    labels = model.predict(part(graph, order))
    assert np.mean((labels == truth[order])[order >= 450]) > 0.95
    assert np.mean((labels == truth[order])[order < 450]) > 0.95
    assert pickle.dumps(model) == before
    model.save(tmp_path / "model")
    for copy in (fastrel.load(tmp_path / "model"), pickle.loads(before)):
        np.testing.assert_array_equal(copy.predict(part(graph, order)), labels)


def test_numbers_hold_when_whole_groups_have_left(grown):
    model, graph, truth = grown
    nodes = np.flatnonzero(truth >= 2)
    assert np.mean(model.predict(part(graph, nodes)) == truth[nodes]) > 0.95


def test_a_node_that_takes_anothers_place_changes_group(grown):
    model = grown[0]
    first, second = model.pioneers_[0][0], model.pioneers_[3][0]
    ids = np.arange(450)
    ids[[first, second]] = second, first
    labels = model.predict(part(model.graph_, np.arange(450), ids))
    assert (labels[first], labels[second]) == (0, 3)
    assert np.mean(labels == model.labels_) > 0.99


def test_all_new_ids_need_features(grown):
    model, graph, truth = grown
    strangers = part(graph, np.arange(600), np.arange(600) + 1000)
    if graph.features is None:
        with pytest.raises(ValueError, match="none of the fitted graph's node ids"):
            model.predict(strangers)
    else:
        assert np.mean(model.predict(strangers) == truth) > 0.95


def test_other_features_are_refused():
    graph, _ = planted_partition(60, 2, mean_degree=8, n_features=3)

    def having(features):
        return Graph(graph.edges, nodes=graph.nodes, features=features)

    with pytest.raises(NotFittedError):
        DaRM().predict(graph)
    table = pd.DataFrame(graph.features, columns=list("abc"))
    model = train_darm(having(table), n_steps=1)
    for features, message in (
        (None, "has 0"),
        (table[["a", "b"]], "has 2"),
        (table[list("acb")], "'b' where .* 'c'"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict(having(features))
    np.testing.assert_array_equal(model.predict(having(sp.csr_array(graph.features))), model.labels_)
    with pytest.raises(ValueError, match="fitted to 0 feature columns"):
        train_darm(having(None), n_steps=1).predict(graph)


def test_weights_place_new_nodes():
    graph, truth = planted_partition(200, 1, mean_degree=60)[0], np.arange(200) % 2
    weights = np.random.default_rng(0).exponential(size=graph.n_edges) + (
        np.diff(truth[graph.links]).ravel() == 0
    )
    graph = Graph(graph.edges, nodes=graph.nodes, weights=weights)
    model = train_darm(part(graph, np.arange(150)), n_steps=4)
    assert np.mean(model.predict(graph) == as_fitted(model, truth)) > 0.97


def test_nodes_that_nothing_speaks_of_keep_their_group_or_join_the_largest():
    graph, _ = planted_partition(150, 3)
    model = train_darm(graph, n_steps=0)
    links = np.r_[graph.links[(graph.links >= 20).all(axis=1)], [(150, 151)]]
    labels = model.predict(Graph(links, nodes=range(160)))
    np.testing.assert_array_equal(labels[:20], model.labels_[:20])
    assert not labels[150:].any()


def test_known_nodes_keep_their_class_when_their_links_change():
    graph, truth = planted_partition(150, 3)
    known = {node: (truth[node] + (node < 3)) % 3 for node in range(60)}  # three go against their links
    model = train_darm(graph, known=known, n_steps=0)
    labels = model.predict(Graph(graph.links[::2], nodes=graph.nodes))
    np.testing.assert_array_equal(labels[:60], model.labels_[:60])


def test_a_file_from_the_first_release_keeps_its_link_scores_in_a_pickle():
    model = fastrel.load(Path(__file__).parents[2] / "fixtures" / "v1" / "darm.fastrel")
    pairs, copy = model.nodes_.reshape(-1, 2), pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_links(pairs), model.predict_links(pairs))


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
@pytest.mark.parametrize("directed", [False, True])
def test_negative_links_are_not_suggested_as_missing(directed):
    graph, _ = planted_partition(60, 3, mean_degree=16)
    signs = np.where(np.arange(graph.n_edges) % 4, 1, -1)
    model = train_darm(Graph(graph.links, weights=signs, directed=directed), n_steps=0)
    suggested = model.top_links(200)[["source", "target"]].to_numpy()
    assert not {*map(tuple, suggested)} & {*map(tuple, graph.links)}


def test_a_file_from_the_first_release_predicts():
    model = fastrel.load(Path(__file__).parents[2] / "fixtures" / "v1" / "darm.fastrel")
    graph, ids = model.graph_, [group[0] for group in model.pioneers_]
    edges = [(f"new {group}", node) for group, nodes in enumerate(model.pioneers_) for node in nodes]
    nodes = [*graph.nodes, *(f"new {group}" for group in range(len(ids)))]
    features = np.r_[graph.features, graph.features[graph.positions(ids)]]
    labels = model.predict(Graph([*map(tuple, graph.edges), *edges], nodes=nodes, features=features))
    np.testing.assert_array_equal(labels, [*model.labels_, *range(len(ids))])
    assert np.median([accuracy(model.labels_, draw) for draw in model.sample_partitions(5)]) > 0.9
    assert (model.embeddings_.shape, model.bound_.shape, model.source_) == ((48, 32), (8,), "links")


@pytest.mark.filterwarnings("ignore::fastrel.Notice", "error::RuntimeWarning")
@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_odd_graphs_may_grow(name):
    graph = ODD_GRAPHS[name]
    model = train_darm(part(graph, np.arange(max(graph.n_nodes - 2, 1))), n_steps=1)
    labels = model.predict(graph)
    assert labels.shape == (graph.n_nodes,)
    assert 0 <= labels.min() <= labels.max() < model.n_groups_


@pytest.mark.usefixtures("data_dir")
def test_coras_new_papers_are_labelled_as_well_as_its_old():
    graph, truth = load_graph("cora")
    order = np.random.default_rng(0).permutation(graph.n_nodes)
    model = train_darm(part(graph, order[:2200]), n_groups=7, n_steps=10)
    labels, truth = model.predict(part(graph, order)), truth[order]
    assert np.mean(labels[:2200] == model.labels_) > 0.88
    assert accuracy(truth[2200:], labels[2200:]) > accuracy(truth[:2200], model.labels_) - 0.03


def test_features_still_tell_the_groups_when_the_links_are_gone():
    graph, _ = planted_partition(400, 4, n_features=10, feature_signal=12)
    model = train_darm(graph)
    for kept in (slice(0), slice(20)):
        assert np.mean(model.predict(graph.with_links(kept)) == model.labels_) > 0.97


def test_a_graph_without_the_fitted_weights_is_refused():
    graph, _ = planted_partition(100, 2)
    model = train_darm(Graph(graph.edges, weights=1 + np.arange(graph.n_edges) % 3), n_steps=1)
    with pytest.raises(ValueError, match="no weights"):
        model.predict(graph)
