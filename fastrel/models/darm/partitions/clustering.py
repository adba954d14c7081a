"""Clustering of points: Ward's tree on a sample, then k-means, then a Gaussian mixture."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components

from fastrel._jit import jit

_CHUNK_CELLS = 2_000_000
_MAX_ROUNDS = 20


def sample_size(n_groups: int) -> int:
    """How many nodes fix the groups' centres well enough."""
    return max(4000, 30 * n_groups)


def tree_size(n_groups: int) -> int:
    """How many nodes give each group a few leaves of the tree, whose cost is their square."""
    return max(500, min(10 * n_groups, 3000), n_groups)


def compact(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 without gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


@jit
def _add_rows(sums: np.ndarray, points: np.ndarray, labels: np.ndarray) -> None:
    for row, label in enumerate(labels):
        for column in range(points.shape[1]):
            sums[label, column] += points[row, column]


def group_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    sizes = np.bincount(labels)
    sums = np.zeros((len(sizes), points.shape[1]))
    _add_rows(sums, np.ascontiguousarray(points, np.float32), np.ascontiguousarray(labels, np.intp))
    return (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)


def row_chunks(n_rows: int, n_columns: int) -> list[slice]:
    """Runs of rows that keep a table of scores small."""
    step = max(1, _CHUNK_CELLS // n_columns)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def _linear_scores(points: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> Iterator[np.ndarray]:
    """Each point's score for each group, a run of rows at a time."""
    return (points[rows] @ weights.T + bias for rows in row_chunks(len(points), len(weights)))


def best_group(points: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return np.concatenate([scores.argmax(axis=1) for scores in _linear_scores(points, weights, bias)])


def nearest_mean(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    return best_group(points, means, -0.5 * np.square(means).sum(axis=1))


class WardTree:
    """Starts for k-means at any number of groups. Unlike random seeds, they rarely share or split a group."""

    def __init__(self, points: np.ndarray, max_groups: int, rng: np.random.Generator) -> None:
        self.leaves = rng.permutation(len(points))[: tree_size(max_groups)]
        tree = linkage(points[self.leaves], "ward")
        self.merges, self.heights = tree[:, :2].astype(np.intp), tree[:, 2]

    def widest_steps(self, max_groups: int) -> list[int]:
        """The three numbers of groups after which a merge costs most, against the merge before."""
        heights = self.heights[::-1][:max_groups] + 1e-6 * self.heights[-1] + 1e-30
        return (np.argsort(heights[:-1] / heights[1:])[-3:] + 2).tolist()

    def k_means(self, points: np.ndarray, n_groups: int) -> np.ndarray:
        """Lloyd's rounds from the tree's cut, on any coordinates of the same nodes."""
        labels = nearest_mean(points, group_means(points[self.leaves], self._cut(n_groups)))
        for _ in range(_MAX_ROUNDS):
            before = compact(labels)
            labels = nearest_mean(points, group_means(points, before))
            if np.mean(labels != before) < 0.002:
                break
        return compact(labels)

    def _cut(self, n_groups: int) -> np.ndarray:
        n_leaves = len(self.leaves)
        children = self.merges[: max(n_leaves - n_groups, 0)].ravel()
        parents = n_leaves + np.arange(len(children)) // 2
        forest = sp.coo_array((np.ones(len(children)), (children, parents)), (2 * n_leaves, 2 * n_leaves))
        return compact(connected_components(forest, directed=False)[1][:n_leaves])


def within_covariance(points: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The covariance of points about their groups' means, kept invertible."""
    total = (points.T @ points).astype(np.float64) / len(points)
    ridge = 1e-3 * np.trace(total) / max(len(total), 1) + 1e-12
    return total - (means.T * (sizes / len(points))) @ means + ridge * np.eye(len(total))


def discriminant(points: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and bias of each group's log density, for Gaussians with one covariance."""
    weights = np.linalg.solve(within_covariance(points, means, sizes), means.T).T.astype(np.float32)
    return weights, -0.5 * (weights * means).sum(axis=1)


def group_scores(points: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    """The `discriminant` of these groups at each point, a run of rows at a time."""
    return _linear_scores(points, *discriminant(points, group_means(points, labels), np.bincount(labels)))


def _fit_mixture(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """EM from `labels`; returns the `discriminant`. The shared covariance discounts spread inside groups."""
    before = np.bincount(labels).astype(np.float32)
    weights, bias = discriminant(points, group_means(points, labels), before)
    for _ in range(_MAX_ROUNDS):
        sums, sizes = np.zeros_like(weights), np.full_like(bias, 1e-6)
        for rows in row_chunks(len(points), len(weights)):
            scores = weights @ points[rows].T + bias[:, None]
            shares = np.exp(np.maximum(scores - scores.max(axis=0), -30))  # no slow subnormal numbers
            shares /= shares.sum(axis=0)
            sums += shares @ points[rows]
            sizes += shares.sum(axis=1)
        weights, bias = discriminant(points, sums / sizes[:, None], sizes)
        if np.abs(sizes - before).sum() < 1e-4 * len(points):
            break
        before = sizes
    return weights, bias


def cluster(
    points: np.ndarray, n_groups: int, rng: np.random.Generator, start: np.ndarray | None = None
) -> np.ndarray:
    """A label for each point, from k-means or from the labels `start`.

    There are fewer than `n_groups` where the points do not differ enough.
    """
    if n_groups == 1 or not points.size:
        return np.zeros(len(points), np.intp)
    rows = rng.permutation(len(points))[: sample_size(n_groups)]
    sample = points[rows]
    labels = (
        WardTree(sample, n_groups, rng).k_means(sample, n_groups) if start is None else compact(start[rows])
    )
    return compact(best_group(points, *_fit_mixture(sample, labels)))
