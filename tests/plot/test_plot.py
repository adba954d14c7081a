import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from scipy.spatial.distance import pdist
from sklearn.exceptions import NotFittedError

from fastrel import MMDCB, SBM, DaRM, Graph, datasets, plot
from fastrel.plot.discs import place_discs
from tests.given import Given
from tests.odd_graphs import ODD_GRAPHS, two_teams
from tests.plot.drawing import drawn

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice", "ignore:Glyph")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_odd_graphs(name):
    model = SBM(nested=True).fit(ODD_GRAPHS[name])
    nodes = np.vstack([dots.get_offsets() for dots in drawn(plot.groups, model).findobj(PathCollection)])
    assert len(np.unique(nodes[np.isfinite(nodes).all(axis=1)], axis=0)) == len(model.nodes_)
    assert len(drawn(plot.groups, model, aggregate=True).collections[-1].get_paths()) == model.n_groups_
    graph = model.graph_
    n_marks = graph.n_edges * (1 if graph.directed or graph.bipartite else 2)
    assert np.count_nonzero(drawn(plot.adjacency, model).images[0].get_array()[..., 3]) == n_marks
    assert drawn(plot.blocks, model).images[0].get_array().filled(0).max() <= 1
    assert drawn(plot.memberships, model).get_xlim() == (0, graph.n_nodes)
    assert len(drawn(plot.hierarchy, model).patches) == model.n_groups_


def test_discs_do_not_overlap():
    rng = np.random.default_rng(0)
    centres, radii = place_discs(np.sort(rng.integers(1, 500, 60))[::-1], rng.poisson(0.3, (60, 60)), 1.0)
    first, second = np.triu_indices(60, 1)
    assert (pdist(np.c_[centres.real, centres.imag]) > radii[first] + radii[second]).all()


@pytest.mark.parametrize(
    ("options", "density", "counts"),
    [
        ({}, [[2 / 3, 1 / 6], [1 / 6, 1]], ["2", "1", "1", "1"]),
        ({"directed": True}, [[2 / 6, 0], [1 / 6, 1 / 2]], ["2", "1", "1"]),
    ],
)
def test_blocks_show_the_share_of_pairs_linked(options, density, counts):
    ax = drawn(plot.blocks, Given([0, 0, 0, 1, 1]).fit(Graph([(0, 1), (1, 2), (3, 2), (3, 4)], **options)))
    assert ax.images[0].get_array().filled(0) == pytest.approx(np.array(density))
    assert [text.get_text() for text in ax.texts] == counts


def test_only_pairs_across_the_sides_count_in_a_bipartite_graph():
    model = Given([0, 0, 0, 0]).fit(Graph([(0, 0), (0, 1), (1, 1)], bipartite=True))
    assert drawn(plot.blocks, model).images[0].get_array().tolist() == [[0.75]]


def test_adjacency_is_sorted_by_group():
    model = Given([0, 1, 0, 1, 0]).fit([(0, 2), (2, 4), (1, 3)])
    marks = np.argwhere(drawn(plot.adjacency, model).images[0].get_array()[..., 3])
    assert marks.tolist() == [[0, 1], [0, 2], [1, 0], [2, 0], [3, 4], [4, 3]]


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_each_groups_area_is_its_total_membership(form):
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 2500)
    model = Given(shares.argmax(axis=1), shares).fit(Graph([], nodes=range(2500)))
    totals, model.memberships_ = model.memberships_.sum(axis=0), form(model.memberships_)
    steps = [patch.get_data() for patch in drawn(plot.memberships, pickle.loads(pickle.dumps(model))).patches]
    assert [(top - bottom) @ np.diff(edges) for top, edges, bottom in steps] == pytest.approx(
        [*totals, 0], abs=1e-6
    )


def test_a_large_graph_is_pooled():
    graph, truth = datasets.planted_partition(30_000, 200, mean_degree=4)
    model = Given(truth).fit(graph)
    assert "the 150 largest of 200" in drawn(plot.groups, model).get_xlabel()
    assert drawn(plot.adjacency, model).images[0].get_array().shape == (320, 320, 4)
    assert "the 60 largest of 200" in drawn(plot.blocks, model).get_xlabel()


def test_group_numbers_may_have_gaps_and_need_not_follow_size():
    model = Given([0] * 5).fit([(0, 1), (2, 3), (3, 4)])
    model.labels_, model.n_groups_ = np.array([1, 1, 3, 3, 3]), 4
    model.memberships_, model.levels_ = np.eye(4)[model.labels_], [model.labels_, 0 * model.labels_]
    for picture in (plot.blocks, plot.memberships, plot.adjacency):
        assert [text.get_text() for text in drawn(picture, model).get_xticklabels()] == ["1", "3"]
    assert drawn(plot.blocks, model).images[0].get_array().diagonal().tolist() == [1, 2 / 3]
    assert [text.get_text() for text in drawn(plot.groups, model, aggregate=True).texts] == ["3", "1"]
    assert len(drawn(plot.hierarchy, model).patches) == 2


def test_the_tree_keeps_each_branchs_groups_together():
    labels = np.repeat(range(4), (5, 4, 3, 2))
    model = Given(labels).fit(Graph([], nodes=list("abcdefghijklmn")))
    model.levels_ = [labels, labels % 2, 0 * labels]
    ax = drawn(plot.hierarchy, model, group_names={2: "$\\nope$"})
    texts = [text.get_text() for text in sorted(ax.texts, key=lambda text: text.xy[1]) if text.xy[0] > 0]
    assert np.reshape(texts, (4, 3)).tolist() == [
        ["5", "0", "Around a and b"],
        ["3", "2", "$\\nope$"],
        ["4", "1", "Around f and g"],
        ["2", "3", "Around m and n"],
    ]
    assert {text.get_text(): text.xy[1] for text in ax.texts if text.xy[0] < 0} == {
        "8": 0.5,
        "6": 2.5,
        "14": 1.5,
    }


def test_traces():
    model = MMDCB(2, n_sweeps=8, n_chains=2).fit(two_teams())
    last_chain = model.trace_.query("chain == 1 and not burn_in")
    assert list(drawn(plot.trace, model, "purity").lines[-1].get_ydata()) == list(last_chain["purity"])
    model = DaRM(n_steps=3).fit(two_teams())
    assert list(drawn(plot.trace, model).lines[0].get_ydata()) == list(model.bound_)


def test_without_axes_there_is_a_new_figure():
    pyplot.switch_backend("agg")
    figure = plot.blocks(SBM().fit(two_teams())).figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


def test_refusals():
    model = SBM().fit(two_teams())
    with pytest.raises(ValueError, match="no trace"):
        plot.trace(model)
    with pytest.raises(ValueError, match="nested=True"):
        plot.hierarchy(model)
    with pytest.raises(TypeError, match="fitted model"):
        plot.groups(model.graph_)
    with pytest.raises(NotFittedError):
        plot.adjacency(SBM())
