"""Shuffles beside igraph's modularity of each, and rewiring beside igraph's."""

import numpy as np
import pytest

import fastrel
from bench.graphs import load_graph
from fastrel.statistics import Rewiring
from fastrel.statistics.settings import SETTINGS


def as_igraph(graph):
    return pytest.importorskip("igraph").Graph(graph.n_nodes, graph.links.tolist())


@pytest.mark.parametrize("contender", ["fastrel", "igraph"])
@pytest.mark.parametrize("name", ["email-eu-core", "amazon-photo"])
def test_shuffles(measure, data_dir, name, contender):
    """The peer's statistic is the simpler one: it counts only the links inside groups."""
    (graph, labels), rng, case = load_graph(name), np.random.default_rng(0), f"999 shuffles on {name}"
    if contender == "fastrel":
        measure(case, contender, lambda: fastrel.evidence(graph, labels))
        return
    peer = as_igraph(graph)

    def run():
        return [peer.modularity(rng.permutation(labels).tolist()) for _ in range(999)]

    measure(case, contender, run, peer=True, rounds=1, warmup=0)


@pytest.mark.parametrize("contender", ["fastrel", "igraph"])
@pytest.mark.parametrize("name", ["pubmed", pytest.param("com-dblp", marks=pytest.mark.large)])
def test_rewiring(measure, data_dir, name, contender):
    """The peer tries as many swaps as ours must at least complete."""
    graph, rng, case = load_graph(name)[0], np.random.default_rng(0), f"rewiring {name}"
    if contender == "fastrel":
        measure(case, contender, lambda: Rewiring(graph).draw(rng))
        return
    peer, n_swaps = as_igraph(graph), SETTINGS.swaps_per_link * graph.n_edges // 2
    measure(case, contender, lambda: peer.rewire(n_swaps), peer=True, rounds=1, warmup=0)
