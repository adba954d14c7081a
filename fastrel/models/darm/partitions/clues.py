"""What a graph's features and links have in common."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.linalg import scaled_features
from fastrel.models.darm.partitions.clustering import group_means
from fastrel.models.darm.partitions.features import components_of
from fastrel.models.darm.partitions.smoothing import Agreement, Smoother, agreement, whitened

_WEAK_REACH = 0.7
_EXPLAINED = 0.2  # the share of the shared directions that errors in the groups may leave


class Clues:
    """A graph's features, in the forms that the partitions and the encoder's input are made from.

    Attributes
    ----------
    components : N×C principal components; no columns if there are no features, or all rows are alike.
    counts : the scaled table, if it is sparse and never negative, as words are.
    adjacency : the links, at their strengths. Set it before asking for anything that follows from it.
    """

    adjacency: sp.csr_array

    def __init__(self, graph: Graph, rng: np.random.Generator) -> None:
        self.components, self.counts = np.zeros((graph.n_nodes, 0), np.float32), None
        if graph.features is not None:
            table = scaled_features(graph.features)
            self.components = components_of(table, rng)
            if isinstance(table, sp.csr_array) and table.data.min(initial=0) >= 0:
                self.counts = table

    @property
    def linked(self) -> np.ndarray:
        """All the components, or a leading few if the noise of the rest hides what those share."""
        return self._sharing[0]

    @property
    def shared(self) -> Agreement:
        return self._sharing[1]

    @cached_property
    def smoother(self) -> Smoother:
        return Smoother.of(self.shared, self.adjacency)

    def unexplained(self, labels: np.ndarray) -> int:
        """In how many directions linked nodes' features go together beyond what their groups explain."""
        points = whitened(self.linked)
        points -= group_means(points, labels)[labels]
        return agreement(points, self.adjacency).n_alike

    def spreads(self, source: str, labels: np.ndarray) -> bool:
        """Whether to average a node's evidence with its neighbours', and not add it up as a blockmodel does.

        Adding counts alike neighbours twice. Averaging makes too little of many weak links.
        """
        if source != "both" or abs(self.smoother.reach) < _WEAK_REACH:
            return False
        return self.shared.is_opposed or self.unexplained(labels) > _EXPLAINED * self.shared.n_signals

    def signal(self, source: str, n_groups: int) -> np.ndarray:
        """The columns that speak of groups from this source."""
        if not self.components.size:
            return self.components
        if source == "links":
            return np.ascontiguousarray(self.shared.leading(self.shared.n_signals, self.shared.is_opposed))
        if source == "both":
            return whitened(self.linked)
        points = self.components[:, : 3 * n_groups]
        return points / np.sqrt(points.var(axis=0).sum())

    @cached_property
    def _sharing(self) -> tuple[np.ndarray, Agreement]:
        best = self.components, agreement(whitened(self.components), self.adjacency)
        for count in (24, 8, 2):
            if best[1].n_signals < count / 2 and count < self.components.shape[1]:
                shared = agreement(whitened(self.components[:, :count]), self.adjacency)
                if shared.n_signals > 1.5 * best[1].n_signals:
                    best = self.components[:, :count], shared
        return best
