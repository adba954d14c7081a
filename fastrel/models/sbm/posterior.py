"""Posterior means over sampled partitions: memberships, and the probabilities of links."""

import numpy as np
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.graph.counting import count_ends
from fastrel.graph.values import dense_if_small
from fastrel.models.sbm.terms import BERNOULLI, Terms
from fastrel.partition import count_blocks
from fastrel.ranking import Proposer, from_blocks


def memberships(samples: np.ndarray) -> np.ndarray | sp.csr_array:
    """N×K: the share of the samples that put each node in each group."""
    n_samples, n_nodes = samples.shape
    away = samples != samples[0]
    shape = n_nodes, int(samples[0].max()) + 1
    visits = sp.csr_array((np.ones(away.sum()), (away.nonzero()[1], samples[away])), shape)
    visits += sp.csr_array((n_samples - away.sum(axis=0), (np.arange(n_nodes), samples[0])), shape)
    visits.data /= n_samples
    return dense_if_small(visits)


def block_totals(
    links: np.ndarray, labels: np.ndarray, n_groups: int, directed: bool, counts: np.ndarray | None = None
) -> sp.csr_array:
    """K×K: the links from each group to each. An undirected link counts in both directions."""
    blocks = count_blocks(links, labels, n_groups, counts)
    return blocks if directed else blocks + blocks.T


def parameters(
    graph: Graph, labels: np.ndarray, terms: Terms
) -> tuple[np.ndarray | sp.csr_array, np.ndarray]:
    """The block matrix ω and the degree parameters θ of greatest likelihood."""
    sizes, counts = np.bincount(labels), graph.weights if terms.weight_model == "counts" else None
    blocks = block_totals(graph.links, labels, len(sizes), graph.directed, counts).tocoo()
    degrees, theta = count_ends(graph.links, len(labels), counts), np.ones((len(labels), 1 + graph.directed))
    if terms.degree_corrected:
        for column, degree in zip(
            theta.T, degrees.T if graph.directed else [degrees.sum(axis=1)], strict=True
        ):
            volumes = np.bincount(labels, degree)[labels]
            column[:] = np.where(volumes > 0, degree / np.maximum(volumes, 1), 1 / sizes[labels])
    else:
        no_loops = (blocks.row == blocks.col) & (terms.law == BERNOULLI)
        blocks.data /= np.maximum(sizes[blocks.row] * (sizes[blocks.col] - no_loops), 1)
    return dense_if_small(blocks), theta if graph.directed else theta[:, 0]


class LinkOdds:
    """The chance of a link between two nodes, given their groups.

    A block's density is its share of linked pairs. Empty blocks are not impossible: the Good-Turing share of
    the links, those that would open a new block, is spread over all blocks by their degrees.
    Two nodes of relative degrees θ and θ' link with probability 1 − (1 − density)^(θ θ').
    """

    def __init__(
        self, links: np.ndarray, labels: np.ndarray, sides: np.ndarray | None, directed: bool, corrected: bool
    ) -> None:
        # Each group has a cell for either side of a bipartite graph.
        self.n_sides = 1 if sides is None else 2
        self.sides = np.zeros(len(labels), np.int8) if sides is None else sides
        cells, n_cells = labels * self.n_sides + self.sides, (int(labels.max()) + 1) * self.n_sides
        blocks = block_totals(links, cells, n_cells, directed)
        n_ends = 1 if directed else 2
        novel = (np.count_nonzero(blocks.data == 1) / n_ends + 1) / (len(links) + 2)
        self.blocks = dense_if_small(blocks * (1 - novel))
        self.sizes = np.maximum(np.bincount(cells, minlength=n_cells), 1)

        # A link more for each node is the posterior mean under a flat prior on θ.
        degrees = count_ends(links, len(labels)).T
        degrees = (degrees if directed else degrees + degrees[::-1]) + 1
        volumes = np.stack([np.bincount(cells, row, n_cells) for row in degrees])
        self.degrees = degrees if corrected else np.ones_like(degrees)
        self.mean_degrees = np.maximum(volumes / self.sizes, 1) if corrected else np.ones_like(volumes)
        outgoing, incoming = volumes.reshape(2, -1, self.n_sides).sum(axis=1)
        self.shares = volumes * np.sqrt(novel * n_ends * (len(links) + 1) / (outgoing @ incoming[::-1] + 1))

    def proposers(self, memberships: np.ndarray | sp.csr_array) -> list[Proposer]:
        """The best linked nodes of the densest blocks, and of the whole graph."""
        shares = sp.coo_array(memberships)
        cells = shares.row, shares.col * self.n_sides + self.sides[shares.row]
        by_cell = sp.csr_array((shares.data, cells), (len(self.sides), len(self.sizes)))
        outgoing, incoming = (sp.diags_array(1 / row) for row in self.sizes * self.mean_degrees)
        densities = outgoing @ sp.csr_array(self.blocks) @ incoming
        return from_blocks(by_cell, densities, self.degrees[1], self.sides)

    def averaged(self, pairs: np.ndarray, samples: np.ndarray, unsure: np.ndarray) -> np.ndarray:
        """For M×2 positions, the mean over the sampled partitions, which differ at the `unsure` nodes."""
        sources, targets = pairs.T
        possible = sources != targets if self.n_sides == 1 else self.sides[sources] != self.sides[targets]
        chances = self._given(pairs, samples[0][pairs])
        # Most nodes never leave their group, so only the pairs with an end that has are priced again.
        rows = np.flatnonzero(unsure[sources] | unsure[targets])
        ends, usual, changes = pairs[rows], samples[0][pairs[rows]], np.zeros(len(rows))
        for labels in samples[1:]:
            groups = labels[ends]
            moved = np.flatnonzero((groups[:, 0] != usual[:, 0]) | (groups[:, 1] != usual[:, 1]))
            changes[moved] += self._given(ends[moved], groups[moved]) - chances[rows[moved]]
        chances[rows] += changes / len(samples)
        return possible * chances

    def _given(self, pairs: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """For M×2 positions in M×2 groups."""
        if not len(pairs):
            return np.zeros(0)
        first, second = (groups.astype(np.int64) * self.n_sides + self.sides[pairs]).T
        expected = self.blocks[first, second] + self.shares[0, first] * self.shares[1, second]
        slots = np.maximum(self.sizes[first] * (self.sizes[second] - (first == second)), 1)
        density = np.minimum(expected / slots, 1 - 1 / (slots + 2))
        degrees = self.degrees[0, pairs[:, 0]] * self.degrees[1, pairs[:, 1]]
        exposure = degrees / (self.mean_degrees[0, first] * self.mean_degrees[1, second])
        return -np.expm1(exposure * np.log1p(-density))
