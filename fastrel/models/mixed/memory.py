"""What a fit takes of main memory, beyond the graph. `bench/memory.py` checks it."""

from fastrel._memory import SMALL
from fastrel.graph import Graph
from fastrel.graph.counting import parts_of
from fastrel.graph.values import DENSE_CELLS
from fastrel.models.sbm import fit_bytes as partition_bytes
from fastrel.ops.pairs import Blockmodel
from fastrel.sampling.methods import Method


def fit_bytes(graph: Graph, model: Blockmodel, method: Method, n_means: int, has_checkpoint: bool) -> float:
    """The most that the start, a chain or the summary holds. The chains leave `n_means` mean states."""
    n_nodes, n_links, n_groups = graph.n_nodes, float(graph.n_edges), model.n_groups
    is_full, n_cells = model.likelihood == "full", float(n_nodes) * n_groups
    if model.n_slots:  # A node is in the communities of some of its neighbours.
        rows, mean = 8.0 * model.n_slots * n_nodes, 8 * min(n_nodes + 2 * n_links, model.n_slots * n_nodes)
        result = 4 * mean + 8 * n_cells * (n_cells <= DENSE_CELLS)
    else:
        rows, mean, result = 64.0 * -(-n_groups // 16) * n_nodes, 4 * n_cells, 8 * n_cells
        result += 12.0 * n_groups * min(parts_of(n_nodes)[0].stop, n_nodes)  # the part being converted
    mean += 16.0 * n_groups**2 * is_full
    start = 10 * n_links + partition_bytes(graph, None, None, assortative=not is_full)
    chain = (method.n_arrays + 2 * has_checkpoint) * rows + 10 * n_links + 200 * n_nodes
    chain += (n_means - 1 + bool(model.n_slots)) * mean + 48.0 * n_groups**2 * is_full
    summary = (3 * n_means - 1) * mean + result + 200 * n_nodes
    summary += 12.0 * n_groups**2 * (n_means > 1 and not model.n_slots)  # the overlaps to align by
    return max(start + (n_means - 1) * mean, chain, summary) + 8 * SMALL  # and what the allocator keeps
