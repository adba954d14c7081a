"""A table with a row for each node: the types of its columns, and which row is whose."""

import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from fastrel._notices import notify
from fastrel.graph.ids import NodeIndex, counts_rows, id_array, normal_form, with_side
from fastrel.graph.values import MISSING

ID_NAME = re.compile(r"(?i)\W*((node|vertex)?[ _.]?(id|name)|nodes?|vertex|key)\W*|.*:ID(\(.*\))?")
_LOOSE_ID_NAME = re.compile(r"(?i:label|.*[ _.]id)|.*I[dD]")
_ROW_NAME = re.compile(r"(?i)id|(node|vertex)[ _.]?id|index|row|unnamed: 0")
_FEW = 10  # among so few nodes, a column of counts may equal the ids by chance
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
    if (foreign := column.str.contains("[^\x01-\x7f]", na=False)).any():
        column = column.mask(foreign, column[foreign].map(normal_form))
    return column.mask(column == "")


def _as_text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple | np.ndarray) else str(value)


def is_complete(table: pd.DataFrame) -> bool:
    """Whether a table is a matrix of numbers already."""
    numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes)
    return numeric and not table.isna().any().any()


def names_rows(name: Any) -> bool:
    """Whether a column is named as one that only numbers the nodes or the rows, and so is no feature."""
    return bool(_ROW_NAME.fullmatch(str(name)))


def plain_ids(nodes: np.ndarray, bipartite: bool) -> np.ndarray:
    return id_array(node for _, node in nodes) if bipartite else nodes


def id_candidates(names: Sequence[Any], is_text: Sequence[bool]) -> list[int]:
    """The columns that may hold ids, likeliest first: by name, the first, those of text, and row numbers."""
    rules = ID_NAME, _LOOSE_ID_NAME
    named = [at for rule in rules for at, name in enumerate(names) if rule.fullmatch(str(name))]
    first = [1, 0] if len(names) > 1 and names_rows(names[0]) and 0 not in named else [0]
    texts = [at for at, flag in enumerate(is_text) if flag]
    return list(dict.fromkeys([*named, *first[:1], *texts, *first[1:]]))[: len(names)]


def best_ids(
    candidates: Iterable[tuple[Any, np.ndarray]], nodes: np.ndarray
) -> tuple[Any, np.ndarray] | None:
    """The first of the candidate columns, each a key and its cells, that holds the most of the nodes."""
    nodes = pd.unique(nodes)
    index, best, n_best = NodeIndex(nodes), None, 0
    for key, ids in candidates:
        plain = plain_ids(ids, len(ids) > 0 and _have_sides(ids) and not _have_sides(nodes))
        n_found = int(np.count_nonzero(np.bincount(index.find(spelled_as(plain, nodes)) + 1)[1:]))
        if n_found > n_best:
            best, n_best = (key, ids), n_found
        if n_best == len(nodes):
            break
    return best


def no_ids_error(example: Any, nodes: np.ndarray) -> ValueError:
    return ValueError(
        f"none of its ids, such as {example!r}, is a node of the graph, such as {nodes.item(0)!r}; "
        "a table of nodes needs a column or an index of their ids (id_column= names it)"
    )


def split_ids(
    table: pd.DataFrame, nodes: np.ndarray, bipartite: bool, *, listed: bool = False
) -> tuple[np.ndarray | None, Any, pd.DataFrame]:
    """The table's ids, or None if its rows go by position; their name; and its other columns.

    A named index comes before the `id_candidates`, and an unnamed one after them. Beside `listed` nodes, an
    unnamed index may be left-over row numbers. Integers that are not named as ids must hold all nodes.
    """
    own, index, names = plain_ids(nodes, bipartite), table.index, list(table.columns)
    is_named = any(name is not None for name in index.names)
    has_labels = is_named or not (counts_rows(table) or (listed and _are_row_numbers(index, nodes)))

    def may_hold_ids(column: pd.Series) -> bool:
        if column.dtype.kind == "O" or ID_NAME.fullmatch(str(column.name)):
            return names_rows(column.name) or (_is_hashable(column) and 2 * column.nunique() > len(column))
        if column.dtype.kind not in "iuf" or len(names) == 1 or not column.is_unique:
            return False
        loose = _LOOSE_ID_NAME.fullmatch(str(column.name)) or len(table) != len(nodes)
        return bool((loose and column.dtype.kind != "f") or (len(table) > 3 and np.isin(own, column).all()))

    places = id_candidates(names, [dtype.kind == "O" for dtype in table.dtypes])
    keys = [None] * is_named + [at for at in places if may_hold_ids(table.iloc[:, at])] + [None] * has_labels
    best = best_ids(((at, _as_ids(index if at is None else table.iloc[:, at].dropna())) for at in keys), own)
    if not is_named and (best is None or best[0] is None):
        _check_other_ids(table, own if best is None else best[1], own)
    if best is None and keys and (has_labels or len(table) != len(nodes)):
        raise no_ids_error((index if keys[0] is None else table.iloc[:, keys[0]]).tolist()[:1], own)
    if best is None:
        if named := [name for name in names if ID_NAME.fullmatch(str(name))]:
            notify(f"the column {named[0]!r} holds no node's id, so the rows are matched by position")
        return None, None, _read_as_saved(table)
    place, ids = best
    if place is None:
        return ids, index.name, _read_as_saved(table)
    if len(ids) < len(table):
        raise ValueError(f"row {table.iloc[:, place].isna().argmax()} of the table has no {names[place]}")
    if table.dtypes.iloc[place].kind != "O" and not ID_NAME.fullmatch(str(names[place])):
        notify(f"took the column {names[place]!r} as the node ids")
    return ids, names[place], _read_as_saved(table.drop(columns=names[place]))


def _check_other_ids(table: pd.DataFrame, taken: np.ndarray, nodes: np.ndarray) -> None:
    """Refuse to go by row numbers where a later column has each node once, in another order."""
    for place in np.flatnonzero([dtype.kind in "iu" and len(nodes) > _FEW for dtype in table.dtypes]):
        column = table.iloc[:, place]
        differs = column.iloc[:100].is_unique and not np.array_equal(column, taken)
        if differs and column.is_unique and pd.Index(nodes).isin(column).all():
            raise ValueError(
                f"the column {column.name!r} may hold the nodes' ids: make the ids the table's index, "
                "and give that a name"
            )


def _read_as_saved(table: pd.DataFrame) -> pd.DataFrame:
    """With the gaps and dates that a reader left as text, and the numbers or flags among such gaps."""
    table = table.copy(deep=False)
    for place in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]):
        column = table.iloc[:, place]
        if pd.api.types.infer_dtype(column) != "string":
            continue
        gaps = column.isin(MISSING) & column.notna()
        column = column.mask(gaps)
        # Without a gap, numbers were made text on purpose: they are codes, and so is 007.
        are_codes = not gaps.any() or column.str.match(r"0\d|\d{16}", na=False).any()
        for kind in (pa.timestamp("us"), *(() if are_codes else (pa.float64(), pa.bool_()))):
            with suppress(pa.ArrowInvalid):
                pa.array(column.iloc[:100], pa.string()).cast(kind)  # a cast is slow to fail on many cells
                column = pa.array(column, pa.string()).cast(kind).to_pandas().set_axis(table.index)
                break
        table.isetitem(place, column)
    return table


def _is_hashable(column: pd.Series) -> bool:
    return all(isinstance(value, Hashable) for value in column.iloc[:100])


def _are_row_numbers(index: pd.Index, nodes: np.ndarray) -> bool:
    if index.dtype.kind != "i" or len(index) != len(nodes):
        return False
    return not set(nodes.tolist()) == set(index) != set(range(len(nodes)))


def _as_ids(values: pd.Series | pd.Index) -> np.ndarray:
    """With whole floats as integers."""
    if (gaps := pd.isna(values.to_numpy())).any():
        raise ValueError(f"row {gaps.argmax()} of the table has no {values.name or 'id'}")
    whole = values.dtype.kind == "f" and (np.asarray(values) % 1 == 0).all()
    return id_array(values.astype(np.int64) if whole else values)


def spelled_as(ids: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The ids as the graph spells them: 7 or "7", and with accents in its Unicode form."""
    if len(nodes) == 0 or len(ids) == 0 or _have_sides(ids):
        return ids
    if nodes.dtype != object:
        return ids if ids.dtype != object else id_array(int(id) if _is_integer(id) else id for id in ids)
    if ids.dtype != object and all(isinstance(node, str) for node in nodes):
        return id_array(map(str, ids.tolist()))
    if all(not isinstance(id, str) or id.isascii() for id in chain(ids, nodes)):
        return ids
    known = {node for node in nodes if isinstance(node, str)}
    forms = {normal_form(node): node for node in known}
    return id_array(
        forms.get(normal_form(id), id) if isinstance(id, str) and id not in known else id for id in ids
    )


def _is_integer(name: Any) -> bool:
    return isinstance(name, str) and name.removeprefix("-").isdecimal() and str(int(name)) == name


def _have_sides(ids: np.ndarray) -> bool:
    return len(ids) > 0 and isinstance(ids[0], tuple) and len(ids[0]) == 2


def with_sides(ids: np.ndarray, table: pd.DataFrame, nodes: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Ids as (side, id), by the `side` column or by the one side that has the id; and the other columns.

    An id that neither side has gets the side −1, and never becomes a node.
    """
    if _have_sides(ids):
        return ids, table
    if "side" in table:
        if not table["side"].isin((0, 1)).all():
            raise ValueError("the column side must hold 0 or 1")
        sides, table = table["side"].to_numpy(int), table.drop(columns="side")
    else:
        left, right = (NodeIndex(nodes).find(with_side(side, ids)) >= 0 for side in (0, 1))
        if (left & right).any():
            unclear = ids.item(int((left & right).argmax()))
            raise ValueError(f"which side is {unclear!r} on? Add a column named side, with 0 or 1")
        sides = np.where(left, 0, np.where(right, 1, -1))
    return id_array(zip(sides.tolist(), ids.tolist(), strict=True)), table


def rows_of(nodes: np.ndarray, ids: np.ndarray, name: str) -> np.ndarray:
    """Each node's row in a table with these ids, or −1."""
    if np.array_equal(nodes, ids):
        return np.arange(len(nodes))
    check_offset(nodes, ids)
    index = NodeIndex(ids)
    if repeated := index.repeated():
        raise ValueError(f"two rows of {name} have the id {repeated[0]!r}, but a node has one row")
    rows = index.find(nodes)
    lacking = nodes[rows < 0]
    if n_unused := len(ids) - len(nodes) + len(lacking):
        notify(f"left out {n_unused:,} of the {len(ids):,} rows of {name}, whose ids are not in the graph")
    if len(lacking):
        notify(
            f"{name} has no row for {len(lacking):,} of the {len(nodes):,} nodes, such as {lacking.item(0)!r}"
        )
    return rows


def check_offset(nodes: np.ndarray, ids: np.ndarray) -> None:
    """Refuse a table whose ids are the graph's, shifted by one: every row would go to another node."""
    if ids.dtype == object or nodes.dtype == object or len(nodes) == 0 or len(ids) == 0:
        return
    if {ids.min(), nodes.min()} == {0, 1} and ids.max() - nodes.max() == ids.min() - nodes.min():
        raise ValueError("one of the graph and the table seems to count from 0 and the other from 1")


def check_length(table: Any, nodes: np.ndarray, name: str) -> None:
    if isinstance(table, pd.DataFrame) and len(table) != len(nodes):
        raise ValueError(f"{name} has {len(table)} rows, but the graph has {len(nodes)} nodes")


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """Rows of a table, of a matrix or of None. A −1 gives a row of gaps, or of a sparse matrix no counts."""
    if isinstance(table, pd.DataFrame):
        in_order = np.array_equal(rows, np.arange(len(table)))
        return (table if in_order else table.reset_index(drop=True).reindex(rows)).reset_index(drop=True)
    if sp.issparse(table):
        return sp.vstack([table, sp.csr_array((1, table.shape[1]), dtype=table.dtype)], format="csr")[rows]
    return None if table is None else table[rows]


def join_columns(first: pd.DataFrame | None, second: pd.DataFrame | None) -> pd.DataFrame | None:
    """Two tables of the same nodes as one. Where they share a name, the second one's column is kept."""
    if first is None or second is None:
        return second if first is None else first
    first, second = first.reset_index(drop=True), second.reset_index(drop=True)
    return pd.concat([first.drop(columns=second.columns, errors="ignore"), second], axis=1)
