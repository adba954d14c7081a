"""Sparse memberships as the node-pair kernel holds them: community, share, community, share, and so on."""

from typing import Any

import numpy as np
import scipy.sparse as sp

_ROWS_AT_A_TIME = 1 << 17


def to_slots(memberships: Any, n_slots: int) -> np.ndarray:
    memberships = sp.csr_array(memberships, dtype=np.float32, copy=True)
    memberships.sum_duplicates()
    memberships.eliminate_zeros()
    lengths = np.diff(memberships.indptr)
    if lengths.max(initial=0) > n_slots:
        raise ValueError(f"a node is in {lengths.max()} communities, but a row has only {n_slots} slots")
    rows = np.zeros((len(lengths), n_slots, 2), np.float32)
    nodes = np.arange(len(lengths)).repeat(lengths)
    rows[nodes, np.arange(len(nodes)) - memberships.indptr[nodes]] = np.column_stack(
        [memberships.indices, memberships.data]
    )
    return rows.reshape(len(lengths), 2 * n_slots)


def from_slots(rows: np.ndarray, n_columns: int) -> sp.csr_array:
    nodes, slots = np.nonzero(rows[:, 1::2] > 0)
    index = np.int32 if len(nodes) < 2**31 else np.int64
    starts = np.searchsorted(nodes, np.arange(len(rows) + 1)).astype(index)
    parts = rows[nodes, 2 * slots + 1], rows[nodes, 2 * slots].astype(index), starts
    matrix = sp.csr_array(parts, (len(rows), n_columns))
    matrix.sort_indices()
    return matrix


def leading_groups(rows: Any, xp: Any) -> Any:
    """Each row's largest community. `xp` is NumPy or torch."""
    # In parts, since NumPy would copy all the shares.
    parts = (
        rows[first : first + (_ROWS_AT_A_TIME)] for first in range(0, max(len(rows), 1), _ROWS_AT_A_TIME)
    )
    found = [part[xp.arange(len(part), device=rows.device), 2 * part[:, 1::2].argmax(1)] for part in parts]
    return xp.asarray(xp.concat(found), dtype=xp.int64)
