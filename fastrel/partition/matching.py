"""Matching the groups of two partitions, as a linear assignment problem on their overlaps."""

from typing import Any

import numpy as np
import scipy.sparse as sp


def contingency(first: np.ndarray, second: np.ndarray) -> sp.csr_array:
    """How many nodes each group of `first` shares with each of `second`. A label of -1 counts for nothing."""
    both = (first >= 0) & (second >= 0)
    shape = int(first.max()) + 1, int(second.max()) + 1
    return sp.csr_array((np.ones(both.sum()), (first[both], second[both])), shape)


def best_matching(overlaps: Any) -> np.ndarray:
    """For each row, its column in the one-to-one matching of greatest total overlap, or -1 if it has none.

    `overlaps` is sparse and holds whole numbers, on which the solver cannot stall through rounding.
    """
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    n_rows, n_columns = overlaps.shape
    # The solver must match every row, so each gets a spare column of weight 1, and true overlaps rise by 1.
    table, rows = sp.csr_array(overlaps), np.arange(n_rows + 1)
    weights = np.insert(table.data + 1.0, table.indptr[1:], 1.0)
    columns = np.insert(table.indices.astype(np.int32), table.indptr[1:], n_columns + rows[:-1])
    choices = sp.csr_array(
        (weights, columns, (table.indptr + rows).astype(np.int32)), (n_rows, n_columns + n_rows)
    )
    columns = min_weight_full_bipartite_matching(choices, maximize=True)[1]
    return np.where(columns < n_columns, columns, -1).astype(np.intp)


def match_groups(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each group of `labels`, the group of `reference` that it continues, or -1 if it is new.

    >>> match_groups(np.array([0, 0, 1, 1, 2]), np.array([1, 1, 0, 0, -1])).tolist()
    [1, 0, -1]
    """
    return best_matching(contingency(labels, reference))


def continued_numbers(labels: np.ndarray, earlier: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """For each of K groups, the number of the `earlier` group that it continues, so that 0 to K − 1 are used.

    `numbers` has one for each earlier group. New groups, and any whose number is K or more, fill the gaps.

    >>> continued_numbers(np.array([0, 0, 1, 2]), np.array([1, 1, -1, 0]), np.array([0, 2])).tolist()
    [2, 1, 0]
    """
    matches = match_groups(labels, earlier)
    found = np.where(matches >= 0, numbers[matches], -1)
    lacking = (found < 0) | (found >= len(found))
    found[lacking] = np.setdiff1d(np.arange(len(found)), found)
    return found
