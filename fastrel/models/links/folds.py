"""Three ways to hold out links for training: at random, the next in time, and all those of some nodes."""

from typing import NamedTuple

import numpy as np

from fastrel.graph import Graph
from fastrel.models.links.negatives import NegativeSampler, NewNodeSampler
from fastrel.models.links.recency import recent_activity
from fastrel.models.links.settings import SETTINGS
from fastrel.models.links.topology import Topology


class RandomFold(NamedTuple):
    """Hides some rows of the graph's positive links."""

    rows: np.ndarray

    @property
    def size(self) -> int:
        """How many of its hidden links the classifier is trained on, at most."""
        return len(self.rows)

    def split(self, whole: Topology) -> tuple[Graph, np.ndarray]:
        """The graph that is left, and the hidden links."""
        return _without(whole, self.rows), whole.graph.links[self.rows]

    def sampler(self, rest: Topology, cells: np.ndarray | None, count: int) -> NegativeSampler:
        # Walks avoid hubs, and the likeliest links of a dense two-mode table are between hubs.
        return NegativeSampler(rest, cells, count, rest.degrees if rest.graph.bipartite else None)

    def log_scale(self, whole: Topology, rest: Topology, pairs: np.ndarray) -> np.ndarray | float:
        """The log of the hidden links that the classifier's odds should assume, for each pair."""
        links = whole.graph.links[self.rows]
        return np.log(whole.graph.n_edges) + _degree_correction(whole.degrees, rest.degrees, links, pairs)


class TimeFold(NamedTuple):
    """Keeps the events before `start`, and hides the pairs that are first linked from then until `stop`."""

    start: float
    stop: float
    size: int

    def split(self, whole: Topology) -> tuple[Graph, np.ndarray]:
        graph = whole.signed_graph
        assert graph.times is not None
        return graph.with_events(graph.times < self.start), graph.with_events(
            graph.times < self.stop
        ).positive().links

    def sampler(self, rest: Topology, cells: np.ndarray | None, count: int) -> NegativeSampler:
        return NegativeSampler(rest, cells, count, recent_activity(rest.signed_graph))

    def log_scale(self, whole: Topology, rest: Topology, pairs: np.ndarray) -> np.ndarray | float:
        return np.log(max(rest.graph.n_edges, 1))


class NodeFold(NamedTuple):
    """Hides every link of some nodes, which then look like new nodes that have only features."""

    nodes: np.ndarray
    rows: np.ndarray  # of their links
    size: int

    def split(self, whole: Topology) -> tuple[Graph, np.ndarray]:
        return _without(whole, self.rows), whole.graph.links[self.rows]

    def sampler(self, rest: Topology, cells: np.ndarray | None, count: int) -> NewNodeSampler:
        assert cells is not None
        return NewNodeSampler(rest, cells, count, self.nodes)

    def log_scale(self, whole: Topology, rest: Topology, pairs: np.ndarray) -> np.ndarray | float:
        return np.log(len(self.rows))


Fold = RandomFold | TimeFold | NodeFold


def draw_folds(graph: Graph, share: float, most: int, enough: int, rng: np.random.Generator) -> list[Fold]:
    """Up to `most` disjoint sets of about `share` of the rows of `graph.links`, until `enough` are drawn."""
    size = int(np.clip(share * graph.n_edges, 1, enough))
    n_folds = min(most, graph.n_edges // size, -(-enough // size))
    return list(map(RandomFold, rng.choice(graph.n_edges, (n_folds, size), replace=False)))


def time_folds(graph: Graph, most: int) -> list[Fold]:
    """Rolling-origin folds (Tashman 2000), latest first. Empty if the links began at too few times."""
    ties = graph.positive()
    if ties.times is None or not ties.n_edges:
        return []
    began = np.append(ties.times[np.sort(np.unique(ties.event_links(), return_index=True)[1])], np.inf)
    # A cut never divides the links that began at one time: it moves back to the first of them.
    places = (ties.n_edges * np.geomspace(1, SETTINGS.earliest_cut, most + 1)[1:]).astype(int)
    cuts = np.r_[np.searchsorted(began, began[places]), np.searchsorted(began, began[places[0]], "right")]
    folds: list[Fold] = []
    for n_before in np.unique(cuts[(cuts > 0) & (cuts < ties.n_edges)])[::-1]:
        last = began[min(int(n_before * (1 + SETTINGS.horizon)), ties.n_edges - 1)]
        n_by_end = np.searchsorted(began, last, "right")
        if sum(fold.size for fold in folds) < SETTINGS.enough_links:
            size = min(n_by_end - n_before, SETTINGS.enough_links // SETTINGS.min_time_folds)
            folds.append(TimeFold(began[n_before], began[n_by_end], int(size)))
    n_hidden, n_past = sum(fold.size for fold in folds), cuts[cuts < ties.n_edges].max(initial=0)
    wanted = SETTINGS.min_time_share * ties.n_edges
    return folds if n_hidden >= min(wanted, SETTINGS.enough_links) and n_past >= wanted else []


def node_folds(whole: Topology, rng: np.random.Generator) -> list[Fold]:
    """Disjoint sets of linked nodes. In a two-mode graph, only from sides that have unlinked nodes."""
    graph, sides = whole.graph, whole.open_pairs.sides
    nodes = rng.permutation(np.flatnonzero((whole.degrees > 0) & np.isin(sides, sides[whole.is_unlinked])))
    folds: list[Fold] = []
    for part in np.array_split(nodes, round(1 / SETTINGS.emptied_share))[: SETTINGS.n_node_folds]:
        if len(part) and sum(fold.size for fold in folds) < SETTINGS.enough_new_links:
            rows = np.flatnonzero(np.isin(graph.links, part).any(axis=1))
            folds.append(NodeFold(part, rows, min(len(rows), SETTINGS.enough_new_links // 2)))
    return folds


def _without(whole: Topology, rows: np.ndarray) -> Graph:
    """The graph without some rows of its positive links."""
    graph = whole.signed_graph
    if graph.weights is not None and graph.signed:
        rows = np.flatnonzero(graph.weights > 0)[rows]
    return graph.with_links(np.bincount(rows, minlength=graph.n_edges) == 0)


def _degree_correction(
    degrees: np.ndarray, thinned: np.ndarray, links: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """How much likelier each pair is a link in the whole graph than in the fold, by the degrees of its ends.

    Hiding links leaves more nodes of low degree, so in a fold a low degree says less about a missing link.
    """
    top = SETTINGS.degree_classes - 1

    def counts(values: np.ndarray) -> np.ndarray:
        return np.bincount(np.minimum(values, top).ravel(), minlength=top + 1) + 1.0

    n_nodes = counts(degrees)
    # Missing links would leave this many nodes unlinked. If fewer are, each still lacks only about one link.
    n_nodes[0] = max(n_nodes[0], SETTINGS.default_missing * n_nodes[1])
    gains = counts(degrees[links] - 1) / n_nodes * counts(thinned) / counts(thinned[links])
    return np.log(gains)[np.minimum(thinned[pairs], top)].sum(axis=1)
