"""The assortative blockmodel of one graph: its communities, their tree, and draws from their posterior."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel._backends.threads import map_threads
from fastrel.graph import Graph
from fastrel.graph.layers import Layer, has_layers, split_layers
from fastrel.models.sbm.assortative.bootstrap import staying
from fastrel.models.sbm.assortative.division import finest_groups, first_division, propose
from fastrel.models.sbm.assortative.forced import annealed, unclear_giant
from fastrel.models.sbm.assortative.gibbs import Chain
from fastrel.models.sbm.assortative.layers import Layers
from fastrel.models.sbm.assortative.merges import ordered_merges
from fastrel.models.sbm.assortative.parts import Parts, by_first_node, whole
from fastrel.models.sbm.assortative.selection import standing_out
from fastrel.models.sbm.scales import Dendrogram, Merges
from fastrel.models.sbm.settings import SETTINGS
from fastrel.models.sbm.terms import Terms
from fastrel.models.sbm.weights import magnitudes, strengths
from fastrel.partition import compact, contingency, per_group, row_argmax
from fastrel.partition.arcs import as_arcs, components, quotient


@dataclass
class Communities:
    """Labels are for all nodes of the graph, and are numbered from 0 without gaps."""

    graph: Parts  # as one part
    seed: int
    on_step: Callable[[], object] = bool

    @cached_property
    def components(self) -> Parts:
        """Without the nodes that have no link. There must be a link."""
        labels = components(self.graph.all_arcs)
        return self.graph if labels.max() == 0 else self.graph.split(labels, np.bincount(labels) > 1)

    def afresh(self, seed: int, priors: bool = True) -> "Communities":
        if len(self.graph.arcs.ends):
            _ = self.components  # so that all copies share them
        other = copy(self)
        other.seed = seed
        return other

    def search(self, n_groups: int | None, start: np.ndarray | None = None) -> list[np.ndarray]:
        return list(self._find(start) if n_groups is None else self._find_number(n_groups, start))

    def _find(self, start: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The finest groups that the links support, and the cut of their tree that stands out.

        Nodes without links share a group. `start` has earlier labels, with −1 for new nodes.
        """
        leaves, labels = np.full((2, len(self.graph.nodes)), -1)
        if len(self.graph.arcs.ends):
            parts = self.components
            start = None if start is None else start[parts.nodes]
            found = finest_groups(parts, self.seed, start, self.on_step)
            earlier = None if start is None else _majorities(found, start)
            groups = standing_out(parts, found, parts.blocks(found), earlier)
            # A node's best leaf need not lie in its best group, so nodes move again where leaves were merged.
            unmerged = np.bincount(parts.of_groups(found)) == np.bincount(parts.of_groups(groups[found]))
            chain = Chain(parts, groups[found], self.seed, unmerged[parts.of_node])
            leaves[parts.nodes], labels[parts.nodes] = found, _greedy(chain)
        labels = compact(labels + 1)
        return self.nested_in(compact(leaves + 1), labels), labels

    def _find_number(self, n_groups: int, start: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """As `_find`, with exactly `n_groups`. A `start` with as many is kept unless the cut is better."""
        leaves, labels = self._find(start)
        if (forced := self._forced(leaves, n_groups)) is not None:
            labels = forced
        elif labels.max() + 1 != n_groups:
            # Where components must share groups anyway, the largest is divided before the crumbs are parted.
            crowded = len(self.graph.arcs.ends) and n_groups < len(self.components.sizes)
            labels = self.refine(
                Dendrogram(self, [leaves] if crowded else [leaves, labels]).by_number(n_groups)
            )
        if start is not None and start.max() + 1 == n_groups:
            resumed = self.refine(np.where(start >= 0, start, _majorities(leaves, start).clip(0)[leaves]))
            labels = resumed if self._modularity(resumed) > self._modularity(labels) - 1e-9 else labels
        return (
            labels if forced is not None or n_groups > leaves.max() else self.nested_in(leaves, labels)
        ), labels

    def _forced(self, leaves: np.ndarray, n_groups: int) -> np.ndarray | None:
        """If no groups are clear, all go to the largest component, and none to crumbs."""
        giant = unclear_giant(self.components, n_groups, self.seed) if len(self.graph.arcs.ends) else None
        if giant is None:
            return None
        alone = replace(self, graph=replace(giant, nodes=np.arange(len(giant.nodes))))
        found = annealed(alone.graph, Dendrogram(alone, [leaves[giant.nodes]]).by_number(n_groups), self.seed)
        labels = np.full(len(leaves), np.bincount(found).argmax())
        labels[giant.nodes] = found
        return labels

    def bootstrapped(self, leaves: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For each node, the chance that it stays in its group, and its leaf too when the tree is regrown."""
        parts, chances = self.components, np.full(len(labels), 1 / (labels.max() + 1))  # for unlinked nodes
        found = by_first_node(leaves[parts.nodes])
        chances[parts.nodes] = staying(parts, found, per_group(labels[parts.nodes], found), self.seed)[found]
        return chances * (self.sample(labels, None, 1 + SETTINGS.quick_draws)[1:] == labels).mean(axis=0)

    def leaves(self) -> np.ndarray:
        """The finest groups alone."""
        leaves = np.zeros(len(self.graph.nodes), np.int64)
        if len(self.graph.arcs.ends):
            leaves[self.components.nodes] = 1 + finest_groups(self.components, self.seed)
        return compact(leaves)

    def nested_in(self, leaves: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Leaves that lie within the groups. A node that changed its group joins a leaf that it links to."""
        homes = _majorities(leaves, labels)
        strays = np.flatnonzero(homes[leaves] != labels)
        if not len(strays):
            return leaves
        links, leaves = self.graph.arcs.matrix()[strays].tocoo(), leaves.copy()
        near = homes[leaves[links.col]] == labels[strays[links.row]]
        cells = links.row[near], leaves[links.col[near]]
        shares = sp.csr_array((links.data[near], cells), (len(strays), len(homes)))
        leaves[strays] = np.where(np.diff(shares.indptr), row_argmax(shares), len(homes) + labels[strays])
        return compact(leaves)

    def refine(self, labels: np.ndarray, fixed: np.ndarray | None = None, n_warm: int = 0) -> np.ndarray:
        """Move the nodes that are not `fixed` greedily, after `n_warm` Gibbs sweeps. No group empties."""
        parts, numbers, names = self._by_piece(labels)
        chain, refined = Chain(parts, numbers, self.seed, self._kept(parts, fixed)), labels.copy()
        for _ in range(n_warm):
            chain.sweep(1.0)
        refined[parts.nodes] = names[_greedy(chain)]
        return refined

    def _modularity(self, labels: np.ndarray) -> float:
        blocks = self.graph.blocks(labels)
        total = max(blocks.volumes.sum(), 1e-9)
        return float(blocks.inside.sum() - blocks.volumes @ blocks.volumes / total) / total

    def sample(
        self,
        labels: np.ndarray,
        fixed: np.ndarray | None = None,
        n_samples: int = SETTINGS.n_samples,
        n_warm: int = 0,
    ) -> np.ndarray:
        """Rows of labels from Gibbs chains that start at `labels`, which is the first row."""
        parts, numbers, names = self._by_piece(labels)
        names = names.astype(np.min_scalar_type(labels.max()))
        samples = np.tile(labels.astype(names.dtype), (n_samples, 1))
        first = Chain(parts, numbers, self.seed, self._kept(parts, fixed))
        first.expect_sizes(np.bincount(numbers))
        for _ in range(1 + n_warm):  # one sweep finds the nodes that are in doubt, once for all chains
            first.sweep(1.0)

        def run(number: int) -> None:
            chain, rows = first.fork(number), samples[1 + number :: SETTINGS.n_chains]
            for step in range(1 - SETTINGS.chain_burn_in, len(rows)):
                chain.sweep(1.0)
                if step >= 0:
                    moved = np.flatnonzero(chain.labels != numbers)
                    rows[step, parts.nodes[moved]] = names[chain.labels[moved]]
                self.on_step()

        map_threads(run, range(SETTINGS.n_chains))
        return samples

    def merges(self, fine: np.ndarray, coarse: np.ndarray) -> Merges:
        return ordered_merges(self.graph.blocks(fine), per_group(coarse, fine))

    def finer(self, labels: np.ndarray) -> np.ndarray:
        """Every group cut by modularity, whatever the evidence. One that modularity keeps whole is halved."""
        parts = self.graph.split(labels)
        pieces = propose(parts, self.seed)[0]
        uncut = (np.bincount(parts.of_groups(pieces)) == 1)[parts.of_node]
        places = np.arange(len(labels)) - parts.bounds[parts.of_node]
        finer = np.empty_like(labels)
        finer[parts.nodes] = 2 * pieces + (uncut & (2 * places >= parts.sizes[parts.of_node]))
        return compact(finer)

    def _by_piece(self, labels: np.ndarray) -> tuple[Parts, np.ndarray, np.ndarray]:
        """Each connected set of groups as a part; labels in that order; and each label's old number."""
        parts = self.components if len(self.graph.arcs.ends) else self.graph
        own = labels[parts.nodes]
        pieces, sizes = parts.of_groups(own), np.bincount(own)
        if (pieces[own] != parts.of_node).any() or (sizes != np.bincount(labels)[: len(sizes)])[own].any():
            pieces = components(quotient(self.graph.all_arcs, labels)[0])  # a group spans several components
            parts = self.graph.split(pieces[labels])
            own, sizes = labels[parts.nodes], np.bincount(labels)
        used = np.flatnonzero(sizes)
        names, numbers = used[np.argsort(pieces[used], kind="stable")], np.empty(len(sizes), np.int32)
        numbers[names] = np.arange(len(names))
        return parts, numbers[own], names

    @staticmethod
    def _kept(parts: Parts, fixed: np.ndarray | None) -> np.ndarray | None:
        return None if fixed is None else fixed[parts.nodes]


class Weighting(NamedTuple):
    power: float = 0.0  # of the real weights' quantiles, or in a signed graph of their sizes
    couplings: np.ndarray | None = None  # with signs or layers, a factor for each of `split_layers`


def communities_of(graph: Graph, terms: Terms, weighting: Weighting) -> Communities:
    """Links count in both directions."""
    if weighting.couplings is not None:
        layers = _layers_of(split_layers(graph), terms, weighting.power)
        return Communities(layers.coupled(weighting.couplings), terms.seed)
    weights = _weights(graph, terms, weighting.power)
    if weights is None and not graph.directed:
        arcs = as_arcs(graph.adjacency(np.int8), weighted=False)
    else:
        arcs = as_arcs(_symmetric(graph, weights))
    return Communities(whole(arcs, terms.degree_corrected, terms.weight_model == "counts"), terms.seed)


def best_weighting(graph: Graph, terms: Terms) -> tuple[Communities, Weighting]:
    """The weighting under which the main division is best supported, and the graph weighted so.

    Weights that ignore the groups only add noise, so they lose to the plain links and change nothing.
    """
    weighting = Weighting()
    if graph.n_edges and (graph.signed or has_layers(graph)):
        layers = _layers_of(split_layers(graph), terms, 0.0)
        weighting = Weighting(0.0, layers.best_couplings(terms.seed))
    best = communities_of(graph, terms, weighting)
    if terms.weight_model != "real" or graph.weights is None or len(np.unique(abs(graph.weights))) < 2:
        return best, weighting
    most = first_division(best.components, terms.seed)[1]
    for power in SETTINGS.signed_powers if graph.signed else SETTINGS.weight_powers:
        rival = communities_of(graph, terms, weighting._replace(power=power))
        nats = first_division(rival.components, terms.seed)[1]
        if nats > most:
            best, weighting, most = rival, weighting._replace(power=power), nats
        elif most > 0:
            break
    return best, weighting


def _layers_of(layers: list[Layer], terms: Terms, power: float) -> Layers:
    signs, graphs = np.array([layer.sign for layer in layers]), [layer.graph for layer in layers]
    weights: list
    if signs.min() < 0 and terms.weight_model == "real" and power:
        weights = magnitudes(graphs, power)
    else:
        weights = [_weights(graph, terms, power) for graph in graphs]
    matrices = list(map(_symmetric, graphs, weights))
    return Layers(matrices, signs, terms.degree_corrected, terms.weight_model == "counts")


def _weights(graph: Graph, terms: Terms, power: float) -> np.ndarray | None:
    if terms.weight_model == "counts":
        return graph.weights
    return strengths(graph, power, terms.degree_corrected) if power else None


def _symmetric(graph: Graph, weights: np.ndarray | None) -> sp.csr_array:
    values = np.ones(graph.n_edges, np.float32) if weights is None else weights.astype(np.float32)
    matrix = sp.csr_array((values, tuple(graph.links.T)), (graph.n_nodes,) * 2)
    return matrix + matrix.T


def _greedy(chain: Chain) -> np.ndarray:
    chain.sweep(0.0)
    chain.sweep(0.0)
    return chain.labels


def _majorities(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each group, the label that most of its nodes have, from −1 up."""
    return row_argmax(contingency(groups, labels + 1)) - 1
