"""Stacking: a fitted model of groups' link probabilities and memberships, as columns that describe a pair."""

from threading import Lock
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastrel.models.base import GroupModel
from fastrel.models.links.topology import Pairs, Topology
from fastrel.ranking import Products, Proposer, largest_entries


class ModelScores:
    """The model's own probability of a link."""

    def __init__(self, model: GroupModel) -> None:
        self.model, self.lock = model, Lock()  # a model sets thread limits, which are global

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        ends = pairs.given if pairs.structure.graph.directed else pairs.ordered
        with self.lock:
            return [np.log(self.model.predict_links(self.model.nodes_[ends]) + 1e-12)[:, None]]


class SharedGroups:
    """The chance that two nodes are in one group, and the same with small groups counting for more."""

    def __init__(self, memberships: Any, structure: Topology) -> None:
        self.structure, self.memberships = structure, largest_entries(memberships)
        self.rarities = 1 / (self.memberships.T @ (structure.degrees + 1.0) + 1)

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        shared = self.memberships[pairs.ordered[:, 0]] * self.memberships[pairs.ordered[:, 1]]
        floor = 0.1 / (len(self.structure.tails) + 1)
        return [np.column_stack([shared.sum(axis=1), np.log(shared @ self.rarities + floor)])]

    def proposers(self) -> list[Proposer]:
        weighted = sp.diags_array(self.structure.degrees + 1.0) @ self.memberships
        return [Products(self.memberships * self.rarities, weighted, self.structure.graph.sides)]
