"""The result of a sharded fit: one rank's rows of it, and gathering them into a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone

from fastrel.distributed import start
from fastrel.distributed.group import GroupRanks
from fastrel.distributed.pieces import HeldPieces
from fastrel.distributed.rows import Rows, whole_matrix
from fastrel.graph import Graph
from fastrel.graph.ids import id_array
from fastrel.graph.values import DENSE_CELLS
from fastrel.models.mixed.base import MixedMembership, fitted_from, trace_frame
from fastrel.models.mixed.links import of_nodes
from fastrel.models.mixed.memberships import summed_memberships
from fastrel.models.mixed.totals import links_to_expect, matched
from fastrel.models.summary import confidences, own_shares
from fastrel.ops.pairs import Blockmodel, State
from fastrel.partition import normalized_memberships
from fastrel.sampling.alignment import aligned
from fastrel.sampling.chain import Chain


@dataclass(frozen=True)
class Holding:
    """A rank's nodes in the chain, their rows of the adjacency matrix in its order, and the nodes `aside`."""

    rows: Rows
    nodes: np.ndarray
    positions: np.ndarray  # in the graph without its pieces
    bipartite: bool
    graph: Graph | None  # the whole, if the rank was given it
    aside: HeldPieces | None


class Shard:
    """One rank's rows of what a fitted model would hold. The communities have the same numbers on all ranks.

    Attributes
    ----------
    nodes_ : the ids of this rank's nodes. Each node is on one rank.
    labels_, memberships_, degree_corrections_ : a row for each of them.
    n_groups_, strengths_, trace_ : the same on every rank. In an a-MMSB, r is zero and σ(q) is B's diagonal.
    """

    def __init__(
        self, estimator: MixedMembership, model: Blockmodel, chain: Chain, holding: Holding, ranks: GroupRanks
    ) -> None:
        self._estimator, self._model, self._chain = clone(estimator), model, chain
        self._holding, self._ranks = holding, ranks
        self.nodes_, self._positions, self.trace_ = (
            holding.nodes,
            holding.positions,
            trace_frame(model, [chain]),
        )
        windows = self._calibrated()
        if (aside := holding.aside) is not None:
            self.nodes_ = np.concatenate([holding.nodes, aside.nodes])
            self._positions = np.r_[
                np.flatnonzero(aside.pieces.numbers < 0)[holding.positions], aside.positions
            ]
            model, windows = aside.pieces.appended_to(model, windows, self._positions, ranks)
        self.n_groups_, self._n_nodes = model.n_groups, ranks.sum(len(self.nodes_))
        memberships = summed_memberships(model, windows)
        labels = memberships.argmax(axis=1)
        order = self._by_falling_size(labels)
        self.labels_, self.memberships_ = (
            np.argsort(order)[labels],
            normalized_memberships(memberships, order),
        )
        if model.n_slots and self._n_nodes * model.n_groups <= DENSE_CELLS:  # as in a whole model
            self.memberships_ = sp.csr_array(self.memberships_).toarray()
        self.degree_corrections_ = np.mean([window.corrections for window in windows], 0, np.float64)
        self.strengths_ = np.mean([window.strengths[0, order] for window in windows], 0, np.float64)
        self._confidences: Any = None
        if holding.rows.nnz <= 2 * start.MOST_GATHERED:
            whole, positions = self.gather(), ranks.collect(self._positions)
            shares = [None] * ranks.size if whole is None else [confidences(whole)[own] for own in positions]
            self._confidences = ranks.exchange(shares)[0]

    def to_frame(self) -> pd.DataFrame:
        """This rank's rows of a model's `to_frame()`.

        Beyond a million links, `membership`, a node's share of its main community, stands in place of
        `confidence`, which takes further chains on the whole graph.
        """
        last = (
            {"membership": own_shares(self)}
            if self._confidences is None
            else {"confidence": self._confidences}
        )
        frame = pd.DataFrame({"node": self.nodes_, "group": self.labels_} | last)
        if self._holding.bipartite:
            frame["node"], frame["side"] = (id_array(node[at] for node in self.nodes_) for at in (1, 0))
        return frame

    def gather(self) -> MixedMembership | None:
        """An ordinary fitted model on the first rank, and None on the others. Every rank must call it."""
        holding, ranks = self._holding, self._ranks
        with ranks.together():
            n_cells = (
                holding.rows.shape[0] * (self._model.n_slots or self.n_groups_) * len(self._chain.windows)
            )
            n_bytes = 0 if ranks.rank else 24 * n_cells + 40 * holding.rows.nnz
            ranks.require_memory(n_bytes, "gathering this model", "let each rank write its own rows")
            order, windows = ranks.collect(holding.positions), _joined(ranks.collect(self._chain.windows))
            graph = holding.graph or self._gather_graph()
            if ranks.rank or graph is None:
                return None
            chain = self._chain._replace(windows=windows, nodes=np.concatenate(order))
            pieces = None if holding.aside is None else holding.aside.pieces
            return fitted_from(self._estimator, graph, self._model, chain, pieces)

    def _by_falling_size(self, labels: np.ndarray) -> np.ndarray:
        """The order that `renumber_by_size` would give the communities, from the labels of all ranks."""
        firsts = np.full(self.n_groups_, self._n_nodes)
        np.minimum.at(firsts, labels, self._positions)
        sizes = self._ranks.sum(np.bincount(labels, minlength=self.n_groups_))
        return np.lexsort((np.min(self._ranks.gather(firsts), axis=0), -sizes))

    def _calibrated(self) -> list[State]:
        holding, ranks, windows = self._holding, self._ranks, self._chain.windows
        sides = np.array([side for side, _ in holding.nodes], np.int8) if holding.bipartite else None
        n_links = links_to_expect(self._chain, holding.rows.nnz // 2, holding.bipartite)
        if len(windows) == 1:
            return matched(self._model, windows, n_links, sides, ranks)
        # Only a small graph has several windows, so each rank can hold them whole to match their communities.
        sides = None if sides is None else np.concatenate(ranks.gather(sides))
        whole = matched(self._model, _joined(ranks.gather(windows)), n_links, sides)
        back = np.argsort(np.concatenate(ranks.gather(holding.positions)))
        return [
            of_nodes(window, holding.positions) for window in aligned([of_nodes(one, back) for one in whole])
        ]

    def _gather_graph(self) -> Graph | None:
        holding, ranks = self._holding, self._ranks
        nodes, positions = ranks.collect(self.nodes_), ranks.collect(self._positions)
        in_chain = ranks.collect(self._positions[: len(holding.nodes)])
        aside = [] if holding.aside is None else ranks.collect(holding.aside.links)
        if (adjacency := whole_matrix(holding.rows, ranks)) is None:
            return None
        ends = np.hstack([np.concatenate(in_chain)[np.array(sp.triu(adjacency).coords)], *aside])
        ids = np.concatenate(nodes)[np.argsort(np.concatenate(positions))]
        return Graph.from_positions(ids, *ends, bipartite=holding.bipartite)

    def __repr__(self) -> str:
        share = f"{len(self.nodes_):,} of {self._n_nodes:,} nodes"
        return f"Shard(rank {self._ranks.rank} of {self._ranks.size}: {share}, {self.n_groups_} communities)"


def _joined(by_rank: list[list[State]]) -> list[State]:
    """Each window, with the rows of all the ranks."""
    return [
        pieces[0]._replace(
            memberships=(sp.vstack if sp.issparse(pieces[0].memberships) else np.vstack)(
                [piece.memberships for piece in pieces]
            ),
            corrections=np.concatenate([piece.corrections for piece in pieces]),
        )
        for pieces in zip(*by_rank, strict=True)
    ]
