"""Weighted similarity indices: strengths and short walks under the links' weights, signs, layers and ages."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from fastrel._jit import jit
from fastrel.graph import Graph
from fastrel.models.links.recency import decayed, event_ages
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Pairs, Topology

_TWO_STEPS, _THREE_STEPS, _REVERSE = range(3)
_SCALES = np.array([30, 10, 3], np.float32)[:, None]  # so that small sums are not all near 0 after arcsinh


class LinkKinds(NamedTuple):
    """Which values a graph's links have. The whole graph decides, so all folds get the same columns."""

    typical_weight: float | None  # the geometric mean of their sizes, if those vary
    signed: bool
    timed: bool
    layers: np.ndarray | None  # each layer's column; the smallest share the last one

    @classmethod
    def of(cls, graph: Graph) -> Self | None:
        """None if all links are alike."""
        typical = layers = None
        if graph.weights is not None and graph.n_edges and np.ptp(sizes := np.abs(graph.weights)):
            typical = float(np.exp(np.log(sizes, dtype=np.float64).mean()))
        if graph.layers is not None and len(graph.layer_names or ()) > 1:
            by_size = np.argsort(-np.bincount(graph.layers), kind="stable")
            layers = np.minimum(np.argsort(by_size), SETTINGS.max_layers - 1)
        timed = graph.times is not None and graph.n_edges > 0 and graph.times[0] < graph.times[-1]
        if typical is None and layers is None and not (graph.signed or timed):
            return None
        return cls(typical, graph.signed, bool(timed), layers)

    def values(self, graph: Graph) -> np.ndarray:
        """A row for each link, and a column for each way to weigh it."""
        weights = np.ones(graph.n_edges) if graph.weights is None else graph.weights.astype(np.float64)
        sizes = np.ones(graph.n_edges)
        if self.typical_weight is not None:
            sizes = np.logaddexp(0, np.log(np.abs(weights)) - np.log(self.typical_weight))
        columns = [sizes * (weights > 0)] if self.typical_weight is not None else []
        if self.signed:  # a walk's product of signs tells whether a link would be balanced
            columns += [sizes * (weights < 0), np.sign(weights)]
        if graph.events is not None:
            rows = graph.event_links() + 1
            is_tie = 1 if graph.events.weights is None else graph.events.weights > 0
            by_event = []
            if self.timed:
                ages = event_ages(graph)
                by_event += [decayed(ages, life) for life in SETTINGS.link_half_lives]
            if self.layers is not None:
                by_event += [self.layers[graph.layers] == layer for layer in range(self.layers.max() + 1)]
            columns += [
                np.log1p(np.bincount(rows, part * is_tie, graph.n_edges + 1)[1:]) for part in by_event
            ]
        return np.column_stack(columns).astype(np.float32)


class LinkValues:
    """For each way to weigh the links: the ends' strengths, and the weighted walks of two and three steps."""

    def __init__(self, kinds: LinkKinds, structure: Topology) -> None:
        graph, self.linked = structure.signed_graph, structure.linked
        values = kinds.values(graph)
        # A row of values for each entry in the nodes' lists. Two opposite links add up.
        self.entries = np.zeros((len(self.linked.neighbours), values.shape[1]), np.float32)
        keys, totals = self.linked.tails * graph.n_nodes + self.linked.neighbours, []
        for ends in (graph.links, graph.links[:, ::-1]):
            self.entries[np.searchsorted(keys, ends[:, 0] * graph.n_nodes + ends[:, 1])] += values
            parts = np.ones(graph.n_edges, np.float32), (ends[:, 0], np.arange(graph.n_edges))
            totals.append(sp.csr_array(parts, (graph.n_nodes, graph.n_edges)) @ values)
        strengths = np.hstack(totals) if graph.directed else totals[0] + totals[1]
        means = strengths / np.maximum(self.linked.degrees, 1)[:, None]
        self.own = np.hstack([np.arcsinh(strengths), means]).astype(np.float32)

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        linked, is_directed = self.linked, pairs.structure.graph.directed
        sums = np.zeros((len(pairs.given), 3, self.entries.shape[1]), np.float32)
        order = np.argsort(pairs.ordered[:, 0])
        _sum_walks(
            (linked.starts, linked.neighbours), linked.is_hub, self.entries, pairs.ordered, order, sums
        )
        walks = np.arcsinh(sums * _SCALES)[:, : _REVERSE + is_directed]
        ends = pairs.given if is_directed else pairs.ordered
        return [*walks.swapaxes(0, 1), *(self.own[nodes] for nodes in ends.T)]


@jit(error_model="numpy")
def _sum_walks(
    lists: tuple[np.ndarray, np.ndarray],
    is_hub: np.ndarray,
    values: np.ndarray,
    pairs: np.ndarray,
    order: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Sum the products of the values along each pair's walks, as `count_walks` counts them.

    A walk of two steps is divided by its middle's degree, and one of three by the roots of its two middles'.
    """
    starts, neighbours = lists
    n_values, first = values.shape[1], -1
    entry_of = np.zeros(len(is_hub), np.int64)  # 1 + a neighbour's entry in the first node's list
    reached = np.zeros((len(is_hub), n_values), np.float32)
    reached_from = np.full(len(is_hub), -1, np.int64)
    for row in order:
        if pairs[row, 0] != first:
            first = pairs[row, 0]
            for entry in range(starts[first], starts[first + 1]):
                middle = neighbours[entry]
                entry_of[middle] = entry + 1
                if is_hub[middle]:
                    continue
                share = np.float32((starts[middle + 1] - starts[middle]) ** -0.5)
                for onward in range(starts[middle], starts[middle + 1]):
                    end = neighbours[onward]
                    kept = np.float32(reached_from[end] == first)
                    reached_from[end] = first
                    for column in range(n_values):
                        step = share * values[entry, column] * values[onward, column]
                        reached[end, column] = kept * reached[end, column] + step

        second = pairs[row, 1]
        for entry in range(starts[second], starts[second + 1]):
            middle = neighbours[entry]
            share = np.float32(1 / (starts[middle + 1] - starts[middle]))
            is_common = starts[first] < entry_of[middle] <= starts[first + 1]
            for column in range(n_values):
                value = values[entry, column]
                if middle == first:
                    sums[row, _REVERSE, column] = value
                elif reached_from[middle] == first:
                    sums[row, _THREE_STEPS, column] += np.sqrt(share) * reached[middle, column] * value
                if is_common:
                    sums[row, _TWO_STEPS, column] += share * values[entry_of[middle] - 1, column] * value
