"""Preferential attachment, Adamic-Adar and recent activity: scores to compare with, not probabilities."""

from typing import Any

import numpy as np

from fastrel.graph import Graph
from fastrel.models.base import Model
from fastrel.models.links.recency import recent_activity
from fastrel.models.links.topology import Pairs, Topology
from fastrel.models.links.walks import ADAMIC_ADAR
from fastrel.ranking import Products, Proposer, Structure, by_weight


class Degrees(Model):
    """The product of the two degrees."""

    random_state, n_threads, progress = 0, None, False

    def predict_links(self, pairs: Any) -> np.ndarray:
        return self._weights[self.graph_.pair_positions(pairs)].prod(axis=1, dtype=np.float64)

    def _usable_kinds(self, graph: Graph) -> Graph:
        return graph  # a baseline gives no notices

    def _usable_links(self, graph: Graph) -> Graph:
        return graph

    def _fit(self, graph: Graph) -> None:
        is_hub = np.ones(graph.n_nodes, bool)  # no walks longer than two steps are needed
        self._structure = Topology(graph.plain(), is_hub)
        self._weights: np.ndarray = self._structure.degrees

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        return [by_weight(self._weights + 1e-9, structure.graph.sides)]


class RecentActivity(Degrees):
    """The product of the two nodes' decayed counts of events."""

    def _fit(self, graph: Graph) -> None:
        self._weights = recent_activity(graph)


class AdamicAdar(Degrees):
    """The sum over common neighbours of 1 / log(degree)."""

    def predict_links(self, pairs: Any) -> np.ndarray:
        return (
            Pairs(self._structure, self.graph_.pair_positions(pairs)).walks[:, ADAMIC_ADAR].astype(np.float64)
        )

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        links, weights = structure.adjacency, 1 / np.log(np.maximum(structure.degrees, 2))
        return [*super()._link_proposers(structure), Products(links, links * weights, structure.graph.sides)]
