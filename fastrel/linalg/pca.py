"""Principal component analysis: of a table, and of its covariance across a graph's links."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from fastrel.graph.values import Features
from fastrel.linalg.sparse import sparse_product


def principal_components(
    table: Features, count: int | None = None, rng: np.random.Generator | None = None, n_iter: int = 2
) -> np.ndarray:
    """The centred rows along at most `count` axes of greatest variance, less those that are rounding error.

    With `rng`, a table of more than `count` columns is first reduced by a randomized SVD with `n_iter` power
    iterations (Halko, Martinsson and Tropp 2011), so that a wide sparse table is never made dense.
    """
    if rng is not None and count is not None and table.shape[1] > count:
        rank, seed = min(count, table.shape[0]), int(rng.integers(2**31))
        left, singular_values, _ = randomized_svd(table, rank, n_iter=n_iter, random_state=seed)
        table = left * singular_values
    points = table if isinstance(table, np.ndarray) else table.toarray()
    mean_square = np.square(points).mean(axis=0).sum()
    points = points - points.mean(axis=0, dtype=np.float64).astype(np.float32)
    variances, axes = leading_axes(points.T @ points / len(points))
    return points @ axes[:, variances > 1e-6 * mean_square][:, :count]


def leading_axes(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of a covariance matrix, largest first, and its eigenvectors as columns."""
    values, vectors = np.linalg.eigh(np.asarray(covariance, dtype=np.float64))
    return np.maximum(values[::-1], 0).astype(np.float32), vectors[:, ::-1].astype(np.float32)


def link_covariance_axes(
    points: np.ndarray, adjacency: sp.csr_array, *, modularity: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues, largest first, and eigenvectors of Xᵀ D^-1/2 A D^-1/2 X, for centred points X.

    Linked nodes are alike along the first axes, and opposed along those with negative eigenvalues. With
    `modularity`, what the degrees alone would give is subtracted from A, as in the modularity matrix.
    """
    degrees = adjacency.sum(axis=1).astype(np.float32)
    scaled = points * np.maximum(degrees, 1)[:, None] ** -0.5
    covariance = scaled.T @ sparse_product(adjacency, scaled)
    if modularity and adjacency.nnz:
        total = degrees @ scaled
        covariance -= np.outer(total, total) / degrees.sum()
    values, axes = np.linalg.eigh(covariance)
    return values[::-1], axes[:, ::-1].copy()
