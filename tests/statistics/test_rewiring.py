from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from fastrel import Graph, evidence
from fastrel.statistics import Rewiring
from fastrel.statistics.kinds import typed_links
from tests.odd_graphs import ODD_GRAPHS
from tests.statistics.cases import KINDS, random_graph

pytestmark = pytest.mark.filterwarnings("ignore::fastrel.Notice")


def counts(graph, labels):
    """Each node's links of each kind, and the links of each kind between each pair of groups."""
    rows = typed_links(graph)
    typed = list(zip(rows.kinds.tolist(), rows.links.tolist(), strict=True))
    ends = Counter((kind, end * rows.ordered, link[end]) for kind, link in typed for end in (0, 1))
    arrange = tuple if rows.ordered else sorted
    return ends, Counter((kind, *arrange(labels[link])) for kind, link in typed)


@pytest.mark.parametrize("kind", KINDS)
def test_degrees_stay_and_groups_go(kind):
    graph, halves = random_graph(kind, 0, contrast=0.95)
    rewired = Rewiring(graph).draw(np.random.default_rng(0))
    assert counts(rewired, halves)[0] == counts(graph, halves)[0]
    assert rewired.unweighted().plain().n_edges == graph.unweighted().plain().n_edges
    assert (rewired.layer_names, rewired.bipartite) == (graph.layer_names, graph.bipartite)
    assert evidence(rewired, halves).link_nats < 5


@pytest.mark.parametrize("kind", KINDS)
def test_with_labels_the_blocks_stay_too(kind):
    graph, halves = random_graph(kind, 0, contrast=0.5)
    rewired = Rewiring(graph, halves).draw(np.random.default_rng(0))
    assert counts(rewired, halves) == counts(graph, halves)
    assert counts(rewired, np.arange(60)) != counts(graph, np.arange(60))


def test_every_graph_with_these_degrees_is_as_likely():
    rewiring, rng = Rewiring(Graph([(at, (at + 1) % 6) for at in range(6)])), np.random.default_rng(0)
    seen = Counter(rewiring.draw(rng).links.tobytes() for _ in range(1400))
    assert len(seen) == 70  # 60 hexagons, and 10 pairs of triangles
    assert chisquare(list(seen.values())).pvalue > 0.001


@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_odd_graphs(name):
    graph, labels = ODD_GRAPHS[name], np.zeros(ODD_GRAPHS[name].n_nodes, int)
    assert counts(Rewiring(graph).draw(np.random.default_rng(0)), labels) == counts(graph, labels)
