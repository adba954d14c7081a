"""Each move changes the running cost by exactly what a full recomputation finds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastrel.models.sbm.combinatorics import tables
from fastrel.models.sbm.general import groups
from fastrel.models.sbm.general.collapse import collapse
from fastrel.models.sbm.general.network import from_links, ranks
from fastrel.models.sbm.general.objective import make_objective
from fastrel.models.sbm.general.partition import Partition, Problem
from fastrel.models.sbm.general.sweep import Rule
from fastrel.models.sbm.general.tally import Tally, empty_tally
from fastrel.models.sbm.terms import BERNOULLI
from fastrel.models.sbm.weights import normal_scores
from fastrel.partition import per_group
from tests.models.sbm import oracle
from tests.models.sbm.graphs import blockmodel

ANY_MOVE = Rule(2, 2, temperature=100.0, threshold=np.inf, reach=np.inf)
KINDS = ["general", "nested", "upper level", "poisson", "bernoulli"]


def random_case(kind, rng, directed, corrected, weights):
    """A problem on at most 14 nodes, so that q(m, n) is tabled exactly, and its cost from scratch."""
    graph, _ = blockmodel(
        [rng.integers(2, 15 if weights != "counts" else 10)], [[rng.random()]], rng, directed
    )
    plain = kind in ("poisson", "bernoulli")
    counts = rng.integers(1, 4, graph.n_edges) if weights == "counts" and kind != "bernoulli" else None
    real = weights == "real" and not plain and graph.n_edges > 0
    scores = normal_scores(rng.integers(6, size=graph.n_edges)) if real else None
    network = from_links(graph.n_nodes, graph.links, directed, counts, scores)
    arcs = oracle.arcs_of(graph, 1 if counts is None else counts)
    terms = {"corrected": corrected, "moments": oracle.arcs_of(graph, scores) if real else None}
    problem = Problem(network, make_objective(network, degree_corrected=corrected), rng)

    def under(**options):
        return replace(
            problem, objective=make_objective(network, **{"degree_corrected": corrected, **options})
        )

    if kind == "general":
        return problem, lambda labels: oracle.description_length(arcs, labels, directed, **terms)
    if kind == "poisson":
        return under(
            priors=False
        ), lambda labels: -oracle.log_likelihood(arcs, labels, directed, corrected=corrected)
    if kind == "bernoulli":
        problem = under(priors=False, law=BERNOULLI, degree_corrected=False)
        return (
            problem,
            lambda labels: -oracle.log_likelihood(arcs, labels, directed, corrected=False, bernoulli=True),
        )
    if kind == "nested":
        parents = ranks(rng.integers(3, size=graph.n_nodes))
        problem = replace(problem, parents=parents)
        return problem, lambda labels: oracle.nested_length(arcs, [labels, parents], directed, **terms)
    below = ranks(rng.integers(10, size=graph.n_nodes))
    blocks, parents = oracle.blocks_of(arcs, below), ranks(rng.integers(2, size=below.max() + 1))

    def two_levels(labels):
        labels = ranks(labels)
        above = oracle.upper_level_length(
            oracle.blocks_of(blocks, labels), per_group(parents, labels), directed
        )
        return oracle.upper_level_length(blocks, labels, directed) + above

    return replace(problem.level_above(collapse(network, below)), parents=parents), two_levels


def small_hash_table(n_keys, n_entries, limit, real=False):
    """Always hashed, and so small that it fills up."""
    if n_keys == 0:
        return empty_tally(n_keys, n_entries, limit, real)
    capacity = 1 << n_entries.bit_length()
    moments = np.zeros(capacity * real, complex)
    return Tally(np.full(capacity, -1), np.zeros(capacity, np.int64), moments, np.array([capacity - 1]))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    directed=st.booleans(),
    corrected=st.booleans(),
    weights=st.sampled_from([None, "counts", "real"]),
    clustered=st.booleans(),
    hashed=st.booleans(),
)
def test_each_move_equals_a_full_recomputation(kind, seed, directed, corrected, weights, clustered, hashed):
    rng = np.random.default_rng(seed)
    problem, from_scratch = random_case(kind, rng, directed, corrected, weights)
    n_nodes = problem.network.n_nodes
    members = ranks(rng.integers(4, size=n_nodes) * 6 + problem.families) if clustered else np.arange(n_nodes)
    problem = problem.grouped(ranks(members))
    with pytest.MonkeyPatch.context() as patch:
        if hashed:
            patch.setattr(groups, "empty_tally", small_hash_table)
        partition = Partition(problem, rng.integers(6, size=problem.network.n_nodes) * 6 + problem.families)
        assert partition.length == pytest.approx(from_scratch(partition.labels[members]), abs=1e-7)
        for node in rng.integers(problem.network.n_nodes, size=12):
            partition.order = np.array([node], np.uint32)
            partition.sweep(ANY_MOVE)
            assert partition.length == pytest.approx(from_scratch(partition.labels[members]), abs=1e-7)


@pytest.mark.parametrize("hashed", [False, True])
def test_the_running_cost_holds_beyond_the_tables(hashed, monkeypatch):
    if hashed:
        monkeypatch.setattr(groups, "empty_tally", small_hash_table)
    rng = np.random.default_rng(0)
    graph, _ = blockmodel([300], [[0.03]], directed=True)
    network = from_links(300, graph.links, True, rng.integers(1, 5000, graph.n_edges))
    problem = Problem(network, make_objective(network), rng)
    start = rng.integers(60, size=300)
    partition = Partition(problem, start)
    for _ in range(10):
        partition.sweep(ANY_MOVE._replace(temperature=1e6))
    assert np.mean(partition.labels != Partition(problem, start).labels) > 0.5
    assert partition.length == pytest.approx(Partition(problem, partition.labels).length, abs=1e-3)


@pytest.mark.parametrize(("n_nodes", "density"), [(30, 0.9), (150, 0.1), (700, 0.002)])
def test_large_integer_partitions_are_within_a_tenth_of_a_nat(n_nodes, density):
    graph, _ = blockmodel([n_nodes], [[density]])
    assert 2 * graph.n_edges > len(tables(False).partitions)
    network, labels = from_links(n_nodes, graph.links), np.zeros(n_nodes, int)
    length = Partition(Problem(network, make_objective(network), np.random.default_rng(0)), labels).length
    assert length == pytest.approx(oracle.description_length(oracle.arcs_of(graph), labels, False), abs=0.1)
