"""Induced subgraphs side by side, so that one pass divides many parts, each as if it were alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from fastrel.models.sbm.assortative.linkage import Blocks
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import compact, per_group
from fastrel.partition.arcs import Arcs, as_arcs, induced, quotient, sorted_by_group

_ARCS_PER_PIECE = 150_000  # with fewer, the threads would mostly wait for the interpreter


@dataclass(frozen=True)
class Parts:
    """Nodes in the order of their parts, with no link between two parts."""

    arcs: Arcs
    of_node: np.ndarray  # int32, rising from 0 without gaps
    nodes: np.ndarray  # each node's position in the whole graph
    degree_corrected: bool = True
    poisson: bool = False  # the weights are counts of independent links
    against: "Parts | None" = None  # the same parts, with the links that push their ends apart

    def split(self, groups: np.ndarray, kept: np.ndarray | None = None) -> "Parts":
        """Each of the `groups` as a part; or only those that are `kept`, of which there must be one."""
        order = sorted_by_group(groups, int(groups.max()) + 1)[0]
        order = order if kept is None else order[kept[groups[order]]]
        arcs, of_node = induced(self.arcs, order, groups), compact(groups[order], np.int32)
        against = self.against and self.against.split(groups, kept)
        return Parts(arcs, of_node, self.nodes[order], self.degree_corrected, self.poisson, against)

    def only(self, part: int, n_parts: int = 1) -> "Parts":
        if n_parts == len(self.sizes):
            return self
        first, stop = self.bounds[[part, part + n_parts]].tolist()
        starts = self.arcs.starts[first : stop + 1]
        run = slice(starts[0], starts[-1])
        arcs = Arcs(starts - starts[0], self.arcs.ends[run] - first, self.arcs.weights[run])
        of_node, against = (
            self.of_node[first:stop] - int(part),
            self.against and self.against.only(part, n_parts),
        )
        return replace(self, arcs=arcs, of_node=of_node, nodes=self.nodes[first:stop], against=against)

    def dealt(self) -> list["Parts"]:
        """Runs of parts, with about equal numbers of links. A small graph stays in one."""
        n_arcs = len(self.arcs.ends)
        if (n_pieces := n_arcs // _ARCS_PER_PIECE) < 2:
            return [self]
        cuts = np.searchsorted(self.arcs.starts[self.bounds], n_arcs * np.arange(1, n_pieces) // n_pieces)
        return [
            self.only(first, stop - first) for first, stop in pairwise(sorted({0, *cuts, len(self.sizes)}))
        ]

    def blocks(self, labels: np.ndarray, between: Arcs | None = None) -> Blocks:
        """If the links `between` the groups are at hand, they need not be counted again."""
        if self.against is not None:
            return net_blocks(*self.blocks_by_sign(labels), self.of_groups(labels))
        return self._own_blocks(labels, between)

    def blocks_by_sign(self, labels: np.ndarray) -> tuple[Blocks, Blocks]:
        assert self.against is not None
        return self._own_blocks(labels), self.against._own_blocks(labels)

    def _own_blocks(self, labels: np.ndarray, between: Arcs | None = None) -> Blocks:
        volumes, sizes = np.bincount(labels, self.volumes), np.bincount(labels).astype(np.float64)
        if between is None or len(self.arcs.weights) or not self.degree_corrected:
            return Blocks(*quotient(self.arcs, labels), volumes, sizes)
        return Blocks(between, np.maximum(volumes - between.degrees(), 0), volumes, sizes)

    def of_groups(self, labels: np.ndarray) -> np.ndarray:
        """The part that each group lies in."""
        return per_group(self.of_node, labels)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Over the nodes of each part."""
        return np.add.reduceat(values, self.bounds[:-1])

    @cached_property
    def all_arcs(self) -> Arcs:
        """Of either sign."""
        return self.arcs if self.against is None else as_arcs(self.arcs.matrix() + self.against.arcs.matrix())

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.searchsorted(self.of_node, np.arange(self.of_node[-1] + 2, dtype=np.int32))

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.bounds[1:] - self.bounds[:-1]

    @cached_property
    def degrees(self) -> np.ndarray:
        return self.arcs.degrees()

    @cached_property
    def volumes(self) -> np.ndarray:
        """What a node's expected links are proportional to. They sum to the degrees in each part."""
        return self.degrees if self.degree_corrected else (self.sums(self.degrees) / self.sizes)[self.of_node]

    @cached_property
    def dispersions(self) -> np.ndarray:
        """For each part, the variance of a pair's weight over its mean, as in quasi-likelihood.

        It is 1 for Poisson counts, 1 − p where pairs are linked with probability p, and more where weights
        vary. Log-likelihoods are divided by it.
        """
        return self._dispersions(self.against)

    @cached_property
    def dispersions_against(self) -> np.ndarray:
        assert self.against is not None
        return self.against._dispersions(self)

    def _dispersions(self, other_sign: "Parts | None") -> np.ndarray:
        if self.poisson:
            return np.ones(len(self.sizes))
        totals = np.maximum(self.sums(self.degrees), 1e-9)

        def mean_expected(model: Parts) -> np.ndarray:
            """Over these links, of the weight that the degrees of `model` give their pairs."""
            products = self.sums(model.volumes * self.arcs.times(model.volumes))
            return products / (totals * np.maximum(self.sums(model.degrees), 1e-9))

        squares = self.arcs._replace(weights=self.arcs.weights**2).degrees()
        sparse = np.maximum(self.sums(squares), 1e-9) / totals
        explained = mean_expected(self)
        if other_sign is not None:  # a pair has one sign only, so in a dense graph both tell the same
            explained *= np.maximum(1 - mean_expected(other_sign) / np.maximum(sparse - explained, 1e-9), 0)
        return np.maximum(sparse - explained, SETTINGS.least_dispersion * sparse)


def net_blocks(positive: Blocks, negative: Blocks, parts: np.ndarray) -> Blocks:
    """Totals with positive weights and the same signed modularity, up to a floor under the pairs of foes.

    Groups that only negative links join stay linked, faintly, so that the tree of groups has a join for them.
    """
    volumes = positive.volumes + SETTINGS.foes_share * negative.volumes
    pairs = (positive.between.matrix() + negative.between.matrix()).tocoo()
    groups = np.arange(len(parts))

    def net(links: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        chance, liked, disliked = (
            side[first] * side[second] / np.maximum(np.bincount(parts, side), 1e-9)[parts[first]]
            for side in (volumes, positive.volumes, negative.volumes)
        )
        return np.maximum(links - liked + disliked + chance, SETTINGS.foes_share * chance)

    if pairs.nnz:
        signed = positive.between.matrix() - negative.between.matrix()
        pairs.data = net(signed[pairs.coords], *pairs.coords)
    inside = net(positive.inside - negative.inside, groups, groups)
    return Blocks(as_arcs(pairs.tocsr()), inside, volumes, positive.sizes)


def whole(arcs: Arcs, degree_corrected: bool = True, poisson: bool = False) -> Parts:
    """A graph as one part."""
    return Parts(arcs, np.zeros(arcs.n_nodes, np.int32), np.arange(arcs.n_nodes), degree_corrected, poisson)


def by_first_node(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered in the order of their first nodes."""
    firsts = np.empty(labels.max() + 1, np.int32)
    firsts[labels[::-1]] = np.arange(len(labels) - 1, -1, -1)
    return compact(firsts[labels], np.int32)
