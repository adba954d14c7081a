"""Faint groups, from the eigenvalues that lie past those of noise."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

from fastrel.models.darm.partitions.blockmodel import count_links, refined
from fastrel.models.darm.partitions.clustering import cluster
from fastrel.models.darm.partitions.features import level_rows
from fastrel.models.darm.partitions.strengths import Links, scaled, strengths_of

_MAX_DIRECTIONS = 256
_DENSE_NODES = 400  # up to which a whole eigendecomposition is the quicker


def faint_communities(links: Links, n_groups: int | None, rng: np.random.Generator) -> np.ndarray:
    """From the links, or from their heavy or their light weights: whichever shows most groups, if any."""
    views = [(0, _outliers(links.plain, rng)[:, 1:])]  # the first follows the degrees
    if links.scores is not None:
        scores, degrees = links.scores.clip(-2, 2), np.diff(links.plain.indptr)
        for _ in range(4):  # nodes whose links are all heavy are no group
            halves = strengths_of(links.with_values(scores)) / (degrees + 1) / 2
            scores = scores - np.repeat(halves, degrees) - halves[links.plain.indices]
        views += [(sign, _outliers(links.with_values(sign * scores), rng)) for sign in (1, -1)]
    for sign, directions in sorted(views, key=lambda view: -view[1].shape[1]):
        if directions.size:  # K groups span K - 1 directions
            labels = cluster(level_rows(directions), n_groups or directions.shape[1] + 1, rng)
            if not sign or (sign * _leads_inside(links, labels) > 0).all():
                return refined(links.strengthened_by(labels), directions[:, :0], labels, rng)
    return np.zeros(links.plain.shape[0], np.intp)


def _leads_inside(links: Links, labels: np.ndarray) -> np.ndarray:
    """For each group, the mean score of the weights inside it, less that of the weights that leave it."""
    assert links.scores is not None
    sums, counts = (count_links(matrix, labels) for matrix in (links.with_values(links.scores), links.plain))
    inside = sums.diagonal() / (counts.diagonal() + 1)
    return inside - (sums.sum(axis=1) - sums.diagonal()) / (counts.sum(axis=1) - counts.diagonal() + 1)


def _outliers(matrix: sp.csr_array, rng: np.random.Generator) -> np.ndarray:
    """The eigenvectors of the Bethe Hessian whose eigenvalues are negative, the most negative first.

    Each marks an eigenvalue of the non-backtracking matrix past `radius`, where those of noise end.
    """
    n_nodes, squares = matrix.shape[0], matrix.power(2)
    sums = strengths_of(squares).astype(np.float64)
    onward = (sums @ sums - np.square(squares.data).sum(dtype=np.float64)) / (sums.sum() + 1e-30)
    if onward <= squares.data.sum() / max(matrix.nnz, 1):  # walks die out
        return np.zeros((n_nodes, 0), np.float32)
    radius = np.sqrt(onward) * (1.05 + 3 / np.sqrt(n_nodes))  # a small graph's noise strays further
    passed = (matrix.data / np.float32(radius)).clip(-0.9, 0.9)
    pattern = matrix.indices, matrix.indptr
    couplings = sp.csr_array((passed / (1 - passed**2), *pattern), matrix.shape)
    scales = (1 + strengths_of(sp.csr_array((couplings.data * passed, *pattern), matrix.shape))) ** -0.5
    # The Hessian is diag(scales)⁻² - couplings, so its negative eigenvalues are this matrix's past one.
    walk = scaled(couplings, scales)
    if n_nodes <= _DENSE_NODES:
        values, vectors = np.linalg.eigh(walk.toarray())
    else:
        start, count = rng.standard_normal(n_nodes, np.float32), 2
        while True:
            values, vectors = eigsh(walk, count, which="LA", v0=start, tol=0.005)
            if values[0] <= 1 or count >= _MAX_DIRECTIONS:
                break
            count = min(4 * count, _MAX_DIRECTIONS)
    return (scales[:, None] * vectors[:, values > 1][:, ::-1]).astype(np.float32)
