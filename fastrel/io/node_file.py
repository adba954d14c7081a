"""A file with a node's id and what is known of it in each row of a table."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import compress, islice, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from fastrel._notices import notify
from fastrel.graph import node_table
from fastrel.graph.node_data import MOST_MEASUREMENTS, SPARSE_SHARE
from fastrel.graph.times import AmbiguousDates, as_dates, as_times, is_date
from fastrel.graph.values import MISSING, as_dense
from fastrel.io import columns
from fastrel.io.cells import compact_ids, first_empty, is_number, is_text, is_value, typed_ids
from fastrel.io.formats import identify
from fastrel.io.names import unescaped
from fastrel.io.records import Options
from fastrel.io.source import Source
from fastrel.io.tables import Table, TextTable, open_table

_SUMMARY = r"(grand )?(total|sum|average|mean)s?:?"
_CODE = re.compile(r"0\d+|\d{17,}")  # such as 007 or an account's number, which a float would change
_CELLS_TO_JUDGE = 50
_MOST_CODES = 12  # so many whole numbers beside words are categories, as school years are beside "K"


class NodeRows(NamedTuple):
    """`table` has every column but the ids and, of a wide file, the sparse `counts`."""

    ids: np.ndarray | None
    table: pd.DataFrame
    id_name: str | None = None
    has_header: bool = True
    counts: sp.csr_array | None = None
    count_names: tuple[str, ...] = ()


def read_node_file(source: Source, nodes: np.ndarray, options: Options, *, strict: bool) -> NodeRows:
    """`nodes` are the graph's ids, without sides. If `strict`, a stray word among numbers is refused."""
    known = set(map(str, nodes.tolist()))
    table, format = _open(source, known, options)
    names = [name or f"Unnamed: {place}" for place, name in enumerate(table.names or [])]
    names = names or [f"column {place}" for place in range(table.width)]
    if len(set(names)) < len(names):
        raise ValueError(f"it has two columns named {max(names, key=names.count)!r}")
    tops = [set(table.column(place)[:_CELLS_TO_JUDGE]) for place in range(table.width)]
    is_numeric = [all(map(is_value, top)) for top in tops]
    candidates = node_table.id_candidates(names, [not flag for flag in is_numeric]) if table.names else [0]
    if options.id_column is not None:
        candidates = [columns.find_column(options.id_column, table.labels, "id_column")]
    # A column whose first cells repeat holds no ids. If all do, the first is kept for the error.
    candidates = [at for at in candidates if len(set(top := table.column(at))) == len(top)] or candidates[:1]
    wide = [
        at for at in range(table.width) if is_numeric[at] and at not in candidates and names[at] != "side"
    ]
    wide = wide if len(wide) > MOST_MEASUREMENTS else []
    table.numbers.learn([cell for top in compress(tops, is_numeric) for cell in top])
    lines, cells, matrix = _read_rows(table, wide, names)

    last = cells[min(cells)][-1].as_py()
    if len(lines) > 1 and last not in known and re.fullmatch(_SUMMARY, str(last), re.IGNORECASE):
        notify(f"left out the row {last!r} at the end of the table")
        cells, matrix = {at: column[:-1] for at, column in cells.items()}, matrix[:-1]
    options_of_ids = ((at, _ids(cells[at], format)) for at in candidates)
    place, ids = node_table.best_ids(options_of_ids, nodes) or (candidates[0], None)
    if (row := first_empty(cells[place])) is not None:
        raise ValueError(f"{table.unit} {lines[row]} has no node id")
    if ids is None and len(nodes):
        raise node_table.no_ids_error(cells[place][0].as_py(), nodes)
    ids = _ids(cells[place], format) if ids is None else ids

    reader = _ColumnReader(table, lines, options, strict)
    frame = pd.DataFrame(
        {names[at]: reader.typed(cells[at], names[at]) for at in cells if at != place}, copy=False
    )
    rows = NodeRows(ids, frame.reindex(range(len(ids))), names[place], table.names is not None)
    if sp.issparse(matrix):
        return rows._replace(counts=matrix, count_names=tuple(names[at] for at in wide))
    numbers = pd.DataFrame(matrix, columns=[names[at] for at in wide], copy=False)
    return rows._replace(table=pd.concat([rows.table, numbers], axis=1)[names[:place] + names[place + 1 :]])


def _open(source: Source, known: set[str], options: Options) -> tuple[Table, str]:
    if (format := identify(source)) not in ("table", "xlsx", "parquet"):
        raise ValueError(f"it must be a table with a column of node ids, not a file in {format} format")

    def is_header(cells: list[str]) -> bool:
        named = (cell for cell in cells if node_table.ID_NAME.fullmatch(cell))
        return options.id_column in cells or (
            cells[0] not in known and any(cell not in known for cell in named)
        )

    sheets = ("nodes", "features", "vertices", "attributes", "labels")
    table = open_table(source, format, is_header, sheets, replace(options, delimiter=None))
    if isinstance(table, TextTable):
        if _starts_with_header(table, known):
            table.take_header(row_names=True)
        elif (names := table.commented_header()) and is_header(names):
            table.names = names
    if not table.sample:
        raise ValueError("it has a header but no rows")
    filled = np.mean([bool(cell.strip("0.,")) for cells in table.sample for cell in cells])
    share = min(filled / SPARSE_SHARE, 1) if table.width > MOST_MEASUREMENTS else 1.3
    source.require_memory(table.working_bytes + table.n_rows * (200 + 32 * table.width * share))
    return table, format


def _starts_with_header(table: TextTable, known: set[str]) -> bool:
    """A header has no node in its first cell, and is all words, or has words or years above numbers."""
    first, *rest = table.sample
    below = [table.column(place)[1:] for place in range(len(first))]
    above_numbers = any(
        not is_value(cell) and cells and all(map(is_value, cells))
        for cell, cells in zip(first, below, strict=True)
    )
    if first[0] in known or is_number(first[0]):
        return above_numbers and not any(map(is_number, first[1:]))
    counted = len(first) > 2 and all(a.isdecimal() and b == str(int(a) + 1) for a, b in pairwise(first[1:]))
    years = [all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells[1:]) for cells in (first, *rest)]
    words = not any(is_value(cell) or cell in cells for cell, cells in zip(first, below, strict=True) if cell)
    named = node_table.ID_NAME.fullmatch(first[0]) is not None
    return not first[0] or named or above_numbers or words or counted or (years[0] and not any(years[1:]))


def _read_rows(
    table: Table, wide: list[int], names: list[str]
) -> tuple[np.ndarray, dict[int, pa.ChunkedArray], np.ndarray | sp.csr_array]:
    """Each row's line; the cells of the other columns; and the `wide` ones, sparse if they can be."""
    others = sorted(set(range(table.width)) - set(wide))
    all_lines, chunks, blocks = [], defaultdict[int, list](list), []
    for lines, cells in table.batches([*others, *wide]):
        all_lines.append(lines)
        for place, column in zip(others, cells, strict=False):
            chunks[place] += column.chunks
        block = np.empty((len(wide), len(lines)))
        for values, place, column in zip(block, wide, cells[len(others) :], strict=True):
            values[:] = table.numbers.read(column)
            if (stray := _strays(column, values)).any():
                raise _stray_error(table, lines, column, stray, names[place])
        blocks.append(
            sp.csr_array(block.T) if np.count_nonzero(block) < SPARSE_SHARE * block.size else block.T
        )
    lines, cells_of = np.concatenate(all_lines), {at: pa.chunked_array(part) for at, part in chunks.items()}
    if sum((block != 0).sum() for block in blocks) < SPARSE_SHARE * len(lines) * len(wide):
        return lines, cells_of, sp.vstack(list(map(sp.csr_array, blocks)), format="csr")
    return lines, cells_of, np.vstack([as_dense(part) for part in blocks])


def _ids(cells: pa.ChunkedArray, format: str) -> np.ndarray:
    ids = typed_ids(
        compact_ids(cells.fill_null("") if is_text(cells) else cells.cast(pa.string()).fill_null(""))
    )
    if format == "table" and ids.dtype == object and pc.any(pc.starts_with(cells, "'")).as_py():
        return np.array(list(map(unescaped, ids)), dtype=object)
    return ids


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """With null for each spelling of a gap."""
    return pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)


def _strays(cells: pa.ChunkedArray, numbers: np.ndarray) -> np.ndarray:
    """Which cells are neither finite numbers nor gaps."""
    odd = ~np.isfinite(numbers)
    return odd & _as_text(cells).is_valid().to_numpy() if odd.any() and is_text(cells) else np.isinf(numbers)


def _stray_error(
    table: Table, lines: np.ndarray, cells: pa.ChunkedArray, stray: np.ndarray, name: str
) -> Exception:
    row = int(stray.argmax())
    return ValueError(
        f"{table.unit} {lines[row]} has {cells[row].as_py()!r} in the column {name!r}, among numbers: "
        "make it a number, or leave the cell empty"
    )


class _ColumnReader(NamedTuple):
    table: Table
    lines: np.ndarray
    options: Options
    strict: bool

    def typed(self, cells: pa.ChunkedArray, name: str) -> pd.Series:
        """A column of text as integers, flags, numbers or dates if all its cells are such, with its gaps."""
        if not is_text(cells):
            return cells.to_pandas()
        filled = (
            cell for chunk in cells.chunks for scalar in chunk if (cell := scalar.as_py()) not in MISSING
        )
        first = list(islice(filled, _CELLS_TO_JUDGE))
        if all(map(str.isdecimal, first)) and not is_text(whole := compact_ids(cells)):
            return whole.cast(pa.int64()).to_pandas()
        if first and all(map(is_date, first)):
            return self._dates(cells)
        if 2 * sum(map(is_value, first)) < len(first) or any(map(_CODE.fullmatch, first)):
            return _as_text(cells).to_pandas()
        numbers = self.table.numbers.read(cells)
        if (stray := _strays(cells, numbers)).any():
            found = np.unique(numbers[np.isfinite(numbers)])
            if self.strict and (len(found) > _MOST_CODES or (found % 1).any()):
                raise _stray_error(self.table, self.lines, cells, stray, name)
            return _as_text(cells).to_pandas()
        return pd.Series(numbers, dtype=float if any(map(is_number, first)) else "boolean", copy=False)

    def _dates(self, cells: pa.ChunkedArray) -> pd.Series:
        text = _as_text(cells)
        try:
            dates = as_dates(as_times(text.drop_null(), self.options.day_first)[0])
        except ValueError as error:
            if self.strict and isinstance(error, AmbiguousDates):
                raise
            return text.to_pandas()
        return pd.Series(dates, np.flatnonzero(text.is_valid())).reindex(range(len(text)))
