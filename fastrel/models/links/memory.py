"""What learning links takes of memory, beyond the graph. `bench/memory.py` checks these."""

import numpy as np

from fastrel.graph import Graph
from fastrel.models.links.features import similarity_bytes
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.vectors import diffusion_width


def scorer_bytes(graph: Graph) -> float:
    """To describe the pairs of one graph."""
    per_node = 250 + 26 * diffusion_width(graph.n_nodes)
    return 110 * graph.n_edges + per_node * graph.n_nodes + similarity_bytes(graph)


def fit_bytes(graph: Graph, folds: list[np.ndarray], n_threads: int) -> float:
    """Folds are described side by side. Then up to three networks at once each copy the table of pairs."""
    n_columns = 60 + 12 * graph.directed + 33 * (graph.features is not None)
    table = 4 * n_columns * (1 + SETTINGS.negatives_per_link) * sum(map(len, folds))
    describing = max(min(n_threads, len(folds)), 1) * scorer_bytes(graph) + 2 * table
    learning = scorer_bytes(graph) / 2 + (4 + 2 * min(n_threads, 2)) * table
    return 60 * graph.n_edges + max(describing, learning)
