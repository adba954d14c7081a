"""What learning links takes of memory, beyond the graph. `bench/memory.py` checks these."""

from collections.abc import Sequence

from fastrel import _backends
from fastrel.graph import Graph
from fastrel.models.links.features import similarity_bytes
from fastrel.models.links.folds import Fold
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.two_mode import two_mode_bytes
from fastrel.models.links.vectors import diffusion_width


def scorer_bytes(graph: Graph) -> float:
    """To describe the pairs of one graph."""
    n_values, n_events = _n_values(graph), 0 if graph.events is None else len(graph.events.links)
    per_link = 130 + (50 + 30 * n_values) * (n_values > 0) + 100 * graph.signed
    per_node = 250 + 26 * diffusion_width(graph.n_nodes) + 30 * n_values + 300 * (graph.times is not None)
    tables = similarity_bytes(graph) + two_mode_bytes(graph)
    return per_link * graph.n_edges + per_node * graph.n_nodes + 100 * n_events + tables


def fit_bytes(graph: Graph, folds: Sequence[Fold], *, describes_all_links: bool = False) -> float:
    """Folds are described side by side. Then up to three networks at once each copy the table of pairs."""
    n_columns = 60 + 12 * graph.directed + 33 * (graph.features is not None) + 8 * graph.bipartite
    n_columns += (1 + graph.directed) * (7 * _n_values(graph) + 24 * (graph.times is not None))
    n_trained, n_threads = sum(fold.size for fold in folds), _backends.n_threads()
    if describes_all_links:
        n_trained = min(n_trained, SETTINGS.enough_links)
    table = 4 * n_columns * (1 + SETTINGS.negatives_per_link) * n_trained
    describing = (0.5 + min(n_threads, len(folds) + 1)) * scorer_bytes(graph) + 2 * table
    learning = scorer_bytes(graph) / 2 + (4 + 2 * min(n_threads, 2)) * table
    return (60 + 4 * n_columns * describes_all_links) * graph.n_edges + max(describing, learning)


def _n_values(graph: Graph) -> int:
    """About how many ways there are to weigh a link."""
    n_layers = min(len(graph.layer_names or ()), SETTINGS.max_layers)
    n_ages = len(SETTINGS.link_half_lives) * (graph.times is not None)
    return (graph.weights is not None) + 2 * graph.signed + n_layers + n_ages
