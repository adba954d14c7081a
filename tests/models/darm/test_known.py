"""Fits with the classes of some nodes."""

import numpy as np
import pandas as pd
import pytest

import fastrel
from fastrel import train_darm
from fastrel.datasets import planted_partition
from fastrel.metrics import accuracy

GRAPH, TRUTH = planted_partition(600, 5, mean_degree=12, mixing=0.25, n_features=8)
NAMES = np.array(["sales", "legal", "design", "support", "board"], object)


def some_of(groups, count):
    return {node: NAMES[group] for group in groups for node in np.flatnonzero(group == TRUTH)[:count]}


@pytest.mark.parametrize("count", [1, 10])
def test_the_rest_get_their_classes(count):
    model = train_darm(GRAPH, known=some_of(range(5), count))
    assert model.n_groups_ == 5
    assert np.mean(model.to_frame()["class"] == NAMES[TRUTH]) > 0.97


@pytest.mark.parametrize("groups", [[2], [0, 3, 4]])
def test_named_groups_grow_and_the_others_are_found(groups):
    model = train_darm(GRAPH, known=pd.Series(some_of(groups, 3)))
    expected = np.where(np.isin(TRUTH, groups), NAMES[TRUTH], None)
    assert np.mean(model.to_frame()["class"].to_numpy() == expected) > 0.97
    assert accuracy(TRUTH, model.labels_) > 0.97


def test_with_two_groups_one_class_is_told_from_all_the_rest():
    model = train_darm(GRAPH, known=some_of([2], 3), n_groups=2)
    assert accuracy(TRUTH == 2, model.labels_) > 0.97


def test_known_nodes_keep_their_classes_against_the_links_and_are_the_pioneers(tmp_path):
    known = some_of(range(5), 4) | {int(np.flatnonzero(TRUTH == 0)[-1]): "legal", 599: "alone"}
    model = train_darm(GRAPH, known=known)
    frame = model.to_frame().loc[list(known)]
    assert frame["class"].tolist() == list(known.values()) and (frame.confidence == 1).all()
    assert set(known) <= set(np.concatenate(model.pioneers_))
    model.save(tmp_path / "model")
    for draw in fastrel.load(tmp_path / "model").sample_partitions(2):
        assert accuracy(list(known.values()), draw[list(known)]) == 1


def test_classes_that_only_the_features_tell_apart():
    rng = np.random.default_rng(0)
    halves = rng.integers(2, size=600)
    graph = fastrel.Graph(
        GRAPH.edges, nodes=GRAPH.nodes, features=rng.normal(2.0 * halves[:, None], size=(600, 6))
    )
    model = train_darm(graph, known=dict(enumerate(halves[:60].tolist())))
    assert np.mean(model.to_frame()["class"] == halves) > 0.9


@pytest.mark.parametrize("n_groups", [5, 8, 40])
def test_a_given_number_of_groups_is_obeyed(n_groups):
    model = train_darm(GRAPH, known=some_of(range(5), 3), n_groups=n_groups)
    assert model.n_groups_ == n_groups
    assert set(model.group_classes_) - {None} == set(NAMES)


def test_more_groups_than_the_unknown_nodes_can_make_are_refused():
    with pytest.raises(ValueError, match="too few nodes"):
        train_darm(GRAPH, known=dict(enumerate(TRUTH[:-1].tolist())), n_groups=7)
