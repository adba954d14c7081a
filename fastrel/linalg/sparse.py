"""Products of a sparse matrix with dense rows (SpMM), and of dense rows at its entries (SDDMM).

On a large graph both wait for memory, so they ask for each row long before they need it.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from fastrel._backends.aligned import empty_rows
from fastrel._backends.numba.prefetch import LINE_FLOATS, ROWS_AHEAD, prefetch_early
from fastrel._backends.numba.row_sums import sum_block
from fastrel._backends.threads import map_threads
from fastrel._jit import jit

_PRODUCTS_PER_TASK = 20_000_000  # compiled loops return this often, so that Python sees Ctrl-C
_sum_48, _sum_16, _sum_8, _sum_1 = map(sum_block, (48, 16, 8, 1))


def sparse_product(matrix: sp.csr_array, dense: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`matrix @ dense` in float32."""
    if matrix.shape[1] != len(dense):
        raise ValueError(f"cannot multiply matrices of the shapes {matrix.shape} and {dense.shape}")
    return weighted_sums(matrix.indptr, matrix.indices, matrix.data, dense, out)


def weighted_sums(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """`sparse_product` from the three arrays of a CSR matrix, which it trusts."""
    dense, values = (np.ascontiguousarray(array, np.float32) for array in (dense, values))
    found = empty_rows(len(starts) - 1, dense.shape[1]) if out is None else out

    def multiply(rows: slice) -> None:
        _sum_rows(starts[rows.start :], np.ascontiguousarray(columns), values, dense, found[rows])

    _in_tasks(multiply, starts, dense.shape[1])
    return found


def entry_products(
    starts: np.ndarray, columns: np.ndarray, of_rows: np.ndarray, of_columns: np.ndarray
) -> np.ndarray:
    """`of_rows[i] @ of_columns[j]` in float32 for each entry (i, j) of a CSR matrix, which it trusts."""
    of_rows, of_columns = (np.ascontiguousarray(array, np.float32) for array in (of_rows, of_columns))
    found = np.empty(len(columns), np.float32)

    def multiply(rows: slice) -> None:
        _multiply_ends(starts[rows.start :], columns, of_rows[rows], of_columns, found)

    _in_tasks(multiply, starts, of_rows.shape[1])
    return found


def runs_of_entries(starts: np.ndarray, n_entries: int) -> list[slice]:
    """A CSR matrix's rows, in runs of about `n_entries` entries."""
    if starts[-1] <= n_entries:
        return [slice(0, len(starts) - 1)]
    firsts = np.searchsorted(starts, np.arange(0, starts[-1], n_entries, dtype=starts.dtype))
    return [slice(*bounds) for bounds in pairwise(np.unique(np.r_[firsts, len(starts) - 1]).tolist())]


def _in_tasks(multiply: Callable[[slice], None], starts: np.ndarray, width: int) -> None:
    map_threads(multiply, runs_of_entries(starts, _PRODUCTS_PER_TASK // max(width, LINE_FLOATS)))


@jit
def _sum_rows(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray, out: np.ndarray
) -> None:
    width = dense.shape[1]
    for row in range(len(out)):
        done, first, stop = 0, starts[row], starts[row + 1]
        while done < width:  # The last block may overlap the one before it.
            if width >= 48 and width - done > 16:
                done = _sum_48(columns, values, dense, out, row, first, stop, min(done, width - 48))
            elif width >= 16:
                done = _sum_16(columns, values, dense, out, row, first, stop, min(done, width - 16))
            elif width >= 8:
                done = _sum_8(columns, values, dense, out, row, first, stop, min(done, width - 8))
            else:
                done = _sum_1(columns, values, dense, out, row, first, stop, done)


@jit(fastmath={"contract", "reassoc"})
def _multiply_ends(
    starts: np.ndarray, columns: np.ndarray, of_rows: np.ndarray, of_columns: np.ndarray, out: np.ndarray
) -> None:
    cells, width, last = of_columns.reshape(-1), of_columns.shape[1], len(columns) - 1
    for row in range(len(of_rows)):
        for entry in range(starts[row], starts[row + 1]):
            ahead = np.int64(columns[min(entry + ROWS_AHEAD, last)]) * width
            for column in range(0, width, LINE_FLOATS):
                prefetch_early(cells, ahead + column)
            prefetch_early(cells, ahead + width - 1)
            other, total = np.uint64(columns[entry]), np.float32(0)
            for column in range(width):
                total += of_rows[row, column] * of_columns[other, column]
            out[entry] = total
