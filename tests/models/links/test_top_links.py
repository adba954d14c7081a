import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from fastrel import SBM, Graph, LinkPredictor
from fastrel.ranking.settings import SETTINGS
from tests.models.links.cases import MODELS, ODD, blocks, held_out_auc

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice", "error::RuntimeWarning")
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
KINDS = {
    "plain": blocks(600, 4000),
    "directed": blocks(400, 4000, shift=1, directed=True),
    "bipartite": blocks(300, 4000, bipartite=True),
}


def has_direction(model):
    return model.graph_.directed and isinstance(model, SBM | LinkPredictor)


def all_scores(model):
    """N×N, with −1 wherever `top_links` may not look."""
    graph = model.graph_
    is_open = (
        ~np.eye(graph.n_nodes, dtype=bool) if graph.sides is None else graph.sides[:, None] != graph.sides
    )
    is_open[*graph.links.T] = False
    if not has_direction(model):
        is_open &= is_open.T
    scores = np.full(is_open.shape, -1.0)
    scores[is_open] = model.predict_links(graph.nodes[np.argwhere(is_open)])
    return scores


def positions(graph, table):
    sources, targets = table.source, table.target
    if graph.bipartite:
        sources, targets = zip(table.side, sources, strict=True), zip(1 - table.side, targets, strict=True)
    return graph.positions(list(sources)), graph.positions(list(targets))


@each_model
@pytest.mark.parametrize("kind", KINDS)
def test_search_finds_the_true_top_from_a_fraction_of_the_pairs(make, kind, monkeypatch):
    monkeypatch.setattr(SETTINGS, "first_pairs", 0)  # or a graph this small is searched whole
    graph = KINDS[kind]
    model = make().fit(graph)
    chances = model._calibration if model._predicts_any_link else np.asarray
    scorer = getattr(model, "_link_predictor", model)
    scores, asked, predict = all_scores(model), [], scorer._score_pairs
    monkeypatch.setattr(scorer, "_score_pairs", lambda pairs: asked.append(len(pairs)) or predict(pairs))
    table = model.top_links(100)
    sources, targets = positions(graph, table)

    assert table.probability.to_numpy() == pytest.approx(chances(scores[sources, targets]), rel=1e-6)
    assert table.probability.is_monotonic_decreasing
    both_ways = has_direction(model)
    assert (
        len({(u, v) if both_ways else frozenset((u, v)) for u, v in zip(sources, targets, strict=True)})
        == 100
    )
    best = np.sort(scores if both_ways else np.triu(scores), axis=None)[-100]
    assert np.mean(scores[sources, targets] >= best * (1 - 1e-6)) >= 0.95
    assert 0 < sum(asked) < graph.n_nodes**2 / 6

    nodes = np.arange(graph.n_nodes)[::-7]
    table = model.top_links(5, nodes=graph.nodes[np.r_[nodes, nodes[0]]])
    sources, targets = positions(graph, table)
    assert sources.tolist() == nodes.repeat(5).tolist()
    assert table.probability.to_numpy() == pytest.approx(chances(scores[sources, targets]), rel=1e-6)
    assert (np.diff(table.probability.to_numpy().reshape(-1, 5)) <= 0).all()
    assert np.mean(scores[sources, targets] >= np.sort(scores)[sources, -5] * (1 - 1e-6)) >= 0.85


@each_model
@pytest.mark.parametrize("name", ODD)
def test_odd_graphs_give_every_open_pair_once(make, name):
    model = make().fit(ODD[name])
    n_open = np.count_nonzero(all_scores(model) >= 0)
    table = model.top_links(10**12)
    assert list(table)[:3] == ["source", "target", "probability"]
    assert len(table) == (n_open if has_direction(model) else n_open // 2)
    assert table.probability.between(0, 1).all()
    assert len(model.top_links(10**12, nodes=model.nodes_)) == n_open
    assert len(model.top_links(0)) == len(model.top_links(3, nodes=[])) == 0


@each_model
def test_no_model_predicts_the_links_of_a_random_graph(make):
    """Whatever leaked from the held-out links would show, since nothing else tells them from non-links."""
    rng = np.random.default_rng(0)
    graph = Graph(
        rng.integers(3000, size=(12_000, 2)), nodes=range(3000), features=rng.normal(size=(3000, 8))
    )
    assert held_out_auc(make(), graph) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("make", [LinkPredictor, SBM])
def test_direction_is_respected(make):
    table = make().fit(KINDS["directed"]).top_links(200)
    assert np.mean((table.target - table.source) % 10 == 1) > 0.95


def test_a_hub_costs_pairs_in_proportion_to_the_nodes(monkeypatch):
    leaves = np.arange(1, 30_001)
    model = LinkPredictor().fit(np.r_[np.c_[0 * leaves, leaves], leaves[:2000].reshape(-1, 2)])
    asked, predict = [], model._score_pairs
    monkeypatch.setattr(model, "_score_pairs", lambda pairs: asked.append(len(pairs)) or predict(pairs))
    assert len(model.top_links(1000)) == 1000
    assert model.top_links(10, nodes=[0, 5]).source.tolist() == [5] * 10  # the hub has every link
    assert sum(asked) < 30 * len(leaves)


@each_model
def test_names_pickles_and_refits(make):
    model = make().fit(KINDS["plain"].edges[:1500].astype(str))
    table = model.top_links(20)
    assert set(table.source) | set(table.target) <= set(model.nodes_)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).top_links(20), table, check_exact=True)
    assert model.fit([("a", "b"), ("b", "c")]).top_links(5).iloc[:, :2].to_numpy().tolist() == [["a", "c"]]


def test_bad_queries():
    with pytest.raises(NotFittedError):
        LinkPredictor().top_links(1)
    model = LinkPredictor().fit([("a", "b"), ("b", "c")])
    with pytest.raises(ValueError, match="k must be at least 0"):
        model.top_links(-1)
    with pytest.raises(TypeError, match="k must be an integer"):
        model.top_links(1.5)
    with pytest.raises(ValueError, match="unknown node id 'z'"):
        model.top_links(1, nodes=["a", "z"])
    with pytest.raises(TypeError, match="a list of node ids"):
        model.top_links(1, nodes="a")


def test_a_list_too_long_for_memory_is_refused():
    with pytest.raises(ValueError, match="ask for fewer"):
        LinkPredictor().fit(Graph([], nodes=range(100_000))).top_links(10**10)
