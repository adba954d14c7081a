"""Graphs from tables and matrices in memory."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel._memory import require_memory
from fastrel.graph.ids import NodeIndex, check_ids, factorize, id_array
from fastrel.graph.values import checked_csr
from fastrel.io import columns
from fastrel.io.cells import cell_text
from fastrel.io.edge_columns import check_two_modes, find_ends, find_roles, split_modes
from fastrel.io.layout import SAMPLE_ROWS
from fastrel.io.records import Options, Records, matrix_records
from fastrel.io.tables import Head


def from_matrix(matrix: Any, options: Options, labels: tuple[np.ndarray, ...] = ()) -> Records:
    """A dense or sparse adjacency matrix. `labels` are the ids of its rows and of its columns."""
    if matrix.ndim != 2 or (matrix.shape[0] != matrix.shape[1] and not options.bipartite):
        raise ValueError(
            f"an adjacency matrix must be square, not of shape {matrix.shape}; "
            "with bipartite=True, its rows and columns are two modes"
        )
    require_memory(
        32 * max(matrix.shape), f"a graph of {max(matrix.shape):,} nodes", "pass its links as M×2 ids"
    )
    matrix = checked_csr(matrix if sp.issparse(matrix) else sp.csr_array(matrix), "the adjacency matrix")
    if not (valid := np.isfinite(matrix.data)).all():
        entries, bad = matrix.tocoo(), valid.argmin()
        raise ValueError(
            f"the weight in row {entries.row[bad]}, column {entries.col[bad]} is {entries.data[bad]}; "
            "weights must be finite, and 0 where there is no link"
        )
    rows, others = labels or map(np.arange, matrix.shape)
    return matrix_records(matrix, rows, others if options.bipartite else None)


def is_adjacency(cells: np.ndarray) -> bool:
    """Whether numbers without labels are a square matrix. Three triples would be square as well."""
    if cells.shape[0] != cells.shape[1] or len(cells) < 3 or cells.dtype.kind not in "biuf":
        return False
    return len(cells) > 3 or not cells.diagonal().any() or np.allclose(cells, cells.T)


def from_frame(frame: pd.DataFrame, options: Options) -> Records:
    """An edge table, whose named index counts among its columns; or a matrix, with its labels as ids."""
    if options.source is None and (records := _from_labelled_matrix(frame, options)):
        return records
    named = [name for name in frame.index.names if name is not None and name not in frame]
    if named and not columns.named_ends(list(frame)):
        frame = frame.reset_index(named)
    elif frame.index.inferred_type == "string" and frame.shape[1] > 2 and _is_numeric(frame):
        frame = frame if columns.named_ends(list(frame)) else frame.reset_index(names="")  # as in its file
    names = list(map(str, frame.columns))
    sample = [list(map(cell_text, row)) for row in frame.head(SAMPLE_ROWS).to_numpy(object).tolist()]
    head = Head(None if list(frame) == list(range(len(names))) else names, sample, len(names))
    ends = find_ends(head, options)
    values = {role: frame.iloc[:, column] for role, column in find_roles(head, ends, options).items()}
    records = from_ends(*_typed_alike(*(frame.iloc[:, end] for end in ends)))
    records.set_values({role: part for role, part in values.items() if part.notna().any()}, options)
    split_modes(records, head, ends, options)
    return records


def _typed_alike(*ends: pd.Series) -> list[pd.Series]:
    """A reader types each column alone, so one name among numbers leaves 7 here and "7" there."""
    numbers, texts = sorted(ends, key=lambda end: end.dtype.kind not in "iu")
    mixed = numbers.dtype.kind in "iu" and not numbers.hasnans and pd.api.types.is_string_dtype(texts)
    mixed = mixed and texts.isin(numbers.drop_duplicates().astype(str)).any()
    return [end.astype(str) if mixed and end is numbers else end for end in ends]


def from_ends(*ends: Any) -> Records:
    """Two columns of ids. pandas turns whole numbers into floats once a column has had a gap."""
    if all(isinstance(getattr(end, "dtype", None), pd.StringDtype) and not end.hasnans for end in ends):
        codes, names = pd.factorize(pd.concat(ends))  # only the distinct names become Python strings
        nodes, (positions,) = factorize(id_array(names))
        return Records(nodes, *positions[codes].reshape(2, -1))
    ids = list(map(_plain_ids, ends))
    for column in ids:
        check_ids(column, "edges")
    nodes, (sources, targets) = factorize(*ids)
    return Records(nodes, sources, targets)


def _plain_ids(column: Any) -> np.ndarray:
    if isinstance(column, pd.Series) and column.dtype.kind in "iu" and not column.hasnans:
        column = column.to_numpy()
    if getattr(column, "dtype", np.dtype(object)).kind == "f":
        numbers = pd.Series(column).to_numpy(float, na_value=np.nan)
        if ((np.abs(numbers) <= 2**53) & (numbers == np.trunc(numbers))).all():
            return numbers.astype(np.int64)
    return id_array(column)


def _is_numeric(frame: pd.DataFrame) -> bool:
    return all(dtype.kind in "biuf" for dtype in frame.dtypes)


def _from_labelled_matrix(frame: pd.DataFrame, options: Options) -> Records | None:
    """Numbers with the same labels on both axes, or with a name for the columns, as a crosstab has."""
    if frame.shape[1] > 2 and frame.iloc[: frame.shape[1], 0].tolist() == list(frame.columns[1:]):
        frame = frame.set_index(frame.columns[0])  # read from a file without index_col=0
    if not _is_numeric(frame) or frame.empty or columns.named_ends(list(frame)):
        return None
    axes = frame.index.name, frame.columns.name
    is_crossed = axes[1] is not None or (options.bipartite and frame.index.dtype.kind == "O")
    if not is_crossed and len(frame) != frame.shape[1]:
        return None
    if is_crossed and frame.index[-1] == frame.columns[-1] == "All":  # pandas' margins
        frame = frame.iloc[:-1, :-1]
    rows, others = id_array(frame.index.tolist()), id_array(frame.columns.tolist())
    if rows.dtype != others.dtype and list(map(str, rows)) == list(map(str, others)):
        others = rows  # a file's header is text
    same = set(rows.tolist()) == set(others.tolist())
    cells = frame.to_numpy(
        np.result_type(np.float32, *(getattr(t, "numpy_dtype", t) for t in set(frame.dtypes)))
    )
    if not (is_crossed or (same and (rows.dtype == object or is_adjacency(cells)))):
        return None
    if repeated := NodeIndex(rows).repeated() + NodeIndex(others).repeated():
        raise ValueError(f"the matrix has the label {repeated[0]!r} twice")
    cells = np.where(np.isnan(cells), 0, cells) if is_crossed else cells  # a pivot leaves absent pairs empty
    paired = columns.name_one_mode(*axes)
    two_modes = columns.name_two_modes(*axes) or not (same or paired)
    if two_modes and options.bipartite is None:
        check_two_modes(*axes, rows, others)
    if two_modes if options.bipartite is None else options.bipartite:
        return from_matrix(cells, replace(options, bipartite=True), (rows, others))
    nodes = rows if same else factorize(rows, others)[0]
    entries, index = sp.coo_array(cells), NodeIndex(nodes)
    places = index.find(rows)[entries.row], index.find(others)[entries.col]
    return from_matrix(sp.coo_array((entries.data, places), (len(nodes),) * 2), options, (nodes, nodes))
