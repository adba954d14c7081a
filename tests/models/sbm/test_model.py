import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from bench.graphs import load_graph
from fastrel import SBM, Graph
from fastrel._notices import Notice
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from tests.models.sbm import oracle
from tests.models.sbm.graphs import blockmodel, from_matrix, ring_of_cliques, weighted

BERNOULLI = {"objective": "likelihood", "distribution": "bernoulli", "degree_corrected": False}
FREE = [
    {},
    {"degree_corrected": False},
    {"assortative": True},
    {"nested": True},
    {"assortative": True, "nested": True},
]
FIXED = [{"objective": "likelihood"}, {"objective": "likelihood", "assortative": True}, BERNOULLI]
STAR = [(0, leaf) for leaf in range(1, 30)]
ODD_GRAPHS = {
    "one node": Graph([], nodes=[0]),
    "no links": Graph([], nodes=range(5)),
    "no weighted links": Graph([], nodes=range(3), weights=[]),
    "one link": Graph([("a", "b")]),
    "one arc": Graph([(0, 1)], directed=True),
    "star": Graph(STAR),
    "directed star": Graph(STAR, directed=True),
    "bipartite star": Graph(STAR, bipartite=True),
    "one side": Graph([], nodes=[(1, 0), (1, 1), (1, 2)], bipartite=True),
    "clique": from_matrix(np.ones((12, 12))),
    "path": Graph([(node, node + 1) for node in range(30)]),
    "components": Graph(np.arange(60).reshape(-1, 2), nodes=range(70)),
    "zero weights": Graph(STAR, weights=np.zeros(29)),
    "vast counts": Graph(STAR, weights=10.0**11 + np.arange(29)),
    "vast weights": Graph(STAR, weights=10.0 ** np.arange(-280, 300, 20)),
}


@pytest.fixture(scope="module")
def planted():
    return planted_partition(300, 3, mean_degree=12, mixing=0.25)


@pytest.mark.filterwarnings("ignore::fastrel._notices.Notice")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_odd_graphs_get_whole_results(name):
    graph = ODD_GRAPHS[name]
    counts = {1, min(2, graph.n_nodes), (graph.n_nodes + 1) // 2, graph.n_nodes}
    models = [SBM(**options) for options in FREE]
    models += [SBM(count, **options) for options in FREE + FIXED for count in counts]
    for model in models:
        sizes = np.bincount(model.fit(graph).labels_)
        assert sizes.sum() == graph.n_nodes and sizes.min() > 0 and (np.diff(sizes) <= 0).all()
        assert len(sizes) == model.n_groups_ == (model.n_groups or len(sizes))
        assert np.isfinite(model.description_length_) and np.isfinite(model.block_matrix_).all()
        np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
        chances = model.predict_links([(graph.nodes[0], node) for node in graph.nodes])
        assert ((chances >= 0) & (chances <= 1)).all()


@pytest.mark.parametrize("name", ["no links", "one link", "clique", "path"])
@pytest.mark.parametrize("assortative", [False, True])
def test_a_graph_whose_nodes_are_alike_is_one_group(name, assortative):
    assert SBM(assortative=assortative).fit(ODD_GRAPHS[name]).n_groups_ == 1


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("options", FREE)
def test_the_description_length_is_that_of_the_labels(options, directed):
    graph, _ = blockmodel([12] * 6, 0.02 + 0.8 * np.eye(6), directed=directed)
    model, arcs = SBM(**options).fit(graph), oracle.arcs_of(graph)
    if model.nested and not model.assortative:
        expected = oracle.nested_length(arcs, model.levels_, directed)
    else:
        terms = {"corrected": model.degree_corrected, "assortative": model.assortative}
        expected = oracle.description_length(arcs, model.labels_, directed, **terms)
    assert model.n_groups_ == 6
    assert model.description_length_ == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("directed", "corrected", "entropy"),
    [(False, True, 1857.5296), (False, False, 1805.4635), (True, True, 2280.3676), (True, False, 2275.6843)],
)
def test_the_oracle_agrees_with_graph_tool(data_dir, directed, corrected, entropy):
    """The figures are graph-tool 2.98's `BlockState.entropy()` for the football conferences."""
    graph, conferences = load_graph("football")
    arcs = oracle.arcs_of(Graph(graph.edges, directed=directed))
    assert oracle.description_length(arcs, conferences, directed, corrected=corrected) == pytest.approx(
        entropy
    )


def test_levels_nest_up_to_one_group():
    model = SBM(nested=True).fit(ring_of_cliques(60, 10)[0])
    counts = [labels.max() + 1 for labels in model.levels_]
    assert len(counts) > 2 and counts[-1] == 1 and (np.diff(counts) < 0).all()
    np.testing.assert_array_equal(model.levels_[0], model.labels_)
    for below, above, count in zip(model.levels_, model.levels_[1:], counts, strict=False):
        assert len(set(zip(below, above, strict=True))) == count
    assert not hasattr(model.set_params(nested=False).fit(ODD_GRAPHS["path"]), "levels_")


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("options", [{}, {"degree_corrected": False}, BERNOULLI])
def test_the_fitted_parameters_maximise_the_likelihood(options, directed):
    chances = np.array([[0.3, 0.05], [0.1 if directed else 0.05, 0.2]])
    graph, truth = blockmodel([120, 80], chances, directed=directed)
    model, arcs = SBM(2, **{"objective": "likelihood", **options}).fit(graph), oracle.arcs_of(graph)
    np.testing.assert_array_equal(model.labels_, truth)
    terms = {"corrected": model.degree_corrected, "bernoulli": options is BERNOULLI}
    assert model.log_likelihood_ == pytest.approx(oracle.log_likelihood(arcs, truth, directed, **terms))
    if model.degree_corrected:
        theta = model.degree_parameters_.reshape(200, -1)
        expected = np.outer(theta[:, 0], theta[:, -1]) * model.block_matrix_[np.ix_(truth, truth)]
        np.testing.assert_allclose(expected.sum(axis=1), arcs.sum(axis=1))
        np.testing.assert_allclose(expected.sum(axis=0), arcs.sum(axis=0))
    else:
        np.testing.assert_allclose(model.block_matrix_, chances, atol=0.025)


def test_weights_are_real_values_unless_counts_are_asked_for(planted):
    counts = 1 + np.random.default_rng(0).poisson(0.1, planted[0].n_edges)
    for asked, taken in (("auto", "real"), ("counts", "counts")):
        assert SBM(weight_model=asked).fit(weighted(planted[0], counts)).weight_model_ == taken
    with pytest.warns(Notice, match="does not use the links' weights"):
        assert SBM(3, **BERNOULLI).fit(weighted(planted[0], counts)).weight_model_ is None
    with pytest.raises(ValueError, match=r"whole numbers.*\('a', 'b'\) weighs 0.5"):
        SBM(weight_model="counts").fit(Graph([("a", "b")], weights=[0.5]))


def test_rescaling_real_weights_changes_nothing(planted):
    weights = np.random.default_rng(0).exponential(size=planted[0].n_edges)
    first, second = (SBM(weight_model="real").fit(weighted(planted[0], weights * unit)) for unit in (1, 3e-7))
    assert first.description_length_ == second.description_length_
    np.testing.assert_array_equal(first.memberships_, second.memberships_)


def test_a_fit_repeats_and_survives_pickling_and_later_options(planted):
    first = SBM().fit(planted[0])
    second = pickle.loads(pickle.dumps(clone(first).fit(planted[0]))).set_params(
        assortative=True, random_state=5
    )
    np.testing.assert_array_equal(first.memberships_, second.memberships_)
    np.testing.assert_array_equal(
        first.predict_links(planted[0].edges), second.predict_links(planted[0].edges)
    )


def test_a_second_fit_forgets_the_first_ones_samples(planted):
    model = SBM().fit(planted[0])
    assert model.memberships_.shape == (300, 3)
    assert model.fit(ODD_GRAPHS["clique"]).memberships_.shape == (12, 1)
    with pytest.raises(NotFittedError):
        SBM().memberships_  # noqa: B018


def test_init_is_never_made_worse():
    graph, _ = planted_partition(1500, 30, mean_degree=6, mixing=0.2)
    model = SBM().fit(graph)
    for seed in range(1, 4):
        again = SBM(random_state=seed).fit(graph, init=model.labels_)
        assert again.description_length_ <= model.description_length_ + 1e-6


def test_init_decides_between_partitions_that_are_equally_good():
    graph, cliques = ring_of_cliques(8, 10)
    for turn in range(4):
        halves = (cliques + turn) % 8 // 4
        assert nmi(halves, SBM(2, assortative=True).fit_predict(graph, init=halves)) == pytest.approx(1)


@pytest.mark.parametrize("form", ["model", "dict", "series"])
def test_init_follows_ids_when_nodes_come_and_go(form):
    graph, truth = planted_partition(800, 4)
    known = (truth < 3) & (np.arange(800) % 10 > 0)
    model = SBM().fit(np.vstack([graph.edges[known[graph.links].all(axis=1)], [(-1, -2)]]))
    table = pd.Series(model.labels_, model.nodes_)
    model.fit(graph, init={"model": model, "dict": table.to_dict(), "series": table}[form])
    assert model.n_groups_ == 4 and nmi(truth, model.labels_) > 0.99


@pytest.mark.parametrize("n_groups", [1, 2, 7])
def test_n_groups_overrules_init(planted, n_groups):
    assert SBM(n_groups).fit(planted[0], init=planted[1]).n_groups_ == n_groups


@pytest.mark.parametrize(
    ("options", "init", "message"),
    [
        ({"objective": "likelihood"}, None, "needs n_groups"),
        ({"objective": "modularity"}, None, "objective must be"),
        ({"n_groups": 2, "objective": "likelihood", "nested": True}, None, "nested=True needs"),
        ({"distribution": "bernoulli"}, None, "'bernoulli' needs"),
        ({"weight_model": "normal"}, None, "weight_model must be"),
        ({"nested": "yes"}, None, "nested must be"),
        ({"n_groups": 301}, None, "only 300 nodes"),
        ({}, [0, 1], "needs 300"),
        ({}, {"stranger": 0}, "none of the graph's nodes"),
        ({}, SBM(), "fit it first"),
    ],
)
def test_bad_options_are_named(planted, options, init, message):
    with pytest.raises(ValueError, match=message):
        SBM(**options).fit(planted[0], init=init)
