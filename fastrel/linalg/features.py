"""Scaling node features: TF-IDF for counts, and robust standardisation for measurements."""

import numpy as np
import scipy.sparse as sp

from fastrel._backends.numba import blocks
from fastrel._backends.numba.prefetch import LINE_FLOATS
from fastrel.graph.values import Features
from fastrel.linalg.rows import unit_rows

_FULL = 0.9  # a column filled in more of its rows than this is a measurement, not a word
_TAIL = 4  # median absolute deviations, past which a measurement is compressed
_ROWS_AT_A_TIME = 2048


def scaled_features(features: Features) -> Features:
    """The columns that vary, in float32 and free of their units. Mostly empty tables come back sparse."""
    table = _varying_columns(features)
    n_rows, n_columns = table.shape
    filled = table.nnz if isinstance(table, sp.csr_array) else np.count_nonzero(table)
    if 2 * filled >= n_rows * n_columns:
        return _scaled_measurements(table.toarray() if isinstance(table, sp.csr_array) else table)
    table = sp.csr_array(table)
    is_full = np.bincount(table.indices, minlength=n_columns) > _FULL * n_rows
    if 2 * is_full[table.indices].sum() < table.nnz:
        return _scaled_counts(table)
    # Mostly measurements, beside one-hot categories. A category is scaled to weigh like a binary column.
    counts = _scaled_counts(table[:, ~is_full])
    counts *= np.float32(np.sqrt(counts.nnz / n_rows) / _TAIL)
    return sp.hstack([sp.csr_array(_scaled_measurements(table[:, is_full].toarray())), counts], "csr")


def _varying_columns(table: Features) -> Features:
    if isinstance(table, np.ndarray):
        varies = table.max(axis=0) > table.min(axis=0)
    else:
        if table.shape[1] > table.nnz:  # empty columns go first, since there may be billions
            used, columns = np.unique(table.indices, return_inverse=True)
            parts = table.data, columns.astype(table.indptr.dtype), table.indptr
            table = sp.csr_array(parts, (table.shape[0], len(used)))
        varies = table.max(axis=0).toarray() > table.min(axis=0).toarray()
    return table if varies.all() else table[:, varies]


def _scaled_counts(counts: sp.csr_array) -> sp.csr_array:
    """TF-IDF with square-root counts and unit rows."""
    columns, filled = counts.indices, np.bincount(counts.indices)
    sizes = np.sqrt(np.abs(counts.data), dtype=np.float64)
    typical = np.bincount(columns, sizes) / filled
    rarity = 1 + np.log((1 + counts.shape[0]) / (1 + filled))
    values = np.copysign(sizes * (rarity / typical)[columns], counts.data).astype(np.float32)
    return unit_rows(sp.csr_array((values, columns, counts.indptr), counts.shape))


def _scaled_measurements(table: np.ndarray) -> np.ndarray:
    """Each column's distance from its median, in robust units, with the tails compressed by arcsinh."""
    scaled = np.empty(table.shape, np.float32)
    for columns in blocks(table.shape[1], LINE_FLOATS):  # One at a time would read each line many times.
        block = np.empty(table[:, columns].shape[::-1])
        for rows in blocks(len(table), _ROWS_AT_A_TIME):
            block[:, rows] = table[rows, columns].T
        for values in block:
            _scale(values)
        scaled[:, columns] = block.T
    scaled -= scaled.mean(axis=0, dtype=np.float64).astype(np.float32)
    return scaled


def _scale(values: np.ndarray) -> None:
    values /= np.abs(values).max()
    values -= _median(values)
    distances = np.abs(values[values != 0])
    # A yes, a no and their mean for a gap are scaled by their range, so that a gap stays at the mean.
    is_flag = np.isin(distances, (distances.min(), distances.max())).all()
    spread = max(distances.max() if is_flag else _median(distances), 1e-300)
    np.arcsinh(values / (_TAIL * spread)).clip(-2.5, 2.5, out=values)


def _median(values: np.ndarray) -> float:
    """NumPy's own selects several ranks at once, which takes a few times as long as one."""
    ordered = np.partition(values, middle := len(values) // 2)
    return (ordered[: middle + len(values) % 2].max() + ordered[middle]) / 2
