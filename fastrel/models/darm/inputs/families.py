"""Channels, in families: node vectors along which groups may lie, each with its eigenvalue.

They are the features' principal components, their axes of covariance across links, the eigenvectors of the
regularised modularity matrix (Qin and Rohe 2013) and of the weights, and waves over the degrees' ranks.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from fastrel.linalg import link_covariance_axes, sparse_product
from fastrel.linalg.spectrum import leading_eigenvectors
from fastrel.models.darm.inputs.features import Table, mean_squares, normalized_rows

# How many channels each family has at most.
WIDTHS = {
    "alike": 23,
    "opposed": 3,
    "components": 12,
    "assortative": 16,
    "disassortative": 2,
    "heavy": 4,
    "light": 1,
    "degrees": 3,
}
FROM_FEATURES = ("alike", "opposed", "components")
_SPARE = 8  # vectors beyond those wanted, which make subspace iteration converge


class Family(NamedTuple):
    name: str
    vectors: np.ndarray  # N × channels
    values: np.ndarray  # their eigenvalues, falling, and any that follow
    noise_edge: float  # the largest eigenvalue that chance would give


def from_features(table: Table, adjacency: sp.csr_array) -> list[Family]:
    components = normalized_rows(table.components[:, : 2 * WIDTHS["components"]], 1)
    families = [_family("components", components, mean_squares(table.components), table.noise_edge)]
    if not adjacency.nnz:
        return families
    points, degrees = table.whitened, np.maximum(np.diff(adjacency.indptr), 1)
    values, axes = link_covariance_axes(points, adjacency, modularity=True)
    variances = mean_squares(points)
    # Were the points dealt to the nodes at random, their covariance across links would be a Wigner matrix.
    spread = np.sqrt((adjacency @ (1 / degrees)) @ (1 / degrees))
    edge = 2 * spread * (np.sqrt(variances.max() * variances.sum()) + variances.max())
    unit = len(points) * variances.max()
    alike = normalized_rows(points @ axes[:, : WIDTHS["alike"]], 0.5)
    opposed = points @ axes[:, ::-1][:, : WIDTHS["opposed"]].copy()
    return [
        *families,
        _family("alike", alike, values / unit, edge / unit),
        _family("opposed", opposed, -values[::-1] / unit, edge / unit),
    ]


def from_links(adjacency: sp.csr_array, rng: np.random.Generator) -> list[Family]:
    degrees = np.diff(adjacency.indptr).astype(np.float32)
    ranks = (rankdata(degrees) - 0.5) / len(degrees)
    waves = np.cos(np.pi * ranks[:, None] * np.arange(1, WIDTHS["degrees"] + 1), dtype=np.float32)
    # Poisson degrees have a variance equal to their mean.
    dispersion = np.full(waves.shape[1], degrees.var() / max(degrees.mean(), 1e-3))
    families = [Family("degrees", waves, dispersion, 1.0)]
    if adjacency.nnz:
        families += _both_ends(("assortative", "disassortative"), adjacency, degrees, rng)
    return families


def from_weights(ranks: sp.csr_array, rng: np.random.Generator) -> list[Family]:
    """`ranks` has each link's weight as its rank, from −1 to 1."""
    return _both_ends(("heavy", "light"), ranks, None, rng)


def _both_ends(
    names: tuple[str, str], matrix: sp.csr_array, sums: np.ndarray | None, rng: np.random.Generator
) -> list[Family]:
    """The two ends of the spectrum of the regularised matrix, less what its row `sums` alone would give."""
    counts = np.diff(matrix.indptr)
    scales = ((counts + max(counts.mean(), 1)) ** -0.5).astype(np.float32)
    scaled = matrix.copy()
    scaled.data *= scales.repeat(counts) * scales[matrix.indices]
    variance = np.square(matrix.data).mean()
    if sums is None:
        expected = np.zeros_like(scales)
    else:
        expected = (scales * sums / np.sqrt(sums.sum())).astype(np.float32)
        variance *= max(1 - matrix.nnz / len(counts) ** 2, 0.05)
    edge = 2 * np.sqrt(variance * np.square(counts * scales**2).sum() / matrix.nnz)

    def end(name: str, sign: int, n_passes: int) -> Family:
        def multiply(vectors: np.ndarray) -> np.ndarray:
            product = sparse_product(scaled, vectors)
            product -= np.outer(expected, expected @ vectors)
            return product if sign > 0 else np.negative(product, out=product)

        width = -(-(WIDTHS[name] + _SPARE // 2) // _SPARE) * _SPARE
        start = rng.standard_normal((len(counts), min(width, len(counts))), np.float32)
        values, vectors = leading_eigenvectors(multiply, start, n_passes)
        return _family(name, normalized_rows(vectors[:, : WIDTHS[name]], 0.2), values, float(edge))

    return [end(names[0], 1, 4), end(names[1], -1, 3)]


def _family(name: str, vectors: np.ndarray, values: np.ndarray, edge: float) -> Family:
    return Family(name, vectors[:, : WIDTHS[name]], values, edge)
