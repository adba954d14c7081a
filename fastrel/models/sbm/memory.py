"""What a fit and its posterior take of memory, beyond the graph. `bench/memory.py` checks these.

The counts between groups depend on how many groups the search meets, so `empty_tally` asks for those.
"""

import numpy as np

from fastrel._memory import SMALL
from fastrel.graph import Graph
from fastrel.graph.layers import MOST_LAYERS, has_layers
from fastrel.graph.values import DENSE_CELLS
from fastrel.models.sbm.settings import SETTINGS

# For each link: the arcs, and at the peak two collapsed forms of them with nearly as many.
_PER_LINK = {None: 58, "counts": 110, "real": 180}
_PER_SAMPLED_LINK = {None: 12, "counts": 64, "real": 84}
_PER_NODE = 280
_PER_LAYER = 56  # for each node


def fit_bytes(graph: Graph, weight_model: str | None, n_groups: int | None, assortative: bool) -> int:
    n_bytes = SMALL + _PER_LINK[weight_model] * graph.n_edges + _PER_NODE * graph.n_nodes
    if graph.signed or has_layers(graph):  # each layer has its own arcs, and a count for each node
        n_bytes += _PER_LINK["counts"] * len((graph.events or graph).links)
        n_bytes += (
            _PER_LAYER * graph.n_nodes * min(len(graph.layer_names or [None]), MOST_LAYERS) << graph.signed
        )
    if n_groups is None:
        return n_bytes
    n_blocks = (2 * int(n_groups)) ** 2 << graph.directed  # the search cuts every group in two
    tables = 0 if assortative else 24 * min(n_blocks, 8 * graph.n_edges)
    return n_bytes + (tables + 30 * min(n_blocks, 2 * graph.n_edges)) * (2 if weight_model == "real" else 1)


def posterior_bytes(graph: Graph, weight_model: str | None, n_groups: int) -> int:
    n_cells = graph.n_nodes * n_groups
    per_node = 200 + 2 * SETTINGS.n_samples * np.min_scalar_type(n_groups - 1).itemsize
    dense = 8 * n_cells * (n_cells <= DENSE_CELLS)
    return _PER_SAMPLED_LINK[weight_model] * graph.n_edges + per_node * graph.n_nodes + dense
