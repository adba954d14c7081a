"""Tiny connected components, each of which is one community and stays out of the chain.

In the chain, their communities would cost time, and nodes of the large components would drift into them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import logit

from fastrel.graph import Graph
from fastrel.graph.counting import count_ends
from fastrel.models.mixed.links import of_nodes, residuals
from fastrel.models.mixed.settings import SETTINGS
from fastrel.ops.pairs import Blockmodel, State
from fastrel.partition import compact, one_hot


class Pieces(NamedTuple):
    numbers: np.ndarray  # each node's piece, or −1 in the core: the rest of the graph, with unlinked nodes
    core: Graph
    degrees: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> "Pieces | None":
        """None if the plain `graph` has no such pieces."""
        _, labels = connected_components(graph.adjacency(np.int8), connection="strong")
        sizes = np.bincount(labels)
        most = min(SETTINGS.max_piece, sizes.max() * SETTINGS.piece_share)
        is_core = ((sizes == 1) | (sizes > most))[labels]
        if is_core.all():
            return None
        numbers = np.full(graph.n_nodes, -1)
        numbers[~is_core] = compact(labels[~is_core])
        ends = (is_core.cumsum() - 1)[graph.links[is_core[graph.links[:, 0]]]]
        core = Graph.from_positions(graph.nodes[is_core], *ends.T, bipartite=graph.bipartite)
        return cls(numbers, core, count_ends(graph.links, graph.n_nodes).sum(axis=1))

    def added_to(self, model: Blockmodel, windows: list[State]) -> tuple[Blockmodel, list[State]]:
        """The model and the means of the whole graph, from those of the core."""
        n_groups = model.n_groups + int(self.numbers.max()) + 1
        n_slots = SETTINGS.n_slots if n_groups > SETTINGS.max_dense_groups else 0
        whole = replace(model, n_groups=n_groups, alpha=SETTINGS.concentration / n_groups, n_slots=n_slots)
        rows = np.argsort(np.argsort(self.numbers >= 0, kind="stable"))
        return whole, [of_nodes(self._appended(whole, window), rows) for window in windows]

    def _appended(self, model: Blockmodel, core: State) -> State:
        """A piece's r follow its degrees as the core's do, and its q gives it about its own links."""
        is_piece = self.numbers >= 0
        numbers, degrees = self.numbers[is_piece], self.degrees[is_piece]
        corrections, shares = np.zeros(len(numbers)), degrees / (degrees + SETTINGS.concentration)
        if model.has_corrections:
            scale = np.median(core.corrections - np.log(self.degrees[~is_piece] + 0.5))
            corrections = scale + np.log(degrees + 0.5)
        sizes, n_ends = np.bincount(numbers), np.bincount(numbers, degrees)
        n_pairs = np.bincount(numbers, shares) ** 2 - np.bincount(numbers, shares**2)
        strengths = logit(np.minimum(n_ends / n_pairs, 0.95)) - 2 * np.bincount(numbers, corrections) / sizes
        own = sp.diags_array(shares) @ one_hot(numbers)
        memberships = sp.block_diag([sp.csr_array(core.memberships), own], "csr", np.float32)
        if not model.n_slots:
            memberships = memberships.toarray() + (residuals(memberships) / model.n_groups)[:, None]
        return State(
            memberships.astype(np.float32, copy=False),
            np.r_[core.corrections, corrections],
            np.c_[core.strengths, strengths[None]],
            core.degree_prior,
        )
