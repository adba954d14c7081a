"""A table with a row for each node: the types of its columns, and which row is whose."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fastrel._notices import notify
from fastrel.graph.ids import NodeIndex, counts_rows, id_array

ID_NAME = re.compile(r"(?i)\W*((node|vertex)?[ _.]?(id|name)|nodes?|vertex|key)\W*|.*:ID(\(.*\))?")
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def is_table(x: Any) -> bool:
    """Whether `x` is a pandas table, or one that Arrow can take, as Polars' are."""
    return isinstance(x, pd.DataFrame | pd.Series) or hasattr(x, "__arrow_c_stream__")


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pd.Series):
        return table.to_frame()
    if not is_table(table):
        return pd.DataFrame(table)
    chunks = pa.chunked_array(table)
    if not pa.types.is_struct(chunks.type):
        return chunks.to_pandas().to_frame(getattr(table, "name", 0))
    # Floats would round the long ids in a column with gaps.
    return pa.table(table).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


def typed_table(table: pd.DataFrame) -> pd.DataFrame:
    """A copy in which each column has a name of its own, and numbers, flags, dates, categories or text."""
    names = pd.Index(list(map(str, table.columns)))
    if names.has_duplicates:
        raise ValueError(f"the table has two columns named {names[names.duplicated()][0]!r}")
    table = table.reset_index(drop=True).set_axis(names, axis=1)
    return pd.DataFrame({name: _typed_column(table[name]) for name in names}, index=table.index, copy=True)


def _typed_column(column: pd.Series) -> pd.Series:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.inferred_type not in ("string", "integer", "floating", "boolean"):
            return column.astype(object).map(str, na_action="ignore").astype("category")
        return column.cat.as_unordered()
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return column
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean" if column.hasnans else bool)
    if kind in _NUMBERS:
        if kind == "integer" and not column.hasnans and -(2**63) <= column.min() <= column.max() < 2**63:
            return column.astype(np.int64)
        return pd.Series(column.to_numpy(np.float64, na_value=np.nan))
    if kind in ("datetime64", "datetime", "date"):
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us")
    if kind in ("timedelta64", "timedelta"):
        return pd.to_timedelta(column).dt.total_seconds()
    if kind == "complex":
        raise TypeError(f"the column {column.name!r} must hold real numbers, not complex ones")
    if kind != "string":
        column = column.map(_as_text, na_action="ignore")
    column = column.infer_objects().str.strip()
    return column.mask(column == "")


def _as_text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple | np.ndarray) else str(value)


def split_ids(
    table: pd.DataFrame, nodes: np.ndarray, bipartite: bool, *, listed: bool = False
) -> tuple[np.ndarray | None, pd.DataFrame]:
    """The table's ids, or None if its rows go by position, and its other columns.

    The ids are in a named index, a column named like an id, an unnamed index, or a column of text: the first
    of these that holds the most nodes. Beside `listed` nodes, an unnamed index may be left-over row numbers.
    """
    own = id_array(node for _, node in nodes) if bipartite else nodes
    index, names = table.index, list(table.columns)
    is_named = any(name is not None for name in index.names)
    has_labels = not counts_rows(table) and not (listed and _are_row_numbers(index, nodes))
    named = [place for place, name in enumerate(names) if ID_NAME.fullmatch(str(name))]
    texts = [place for place, dtype in enumerate(table.dtypes) if dtype.kind == "O" and place not in named]
    places = [None] * is_named + named + [None] * (has_labels and not is_named) + texts
    known, best, n_best = NodeIndex(own), None, 0
    for place in places:
        values = index if place is None else table.iloc[:, place]
        if n_best == len(nodes) or (place in texts and not _may_name_nodes(values, own)):
            continue
        ids = _as_ids(values, own)
        rows = (NodeIndex(nodes) if bipartite and _have_sides(ids) else known).find(ids)
        if (n_found := np.count_nonzero(np.bincount(rows + 1)[1:])) > n_best:
            best, n_best = (place, ids), n_found
    if best is None and len(names) > 1 and table.dtypes.iloc[0].kind in "iu" and len(table) > 3:
        ids = id_array(table.iloc[:, 0])
        if table.iloc[:, 0].is_unique and (NodeIndex(ids).find(own) >= 0).all():
            notify(f"took the column {names[0]!r} as the node ids, since it holds them all")
            best = 0, ids
    if best is None:
        if is_named or has_labels or (named and len(table) != len(nodes)):
            found = index if is_named or has_labels else table.iloc[:, named[0]]
            raise ValueError(
                f"none of the table's ids, such as {id_array(found[:1]).tolist()}, is a node of the graph, "
                f"such as {own.item(0)!r}"
            )
        if named:
            notify(f"the column {names[named[0]]!r} holds no node's id, so the rows are matched by position")
        return None, table
    place, ids = best
    table = table if place is None else table.drop(columns=names[place])
    if bipartite and not _have_sides(ids):
        sides = table["side"].to_numpy() if "side" in table else None
        ids, table = with_sides(ids, sides, nodes), table.drop(columns="side", errors="ignore")
    return ids, table


def _are_row_numbers(index: pd.Index, nodes: np.ndarray) -> bool:
    if index.dtype.kind != "i" or len(index) != len(nodes):
        return False
    return not set(nodes.tolist()) == set(index) != set(range(len(nodes)))


def _may_name_nodes(column: pd.Series, nodes: np.ndarray) -> bool:
    return nodes.dtype == object and pd.api.types.infer_dtype(column[:100]) == "string" and column.is_unique


def _as_ids(values: pd.Series | pd.Index, nodes: np.ndarray) -> np.ndarray:
    """Whole floats as integers, and integers as text where the graph's ids are text, or the reverse."""
    if pd.isna(values.to_numpy()).any():
        raise ValueError(
            f"row {pd.isna(values.to_numpy()).argmax()} of the table has no {values.name or 'id'}"
        )
    if values.dtype.kind == "f" and (np.asarray(values) % 1 == 0).all():
        values = values.astype(np.int64)
    ids = id_array(values)
    if ids.dtype != object and all(isinstance(node, str) for node in nodes):
        return id_array(map(str, ids.tolist()))
    if nodes.dtype != object and all(isinstance(node, str) and _is_integer(node) for node in ids):
        return id_array(map(int, ids))
    return ids


def _is_integer(name: str) -> bool:
    return name.removeprefix("-").isdecimal() and str(int(name)) == name


def _have_sides(ids: np.ndarray) -> bool:
    return len(ids) > 0 and isinstance(ids[0], tuple)


def with_sides(ids: np.ndarray, sides: np.ndarray | None, nodes: np.ndarray) -> np.ndarray:
    """Ids as (side, id): by the table's `side` column, or by the one side that has the id."""
    if sides is None:
        index = NodeIndex(nodes)
        left, sides = (index.find(id_array((side, node) for node in ids.tolist())) >= 0 for side in (0, 1))
        if (left == sides).any():
            unclear = ids.item(int((left == sides).argmax()))
            raise ValueError(f"which side is {unclear!r} on? Add a column named side, with 0 or 1")
    if not np.isin(sides, (0, 1)).all():
        raise ValueError("the column side must hold 0 or 1")
    return id_array(zip(sides.astype(int).tolist(), ids.tolist(), strict=True))


def rows_of(nodes: np.ndarray, ids: np.ndarray, name: str) -> np.ndarray:
    """Each node's row in a table with these ids, or −1."""
    if np.array_equal(nodes, ids):
        return np.arange(len(nodes))
    index = NodeIndex(ids)
    if repeated := index.repeated():
        raise ValueError(f"{name} has two rows with the id {repeated[0]!r}")
    rows = index.find(nodes)
    lacking = nodes[rows < 0]
    if n_unused := len(ids) - len(nodes) + len(lacking):
        notify(f"left out {n_unused:,} of the {len(ids):,} rows of {name}, whose ids are not in the graph")
    if len(lacking):
        notify(
            f"{name} has no row for {len(lacking):,} of the {len(nodes):,} nodes, such as {lacking.item(0)!r}"
        )
    return rows


def check_overlap(nodes: np.ndarray, ids: np.ndarray) -> None:
    """Refuse a table whose ids are the graph's, shifted by one: every row would go to another node."""
    if ids.dtype == object or nodes.dtype == object or len(nodes) == 0 or len(ids) == 0:
        return
    if {ids.min(), nodes.min()} == {0, 1} and ids.max() - nodes.max() == ids.min() - nodes.min():
        raise ValueError("one of the graph and the table seems to count from 0 and the other from 1")


def take_rows(table: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """With a row of gaps for each −1."""
    return table.reset_index(drop=True).reindex(rows).reset_index(drop=True)


def join_columns(first: pd.DataFrame | None, second: pd.DataFrame | None) -> pd.DataFrame | None:
    """Two tables of the same nodes as one. Where they share a name, the second one's column is kept."""
    if first is None or second is None:
        return second if first is None else first
    first, second = first.reset_index(drop=True), second.reset_index(drop=True)
    return pd.concat([first.drop(columns=second.columns, errors="ignore"), second], axis=1)
