"""Estimates of memory and time, from sizes alone. The constants were measured with `bench/darm_scale.py`."""

from collections.abc import Sequence

import torch

from fastrel import _backends
from fastrel.graph import Graph
from fastrel.models.darm.settings import SETTINGS

_GATED_BYTES = 250  # for each link whose states exist


def option_bytes(n_layers: int, n_pioneers: int, n_groups: int | None) -> float:
    """For the weights, the pioneers of every turn, and the tables of links between groups."""
    return 1e5 * n_layers + 1e4 * n_pioneers + 48 * (n_groups or 0) ** 2


def pass_bytes(graph: Graph) -> float:
    """To read, encode and decode a graph."""
    features, n_entries = graph.features, 2 * graph.n_edges
    n_values = 0 if features is None else features.size  # of a sparse table, those that are stored
    width = 0 if features is None else min(features.shape[1], SETTINGS.n_components)
    of_links = 70 * n_entries + _GATED_BYTES * min(n_entries, SETTINGS.links_at_once)
    of_nodes = graph.n_nodes * (3400 + 15 * width) + 1500 * min(graph.n_nodes, SETTINGS.full_precision_nodes)
    return 6e7 + of_nodes + of_links + 12 * n_values


def gpu_bytes(graphs: Sequence[Graph]) -> float:
    """What a GPU needs beyond that, since it takes more links at once."""
    n_entries = max((2 * graph.n_edges for graph in graphs), default=0)
    return _GATED_BYTES * min(n_entries, SETTINGS.links_at_once_on_gpu)


def training_bytes(graph: Graph, n_layers: int) -> float:
    """Training keeps the states of every round."""
    return pass_bytes(graph) + 8 * (graph.n_nodes * (8000 + 5000 * n_layers) + 500 * graph.n_edges * n_layers)


def device_for(option: str, graphs: Sequence[Graph], n_layers: int, n_passes: float) -> torch.device:
    """Where `n_passes` of the encoder over each of these graphs should end sooner."""
    on_cpu = sum(
        graph.n_nodes * (2e-5 + 1e-5 * n_layers) + 1e-6 * graph.n_edges * n_layers for graph in graphs
    )
    of_launches = 0.02 * (1 + n_layers) * len(graphs)
    return _backends.resolve_device(_backends.pick_device(option, n_passes * on_cpu, n_passes * of_launches))
