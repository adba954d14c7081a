"""Faint groups by the Bethe Hessian (Saade, Krzakala and Zdeborová 2014), down to the detection limit.

No single partition of such groups pays for naming its members, so the first-moment bound passes them over.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr
from scipy.sparse.linalg import eigsh

from fastrel.models.sbm.assortative.gibbs import Chain
from fastrel.models.sbm.assortative.parts import Parts
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import compact


def faint_groups(part: Parts, n_found: int, seed: int) -> np.ndarray | None:
    """The groups of a single part, if its spectrum shows more than the `n_found` that it has."""
    part = replace(part, nodes=np.arange(len(part.nodes)))
    labels = _spectral_groups(part, n_found, seed)
    if labels is None:
        return None
    # The weakest eigenvalues can sink into the noise. Two groups that were so fused show once they are alone.
    labels = _by_majority(part, labels, seed)
    groups, finer = part.split(labels), labels.copy()
    for number in np.flatnonzero(groups.sizes >= SETTINGS.least_faint).tolist():
        group = groups.only(number)
        if (pieces := _spectral_groups(group, 1, seed)) is not None:
            finer[group.nodes] = finer.max() + 1 + pieces
    return labels if np.array_equal(finer, labels) else _by_majority(part, compact(finer), seed)


def _spectral_groups(part: Parts, n_found: int, seed: int) -> np.ndarray | None:
    from fastrel.linalg.kmeans import k_means, nearest_centre

    vectors = _informative_vectors(part, n_found, seed)
    if vectors is None:
        return None
    points = vectors / np.maximum(np.linalg.norm(vectors, axis=1), 1e-12)[:, None]
    # Pivots of a QR factorisation lie far apart (Damle, Minden and Ying 2019).
    pivots = qr(points.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    return compact(nearest_centre(points, k_means(points, points[pivots], 10)))


def _by_majority(part: Parts, labels: np.ndarray, seed: int) -> np.ndarray:
    """Each node goes where a Gibbs chain from `labels` most often puts it."""
    chain, nodes = Chain(part, labels, seed), np.arange(len(labels))
    votes = np.zeros((len(labels), labels.max() + 1), np.int16)
    for _ in range(SETTINGS.faint_sweeps):
        chain.sweep(1.0)
        votes[nodes, chain.labels] += 1
    return compact(votes.argmax(axis=1), np.int32)


def _informative_vectors(part: Parts, n_found: int, seed: int) -> np.ndarray | None:
    """The Hessian D − A has a negative eigenvalue for each group, where D^-½ A D^-½ has one above 1."""
    matrix, n_nodes = part.arcs.matrix().astype(np.float64), part.arcs.n_nodes
    if part.against is not None:
        matrix = matrix - part.against.arcs.matrix()
    squares = matrix.power(2).sum(axis=1)
    # The growth rate of non-backtracking walks on the squared weights. Noise stays within its square root.
    growth = (squares @ squares - (matrix.data**4).sum()) / max(squares.sum(), 1e-9)
    if growth <= SETTINGS.least_growth * abs(matrix.data).max(initial=1) ** 2:
        return None
    couplings = matrix.data / np.sqrt(growth)
    matrix.data = couplings**2 / (1 - couplings**2)
    scale = sp.diags_array((1 + matrix.sum(axis=1)) ** -0.5)
    matrix.data = couplings / (1 - couplings**2)
    matrix = scale @ matrix @ scale
    start, most = np.random.default_rng(seed).random(n_nodes), min(SETTINGS.most_faint_groups, n_nodes // 8)
    n_wanted = n_found + 1
    if n_wanted > most:
        return None
    values, vectors = eigsh(matrix, n_wanted, which="LA", v0=start, tol=SETTINGS.eigen_tolerance)

    def beyond(edge: float) -> np.ndarray:
        """Where the signs cancel, the vector that is alike in all groups lies in the noise, and is added."""
        found = vectors[:, values > edge]
        if part.against is None or (found.sum(axis=0) ** 2).sum() > SETTINGS.constant_share * n_nodes:
            return found
        return np.column_stack([np.full(n_nodes, n_nodes**-0.5), found])

    # The margin has the Tracy–Widom scale of the edge.
    if beyond(1 + SETTINGS.edge_margin * n_nodes ** (-2 / 3)).shape[1] < n_wanted:
        return None
    while values.min() > 1 and n_wanted < most:
        n_wanted = min(3 * n_wanted, most)
        values, vectors = eigsh(matrix, n_wanted, which="LA", v0=start, tol=SETTINGS.eigen_tolerance)
    return beyond(1)
