"""Confidences that allow for doubt about the groups, and numbers of groups that the links do not support."""

from functools import partial

import networkx as nx
import numpy as np
import pytest

from bench.confidence import calibration, staying
from bench.graphs import load_graph
from fastrel import SBM, Graph
from fastrel.datasets import planted_partition
from fastrel.models.sbm.replicas import has_deep_tree
from fastrel.partition import match_groups

each_kind = pytest.mark.parametrize("assortative", [True, False])


@each_kind
@pytest.mark.parametrize("mixing", [0.42, 0.8])
def test_confidence_is_the_accuracy_for_faint_groups_and_for_noise(assortative, mixing):
    """The fit's own chain says about 0.6 on noise."""
    found = calibration(
        SBM(5, assortative=assortative), *planted_partition(2000, 5, mean_degree=10, mixing=mixing)
    )
    assert found["confidence"] == pytest.approx(found["accuracy"], abs=0.05)
    assert found["worst tenth"] < 0.15 and (found["accuracy"] > 0.8) == (mixing < 0.8)


@each_kind
@pytest.mark.parametrize("degree", [3, 10])
def test_single_nodes_and_crumbs_do_not_make_up_a_forced_number(assortative, degree):
    graph = planted_partition(600, 1, mean_degree=degree)[0]
    with_crumbs = Graph([*graph.edges.tolist(), (600, 601)], nodes=range(603))
    assert np.bincount(SBM(5, assortative=assortative).fit_predict(with_crumbs)).min() > 40


def test_a_group_too_many_is_no_single_node():
    assert np.bincount(SBM(4).fit_predict(planted_partition(600, 3)[0])).min() > 15


def test_sure_nodes_stay_with_their_group_across_seeds(data_dir):
    """Of those that the fit's own chain is sure of, a fifth do not."""
    found = staying(partial(SBM, assortative=True), load_graph("cora")[0], 5)
    assert found["above .95"] > 0.2 and found["stay"] > 0.95


def test_arbitrary_borders_are_in_doubt_and_separate_cliques_are_not():
    graph = nx.disjoint_union_all([nx.complete_graph(5), nx.empty_graph(2), nx.grid_2d_graph(25, 25)])
    model = SBM(assortative=True).fit(graph)
    found = model.to_frame()["confidence"].to_numpy()
    assert (found[:5] == 1).all() and (found[5:7] == 1 / model.n_groups_).all()
    assert found[7:].mean() < 0.85


def test_a_cut_is_judged_by_the_same_cut_of_other_fits():
    model = SBM(assortative=True).fit(planted_partition(600, 3, mixing=0.1)[0])
    assert model.cut(max_size=250).to_frame()["confidence"].mean() > 0.99
    assert model.cut(6).to_frame()["confidence"].mean() < 0.8


@pytest.mark.parametrize(("name", "least_sure"), [("pubmed", 0), ("amazon-photo", 0.6)])
def test_the_bootstrap_of_a_deep_tree_agrees_with_other_seeds(data_dir, name, least_sure):
    graph = load_graph(name)[0].plain()
    first, *others = (SBM(assortative=True, random_state=seed).fit(graph) for seed in range(6))
    assert has_deep_tree(graph, first.finest_labels_, first.labels_)
    found = first.to_frame()["confidence"].to_numpy()
    stays = np.mean([match_groups(x.labels_, first.labels_)[x.labels_] == first.labels_ for x in others], 0)
    assert found.mean() == pytest.approx(stays.mean(), abs=0.15)
    assert (found > 0.95).mean() >= least_sure and (1 - stays[found > 0.95]).sum() <= 0.05 * (
        found > 0.95
    ).sum()
