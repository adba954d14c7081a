"""The network that the sweeps read, whatever the size of the steps that build it."""

import numpy as np
import scipy.sparse as sp

from fastrel import Graph
from fastrel.models.sbm.general.collapse import collapse
from fastrel.models.sbm.general.network import from_links
from fastrel.partition.arcs import CACHED_NODES
from fastrel.partition.jit import WORK_PER_CALL


def test_a_graph_too_large_for_one_call_collapses_to_its_block_counts():
    rng = np.random.default_rng(0)
    n_nodes = 2 * CACHED_NODES
    graph = Graph(rng.integers(n_nodes, size=(WORK_PER_CALL * 6 // 10, 2)), nodes=range(n_nodes))
    network, labels = from_links(n_nodes, graph.links), rng.choice([0, 1, 3], n_nodes).astype(np.uint32)
    assert len(network.ends) > WORK_PER_CALL
    first, second = labels[graph.links.T]
    expected = np.bincount(4 * first + second, minlength=16).reshape(4, 4)
    expected += expected.T
    blocks = collapse(network, labels)
    between = sp.csr_array((blocks.counts, blocks.ends, blocks.starts), (4, 4)).toarray()
    assert np.array_equal(between + np.diag(2 * blocks.loops[:, 0]), expected)
    assert blocks.class_counts.sum() == n_nodes
