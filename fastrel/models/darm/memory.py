"""About the most memory that each stage of a fit takes, beyond the graph. `bench/darm_scale.py` checks it."""

import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.models.darm.batches import BATCH_GROUPS, BATCH_NODES
from fastrel.models.darm.encoding import FAN_OUT, is_large
from fastrel.models.darm.fitting import Plan
from fastrel.models.darm.partitions.clustering import tree_size
from fastrel.models.darm.partitions.features import MAX_COMPONENTS, WIDE, WIDE_RUN


def partitioning_bytes(graph: Graph, n_groups: int | None) -> float:
    links = (80 if graph.weights is None else 160) * graph.n_edges + 700 * graph.n_nodes
    if graph.features is None:
        return links
    columns = min(graph.features.shape[1], graph.features.size)  # size counts stored values
    table = (60 if sp.issparse(graph.features) else 12) * graph.features.size
    axes = 4 * MAX_COMPONENTS * 4 * min(columns, WIDE * graph.n_nodes) + 4 * WIDE_RUN * columns
    tree = 8 * min(tree_size(n_groups or 1), graph.n_nodes) ** 2
    return links + axes + tree + max(table, 4 * 6 * min(columns, MAX_COMPONENTS) * graph.n_nodes)


def step_bytes(graph: Graph, dim: int, plan: Plan) -> float:
    """For the encoder's states in one training step."""
    n_nodes, n_edges = graph.n_nodes, 2 * graph.n_edges
    if is_large(n_nodes, n_edges):
        reached = BATCH_NODES * max(FAN_OUT, 2 ** min(plan.n_layers + 1, 40))
        n_nodes, n_edges = min(reached, n_nodes), min(reached, n_edges)
    return 4 * dim * plan.n_layers * (2 * n_edges + 10 * n_nodes)


def batch_bytes(plan: Plan) -> float:
    return 4 * BATCH_GROUPS * BATCH_NODES * (8 * plan.n_pioneers + plan.n_steps)


def decoding_bytes(graph: Graph, dim: int, plan: Plan) -> float:
    """For every node's states, in the last pass of the encoder and in the decoder."""
    return graph.n_nodes * (4 * dim * (plan.n_layers + 5) + 300) + 16 * graph.n_edges
