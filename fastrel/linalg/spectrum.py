"""Extreme eigenvectors by Chebyshev-filtered subspace iteration (Zhou, Saad, Tiago and Chelikowsky 2006).

Its cost is fixed in advance. Lanczos methods take many times as long where eigenvalues crowd together, as
they do at the edge of a graph's noise, and there no single eigenvector matters.
"""

from collections.abc import Callable

import numpy as np

from fastrel.linalg.pca import leading_axes

_DEGREE = 6  # a higher one would lose the weaker vectors in float32's rounding


def leading_eigenvectors(
    multiply: Callable[[np.ndarray], np.ndarray], start: np.ndarray, n_passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Estimates of the largest eigenvalues, in falling order, and their eigenvectors as columns.

    `multiply` applies a symmetric matrix whose spectrum lies in [−1, 1]. There are as many vectors as the
    random `start` has independent columns.
    """
    vectors, cut = start, 0.0
    for _ in range(n_passes):
        vectors = _orthonormal(_filtered(multiply, vectors, cut))
        values, axes = np.linalg.eigh(vectors.T @ multiply(vectors))
        vectors, cut = vectors @ axes[:, ::-1].copy(), max(float(values[0]), 0.0)
    return values[::-1], vectors


def _filtered(multiply: Callable[[np.ndarray], np.ndarray], vectors: np.ndarray, cut: float) -> np.ndarray:
    """Applies the Chebyshev polynomial that is small on [−1, cut] and grows fastest above it."""
    centre, radius = (cut - 1) / 2, (cut + 1) / 2
    previous, current = vectors, (multiply(vectors) - centre * vectors) / radius
    for _ in range(_DEGREE - 1):
        following = multiply(current)
        following -= centre * current
        following *= 2 / radius
        following -= previous
        previous, current = current, following
    return current


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    precise = vectors.astype(np.float64)
    squares, axes = leading_axes(precise.T @ precise)
    is_kept = squares > 1e-11 * squares[0]
    return vectors @ (axes[:, is_kept] / np.sqrt(squares[is_kept]))
