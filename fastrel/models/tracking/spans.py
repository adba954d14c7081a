"""A model's fit to a span of periods, pooled, and the blockmodel likelihood that it gives any period."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.models.refitting import refitted


class Contacts(NamedTuple):
    """Each linked pair of a period, from both its ends and once for each kind: a layer and a sign."""

    nodes: np.ndarray
    partners: np.ndarray
    kinds: np.ndarray
    weights: np.ndarray  # scaled so that their variance is a Poisson count's, as in quasi-likelihood


class Timeline:
    def __init__(self, graph: Graph, bounds: np.ndarray) -> None:
        assert graph.events is not None
        self.graph, self.events, self.bounds = graph, graph.events, bounds
        self.n_periods, self.n_kinds = len(bounds) - 1, len(graph.layer_names or [None]) << graph.signed
        self.contacts = [self._contacts(period) for period in range(self.n_periods)]

    def pooled(self, first: int, stop: int) -> tuple[Graph, np.ndarray]:
        """The graph of the nodes that are active in these periods, and their positions."""
        graph, events = self.graph, self.events.take(slice(self.bounds[first], self.bounds[stop]))
        active, ends = np.unique(events.links.ravel(), return_inverse=True)
        pooled = Graph.from_positions(
            graph.nodes[active],
            ends[::2],
            ends[1::2],
            features=None if graph.features is None else graph.features[active],
            weights=events.weights,
            layers=events.layers,
            directed=graph.directed,
            bipartite=graph.bipartite,
        )
        return pooled, active

    def _contacts(self, period: int) -> Contacts:
        events, n_nodes = self.events.take(slice(*self.bounds[period : period + 2])), self.graph.n_nodes
        kinds = np.zeros(len(events.links), np.int64) if events.layers is None else events.layers
        if events.weights is not None and self.graph.signed:
            kinds = 2 * kinds + (events.weights < 0)
        low, high = np.sort(events.links).T
        keys, rows = np.unique((low * n_nodes + high) * self.n_kinds + kinds, return_inverse=True)
        weights: np.ndarray = np.ones(len(keys))
        if events.weights is not None:
            weights = np.bincount(rows, abs(events.weights))
            weights = np.minimum(weights / np.quantile(weights, 0.99), 1)
            weights *= weights.sum() / (weights @ weights)
        pairs, kinds = np.divmod(keys, self.n_kinds)
        low, high = np.divmod(pairs, n_nodes)
        return Contacts(np.r_[low, high], np.r_[high, low], np.tile(kinds, 2), np.tile(weights, 2))


class Span:
    """`labels` has −1 for the nodes without an event from period `first` up to `stop`.

    A link from group r to group s is `floor + excess[r, s]` times as likely as by chance. The floor is the
    Good–Turing share of the links that would open a new block. `excess` has a K×K matrix for each kind, side
    by side.
    """

    def __init__(self, timeline: Timeline, model: Any, first: int, stop: int) -> None:
        self.timeline, self.first, self.stop = timeline, first, stop
        pooled, active = timeline.pooled(first, stop)
        self.labels = np.full(timeline.graph.n_nodes, -1, np.int32)
        # The links of a short span may be too few for the model, or of a sign that it cannot read.
        unfit = (model.n_groups or 1) > len(active) or not pooled.positive().n_edges
        self.labels[active] = 0 if unfit else refitted(model, pooled).labels_
        self.n_groups = int(self.labels.max()) + 1
        blocks = sp.coo_array(sum(map(self._blocks, timeline.contacts[first:stop])))
        volumes, total = blocks.sum(axis=1), blocks.sum()
        kinds, others = np.divmod(blocks.col, self.n_groups)
        single = blocks.data <= 1 + (blocks.row == others)  # a link inside a group counts twice
        self.floor = (blocks.data[single].sum() + 1) / (total + 2)
        chance = np.bincount(kinds, blocks.data)[kinds] * volumes[blocks.row] * volumes[others] / total**2
        blocks.data *= (1 - self.floor) / chance
        self.excess = blocks.tocsr()

    @cached_property
    def log_excess(self) -> sp.csr_array:
        """The log of each ratio, over the floor's."""
        return (self.excess / self.floor).log1p()

    def gain(self, period: int) -> float:
        """The log-likelihood of a period's links, given its degrees, over that of one group."""
        blocks = self._blocks(self.timeline.contacts[period])
        if not (total := blocks.sum()):
            return 0.0
        shares, of_kinds = (
            blocks.sum(axis=1) / total,
            blocks.sum(axis=0).reshape(-1, self.n_groups).sum(axis=1),
        )
        mean = shares @ self.excess @ np.outer(of_kinds / total, shares).ravel()
        return float((blocks * self.log_excess).sum() - total * np.log1p(mean / self.floor)) / 2

    def scores(self, period: int) -> sp.csr_array:
        """N×K: the log-likelihood of each node's links in each group, up to a constant of the node."""
        nodes, partners, kinds, weights = self.timeline.contacts[period]
        known = self.labels[partners] >= 0
        cells = nodes[known], (kinds * self.n_groups + self.labels[partners])[known]
        return (
            sp.csr_array((weights[known], cells), (len(self.labels), self.excess.shape[1]))
            @ self.log_excess.T
        )

    def _blocks(self, contacts: Contacts) -> sp.csr_array:
        own, other = self.labels[contacts.nodes], self.labels[contacts.partners]
        known = (own >= 0) & (other >= 0)
        cells = own[known], (contacts.kinds * self.n_groups + other)[known]
        return sp.csr_array(
            (contacts.weights[known], cells), (self.n_groups, self.timeline.n_kinds * self.n_groups)
        )
