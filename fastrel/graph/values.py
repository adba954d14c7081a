"""Checked, private copies of the numbers that a graph carries."""

from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from fastrel._memory import SMALL, require_memory

Features: TypeAlias = np.ndarray | sp.csr_array

# Memberships with more cells than this are kept sparse.
DENSE_CELLS = 20_000_000

# How people, R, databases and spreadsheets (also European ones) spell a gap.
_GAPS = r"|NA|N/A|n/a|<NA>|NaN|nan|NaT|NULL|null|None|\N|-|?|."
_SPREADSHEET_ERRORS = "#N/A|#NV|#N/B|#N/D|#DIV/0!|#VALUE!|#WERT!|#REF!|#NUM!|#NAME?"
MISSING = f"{_GAPS}|{_SPREADSHEET_ERRORS}".split("|")


def _real_numbers(values: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
        if array.dtype == object and not any(isinstance(value, str) for value in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must be real numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        text = next((value for value in array.flat if isinstance(value, str)), None)
        found = f"{array.dtype} values" if text is None else f"text such as {str(text)!r}"
        raise TypeError(f"{name} must be real numbers, not {found}")
    return array


def checked_weights(weights: Any, n_rows: int) -> np.ndarray:
    """One finite float64 for each row. May share memory."""
    array = _real_numbers(weights, "weights").astype(np.float64, copy=False)
    if array.shape != (n_rows,):
        raise ValueError(f"weights has shape {array.shape}, but there are {n_rows} rows of edges")
    valid = np.isfinite(array)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(f"the weight in row {row} is {array[row]}; weights must be finite")
    return array


def checked_features(features: Any, nodes: np.ndarray) -> Features:
    """A finite copy with one row for each node, in float32 where that loses nothing and else float64."""
    sparse = sp.issparse(features)
    if not sparse:
        features = _real_numbers(features, "features")
    elif features.dtype.kind not in "biuf":
        raise TypeError(f"features must be real numbers, not {features.dtype} values")
    if features.ndim == 1:
        features = features.reshape((-1, 1))
    if features.ndim != 2 or features.shape[1] == 0:
        raise ValueError(f"features must be a table with at least one column, not of shape {features.shape}")
    if features.shape[0] != len(nodes):
        raise ValueError(f"features has {features.shape[0]} rows, but the graph has {len(nodes)} nodes")

    dtype = np.float32 if np.can_cast(features.dtype, np.float32) else np.float64
    if sparse:
        features = checked_csr(features, "features").astype(dtype, copy=False)
    else:
        features = np.array(features, dtype=dtype, order="C")
    finite = np.isfinite(features.data if sparse else features.ravel())
    if not finite.all():
        cell = int(finite.argmin())
        if sparse:
            row, column = int(np.searchsorted(features.indptr, cell, "right")) - 1, features.indices[cell]
        else:
            row, column = divmod(cell, features.shape[1])
        value = "NaN" if np.isnan(features[row, column]) else "infinity"
        raise ValueError(f"features has {value} in row {row} (node {nodes.item(row)!r}), column {column}")
    return features


def as_dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def checked_csr(matrix: Any, name: str) -> sp.csr_array:
    """A copy with sorted indices and neither repeats nor stored zeros."""
    matrix = matrix.copy()
    if matrix.format in ("csr", "csc", "bsr"):
        try:  # SciPy's own loops trust the indices, and would crash on bad ones
            matrix.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    if matrix.dtype.kind in "iu":  # repeated entries are added, and must not wrap around
        matrix = sp.coo_array(matrix)
        matrix.data = matrix.data.astype(np.promote_types(matrix.dtype, np.float32))
    matrix = sp.csr_array(matrix)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def dense_if_small(memberships: sp.sparray) -> np.ndarray | sp.csr_array:
    """Sparse N×K memberships in the form that users get them."""
    n_rows, n_groups = memberships.shape
    if n_rows * n_groups > DENSE_CELLS:
        return sp.csr_array(memberships)
    if (n_bytes := memberships.dtype.itemsize * n_rows * n_groups) > SMALL:
        require_memory(n_bytes + SMALL, f"a table of {n_rows:,} × {n_groups:,} numbers", "fit fewer groups")
    return memberships.toarray()
