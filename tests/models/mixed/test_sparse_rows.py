"""Whole fits with more communities than dense rows take."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import fastrel
from fastrel import MMDCB, MMSB, Graph, datasets, metrics
from fastrel.models.mixed.settings import SETTINGS
from tests.interruptions import fit_in_pieces

each_model = pytest.mark.parametrize("build", [MMDCB, MMSB])
GRAPH, LABELS = datasets.planted_partition(3000, 150, mean_degree=10, mixing=0.1)
PAIRS = np.random.default_rng(0).integers(3000, size=(200, 2))


@each_model
def test_sparse_rows_predict_as_dense_ones_do(build, device, monkeypatch):
    split, scores = fastrel.split_links(GRAPH), []
    for most_dense in (149, 150):
        monkeypatch.setattr(SETTINGS, "max_dense_groups", most_dense)
        model = build(150, n_sweeps=80, device=device).fit(split.train)
        assert sp.issparse(model._windows[0].memberships) == (most_dense < 150)
        assert metrics.nmi(LABELS, model.labels_) > 0.97
        found = model.predict_links(split.test_pairs)
        scores.append([metrics.perplexity(split.test_labels, found), metrics.auc(split.test_labels, found)])
        scores[-1].append(model.expected_links_)
    np.testing.assert_allclose(*scores, rtol=0.04)


@each_model
def test_thousands_of_communities_are_found_and_stay_sparse(build, tmp_path):
    n_cliques, corners = 4500, np.column_stack(np.triu_indices(6, 1))
    links = (6 * np.arange(n_cliques)[:, None, None] + corners).reshape(-1, 2)
    model = build(n_sweeps=8, n_chains=2).fit(Graph(links[1:], nodes=np.arange(6 * n_cliques + 1)))
    assert sp.issparse(model.memberships_)
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
    cliques = {frozenset(range(6 * first, 6 * first + 6)) for first in range(n_cliques)}
    assert len(cliques & set(map(frozenset, model.communities()))) > 0.99 * n_cliques
    assert model.top_links(1).iloc[0, :2].tolist() == [0, 1]
    confidences = model.to_frame()["confidence"]
    assert confidences.iloc[-1] < 0.1 < 0.9 < confidences.iloc[:-1].min()  # the last node has no link
    if build is MMSB:
        assert model.block_matrix_.nnz == model.n_groups_
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 5e6
    np.testing.assert_array_equal(
        fastrel.load(tmp_path / "model").predict_links(PAIRS), model.predict_links(PAIRS)
    )


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
@pytest.mark.parametrize("options", [{"n_chains": 2}, {"batch_size": 500}])
def test_a_stopped_fit_ends_as_an_unbroken_one(options, tmp_path):
    model = MMDCB(150, n_sweeps=56, **options)
    resumed, n_stops = fit_in_pieces(
        lambda: clone(model).set_params(checkpoint=tmp_path / "fit").fit(GRAPH), 2
    )
    assert n_stops > 3
    model.fit(GRAPH)
    np.testing.assert_array_equal(resumed.memberships_, model.memberships_)
    np.testing.assert_array_equal(resumed.predict_links(PAIRS), model.predict_links(PAIRS))


ODD = {
    "no links": Graph([], nodes=range(140)),
    "star": Graph([(0, leaf) for leaf in range(1, 140)]),
    "clique": Graph(np.column_stack(np.triu_indices(140, 1))),
    "components": Graph(np.arange(130).reshape(-1, 2), nodes=range(140)),
    "bipartite": Graph(np.random.default_rng(0).integers(75, size=(600, 2)), bipartite=True),
}


@each_model
@pytest.mark.parametrize("shape", ODD)
@pytest.mark.parametrize("options", [{"n_sweeps": 40}, {"n_sweeps": 1, "batch_size": 32}])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_graphs(build, shape, options):
    graph = ODD[shape]
    model = build(140, **options).fit(graph)
    assert len(model.communities()) == 140
    assert set().union(*model.communities()) == set(graph.nodes.tolist())
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
    probabilities = model.predict_links(graph.nodes[np.column_stack(np.triu_indices(graph.n_nodes, 1))])
    assert probabilities.sum() == pytest.approx(model.expected_links_, rel=0.02)
