"""Signs and layers: the groups that they alone show are found, and none in their noise."""

from dataclasses import replace

import numpy as np
import pytest

import fastrel
from fastrel import SBM, Graph, Notice
from fastrel.datasets import planted_partition
from fastrel.metrics import nmi
from fastrel.models.sbm.general.collapse import collapse
from fastrel.models.sbm.general.network import from_links, ranks
from fastrel.models.sbm.general.objective import make_objective
from fastrel.models.sbm.general.partition import Partition, Problem
from fastrel.models.sbm.general.sweep import Rule
from fastrel.models.sbm.weights import normal_scores
from tests.models.sbm import oracle

pytestmark = pytest.mark.filterwarnings("ignore:negative links push:fastrel.Notice")
BOTH = pytest.mark.parametrize("assortative", [False, True])


def random_pairs(n_nodes, density, rng):
    pairs = np.column_stack(np.triu_indices(n_nodes, 1))
    return pairs[rng.random(len(pairs)) < density]


def marked_links(n_nodes, n_groups, density, noise, seed=0):
    """Links at random, a noisy flag for those inside a group, and the groups."""
    rng, truth = np.random.default_rng(seed), np.arange(n_nodes) % n_groups
    links = random_pairs(n_nodes, density, rng)
    return links, (truth[links[:, 0]] == truth[links[:, 1]]) ^ (rng.random(len(links)) < noise), truth


@BOTH
@pytest.mark.parametrize(("n_groups", "degree", "noise"), [(2, 12, 0.1), (4, 20, 0.15), (20, 150, 0.02)])
def test_groups_in_the_signs_alone_are_found(assortative, n_groups, degree, noise):
    links, inside, truth = marked_links(1000, n_groups, degree / 1000, noise)
    model = SBM(assortative=assortative).fit(Graph(links, weights=2 * inside - 1, nodes=range(1000)))
    assert model.n_groups_ == n_groups
    assert nmi(truth, model.labels_) > 0.8


def test_negative_links_part_groups_that_the_positive_ones_ignore():
    links, inside, truth = marked_links(200, 2, 0.2, 0)
    positive = np.random.default_rng(1).random(len(links)) < 0.5
    kept = positive | ~inside
    model = SBM(assortative=True).fit(Graph(links[kept], weights=2 * positive[kept] - 1))
    assert nmi(truth, model.labels_) > 0.95
    assert model.to_frame()["confidence"].mean() > 0.95
    assert np.trace(model.layer_matrices_[-1]) < 0.02 * model.layer_matrices_[-1].sum()


def test_faint_factions_are_found():
    links, inside, truth = marked_links(1000, 2, 0.01, 0.27)
    model = SBM().fit(Graph(links, weights=2 * inside - 1))
    assert model.n_groups_ == 2
    assert nmi(truth[model.nodes_], model.labels_) > 0.2


@pytest.mark.parametrize(("density", "share"), [(0.1, 0.5), (0.1, 0.8), (1, 0.5), (1, 0.1), (1, 0.9)])
def test_random_signs_give_one_group(density, share):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        links = random_pairs(100, density, rng)
        assert SBM().fit(Graph(links, weights=2 * (rng.random(len(links)) < share) - 1)).n_groups_ == 1


@pytest.mark.parametrize(("n_blocks", "n_draws"), [(3, 50), (20, 100)])
def test_a_matrix_of_correlations_gives_its_blocks(n_blocks, n_draws):
    rng, truth = np.random.default_rng(0), np.arange(15 * n_blocks) % n_blocks
    series = rng.normal(size=(n_blocks, n_draws))[truth] + rng.normal(size=(len(truth), n_draws))
    pairs = np.triu_indices(len(truth), 1)
    model = SBM().fit(Graph(np.column_stack(pairs), weights=np.corrcoef(series)[pairs]))
    assert nmi(truth, model.labels_) == pytest.approx(1)


def test_a_negative_link_does_not_join_two_components():
    graph = Graph([(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (0, 3)], weights=[1] * 6 + [-1])
    with pytest.warns(Notice, match="looks for communities"):
        assert SBM().fit(graph).labels_.tolist() == [0, 0, 0, 1, 1, 1]


def test_negative_links_alone_need_the_general_model():
    links, inside, truth = marked_links(100, 2, 0.3, 0)
    graph = Graph(links[~inside], weights=-np.ones((~inside).sum()))
    assert nmi(truth, SBM().fit(graph).labels_) == pytest.approx(1)
    with pytest.raises(ValueError, match="need positive links"):
        SBM(assortative=True).fit(graph)


@pytest.mark.parametrize("options", [{}, {"assortative": True}, {"nested": True}, {"n_groups": 3}])
def test_groups_that_one_layer_favours_and_another_avoids_are_found(options):
    links, inside, truth = marked_links(300, 3, 0.1, 0.1)
    noise = random_pairs(300, 0.05, np.random.default_rng(1))
    graph = Graph(np.r_[links, noise], layers=[*np.where(inside, "help", "trade"), *["chat"] * len(noise)])
    model = SBM(**options).fit(graph)
    assert nmi(truth, model.labels_) > 0.95
    shares = {name: np.trace(matrix) / matrix.sum() for name, matrix in model.layer_matrices_.items()}
    assert shares == pytest.approx({"help": 0.82, "chat": 0.33, "trade": 0.05}, abs=0.05)
    assert SBM(assortative=model.assortative).fit(graph.static()).n_groups_ == 1


@BOTH
def test_random_layers_give_one_group(assortative):
    links, flags, _ = marked_links(200, 2, 0.1, 0.5)
    assert SBM(assortative=assortative).fit(Graph(links, layers=flags)).n_groups_ == 1


def test_too_many_layers_are_merged_with_a_notice():
    links, _, _ = marked_links(60, 2, 0.2, 0)
    with pytest.warns(Notice, match="up to 64 layers"):
        model = SBM().fit(Graph(links, layers=np.arange(len(links))))
    assert model.description_length_ == SBM().fit(Graph(links)).description_length_


@BOTH
@pytest.mark.parametrize("directed", [False, True])
def test_a_saved_model_of_signed_layers_cuts_and_predicts_alike(assortative, directed, tmp_path):
    links, inside, truth = marked_links(120, 3, 0.4, 0.05)
    rng = np.random.default_rng(1)
    weights, layers = (2 * inside - 1) * rng.integers(1, 4, len(links)), rng.integers(2, size=len(links))
    model = SBM(assortative=assortative).fit(Graph(links, weights=weights, layers=layers, directed=directed))
    model.save(tmp_path / "model")
    again = fastrel.load(tmp_path / "model")
    assert nmi(truth, again.labels_) > 0.95
    assert set(again.layer_matrices_) == {(0, 1), (0, -1), (1, 1), (1, -1)}
    for n_groups in (2, 7):
        assert np.array_equal(again.cut(n_groups).labels_, model.cut(n_groups).labels_)
    suggested = again.top_links(10)
    assert (truth[suggested["source"]] == truth[suggested["target"]]).all()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", ["plain", "real", "nested", "upper level"])
def test_the_running_cost_of_layers_equals_a_recomputation(directed, kind):
    rng = np.random.default_rng(0)
    graphs = [Graph(rng.integers(14, size=(25, 2)), nodes=range(14), directed=directed) for _ in range(3)]
    links, layers = (
        np.concatenate([g.links for g in graphs]),
        np.arange(3).repeat([g.n_edges for g in graphs]),
    )
    scores = normal_scores(rng.random(len(links))) if kind == "real" else None
    network = from_links(14, links, directed, moments=scores, layers=layers)
    problem = Problem(network, make_objective(network), rng)
    if kind == "upper level":
        problem = problem.level_above(collapse(network, ranks(np.arange(14) % 11)))
    if kind in ("nested", "upper level"):
        problem = replace(problem, parents=ranks(np.arange(problem.network.n_nodes) % 2))
    members = ranks(np.arange(problem.network.n_nodes) % 10)
    partition = Partition(problem.grouped(members), np.arange(10) % 6)
    for _ in range(4):
        partition.sweep(Rule(2, 2, temperature=100.0, threshold=np.inf, reach=np.inf))
        labels = ranks(partition.labels[members])
        assert partition.length == pytest.approx(Partition(problem, labels).length)
    if kind == "plain":  # the union's length, with each layer's own counts in place of the union's
        matrices = [oracle.arcs_of(graph) for graph in graphs]

        def counts_cost(arcs):
            blocks = np.concatenate(oracle.each_once(oracle.blocks_of(arcs, labels), directed))
            multiples = oracle.log_factorials(oracle.each_once(arcs, directed)[0])
            return multiples - oracle.log_factorials(blocks) + oracle.log_multisets(len(blocks), blocks.sum())

        union = oracle.description_length(sum(matrices), labels, directed) - counts_cost(sum(matrices))
        assert partition.length == pytest.approx(union + sum(map(counts_cost, matrices)))


@pytest.mark.parametrize("n_groups", [1, 10])
@pytest.mark.parametrize("spread", [1.5, 3])
def test_heavy_tailed_signed_weights_neither_hide_groups_nor_make_them(n_groups, spread):
    graph, truth = planted_partition(2000, n_groups, mean_degree=20, mixing=0.2)
    weights = np.random.default_rng(0).lognormal(0, spread, graph.n_edges)
    weights[0] = -1
    assert nmi(truth, SBM(assortative=True).fit_predict(Graph(graph.links, weights=weights))) > 0.98
