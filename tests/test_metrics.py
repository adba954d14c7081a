from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cosine
from scipy.special import entr

from fastrel import Graph, metrics


@pytest.mark.parametrize(("n_classes", "n_groups"), [(1, 1), (2, 5), (5, 2), (4, 4)])
def test_accuracy_is_the_best_of_all_matchings(n_classes, n_groups):
    rng = np.random.default_rng(0)
    truth, labels = rng.integers(n_classes, size=30), rng.integers(n_groups, size=30)
    best = max(np.mean(np.array(order)[labels] == truth) for order in permutations(range(5)))
    assert metrics.accuracy(truth, labels) == pytest.approx(best)


def test_accuracy_with_as_many_groups_as_nodes():
    assert metrics.accuracy(np.arange(10_000), np.arange(10_000)[::-1]) == 1


def test_nmi_is_geometric():
    assert metrics.nmi(list("aabb"), [0, 1, 2, 3]) == pytest.approx(np.sqrt(0.5))
    assert metrics.nmi([(1,), 2.5, (1,)], ["x", "y", "x"]) == 1


@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
def test_davies_bouldin_follows_its_formula(kind):
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(40, 3)), rng.integers(4, size=40)
    centres = [points[labels == group].mean(axis=0) for group in range(4)]
    spreads = [np.mean([cosine(x, centres[group]) for x in points[labels == group]]) for group in range(4)]
    worst = [
        max((spreads[k] + spreads[j]) / cosine(centres[k], centres[j]) for j in range(4) if j != k)
        for k in range(4)
    ]
    assert metrics.davies_bouldin(kind(points), labels) == pytest.approx(np.mean(worst))


@pytest.mark.parametrize("directed", [False, True])
def test_modularity_agrees_with_networkx(directed):
    graph = nx.gnm_random_graph(30, 90, seed=0, directed=directed)
    nx.set_edge_attributes(graph, {edge: 1 + sum(edge) % 4 for edge in graph.edges}, "weight")
    expected = nx.community.modularity(graph, [set(range(group, 30, 3)) for group in range(3)])
    assert metrics.modularity(graph, np.arange(30) % 3) == pytest.approx(expected)
    assert metrics.modularity(nx.empty_graph(2), [0, 1]) == 0


def test_link_scores():
    assert metrics.auc([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.1]) == 0.875
    assert metrics.perplexity([True, False], [0.5, 0.875]) == pytest.approx(4)
    assert metrics.perplexity([1, 0], [1, 0]) == 1
    assert metrics.perplexity([1], [0]) == np.inf


def test_best_match_f1():
    assert metrics.best_match_f1([{1, 2}, {"x"}], [{1, 2, 3}, set()]) == pytest.approx((0.4 + 0.8) / 2)


def plain_overlapping_nmi(first, second, n_nodes):
    def h(count):
        return entr(count / n_nodes)

    def entropy(x):
        return h(len(x)) + h(n_nodes - len(x))

    def given(x, y):
        agree, differ = h(len(x & y)) + h(n_nodes - len(x | y)), h(len(x - y)) + h(len(y - x))
        return agree + differ - entropy(y) if agree >= differ else entropy(x)

    sides = [(first, second), (second, first)]
    information = sum(entropy(x) - min(given(x, y) for y in ys) for xs, ys in sides for x in xs) / 2
    return information / max(sum(map(entropy, first)), sum(map(entropy, second)))


@pytest.mark.parametrize(("seed", "largest"), list(product(range(4), (5, 90))))
def test_overlapping_nmi_follows_its_definition(seed, largest):
    rng = np.random.default_rng(seed)
    first, second = (
        [set(rng.choice(100, size, replace=False)) for size in rng.integers(1, largest, 4)] for _ in "ab"
    )
    first.append({0})
    second.append(set(range(1, largest)))  # a large set tells of a small one that it avoids
    found = metrics.overlapping_nmi(first, second, n_nodes=100)
    assert found == pytest.approx(plain_overlapping_nmi(first, second, 100), abs=1e-12)
    assert metrics.overlapping_nmi(first, first[::-1]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("measure", "arguments", "message"),
    [
        (metrics.accuracy, ([0, 1], [0]), "labels has 1 entries, but needs 2"),
        (metrics.nmi, ([], []), "truth has 0 entries"),
        (metrics.nmi, ([0, 1], np.eye(2)), "flat list"),
        (metrics.nmi, ([0, np.nan], [0, 1]), "truth has no group for the node 1"),
        (metrics.modularity, ([(0, 1), (2, 3)], [0, 1]), "one for each node"),
        (metrics.davies_bouldin, (np.eye(2), [0, 0]), "two groups"),
        (metrics.auc, ([1, 1], [0, 1]), "both links and non-links"),
        (metrics.auc, ([1, 2], [0, 1]), "1 for a link"),
        (metrics.auc, ([1, 0], [0, np.nan]), "NaN or infinity in row 1"),
        (metrics.perplexity, ([1], [1.5]), "between 0 and 1"),
        (metrics.best_match_f1, ([0, 1], [{0}]), "list of sets"),
        (metrics.overlapping_nmi, ([{0}], np.eye(2)), "list of sets"),
    ],
)
def test_bad_input_names_its_cause(measure, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        measure(*arguments)


def test_hits_counts_links_strictly_above_the_kth_non_link():
    truth, scores = [1, 0, 1, 0, 1, 0], [0.9, 0.8, 0.7, 0.5, 0.5, 0.1]
    assert [metrics.hits(truth, scores, k) for k in (1, 2, 3, 9)] == [1 / 3, 2 / 3, 1, 1]


def test_negative_links_count_against_their_groups():
    graph = Graph([(0, 1), (2, 3), (1, 2)], weights=[1, 1, -2])
    assert metrics.modularity(graph, [0, 0, 1, 1]) == pytest.approx((2 * 0.5 + 2 * 0.5) / 4)
    assert metrics.modularity(graph, [0, 1, 1, 0]) == pytest.approx((2 * -0.5 - 2 * 0) / 4)
