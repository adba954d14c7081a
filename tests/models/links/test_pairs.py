"""What is counted for a pair, against matrix products, and how non-links are drawn."""

import networkx as nx
import numpy as np
import pytest

from fastrel import Graph
from fastrel.models.links import walks
from fastrel.models.links.baselines import AdamicAdar
from fastrel.models.links.link_values import LinkKinds, LinkValues
from fastrel.models.links.negatives import NegativeSampler, NewNodeSampler
from fastrel.models.links.topology import Pairs, Topology
from fastrel.ranking import OpenPairs, link_matrix
from tests.models.links.cases import blocks


def open_pairs(structure):
    pairs = np.argwhere(np.ones(structure.adjacency.shape))
    return Pairs(structure, pairs[OpenPairs(structure).contains(pairs)])


def test_walks_match_matrix_products():
    graph = Graph(np.random.default_rng(0).integers(60, size=(130, 2)), directed=True)
    structure = Topology(graph)
    pairs, links, arrows = open_pairs(structure), structure.adjacency.toarray(), link_matrix(graph).toarray()
    step = links / structure.degrees
    expected = {
        walks.COMMON: links @ links,
        walks.THREE_PLAIN: links @ links @ links,
        walks.TWO_STEPS: step @ links,
        walks.THREE_STEPS: step @ step @ links,
        walks.FOUR_STEPS: step @ step @ step @ links,
        walks.LINKED: links,
        walks.FORWARD: arrows @ arrows,
        walks.BACKWARD: arrows.T @ arrows.T,
        walks.ZIGZAG: arrows @ arrows.T @ arrows,
        walks.ZIGZAG_BACK: arrows.T @ arrows @ arrows.T,
        walks.BOTH_OUT: arrows @ arrows.T,
        walks.BOTH_IN: arrows.T @ arrows,
    }
    for column, matrix in expected.items():
        assert pairs.walks[:, column] == pytest.approx(matrix[*pairs.ordered.T], rel=1e-5), column


def test_weighted_walks_and_strengths_match_matrix_products():
    rng = np.random.default_rng(0)
    graph = Graph(rng.integers(60, size=(200, 2)), weights=rng.normal(size=200))
    structure, kinds = Topology(graph), LinkKinds.of(graph)
    pairs, degrees = open_pairs(structure.linked), structure.linked.degrees
    two_steps, three_steps, own, _ = LinkValues(kinds, structure)(pairs)
    for column, values in enumerate(kinds.values(graph).T):
        links = np.zeros((graph.n_nodes, graph.n_nodes))
        links[*graph.links.T] = links[*graph.links.T[::-1]] = values
        half = links / np.sqrt(degrees)
        for found, matrix in ((two_steps, 30 * half @ half.T), (three_steps, 10 * half @ half @ links)):
            assert found[:, column] == pytest.approx(np.arcsinh(matrix[*pairs.ordered.T]), abs=1e-4)
        assert own[:, column] == pytest.approx(np.arcsinh(links.sum(axis=1))[pairs.ordered[:, 0]], abs=1e-4)


def test_adamic_adar_and_clustering_match_networkx():
    peer = nx.Graph(nx.karate_club_graph().edges)
    model = AdamicAdar().fit(peer)
    scores = sorted(score for _, _, score in nx.adamic_adar_index(peer))
    assert model.top_links(40).probability.tolist() == pytest.approx(scores[:-41:-1])

    structure = Topology(model.graph_)
    closed = 2 * np.array([nx.triangles(peer, node) for node in model.nodes_])
    wedges = structure.degrees * (structure.degrees - 1)
    assert structure.clustering == pytest.approx((closed + nx.transitivity(peer)) / (wedges + 1))


@pytest.mark.parametrize("options", [{}, {"directed": True}, {"bipartite": True}])
@pytest.mark.parametrize(
    "make",
    [
        NegativeSampler,
        lambda structure, *rest: NegativeSampler(structure, *rest, weights=structure.degrees**2),
        lambda *given: NewNodeSampler(*given, nodes=np.array([0, 3, 7, 36])),
    ],
)
def test_noise_is_drawn_at_its_stated_rates(make, options):
    """Calibration rests on this."""
    graph, rng = blocks(40, 120, **options), np.random.default_rng(0)
    structure = Topology(graph, is_hub=np.arange(graph.n_nodes) % 9 == 0)
    noise = make(structure, np.arange(graph.n_nodes) % 7, 500_000)
    pairs, keys = open_pairs(structure), OpenPairs(structure).keys
    counts = np.bincount(keys(noise.draw(rng)), minlength=graph.n_nodes**2)[keys(pairs.given)]
    rates = noise.rates(pairs)
    assert np.abs((counts - rates) / np.sqrt(rates + 1e-9)).max() < 4.5
