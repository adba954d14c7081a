"""Cuts of a fit's tree, known classes, and numbers that last."""

from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import fastrel
from bench.graphs import load_graph
from fastrel import SBM, Graph
from fastrel.datasets import company, planted_partition
from fastrel.metrics import nmi
from tests.models.sbm.graphs import blockmodel

each_model = pytest.mark.parametrize("options", [{}, {"assortative": True}, {"nested": True}], ids=str)


def within(fine, coarse):
    return len(set(zip(fine, coarse, strict=True))) == len(set(fine))


@pytest.fixture(scope="module")
def two_levels():
    """Three pairs of groups, a separate link, and three nodes without links."""
    graph, truth = blockmodel([40] * 6, 0.004 + 0.06 * np.kron(np.eye(3), np.ones((2, 2))) + 0.5 * np.eye(6))
    return Graph([*graph.edges.tolist(), (240, 241)], nodes=range(245)), truth


@each_model
def test_cuts_by_number_nest_from_one_group_to_single_nodes(two_levels, options):
    model = SBM(**options).fit(two_levels[0])
    before, counts = model.labels_.copy(), [1, 2, 3, 5, 6, 7, 8, 9, 20, 100, 244, 245]
    cuts = [model.cut(count) for count in counts]
    assert [cut.n_groups_ for cut in cuts] == [len(set(cut.labels_)) for cut in cuts] == counts
    assert all(within(fine.labels_, coarse.labels_) for coarse, fine in pairwise(cuts))
    for same in (model, model.cut(), model.cut(model.n_groups_), cuts[1].cut(model.n_groups_)):
        assert np.array_equal(same.labels_, before)
    assert cuts[-4].to_frame().confidence.between(0, 1).all() and cuts[2].block_matrix_.shape == (3, 3)
    assert cuts[0].description_length_ > model.description_length_


def test_few_groups_go_to_the_main_divisions_and_not_to_crumbs(two_levels):
    graph, truth = two_levels
    model = SBM(assortative=True).fit(graph)
    for labels, expected in ((model.cut(3).labels_, truth // 2), (model.cut(6).labels_, truth)):
        assert nmi(expected, labels[:240]) == pytest.approx(1)
    assert nmi(truth, SBM(6, assortative=True).fit_predict(graph)[:240]) == pytest.approx(1)
    assert model.levels_[0] is model.labels_ and not model.levels_[-1].any()
    assert all(within(*pair) for pair in pairwise([model.finest_labels_, *model.levels_]))


def test_the_general_model_merges_groups_that_link_alike():
    graph, truth = blockmodel([50] * 4, np.kron(1 - np.eye(2), [[0.6, 0.2], [0.2, 0.6]]))
    model = SBM().fit(graph)
    assert model.n_groups_ == 4 and nmi(truth // 2, model.cut(2).labels_) == pytest.approx(1)


@each_model
@pytest.mark.parametrize(
    ("least", "most"), [(None, 1), (None, 25), (4, None), (60, None), (245, None), (8, 30)]
)
def test_sizes_are_obeyed(two_levels, options, least, most):
    sizes = np.bincount(SBM(**options).fit(two_levels[0]).cut(min_size=least, max_size=most).labels_)
    assert sizes.min() >= (least or 1) and sizes.max() <= (most or 245)
    assert len(sizes) <= 2.5 * 245 / (most or 1) and len(sizes) >= min(245 // (2 * (least or 245)), 6)


def test_sizes_leave_other_groups_alone_and_keep_groups_connected():
    sizes = np.array([200, 40, 40, 12])
    graph, truth = blockmodel(sizes, 0.003 + np.diag(10 / sizes))
    model = SBM(assortative=True).fit(graph)
    capped, merged = model.cut(max_size=50).labels_, model.cut(min_size=20).labels_
    assert within(capped, model.labels_) and nmi(capped[truth > 0], truth[truth > 0]) > 0.95
    assert within(model.labels_, merged) and merged.max() == 2
    for members in merged == np.arange(3)[:, None]:
        assert connected_components(graph.adjacency()[members][:, members])[0] == 1


def test_a_cut_below_the_evidence_follows_the_links():
    chain = nx.Graph([*((hub, hub + 1) for hub in range(9)), *((leaf % 10, leaf) for leaf in range(10, 40))])
    assert nmi(np.arange(40) % 10, SBM(assortative=True).fit(chain).cut(10).labels_) == pytest.approx(1)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"n_groups": 0}, "n_groups must"),
        ({"n_groups": 246}, "only 245 nodes"),
        ({"max_size": 2.5}, "max_size must"),
        ({"n_groups": 2, "min_size": 3}, "not by both"),
        ({"min_size": 9, "max_size": 8}, "above the largest"),
        ({"min_size": 130, "max_size": 200}, "widen the range"),
    ],
)
def test_bad_cuts_are_named(two_levels, request_, message):
    with pytest.raises((ValueError, TypeError), match=message):
        SBM(assortative=True).fit(two_levels[0]).cut(**request_)


@each_model
def test_a_saved_model_and_a_saved_cut_give_the_same_cuts(two_levels, options, tmp_path):
    graph = Graph(two_levels[0].edges, weights=np.ptp(two_levels[0].links // 40, axis=1) * -0.1 + 1)
    model = SBM(**options).fit(graph)
    for saved in (model, model.cut(2)):
        saved.save(tmp_path / "model")
        loaded = fastrel.load(tmp_path / "model")
        assert loaded.to_frame().equals(saved.to_frame())
        assert all(np.array_equal(loaded.cut(count).labels_, model.cut(count).labels_) for count in (3, 30))


def test_a_version_1_file_is_cut_through_its_levels():
    model = fastrel.load(Path(__file__).parents[2] / "fixtures" / "v1" / "sbm.fastrel")
    for labels in model.levels_:
        assert nmi(labels, model.cut(labels.max() + 1).labels_) == pytest.approx(1)
    assert within(model.cut(20).labels_, model.labels_)


@each_model
@pytest.mark.parametrize("n_groups", [None, 3, 4, 9])
def test_known_nodes_keep_their_classes(options, n_groups):
    graph, truth = planted_partition(400, 4, mean_degree=14, mixing=0.15)
    known = {node: "abc"[truth[node]] for node in np.flatnonzero(truth < 3)[::20].tolist()} | {
        1: "cab"[truth[1] % 3]
    }  # node 1 belies its links
    frame = SBM(n_groups, **options).fit(graph, known=known).to_frame()
    assert frame["class"][list(known)].tolist() == list(known.values())
    assert (frame.confidence[list(known)] == 1).all() and frame.group.nunique() == (n_groups or 4)
    if n_groups in (None, 4):
        assert np.mean(frame["class"].to_numpy() == np.array([*"abc", None])[truth]) > 0.97


def test_known_classes_reveal_groups_below_the_detection_limit():
    graph, truth = planted_partition(1000, 2, mean_degree=8, mixing=0.36)
    model = SBM(2, assortative=True).fit(
        graph, known=dict(enumerate(truth)) | dict.fromkeys(range(0, 1000, 2))
    )
    assert np.mean(model.to_frame()["class"][::2] == truth[::2]) > 0.65


@each_model
def test_groups_that_go_on_keep_their_numbers(options):
    graph, _ = planted_partition(200, 4, mean_degree=12, mixing=0.1)
    model = SBM(**options).fit(graph)
    members = np.flatnonzero(model.labels_ == 3)
    joining = [(200 + new, members[(new + 5 * at) % 50]) for new in range(8) for at in range(8)]
    clique = 208 + np.column_stack(np.triu_indices(60, 1))
    later = SBM(**options).fit(np.vstack([graph.edges, joining, clique, [(0, 208)]]), init=model)
    assert later.labels_.tolist() == [*model.labels_, *[3] * 8, *[4] * 60]


def test_a_refit_of_a_growing_real_graph_keeps_most_numbers_and_sees_a_split(data_dir):
    graph = load_graph("cora")[0].plain()
    earlier = SBM(assortative=True).fit(
        graph.with_links(np.random.default_rng(0).random(graph.n_edges) < 0.98)
    )
    assert np.mean(SBM(assortative=True).fit_predict(graph, init=earlier) == earlier.labels_) > 0.8
    planted, truth = planted_partition(600, 6)
    assert nmi(truth, SBM(assortative=True).fit_predict(planted, init=truth // 2)) > 0.98


def test_going_on_from_a_right_partition_splits_none_of_its_groups():
    links, _ = company()
    model = SBM(assortative=True).fit(links, init=SBM(assortative=True).fit(links[:800]))
    assert model.n_groups_ == 6
