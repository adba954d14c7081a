"""About how much memory and time the amortized encoder takes, from a graph's size."""

from fastrel.graph import Graph
from fastrel.models.darm.amortized.encoder import count_keys, count_rounds
from fastrel.models.darm.memory import partitioning_bytes


def pass_bytes(graph: Graph) -> float:
    of_features = 0 if graph.features is None else partitioning_bytes(graph, None)
    return 700 * graph.n_edges + graph.n_nodes * (8000 + 12 * count_keys(graph)) + of_features


def training_bytes(graph: Graph, n_layers: int) -> float:
    """Each step of each round is kept for the backward pass."""
    of_round = n_layers * (500 * graph.n_edges + 7000 * graph.n_nodes)
    of_round += graph.n_nodes * (7000 + 8 * count_keys(graph))
    return pass_bytes(graph) + count_rounds(graph) * of_round


def pass_seconds(graph: Graph, n_layers: int) -> tuple[float, float]:
    """On one CPU thread; and on the host of a GPU, which must launch each operation."""
    n_steps = count_rounds(graph) * (n_layers + 1)
    return n_steps * (3e-4 + 1.3e-6 * graph.n_nodes + 4e-8 * graph.n_edges), n_steps * 2e-3
