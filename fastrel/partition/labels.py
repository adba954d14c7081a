"""Relabelling and one-hot encoding of labels, which are integers from 0 with one for each node."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fastrel.graph.counting import parts_of


def compact(labels: np.ndarray, dtype: DTypeLike = np.intp) -> np.ndarray:
    """The same groups in the same order, numbered from 0 without gaps."""
    highest = int(labels.max())
    if highest > 8 * len(labels):  # a table of all the numbers would cost more than a sort
        return np.unique(labels, return_inverse=True)[1].astype(dtype)
    labels, is_used = labels.astype(np.intp, copy=False), np.zeros(highest + 1, bool)
    is_used[labels] = True
    used, numbers = is_used.nonzero()[0], np.empty(highest + 1, dtype)
    numbers[used] = np.arange(len(used))
    return numbers[labels]


def per_group(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each group, the value that its members share."""
    shared = np.zeros(int(labels.max()) + 1, values.dtype)
    shared[labels.astype(np.intp, copy=False)] = values
    return shared


def row_argmax(matrix: sp.csr_array) -> np.ndarray:
    """The column of each row's largest stored entry, or 0. SciPy's own loops over the rows in Python."""
    rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
    order, best = np.argsort(matrix.data, kind="stable"), np.zeros(matrix.shape[0], np.int64)
    best[rows[order]] = matrix.indices[order]
    return best


def renumber_by_size(labels: np.ndarray, n_groups: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Labels numbered by falling group size, ties by their first node; and the old number of each new group.

    Empty groups come last. With the second result as `order`, `per_group[order]` follows the new numbers.
    """
    sizes = np.bincount(labels, minlength=n_groups or 0)
    first_node = np.full(len(sizes), len(labels))
    np.minimum.at(first_node, labels, np.arange(len(labels)))
    order = np.lexsort((first_node, -sizes))
    return np.argsort(order)[labels], order


def normalized_memberships(memberships: Any, order: np.ndarray) -> np.ndarray | sp.csr_array:
    """The columns `order` of a dense or sparse N×K table, as float64 with rows that sum to 1."""
    if sp.issparse(memberships):
        rows = sp.csr_array(memberships)[:, order].astype(np.float64, copy=False)
        rows.data /= rows.sum(axis=1).repeat(np.diff(rows.indptr))
        return rows.sorted_indices()
    result = np.empty((len(memberships), len(order)))
    for run in parts_of(len(memberships)):
        part = memberships[run][:, order].astype(np.float64, copy=False)
        np.divide(part, part.sum(axis=1)[:, None], out=result[run])
    return result


def one_hot(labels: np.ndarray, n_groups: int | None = None, dtype: DTypeLike = np.float64) -> sp.csr_array:
    """N×K, with a single 1 in each row."""
    n_nodes = len(labels)
    # Narrow indices keep SciPy from widening those of the other factor in a product.
    index = np.int32 if n_nodes < 2**31 else np.int64
    parts = np.ones(n_nodes, dtype), labels.astype(index), np.arange(n_nodes + 1, dtype=index)
    return sp.csr_array(parts, (n_nodes, int(labels.max()) + 1 if n_groups is None else n_groups))
