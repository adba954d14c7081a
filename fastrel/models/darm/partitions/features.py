"""Node features of any kind and scale, as a few principal components."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from fastrel.graph.values import Features
from fastrel.linalg import leading_axes, principal_components, scaled_features

MAX_COMPONENTS = 128
# Past this many columns, a randomized SVD is quicker than the exact covariance.
_EXACT_COLUMNS = 512
_N_ROUNDS = 7
WIDE = 4  # columns for each row
WIDE_RUN = 16  # components of a wide table that are multiplied at a time


def shuffled_columns(table: Features, rng: np.random.Generator) -> Features:
    """The same columns with nothing to do with each other."""
    if isinstance(table, np.ndarray):
        return rng.permuted(table, axis=0)
    # Each column turns the shuffled rows by its own amount, so no two of its values land in one cell.
    cells, n_rows = table.tocoo(), table.shape[0]
    used, columns = np.unique(cells.col, return_inverse=True)
    rows = (rng.permutation(n_rows)[cells.row] + rng.integers(n_rows, size=len(used))[columns]) % n_rows
    return sp.csr_array((cells.data, (rows, cells.col)), table.shape)


def feature_components(features: Features, rng: np.random.Generator) -> np.ndarray:
    """Up to MAX_COMPONENTS principal components of the scaled features; none if all rows are alike."""
    return components_of(scaled_features(features), rng)


def components_of(table: Features, rng: np.random.Generator) -> np.ndarray:
    """The same, from features that are scaled already."""
    if isinstance(table, sp.csr_array) and table.nnz == table.shape[1]:
        # One-hot ids. No node is like another, so any axes would do, and LAPACK's follow the order of rows.
        return np.zeros((table.shape[0], 0), np.float32)
    if table.shape[1] <= _EXACT_COLUMNS:
        products, mean = table.T @ table, table.mean(axis=0)
        axes = leading_axes(products / table.shape[0] - np.outer(mean, mean))[1]
        return principal_components(table @ axes[:, :MAX_COMPONENTS])
    if table.shape[1] > WIDE * table.shape[0]:
        return principal_components(_wide_components(table, rng))
    seed = int(rng.integers(2**31))
    left, sizes, _ = randomized_svd(table, MAX_COMPONENTS, n_iter=_N_ROUNDS, random_state=seed)
    return principal_components(left * sizes)


def _wide_components(table: Features, rng: np.random.Generator) -> np.ndarray:
    """Subspace iteration on the rows' products. An SVD would hold and factorise a row for each column."""
    by_column = table.T.tocsr() if isinstance(table, sp.csr_array) else table.T

    def times_products(basis: np.ndarray) -> np.ndarray:
        runs = np.split(basis, range(WIDE_RUN, basis.shape[1], WIDE_RUN), axis=1)
        return np.hstack([by_column.T @ (by_column @ run) for run in runs])

    basis = rng.standard_normal((table.shape[0], MAX_COMPONENTS + 10), np.float32)
    for _ in range(_N_ROUNDS):
        basis = np.linalg.qr(times_products(basis))[0]
    sizes, axes = leading_axes(basis.T @ times_products(basis))
    return basis @ (axes * np.sqrt(sizes))[:, :MAX_COMPONENTS]


def level_rows(points: np.ndarray) -> np.ndarray:
    """Rows of about one length. With few columns a row's length tells groups apart, so more of it stays."""
    lengths = np.einsum("ij,ij->i", points, points)
    return points / np.sqrt(lengths + lengths.mean() / max(points.shape[1], 1) + 1e-30)[:, None]
