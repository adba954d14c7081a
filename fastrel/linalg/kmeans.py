"""k-means by Lloyd's algorithm.

scikit-learn's adds up its centres in an order that depends on the threads, which would change results.
"""

import numpy as np

from fastrel.linalg.rows import unit_rows
from fastrel.partition import compact, one_hot

_ROWS_AT_A_TIME = 4096


def k_means(points: np.ndarray, centres: np.ndarray, n_rounds: int) -> np.ndarray:
    """The centres after `n_rounds` from these. A centre that loses all its points is dropped."""
    for _ in range(n_rounds):
        centres = group_means(points, compact(nearest_centre(points, centres)))
    return centres


def group_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean of each group's points, or zeros for an empty group."""
    return unit_rows(one_hot(labels, dtype=np.float32).T.tocsr(), 1) @ points


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each point, the row of the centre at the least Euclidean distance."""
    parts = np.array_split(points, len(points) // _ROWS_AT_A_TIME + 1)
    return np.concatenate([closeness(part, centres).argmax(axis=1) for part in parts])


def closeness(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """x·c − |c|²/2 for each point and centre, which orders a point's centres as their distances do."""
    products = points @ centres.T
    products -= np.einsum("ij,ij->i", centres, centres) / 2
    return products
