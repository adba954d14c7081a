from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fastrel import Graph, metrics
from fastrel.partition import compact, match_groups, one_hot, read_known, read_partition, renumber_by_size

GRAPH = Graph([("a", "b"), ("b", "c"), ("c", "d")], nodes=list("dcba"))
BY_ID = {"a": "x", "b": "x", "c": "x", "d": "w"}
MODEL = SimpleNamespace(
    get_params=None, nodes_=np.array(list("abcd"), object), labels_=np.array([1, 1, 1, 0])
)
FORMS = [BY_ID, pd.Series(BY_ID), pd.Series(BY_ID, dtype="category"), [{"d"}, {"a", "b", "c"}], MODEL]


@pytest.mark.parametrize("form", [*FORMS, list("wxxx"), np.array([3, 7, 7, 7]), pd.Series(list("wxxx"))])
def test_every_form_reads_alike(form):
    assert read_partition(GRAPH, form).labels.tolist() == [0, 1, 1, 1]
    assert metrics.modularity(GRAPH, form) == pytest.approx(-1 / 18)


@pytest.mark.parametrize("form", FORMS)
def test_partitions_are_compared_by_id(form):
    assert metrics.accuracy(form, {"d": 0, "a": 1, "c": 0, "b": 1}) == 0.75
    assert metrics.nmi(pd.Series(BY_ID)[::-1], form) == pytest.approx(1)


def test_a_flat_list_is_not_matched_to_sets_by_guesswork():
    with pytest.raises(ValueError, match="does not say which node"):
        metrics.nmi([0, 1, 1, 1], FORMS[3])


def test_row_numbers_are_ids_where_the_graph_has_them():
    graph = Graph([(0, 1), (1, 2)], nodes=[2, 1, 0])
    assert read_partition(graph, pd.Series([5, 6, 6])).labels.tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ([0, 1], "has 2 entries, but needs 4"),
        ([0, None, 1, 1], "no group for the node 'c'"),
        ({"a": 0}, "no group for the node 'd'"),
        (BY_ID | {7: "x"}, "unknown node id 7.*its ids are text"),
        ([{"a", "b"}, {"b", "c", "d"}], "gives the node 'b' two groups"),
        (np.eye(4), "has the shape"),
        ({"a", "b", "c", "d"}, "not one set"),
        (3, "not int"),
        ("team", "names the column 'team'"),
        (SimpleNamespace(get_params=None), "fit it first"),
    ],
)
def test_a_bad_partition_is_explained(form, message):
    with pytest.raises(ValueError, match=message):
        read_partition(GRAPH, form)


def test_a_partition_of_other_nodes():
    labels, values = read_partition(GRAPH, {"a": 4, "c": 2, "gone": 3}, partial=True)
    assert (labels.tolist(), values.tolist()) == ([-1, 0, -1, 1], [2, 4])


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_known_classes(kind):
    labels, values = read_known(GRAPH, kind({"a": "sales", "b": None, "d": "legal"}))
    assert (labels.tolist(), values.tolist()) == ([0, -1, -1, 1], ["legal", "sales"])
    with pytest.raises(ValueError, match="known has the unknown node id 'e'"):
        read_known(GRAPH, kind({"a": 1, "e": 2}))
    with pytest.raises(ValueError, match="known names none"):
        read_known(GRAPH, kind({"a": None}))


def test_numbering():
    assert compact(np.array([4, 2, 4])).tolist() == compact(np.array([10**9, 2, 10**9])).tolist() == [1, 0, 1]
    labels, order = renumber_by_size(np.array([3, 0, 1, 1]))
    assert (labels.tolist(), order.tolist()) == ([1, 2, 0, 0], [1, 3, 0, 2])
    assert np.array_equal(one_hot(labels, 4).toarray(), np.eye(4)[labels])


def test_the_best_matching_is_not_the_greedy_one():
    labels, reference = np.array([0] * 5 + [1] * 2 + [2]), np.array([0, 0, 0, 1, 1, 0, 0, -1])
    assert match_groups(labels, reference).tolist() == [1, 0, -1]
