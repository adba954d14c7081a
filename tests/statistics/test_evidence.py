import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, nbinom, poisson

import fastrel
from fastrel import Graph, Notice, evidence
from fastrel.datasets import planted_partition
from fastrel.statistics.settings import SETTINGS
from tests.odd_graphs import ODD_GRAPHS
from tests.statistics.cases import KINDS, assert_not_too_small, random_graph

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")


def with_columns(graph, **columns):
    return Graph(graph.edges, nodes=graph.nodes, attributes=pd.DataFrame(columns))


@pytest.mark.parametrize("kind", KINDS)
def test_groups_show_in_every_kind_of_link(kind):
    found = evidence(*random_graph(kind, 0, contrast=0.95), n_shuffles=99)
    assert found.p_value == 0.01
    assert found.link_nats > max(found.nats, 10)


@pytest.mark.parametrize("kind", KINDS)
def test_p_values_are_uniform_under_the_null(kind):
    graph, halves = random_graph(kind, 1, contrast=0.9)
    rng = np.random.default_rng(0)
    found = [evidence(graph, rng.permutation(halves), n_shuffles=99, random_state=rng) for _ in range(100)]
    assert kstest([one.p_value for one in found], "uniform").pvalue > 0.001
    assert max(one.nats for one in found) < 0


def test_choosing_between_codes_and_amounts_does_not_bias_the_test():
    graph, rng = random_graph("plain", 0)[0], np.random.default_rng(0)
    graph = with_columns(graph, **{f"c{at}": rng.integers(12, size=60) for at in range(200)})
    assert_not_too_small([evidence(graph, name, n_shuffles=39).p_value for name in graph.attributes])


@pytest.mark.parametrize("directed", [False, True])
def test_the_nats_are_the_stated_bayes_factor(directed):
    graph, labels = planted_partition(45, 3, mean_degree=8)
    graph = Graph(graph.edges, nodes=graph.nodes, directed=directed)
    outgoing, incoming = (np.bincount(ends, minlength=45) for ends in graph.links.T)
    if not directed:
        outgoing = incoming = outgoing + incoming
    cells, members = np.zeros((2, 3, 3)), np.eye(3)[labels]
    np.add.at(cells[0], tuple(labels[graph.links.T]), 1)
    cells[1] = members.T @ (np.outer(outgoing, incoming) * (1 - np.eye(45))) @ members
    if not directed:
        cells = np.triu(cells) + np.tril(cells, -1).transpose(0, 2, 1)
    (counts, means), same = cells[:, cells[1] > 0], np.eye(3, dtype=bool)[cells[1] > 0]
    inside, share, n_links = int(counts[same].sum()), means[same].sum() / means.sum(), graph.n_edges
    binomial = math.comb(n_links, inside) * share**inside * (1 - share) ** (n_links - inside)
    for part in (same, ~same):
        means[part] *= counts[part].sum() / means[part].sum()
    ratios = [nbinom.pmf(counts, a, a / (a + means)) / poisson.pmf(counts, means) for a in SETTINGS.shapes]
    factor = np.mean([1, *np.prod(ratios, axis=1)]) / (n_links + 1) / binomial
    found = evidence(graph, labels)
    assert found.link_nats == pytest.approx(math.log(factor))
    partitions = math.factorial(45) / math.factorial(15) ** 3 * math.comb(44, 2) / 6
    assert found.link_nats - found.nats == pytest.approx(math.log(partitions))


def test_every_form_of_a_partition_gives_one_result():
    graph, _ = planted_partition(120, 3)
    model = fastrel.SBM(assortative=True).fit(graph)
    names = np.array(["x", "b", "m"])[model.labels_]
    expected = evidence(graph, model.labels_)
    for form in (names, dict(enumerate(names)), pd.Series(names)[::-1], model.communities()):
        assert evidence(graph, form) == expected
    assert evidence(with_columns(graph, team=names), "team") == expected
    with pytest.warns(Notice, match="use significance"):
        assert evidence(graph, model) == expected


def test_nodes_without_a_value_are_left_out():
    graph, halves = random_graph("plain", 0, contrast=0.3)
    rest = Graph(graph.edges[graph.links.min(axis=1) >= 10], nodes=range(10, 60))
    column = np.where(np.arange(60) < 10, None, np.array(["a", "b"])[halves])
    with pytest.warns(Notice, match="10 of 60 nodes that lack 'team'"):
        assert evidence(with_columns(graph, team=column), "team") == evidence(rest, halves[10:])
    assert evidence(graph, dict(enumerate(halves[10:], 10))) == evidence(rest, halves[10:])


def test_measurements_are_cut_into_ranges_and_codes_are_not():
    graph, truth = planted_partition(600, 30, mean_degree=10)
    rng = np.random.default_rng(0)
    amounts = truth + rng.random(600)
    graph = with_columns(
        graph,
        code=rng.permutation(30)[truth],
        size=np.where(rng.random(600) < 0.1, np.nan, amounts),
        income=(1e5 * amounts).astype(int),
        born=pd.Timestamp("1980") + pd.to_timedelta(100 * amounts, "D"),
    )
    for name, n_groups in (("code", 30), ("size", 8), ("income", 8), ("born", 8)):
        found = evidence(graph, name, n_shuffles=99)
        assert (found.n_groups, found.p_value, found.nats > 0) == (n_groups, 0.01, True)
    assert evidence(graph, amounts).n_groups == 8


def test_thousands_of_values_and_names():
    graph, truth = planted_partition(8000, 1000, mean_degree=5)
    assert evidence(graph, truth, n_shuffles=19).nats > 10_000
    assert evidence(graph, np.random.default_rng(0).permutation(truth), n_shuffles=19).link_nats < 3
    assert evidence(graph, [f"person {node}" for node in graph.nodes]).p_value == 1


def test_degrees_and_sides_are_no_evidence():
    clique = Graph(list(combinations(range(30), 2)))
    assert evidence(clique, np.arange(30) < 4).p_value == 1
    graph, _ = random_graph("two-mode", 0, contrast=0.9)
    found = evidence(graph, graph.sides)
    assert (found.nats, found.p_value) == (pytest.approx(0), 1)


def test_threads_change_nothing_and_seeds_do():
    graph, halves = random_graph("plain", 0, contrast=0.1)
    assert evidence(graph, halves, n_threads=1) == evidence(graph, halves, n_threads=3)
    assert len({evidence(graph, halves, random_state=seed) for seed in range(4)}) > 1


def test_it_says_what_it_leaves_out():
    graph, halves = random_graph("timed", 0)
    with pytest.warns(Notice, match="times"):
        assert evidence(graph, halves) == evidence(graph.static(), halves)
    layered = Graph(graph.edges, nodes=graph.nodes, layers=np.arange(graph.n_edges) % 17)
    with pytest.warns(Notice, match="union of the layers"):
        assert evidence(layered, halves) == evidence(graph.static(), halves)


@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_odd_graphs(name):
    graph = ODD_GRAPHS[name]
    one, two = (evidence(graph, np.arange(graph.n_nodes) % n_groups) for n_groups in (1, 2))
    assert (one.nats, one.p_value) == (0, 1)
    assert np.isfinite(two.nats)
    assert 0 < two.p_value <= 1


def test_bad_input():
    graph, halves = random_graph("plain", 0)
    with pytest.raises(ValueError, match=r"no attribute or feature 'taem'.*'team'"):
        evidence(with_columns(graph, team=halves), "taem")
    with pytest.raises(ValueError, match="'team' is empty"):
        evidence(with_columns(graph, team=np.full(60, np.nan)), "team")
    with pytest.raises(ValueError, match="59 entries"):
        evidence(graph, halves[1:])
    with pytest.raises(ValueError, match="n_shuffles"):
        evidence(graph, halves, n_shuffles=0)
