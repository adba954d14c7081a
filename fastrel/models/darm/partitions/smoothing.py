"""The directions in which linked nodes' features agree, smoothed over the links."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from fastrel.models.darm.partitions.features import level_rows, principal_components
from fastrel.models.darm.partitions.strengths import scaled, strengths_of, times

# However alike neighbours are, a node keeps 13% of its own features, or all would blur to one value.
_MAX_REACH = 0.87
_MIN_WIDTH = 24
_STRONGEST = 8  # directions that set the reach


class Agreement(NamedTuple):
    """Features along the axes of their covariance across links, from most alike to most opposed."""

    directions: np.ndarray
    covariances: np.ndarray
    n_alike: int  # directions in which linked nodes are more alike than chance allows
    n_opposed: int

    @property
    def is_opposed(self) -> bool:
        return self.n_opposed > 2 * self.n_alike

    @property
    def n_signals(self) -> int:
        return self.n_opposed if self.is_opposed else self.n_alike

    def emphasized(self, power: float) -> "Agreement":
        """Each direction scaled by that power of its covariance."""
        return self._replace(directions=self.directions * np.abs(self.covariances) ** np.float32(power))

    def leading(self, count: int, opposed: bool) -> np.ndarray:
        return (self.directions[:, ::-1] if opposed else self.directions)[:, :count]


def _normalized(adjacency: sp.csr_array) -> sp.csr_array:
    """D^-1/2 A D^-1/2."""
    return scaled(adjacency, np.maximum(strengths_of(adjacency), 1) ** -0.5)


def whitened(components: np.ndarray, ridge: float = 1.0) -> np.ndarray:
    """Strong components brought to one variance, so that links choose among them; weak ones stay small."""
    variances = np.einsum("ij,ij->j", components, components) / len(components)
    return level_rows(components / np.sqrt(variances + ridge * variances.mean()))


def agreement(points: np.ndarray, adjacency: sp.csr_array) -> Agreement:
    """Diagonalise Xᵀ B X, with B the normalized modularity matrix.

    Were the points dealt to the nodes at random, that would be a Wigner matrix, whose spectrum has a known
    edge. Only what passes the edge counts.
    """
    if not adjacency.nnz:
        return Agreement(points, np.zeros(points.shape[1], np.float32), 0, 0)
    points = points - points.mean(axis=0)
    walk = _normalized(adjacency)
    by_degree = np.sqrt(strengths_of(adjacency) / np.float32(adjacency.nnz)) @ points
    covariances, axes = np.linalg.eigh(points.T @ times(walk, points) - np.outer(by_degree, by_degree))
    variances = np.linalg.eigvalsh(points.T @ points / len(points)).clip(1e-6)
    edge = np.linalg.norm(walk.data) * (2 * np.sqrt(variances[-1] * variances.sum()) + 4 * variances[-1])
    n_alike, n_opposed = (int(np.count_nonzero(side > edge)) for side in (covariances, -covariances))
    return Agreement(points @ axes[:, ::-1].copy(), covariances[::-1], n_alike, n_opposed)


class Smoother(NamedTuple):
    """How far to spread features over one graph's links, and how many directions to keep."""

    reach: float  # the share of the signal that survives a hop; negative where groups avoid each other
    n_signals: int

    @classmethod
    def of(cls, shared: Agreement, adjacency: sp.csr_array) -> Self:
        """The reach is the covariance over two links against that over one: a node's noise enters neither."""
        signal = shared.leading(min(shared.n_signals, _STRONGEST), shared.is_opposed)
        degrees, sums = strengths_of(adjacency).astype(np.float64), times(adjacency, signal)
        squares = adjacency.power(2)
        n_pairs = np.square(degrees) - strengths_of(squares)
        has_pairs = np.diff(adjacency.indptr) > 1
        one_hop = (has_pairs / np.maximum(degrees, 1e-6)) @ (signal * sums).sum(axis=1)
        pairs = np.square(sums).sum(axis=1) - squares @ np.square(signal).sum(axis=1)
        two_hops = (has_pairs / np.maximum(n_pairs, 1e-6)) @ pairs
        reach = float(np.clip(two_hops / abs(one_hop), 0, _MAX_REACH)) if one_hop else 0.5
        return cls(-reach if shared.is_opposed else reach, shared.n_signals)

    def spread(self, signal: np.ndarray, adjacency: sp.csr_array) -> np.ndarray:
        """Personalized PageRank: the sum over h of reach^h times the signal h hops away."""
        loops = sp.eye_array(len(signal), dtype=np.float32, format="csr")
        step = np.float32(self.reach) * _normalized(adjacency + loops if self.reach > 0 else adjacency)
        own, total = np.float32(1 - abs(self.reach)) * signal, signal
        for _ in range(int(2.5 / (1 - abs(self.reach)))):
            total = times(step, total)
            total += own
        return total

    def embed(self, shared: Agreement, adjacency: sp.csr_array, width: int) -> np.ndarray:
        """The `width` strongest directions, smoothed."""
        return self.spread(level_rows(shared.leading(width, np.signbit(self.reach))), adjacency)

    def width_for(self, n_groups: int) -> int:
        """Several directions for each group, but not many more than carry a signal."""
        return min(max(_MIN_WIDTH, 2 * n_groups), 3 * max(self.n_signals, n_groups - 1) // 2)


def points_for(embedding: np.ndarray, n_groups: int) -> np.ndarray:
    """The rows to cluster into `n_groups`."""
    return level_rows(principal_components(level_rows(embedding), 3 * n_groups))
