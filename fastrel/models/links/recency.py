"""Exponentially decayed activity of nodes and links in a temporal network.

Ages are counted in events, as a share of all events so far, so units, pauses and stray dates do not matter.
"""

import numpy as np

from fastrel.graph import Graph
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Pairs


def event_ages(graph: Graph) -> np.ndarray:
    """For each event, the share of all events that came later."""
    assert graph.times is not None
    return 1 - np.searchsorted(graph.times, graph.times, "right") / max(len(graph.times), 1)


def decayed(ages: np.ndarray, half_life: float) -> np.ndarray:
    """Weights that halve with each `half_life` of age, and are 1 on average."""
    weights = np.exp2(-ages / half_life)
    return weights * (len(weights) / max(weights.sum(), 1e-30))


def recent_activity(graph: Graph) -> np.ndarray:
    """Each node's decayed count of events."""
    assert graph.events is not None
    weights = decayed(event_ages(graph), SETTINGS.activity_half_life)
    return np.bincount(graph.events.links.ravel(), weights.repeat(2), graph.n_nodes)


class Recency:
    """Each end's decayed counts of events and of new partners, and the ages of its first and last events."""

    def __init__(self, graph: Graph) -> None:
        assert graph.events is not None
        ends, ages = graph.events.links, event_ages(graph)
        is_first = np.zeros(len(ages), bool)
        is_first[np.unique(graph.event_links(), return_index=True)[1]] = True
        # In a directed graph, what a node sends is kept apart from what it receives.
        roles = [ends[:, :1], ends[:, 1:]] if graph.directed else [ends]
        self.table = np.column_stack(
            [
                column
                for nodes in roles
                for rows in (slice(None), is_first)
                for column in _summaries(nodes[rows], ages[rows], graph.n_nodes)
            ]
        ).astype(np.float32)

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        ends = pairs.given if pairs.structure.graph.directed else pairs.ordered
        return [self.table[nodes] for nodes in ends.T]


def _summaries(nodes: np.ndarray, ages: np.ndarray, n_nodes: int) -> list[np.ndarray]:
    ages, nodes = ages.repeat(nodes.shape[-1]), nodes.ravel()
    counts = [np.bincount(nodes, decayed(ages, life), n_nodes) for life in SETTINGS.node_half_lives]
    latest, earliest = np.ones(n_nodes), np.zeros(n_nodes)
    np.minimum.at(latest, nodes, ages)
    np.maximum.at(earliest, nodes, ages)
    floor = min(SETTINGS.node_half_lives) / 4
    return [*np.log(np.add(counts, 0.1)), np.log(latest + floor), np.log(earliest + floor)]
