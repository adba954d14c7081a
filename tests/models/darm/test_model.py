import pickle
import random

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastrel
from fastrel import DaRM, Graph, train_darm
from fastrel.datasets import planted_partition
from fastrel.metrics import accuracy, auc, nmi


@pytest.fixture(scope="module")
def planted():
    return planted_partition(400, 4, mean_degree=6, mixing=0.3, n_features=16, feature_signal=3.5)


@pytest.fixture(scope="module")
def fitted(planted):
    return train_darm(planted[0], device="cpu")


@pytest.fixture(scope="module")
def quick(planted):
    return train_darm(planted[0], n_steps=5, device="cpu")


def assert_same_fit(first, second):
    for name in ("labels_", "memberships_", "embeddings_", "bound_"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_finds_planted_groups_and_repeats_itself_on_each_device(planted, device):
    model = train_darm(planted[0], device=device)
    assert model.n_groups_ == 4
    assert nmi(planted[1], model.labels_) > 0.8
    assert_same_fit(model, train_darm(planted[0], device=device))


def test_the_fallback_kernels_train_alike(planted, quick):
    with fastrel.use_backend("numba"):
        model = train_darm(planted[0], n_steps=5)
    np.testing.assert_allclose(model.embeddings_, quick.embeddings_, atol=1e-4)
    # Rounding decides which of two stragglers of equal density is peeled first.
    np.testing.assert_allclose(model.bound_, quick.bound_, rtol=0.05)


def test_memberships_favour_the_label_and_doubt_the_errors(planted, fitted):
    np.testing.assert_allclose(fitted.memberships_.sum(axis=1), 1)
    np.testing.assert_array_equal(fitted.memberships_.argmax(axis=1), fitted.labels_)
    majority = np.array([np.bincount(planted[1][fitted.labels_ == group]).argmax() for group in range(4)])
    assert auc(majority[fitted.labels_] == planted[1], fitted.memberships_.max(axis=1)) > 0.8
    assert fitted.memberships_.max(axis=1).mean() == pytest.approx(
        accuracy(planted[1], fitted.labels_), abs=0.06
    )


def test_pioneers_are_typical_members(planted, fitted):
    confidence = fitted.memberships_.max(axis=1)
    for group, pioneers in enumerate(fitted.pioneers_):
        assert len(set(planted[1][pioneers])) == 1
        assert confidence[pioneers].mean() > confidence[fitted.labels_ == group].mean()


def test_weights_reach_the_edge_states_and_only_their_order_counts(planted, quick):
    graph = planted[0]
    weights = np.random.default_rng(0).random(graph.n_edges)
    first, rescaled, equal = (
        train_darm(Graph(graph.edges, nodes=graph.nodes, features=graph.features, weights=values), n_steps=5)
        for values in (weights, 1e9 * weights**3, np.full_like(weights, 7))
    )
    assert_same_fit(first, rescaled)
    assert_same_fit(equal, quick)
    assert not np.allclose(first.embeddings_, quick.embeddings_, atol=1e-3)


def test_direction_is_dropped_and_weights_are_kept():
    graph = Graph([(0, 1), (1, 0), (1, 2)], weights=[1, 2, 9], directed=True)
    with pytest.warns(fastrel.Notice, match="does not use the links' direction"):
        model = train_darm(graph)
    assert_same_fit(model, train_darm(Graph([(0, 1), (1, 2)], weights=[3, 9])))
    assert not np.allclose(model.embeddings_, train_darm(graph.plain()).embeddings_)


def test_pioneers_are_ids_of_members(planted):
    graph = planted[0]
    names = np.array([f"n{node}" for node in graph.nodes], dtype=object)
    model = train_darm(
        Graph(names[graph.links], nodes=names, features=graph.features), n_pioneers=3, n_steps=5
    )
    for pioneers, members in zip(model.pioneers_, model.communities(), strict=True):
        assert len(set(pioneers)) == 3
        assert set(pioneers) <= members


def test_sampled_partitions_scatter_around_the_labels(fitted):
    draws = fitted.sample_partitions(6)
    assert draws.shape == (6, 400)
    assert np.median([nmi(fitted.labels_, draw) for draw in draws]) > 0.85
    assert len(np.unique(draws, axis=0)) > 1
    assert all((np.diff(np.bincount(draw)) <= 0).all() for draw in draws)
    np.testing.assert_array_equal(draws, fitted.sample_partitions(6))
    assert not np.array_equal(draws, fitted.sample_partitions(6, random_state=1))


def test_sampling_refuses_bad_requests(fitted):
    with pytest.raises(NotFittedError):
        DaRM().sample_partitions(1)
    with pytest.raises(ValueError, match="n must be at least 0"):
        fitted.sample_partitions(-1)
    with pytest.raises(ValueError, match="memory"):
        fitted.sample_partitions(10**13)


@pytest.mark.parametrize("n_features", [0, 6])
@pytest.mark.parametrize("n_groups", [1, 2, 7, 59, 60])
def test_a_given_number_of_groups_is_obeyed(n_groups, n_features):
    graph, _ = planted_partition(60, 3, mean_degree=8, mixing=0.1, n_features=n_features)
    model = train_darm(graph, n_groups=n_groups, n_steps=3)
    assert len(set(model.labels_)) == model.n_groups_ == len(model.pioneers_) == n_groups
    assert len(set(model.sample_partitions(1)[0])) == n_groups


ODD_GRAPHS = {
    "one node": nx.empty_graph(1),
    "no links": nx.empty_graph(12),
    "one link": nx.path_graph(2),
    "star": nx.star_graph(20),
    "clique": nx.complete_graph(12),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n_features", [0, 3, 600])
@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_odd_graphs_have_one_group_unless_told(name, n_features):
    n_nodes = len(ODD_GRAPHS[name])
    features = np.random.default_rng(0).normal(size=(n_nodes, n_features)) if n_features else None
    edges = np.array(ODD_GRAPHS[name].edges, int).reshape(-1, 2)
    graph = Graph(edges, nodes=range(n_nodes), features=features)
    model = train_darm(graph, n_steps=2)
    assert model.n_groups_ == 1
    assert np.isfinite(model.embeddings_).all()
    assert len(set(train_darm(graph, n_groups=min(3, n_nodes), n_steps=2).labels_)) == min(3, n_nodes)


def test_separate_cliques_are_the_groups():
    model = train_darm(nx.caveman_graph(6, 6))
    assert accuracy(np.arange(36) // 6, model.labels_) == 1


def test_isolated_nodes_follow_their_features():
    graph, truth = planted_partition(600, 3, mean_degree=12, mixing=0.1, n_features=8, feature_signal=6)
    model = train_darm(graph.with_links(np.flatnonzero((graph.links % 5 > 0).all(axis=1))))
    assert model.n_groups_ == 3
    assert accuracy(truth[::5], model.labels_[::5]) > 0.95


@pytest.mark.parametrize("n_groups", [2, 20, 100])
@pytest.mark.parametrize("n_features", [0, 32])
def test_any_number_of_groups_is_recovered(n_groups, n_features):
    n_nodes = max(300, 25 * n_groups)
    graph, truth = planted_partition(n_nodes, n_groups, mean_degree=12, mixing=0.15, n_features=n_features)
    model = train_darm(graph, n_steps=15)
    assert model.n_groups_ == n_groups
    assert nmi(truth, model.labels_) > 0.95


def test_wide_sparse_features_are_never_made_dense(planted):
    graph, truth = planted
    rng = np.random.default_rng(0)
    words = (truth[:, None] * 50 + rng.integers(50, size=(400, 12))) * 5_000_000
    cells = np.repeat(np.arange(400), 12), words.ravel()
    features = sp.coo_array((np.ones(words.size), cells), (400, 10**9)).tocsr()  # dense, 3.2 TB
    assert nmi(truth, train_darm(Graph(graph.edges, nodes=graph.nodes, features=features)).labels_) > 0.95


def test_a_fit_leaves_the_global_random_states_alone(planted):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((torch.get_rng_state().numpy(), legacy, random.getstate()))

    before = states()
    train_darm(planted[0], n_steps=2).sample_partitions(1)
    assert states() == before


def test_the_seed_matters(planted, quick):
    other = train_darm(planted[0], n_steps=5, random_state=1, device="cpu")
    assert not np.array_equal(other.embeddings_, quick.embeddings_)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_torch_modes_change_nothing(planted, quick, mode):
    with mode():
        assert_same_fit(quick, train_darm(planted[0], n_steps=5, device="cpu"))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_the_default_dtype_changes_nothing(planted, quick, dtype):
    torch.set_default_dtype(dtype)
    try:
        model = train_darm(planted[0], n_steps=5, device="cpu")
        draws = model.sample_partitions(1)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_same_fit(quick, model)
    np.testing.assert_array_equal(draws, quick.sample_partitions(1))


def test_pickles_and_clones(planted, quick):
    restored = pickle.loads(pickle.dumps(quick))
    np.testing.assert_array_equal(restored.sample_partitions(2), quick.sample_partitions(2))
    assert_same_fit(quick, clone(quick).fit(planted[0]))


@pytest.mark.parametrize("n_layers", [1, 3])
def test_other_depths_work(planted, n_layers):
    assert nmi(planted[1], train_darm(planted[0], n_layers=n_layers, n_steps=10).labels_) > 0.8


@pytest.mark.parametrize("name", ["n_pioneers", "n_layers", "n_steps"])
def test_bad_options_are_named(planted, name):
    with pytest.raises(ValueError, match=name):
        train_darm(planted[0], **{name: -1})
    with pytest.raises(TypeError, match=name):
        train_darm(planted[0], **{name: 1.5})


def test_progress_is_shown_on_request(planted, capsys):
    train_darm(planted[0], n_steps=2)
    assert capsys.readouterr().err == ""
    train_darm(planted[0], n_steps=2, progress=True)
    assert "training" in capsys.readouterr().err


def test_two_sides_that_avoid_each_other_are_the_groups():
    graph, truth = planted_partition(600, 2, mean_degree=6, mixing=0.97, n_features=16, feature_signal=2)
    model = train_darm(graph, n_steps=10)
    assert model.n_groups_ == 2
    assert accuracy(truth, model.labels_) > 0.97


def test_training_raises_the_bound_and_changes_the_decoder(planted, monkeypatch):
    monkeypatch.setattr("fastrel.models.darm.fitting._TURNS_IN_A_STEP", 128)  # so that the bound is steady
    trained, untouched = train_darm(planted[0], n_steps=45), train_darm(planted[0], n_steps=0)
    assert trained.bound_[-15:].mean() > trained.bound_[:15].mean()
    assert untouched.bound_.shape == (0,)
    weights = [model._network.decoder.peeler.vectors.joining[0].weight for model in (trained, untouched)]
    assert not torch.equal(*weights)
    assert nmi(trained.labels_, untouched.labels_) > 0.95


def test_a_fitted_model_partitions_other_graphs_but_a_list_is_no_graph(planted, quick):
    graph, truth = planted_partition(200, 5, mixing=0.1)
    assert nmi(truth, quick.partition(graph)) > 0.95
    with pytest.raises(ValueError, match="partitions="):
        train_darm([planted[0], planted[0]])


@pytest.mark.parametrize("name", ["n_pioneers", "n_layers"])
def test_a_fit_that_cannot_fit_is_refused(planted, name):
    with pytest.raises(ValueError, match=f"needs about .* of memory.*{name}"):
        train_darm(planted[0], device="cpu", **{name: 10**9})


def test_negative_links_are_no_ties():
    graph, truth = planted_partition(200, 2, mixing=0.3)
    weights = np.where(np.diff(truth[graph.links])[:, 0] == 0, 1, -1)
    with pytest.warns(fastrel.Notice, match="negative links"):
        model = train_darm(Graph(graph.edges, nodes=graph.nodes, weights=weights))
    assert accuracy(truth, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(model.graph_), model.labels_)
