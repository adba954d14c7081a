"""LinkPredictor on graphs with times, weights, signs, layers, two modes and new nodes."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastrel
from bench import links_kinds
from fastrel import Graph, LinkPredictor, Notice, split_links
from fastrel.cli import run
from fastrel.models.links.baselines import RecentActivity
from fastrel.models.links.evaluation import score_links
from fastrel.models.links.folds import time_folds
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Topology
from tests.models.links.cases import blocks, geometric, held_out_auc

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::fastrel.Notice")


def seasons(n_events=4000, seed=0):
    """Pairs and their times. Nodes are active in turn, and mostly meet others of their parity."""
    rng = np.random.default_rng(seed)
    times = np.sort(rng.random(n_events))
    halves = (100 * times[:, None] + rng.normal(0, 25, (n_events, 2))).astype(int) + 150
    parities = rng.integers(2, size=(n_events, 1)) ^ (rng.random((n_events, 2)) < 0.05)
    return 2 * halves + parities, times


def half_noise(seed=0):
    """Links inside groups of ten and as many at random, and which are the first kind."""
    rng = np.random.default_rng(seed)
    inside = 10 * rng.integers(60, size=(900, 1)) + rng.integers(10, size=(900, 2))
    return np.r_[inside, rng.integers(600, size=(4000, 2))], np.arange(4900) < 900


def test_times_tell_the_next_links():
    edges, times = seasons()
    split = split_links(Graph(edges, times=times), by="time")
    timed = score_links(LinkPredictor().fit(split.train), split)
    assert timed["AUC"] > score_links(RecentActivity().fit(split.train), split)["AUC"] + 0.01
    assert timed["AUC"] > score_links(LinkPredictor().fit(split.train.static()), split)["AUC"] + 0.03
    assert timed["promised"] == pytest.approx(timed["precision"], rel=0.5)


def test_nothing_leaks_from_the_future():
    """Two histories that differ only in their futures give the same model."""
    edges, times = seasons(1500)
    n_past = len(split_links(Graph(edges, times=times), by="time").train.times)
    is_later = times > Graph(edges, times=times).times[n_past]
    other = edges.copy()
    other[is_later] = edges[is_later][::-1]
    graphs = [
        Graph(rows, nodes=range(800), times=times, weights=1 + rows[:, 0] % 3) for rows in (edges, other)
    ]
    first, second = (LinkPredictor().fit(split_links(graph, by="time").train) for graph in graphs)
    assert first.top_links(50).equals(second.top_links(50))

    # Inside a fit, too: each fold's graph ends before the links that it is to predict begin.
    graph, seen = graphs[0], []
    LinkPredictor().fit(graph, embed=lambda fold: seen.append(fold) or np.ones((800, 1)))
    folds = time_folds(graph, SETTINGS.n_costly_folds)
    assert len(seen) == 1 + len(folds) > 5
    for fold, past in zip(folds, seen[1:], strict=True):
        assert np.array_equal(past.events.links, graph.events.links[graph.times < fold.start])
        hidden = {*map(tuple, fold.split(Topology(graph))[1])} - {*map(tuple, past.links)}
        began = pd.Series(graph.times).groupby([*graph.events.links.T]).min()[list(hidden)]
        assert len(hidden) == fold.size
        assert began.min() > past.times.max()


def test_a_future_that_owes_nothing_to_the_past_is_not_predicted():
    rng = np.random.default_rng(0)
    split = split_links(Graph(rng.integers(1000, size=(8000, 2)), times=range(8000)), test=0.2, by="time")
    assert score_links(LinkPredictor().fit(split.train), split)["AUC"] == pytest.approx(0.5, abs=0.03)


def test_only_the_order_of_times_and_the_ratios_of_weights_matter():
    edges, times = seasons(800)
    weights = 2.0 ** (np.arange(800) % 3)
    first = LinkPredictor().fit(Graph(edges, times=times, weights=weights)).top_links(20)
    second = LinkPredictor().fit(Graph(edges, times=np.exp(50 * times), weights=weights * 2.0**60))
    assert second.predict_links(first) == pytest.approx(first.probability, rel=0.01)


@pytest.mark.parametrize("n_later", [0, 1])
def test_times_that_hardly_differ_are_noted(n_later):
    edges = blocks(100, 400).edges
    with pytest.warns(Notice, match="missing at random"):
        model = LinkPredictor().fit(Graph(edges, times=1 * (np.arange(len(edges)) < n_later)))
    assert np.mean((model.top_links(20).eval("source - target")) % 10 == 0) > 0.8


@pytest.mark.parametrize("kind", ["weights", "layers"])
def test_strong_links_are_told_from_noise(kind):
    edges, is_inside = half_noise()
    graph = Graph(edges, **{kind: 1 + 4 * is_inside})
    shares = [
        np.mean((top := LinkPredictor().fit(given).top_links(600)).source // 10 == top.target // 10)
        for given in (graph, graph.plain())
    ]
    assert shares[0] > max(0.9, shares[1] + 0.15)


def test_negative_links_are_evidence_but_never_ties():
    """Enemies of the same nodes are friends, which the few positive links alone hardly show."""
    rng = np.random.default_rng(0)
    friends, enemies = blocks(500, 700).edges, blocks(500, 8000, shift=5).edges
    enemies = enemies[(enemies[:, 0] - enemies[:, 1]) % 10 == 5]
    graph = Graph(np.r_[friends, enemies], weights=np.r_[np.ones(len(friends)), -2 * np.ones(len(enemies))])
    assert held_out_auc(LinkPredictor(), graph) > held_out_auc(LinkPredictor(), graph.positive()) + 0.05
    model = LinkPredictor().fit(graph)
    assert not model.predict_links(rng.choice(enemies, 50)).any()
    assert (model.predict_links(graph.positive().edges) == 1).all()
    assert np.mean(model.top_links(200).eval("source - target") % 10 == 0) > 0.95
    assert (model.predict_links(model.suspicious_links(10**6)) == 1).sum() == graph.positive().n_edges


def test_a_graph_of_negative_links_alone():
    model = LinkPredictor().fit(Graph([(0, 1), (1, 2)], weights=[-1, -2]))
    assert model.top_links(5).iloc[:, :2].to_numpy().tolist() == [[0, 2]]
    assert model.suspicious_links(5).empty


def test_a_dense_two_mode_table_beats_ease(data_dir):
    row = links_kinds.two_mode("amazon-photo:150", 0)
    assert row["LinkPredictor"] > row["EASE"]
    assert row["promised"] == pytest.approx(row["found"], rel=0.25)


def test_a_large_catalogue_takes_no_square_of_memory():
    graph = Graph(np.random.default_rng(0).integers(20_000, size=(400, 2)), bipartite=True)
    nodes = [(side, number) for side in (0, 1) for number in range(20_000)]
    graph = Graph([(u, v) for (_, u), (_, v) in graph.edges], nodes=nodes, bipartite=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SETTINGS, "enough_links", 20)
        tracemalloc.start()
        LinkPredictor(n_threads=1).fit(graph).top_links(3, nodes=nodes[::1000])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 2 * 20_000**2  # half of one square table


def test_new_nodes_get_calibrated_probabilities():
    graph, new = geometric(1000, with_features=True), np.arange(100)
    model = LinkPredictor().fit(graph.with_links((graph.links >= 100).all(axis=1)))
    top = model.top_links(5, nodes=new)
    right = graph.adjacency()[top.source, top.target].mean()
    assert right > 0.35
    assert top.probability.mean() == pytest.approx(right, rel=0.25)
    pairs = top[["source", "target"]].to_numpy()
    assert np.array_equal(model.predict_links(pairs, new=True), top.probability)
    assert np.array_equal(model.predict_links(top[:9]), top.probability[:9])
    assert model.predict_links(pairs).mean() < right / 3  # where links are only missing at random


def test_a_lone_unlinked_node_is_promised_about_one_link():
    graph = blocks(1000, 1500)
    model = LinkPredictor().fit(Graph(graph.edges, nodes=[*graph.nodes, -1]))
    assert model.predict_links([(-1, node) for node in graph.nodes]).sum() < 3


def test_suspicious_links_are_the_random_ones():
    graph, rng = geometric(600), np.random.default_rng(1)
    added = Graph(rng.integers(600, size=(18, 2)), nodes=range(600))
    model = LinkPredictor().fit(Graph(np.r_[graph.links, added.links], nodes=range(600)))
    table = model.suspicious_links(10**6, spurious=18 / model.graph_.n_edges)
    assert (len(table), list(table)) == (model.graph_.n_edges, ["source", "target", "probability"])
    assert table.probability.is_monotonic_increasing
    assert (found := added.adjacency()[table.source[:18], table.target[:18]].sum()) >= 11
    assert (1 - table.probability[:18]).sum() == pytest.approx(found, rel=0.25)
    assert table.probability[:5].max() < 0.5 < 0.99 < table.probability.median()
    with pytest.raises(ValueError, match="spurious"):
        model.suspicious_links(1, spurious=0)


def test_suspicious_links_promise_no_more_errors_than_were_assumed():
    """The links between these groups look like random pairs, and are many."""
    graph = fastrel.datasets.planted_partition(120, 12, mean_degree=8, mixing=0.15)[0]
    errors = 1 - LinkPredictor().fit(graph).suspicious_links(graph.n_edges).probability
    assert errors.sum() == pytest.approx(0.01 * graph.n_edges, rel=0.05)
    assert errors.max() < 0.5


@pytest.mark.parametrize("options", [{}, {"directed": True}, {"bipartite": True}])
def test_all_kinds_at_once_are_saved_and_free_of_the_threads(options, tmp_path):
    (edges, times), rng = seasons(700), np.random.default_rng(0)
    values = {"weights": rng.normal(1, 1, 700), "layers": rng.integers(12, size=700)}
    nodes = [*Graph(edges, **options).nodes, (1, -1) if options.get("bipartite") else -1]
    values |= {"times": times} if options else {}
    graph = Graph(edges, nodes=nodes, features=rng.normal(size=(len(nodes), 300)), **values, **options)
    model = LinkPredictor(n_threads=1).fit(graph)
    model.save(tmp_path / "model")
    table = model.top_links(3, nodes=nodes[::-9])
    assert np.array_equal(model.predict_links(table), table.probability)
    for other in (fastrel.load(tmp_path / "model"), LinkPredictor(n_threads=3).fit(graph)):
        assert other.top_links(3, nodes=nodes[::-9]).equals(table)
    if not options:
        assert other.suspicious_links(9).equals(model.suspicious_links(9))


@pytest.mark.filterwarnings("ignore::fastrel.Notice")
def test_the_command_line_splits_by_time_and_lists_suspicious_links(tmp_path, capsys):
    edges, times = seasons(1000)
    path = str(tmp_path / "events.csv")
    pd.DataFrame({"source": edges[:, 0], "target": edges[:, 1], "time": times}).to_csv(path, index=False)
    assert run(["evaluate", path, "--model", "link-predictor"]) == 0
    out, err = capsys.readouterr()
    table = pd.read_csv(io.StringIO(out), sep=r"\s+", index_col="model")
    assert "held out the latest" in err
    assert table.AUC["recent-activity"] > table.AUC["degrees"] + 0.05
    assert run(["evaluate", path, "--model", "link-predictor", "--split", "random"]) == 0
    assert "recent-activity" not in capsys.readouterr().out

    assert run(["links", path, "--suspicious", "--top", "7"]) == 0
    listed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert len({*map(frozenset, listed.to_numpy()[:, :2])} & {*map(frozenset, edges)}) == 7
    assert run(["links", path, "--suspicious", "--per-node"]) == 2
