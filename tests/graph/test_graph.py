import copy
import math
import pickle
from collections import defaultdict
from datetime import date

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from fastrel import Graph

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
plain_ids = st.one_of(
    st.integers(), st.integers(0, 5), st.text(max_size=3), st.binary(max_size=2), st.dates()
)
any_id = st.recursive(
    plain_ids, lambda ids: st.tuples(ids, ids) | st.frozensets(ids, max_size=2), max_leaves=3
)


@st.composite
def weighted_rows(draw):
    ids = draw(st.lists(any_id, min_size=1, max_size=6) | st.lists(st.integers(), min_size=1, max_size=6))
    node = st.sampled_from(ids)
    return draw(
        st.lists(st.tuples(node, node, st.floats(0, 1e20, exclude_min=True)), min_size=1, max_size=25)
    )


def from_rows(rows, **options):
    return Graph([row[:2] for row in rows], weights=[row[2] for row in rows], **options)


@seeded
@given(weighted_rows())
def test_ids_come_back_as_given(rows):
    graph = from_rows(rows, directed=True)
    ids = {end for row in rows for end in row[:2]}
    assert sorted(map(type, graph.nodes.tolist()), key=str) == sorted(map(type, ids), key=str)
    assert set(graph.nodes.tolist()) == ids
    assert graph.positions(list(graph.nodes)).tolist() == list(range(len(ids)))
    terms = defaultdict(list)
    for source, target, weight in rows:
        if source != target:
            terms[source, target].append(weight)
    found = dict(zip(map(tuple, graph.edges.tolist()), graph.weights, strict=True))
    assert found == pytest.approx({pair: math.fsum(weights) for pair, weights in terms.items()})
    assert graph.n_edges + graph.n_merged + graph.n_self_loops == len(rows)


@seeded
@given(weighted_rows(), st.randoms(use_true_random=False), st.booleans())
def test_row_order_changes_no_bit(rows, random, directed):
    graph = from_rows(rows, directed=directed)
    shuffled = from_rows(random.sample(rows, len(rows)), directed=directed)
    assert graph.nodes.tolist() == shuffled.nodes.tolist()
    assert np.array_equal(graph.links, shuffled.links)
    assert np.array_equal(graph.weights, shuffled.weights)


@pytest.mark.parametrize("n_nodes", [40, 2**24])  # with many nodes, a pair and its row outgrow 64 bits
def test_many_repeats_in_any_order_and_direction(n_nodes):
    rng = np.random.default_rng(0)
    edges = n_nodes - 1 - rng.integers(40, size=(20_000, 2))
    weights = rng.lognormal(0, 8, len(edges))
    order = rng.permutation(len(edges))
    nodes = np.arange(n_nodes)
    graph = Graph.from_positions(nodes, *edges.T, weights=weights)
    other = Graph.from_positions(nodes, *rng.permuted(edges[order], axis=1).T, weights=weights[order])
    assert graph.weights.tobytes() == other.weights.tobytes()
    expected = pd.Series(weights).groupby([edges.min(axis=1), edges.max(axis=1)]).sum()
    expected = expected[[first != second for first, second in expected.index]]
    assert list(map(tuple, graph.links.tolist())) == list(expected.index)
    np.testing.assert_allclose(graph.weights, expected)


@pytest.mark.parametrize(
    "ids",
    [
        [7, "007", "7", "NA"],
        [-(2**63), 0, 2**63 - 1],
        [1, 2**64, 2**64 + 1],
        [0.5, 1, 2**53 + 1],
        ["", "a\0b", "a\0c", "\udc80"],
        [(0, "b"), (1, 2), (1, "a")],
        [date(2020, 9, 1), date(2020, 10, 1)],
    ],
)
def test_nodes_are_sorted(ids):
    nodes = Graph([(ids[0], other) for other in reversed(ids)]).nodes.tolist()
    assert nodes == ids
    assert list(map(type, nodes)) == list(map(type, ids))


def test_columns_of_a_table_keep_their_own_types():
    frame = pd.DataFrame({"a": np.array([2**63 + 1], dtype=np.uint64), "b": [-1]})
    assert Graph(frame).nodes.tolist() == [-1, 2**63 + 1]
    assert Graph(np.array([["b", "a"]])).edges.tolist() == [["a", "b"]]


@pytest.mark.parametrize(
    ("rows", "weights"),
    [
        ([(1, 2, 3), (2, 1, 3), (2, 3, 1), (3, 2, 1), (3, 3, 9)], [3, 1]),
        ([(1, 2, 3), (2, 1, 3), (2, 3, 1)], [6, 1]),
        ([(1, 2, 3), (2, 1, 4)], [7]),
        ([(1, 2, 3), (1, 2, 3)], [6]),
        ([(1, 1, 3)], []),
    ],
)
def test_repeated_rows_add_unless_they_are_a_symmetric_matrix(rows, weights):
    assert from_rows(rows).weights.tolist() == weights


def test_repr_tells_what_was_merged_and_dropped():
    graph = Graph([(1, 2), (2, 1), (1, 2), (3, 3)], features=np.eye(3))
    assert repr(graph) == "Graph(3 nodes, 1 link, 3 features; 2 repeated rows merged, 1 self loop dropped)"
    assert graph.weights is None


def test_nodes_fix_the_order():
    graph = Graph([("a", "b")], nodes=["z", "b", "a"], features=[[1], [2], [3]])
    assert graph.links.tolist() == [[1, 2]]
    assert graph.features[graph.positions(["a"])].tolist() == [[3]]
    assert graph.pair_positions([("z", "a")]).tolist() == [[0, 2]]


def test_a_table_indexed_by_id_is_matched_by_id():
    graph = Graph([("a", "b")], features=pd.DataFrame({"x": [2, 1]}, index=["b", "a"]))
    assert graph.features.tolist() == [[1], [2]]


def test_bipartite_ids_stay_apart():
    graph = Graph([(1, 1), (2, 1)], bipartite=True)
    assert graph.nodes.tolist() == [(0, 1), (0, 2), (1, 1)]
    assert graph.sides.tolist() == [0, 0, 1]
    assert graph.edges.tolist() == [[(0, 1), (1, 1)], [(0, 2), (1, 1)]]
    assert graph.pair_positions(graph.edges).tolist() == graph.links.tolist()
    assert Graph([(1, 1)], nodes=[(1, 1), (1, 5), (0, 1)], bipartite=True).links.tolist() == [[0, 2]]


def test_views_of_the_links():
    graph = Graph([(0, 1), (1, 0), (2, 1)], nodes=range(4), weights=[1, 2, 3], directed=True)
    assert graph.adjacency().toarray().tolist() == [[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert graph.plain().links.tolist() == [[0, 1], [1, 2]]
    subset = graph.with_links([2, 0])
    assert (subset.links.tolist(), subset.weights.tolist(), subset.n_nodes) == ([[0, 1], [2, 1]], [1, 3], 4)
    assert Graph([], nodes=["a"]).adjacency().shape == (1, 1)


@pytest.mark.parametrize("as_features", [np.array, sp.csr_array])
@pytest.mark.parametrize("duplicate", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_graph_is_immutable_and_shares_nothing(as_features, duplicate):
    edges, nodes, weights = np.array([[0, 1]]), np.arange(2), np.ones(1)
    features = as_features(np.eye(2))
    graph = duplicate(Graph(edges, nodes=nodes, weights=weights, features=features))
    for array in (edges, nodes, weights, features.data if sp.issparse(features) else features):
        array[:] = 9
    assert (graph.edges.tolist(), graph.weights.tolist(), graph.features.sum()) == ([[0, 1]], [1], 2)
    for array in (graph.nodes, graph.links, graph.edges, graph.weights):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5
    with pytest.raises(ValueError, match="read-only"):
        graph.features[0, 0] = 5
    with pytest.raises(AttributeError, match="immutable"):
        graph.directed = True


def out_of_range_matrix():
    matrix = sp.csr_array(np.eye(2))
    matrix.indices[1] = 10**6
    return matrix


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([], {}, "no nodes"),
        ([(1, 2), (2, 9)], {"nodes": [1, 2]}, "row 1 of edges has the id 9"),
        (np.array([[0, 1]] * 3 + [[0, -1]]), {"nodes": range(2)}, "row 3 of edges has the id -1"),
        ([(1, 2)], {"nodes": ["1", "2"]}, "the id 1, which is not in nodes"),
        ([(1, 2)], {"nodes": [1, 2, 1]}, "id 1 more than once"),
        ([(1, 2)], {"nodes": [1, 2], "bipartite": True}, r"\(0, id\)"),
        ([(1, 2), (1, None)], {}, "row 1 of edges has no node id"),
        (np.array([[1, np.nan]]), {}, "row 0 of edges has no node id"),
        ([(1, [2])], {}, "not hashable"),
        ([(1, 2, 3)], {}, "row 0 of edges is not a pair"),
        (["ab"], {}, "not a pair"),
        (np.zeros((2, 5), dtype=int), {}, "transpose"),
        (5, {}, "M×2"),
        ([(1, 2)], {"directed": "no"}, "True or False"),
        ([(1, 2)], {"weights": [np.inf]}, "row 0 is inf"),
        ([(1, 2)], {"weights": [None]}, "row 0 is nan"),
        ([(1, 2)], {"weights": ["1"]}, "text such as '1'"),
        ([(1, 2)], {"weights": [1, 2]}, "1 rows of edges"),
        ([(1, 2), (1, 2)], {"weights": [1e308, 1e308]}, "infinity"),
        ([(1, 2)], {"features": np.ones((3, 2))}, "3 rows, but the graph has 2 nodes"),
        ([("a", "b")], {"features": [[0, 0], [0, np.nan]]}, r"NaN in row 1 \(node 'b'\), column 1"),
        ([(1, 2)], {"features": sp.coo_array([[0, 0], [np.inf, 0]])}, "infinity in row 1"),
        ([(1, 2)], {"features": out_of_range_matrix()}, "not a valid sparse matrix"),
        ([(1, 2)], {"features": np.ones((2, 1), dtype=complex)}, "real numbers"),
    ],
)
def test_bad_input_names_its_cause(edges, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Graph(edges, **options)


def test_an_unknown_id_is_named():
    with pytest.raises(ValueError, match="unknown node id '1'"):
        Graph([(1, 2)]).positions([2, "1"])


def test_a_pandas_index_of_ids_outranks_the_order_of_its_rows():
    named = pd.DataFrame({"x": [2, 1]}, index=["b", "a"])
    assert Graph([("a", "b")], nodes=["a", "b"], features=named).features.tolist() == [[1], [2]]
    backwards = pd.DataFrame({"x": [10, 11]}).iloc[::-1]
    assert Graph([(0, 1)], features=backwards).features.tolist() == [[10], [11]]
    assert Graph([(0, 1)], nodes=[0, 1], features=backwards).features.tolist() == [[11], [10]]


def test_a_set_of_nodes_has_the_same_order_in_every_process():
    assert Graph([], nodes=set("hgfedcba")).nodes.tolist() == list("abcdefgh")


def test_a_plain_id_in_a_bipartite_graph_needs_its_side_only_if_both_have_it():
    assert Graph([(1, 2)], bipartite=True).positions([2, 1]).tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"unknown node id 1.*\(0, id\)"):
        Graph([(1, 1)], bipartite=True).positions([1])
