"""Tiny connected components, each of which is one community and stays out of the chain.

In the chain, their communities would cost time, and nodes of the large components would drift into them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import logit

from fastrel._ranks import ALONE, Ranks
from fastrel.graph import Graph
from fastrel.graph.counting import count_ends
from fastrel.models.mixed.links import of_nodes
from fastrel.models.mixed.settings import SETTINGS
from fastrel.models.mixed.start import default_model
from fastrel.ops.pairs import Blockmodel, State
from fastrel.partition import one_hot
from fastrel.sampling.methods import Size


class Pieces(NamedTuple):
    numbers: np.ndarray  # each node's piece, or −1 in the core: the rest of the graph, with unlinked nodes
    degrees: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> "Pieces | None":
        """None if the plain `graph` has no such pieces."""
        _, labels = connected_components(graph.adjacency(np.int8), connection="strong")
        return cls.among(labels, count_ends(graph.links, graph.n_nodes).sum(axis=1))

    @classmethod
    def among(cls, labels: np.ndarray, degrees: np.ndarray) -> "Pieces | None":
        """From each node's component and degree. Pieces are numbered by their first nodes."""
        sizes = np.bincount(labels)
        most = min(SETTINGS.max_piece, sizes.max() * SETTINGS.piece_share)
        is_core = ((sizes == 1) | (sizes > most))[labels]
        if is_core.all():
            return None
        numbers = np.full(len(labels), -1, np.int32)
        numbers[~is_core] = pd.factorize(labels[~is_core])[0]
        return cls(numbers, degrees)

    def core_of(self, graph: Graph) -> Graph:
        is_core = self.numbers < 0
        ends = (is_core.cumsum() - 1)[graph.links[is_core[graph.links[:, 0]]]]
        return Graph.from_positions(graph.nodes[is_core], *ends.T, bipartite=graph.bipartite)

    def added_to(self, model: Blockmodel, windows: list[State]) -> tuple[Blockmodel, list[State]]:
        """The model and the means of the whole graph, from those of the core."""
        positions = np.argsort(self.numbers >= 0, kind="stable")
        whole, windows = self.appended_to(model, windows, positions)
        return whole, [of_nodes(window, np.argsort(positions)) for window in windows]

    def appended_to(
        self, model: Blockmodel, windows: list[State], positions: np.ndarray, ranks: Ranks = ALONE
    ) -> tuple[Blockmodel, list[State]]:
        """The same for this rank's `positions`: those of the windows' rows, and then some in pieces."""
        n_groups = model.n_groups + int(self.numbers.max()) + 1
        whole = default_model(
            model.likelihood, n_groups, Size.of(len(self.numbers), self.degrees.sum() // 2), "cir"
        )
        return whole, [self._appended(whole, window, positions, ranks) for window in windows]

    def _appended(self, model: Blockmodel, core: State, positions: np.ndarray, ranks: Ranks) -> State:
        """A piece has no outside link, so its r are about an unlinked node's. Its q gives it its density."""
        is_piece, (in_core, in_pieces) = self.numbers >= 0, np.split(positions, [len(core.corrections)])
        rows = np.searchsorted(np.flatnonzero(is_piece), in_pieces)
        numbers, degrees = self.numbers[is_piece], self.degrees[is_piece]
        sizes, n_ends = np.bincount(numbers), np.bincount(numbers, degrees)
        corrections = np.zeros(len(numbers))
        if model.has_corrections:
            unlinked = core.corrections - np.log(2 * self.degrees[in_core] + 1)
            unlinked = np.median(np.concatenate(ranks.gather(unlinked)))
            corrections = unlinked + np.log(degrees * (sizes / n_ends)[numbers])
        densities = n_ends / (sizes * (sizes - 1) + 0.5)
        strengths = logit(densities) - 2 * np.bincount(numbers, corrections) / sizes
        memberships = sp.block_diag(
            [sp.csr_array(core.memberships), one_hot(numbers)[rows]], "csr", np.float32
        )
        if not model.n_slots:
            memberships = memberships.toarray()
        return State(
            memberships,
            np.r_[core.corrections, corrections[rows]],
            np.c_[core.strengths, strengths[None]],
            core.degree_prior,
        )
