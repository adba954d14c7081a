"""Node ids of any hashable kind, and their positions in a list of nodes."""

import operator
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, repeat
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph.merge import BLOCK, run_starts

_INT64 = np.iinfo(np.int64)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def id_array(ids: Any) -> np.ndarray:
    """Ids as a flat array: int64 where they all fit it, Python objects otherwise. May share memory."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise TypeError(f"expected a list of node ids, not {ids!r}")
    if isinstance(ids, range):
        return np.arange(ids.start, ids.stop, ids.step)
    if isinstance(ids, pd.Series | pd.Index):
        ids = ids.to_numpy(dtype=None if _holds_plain_numbers(ids.dtype) else object)
    if hasattr(ids, "__array__"):
        ids = np.asarray(ids)
        if ids.ndim != 1:
            return id_array(map(tuple, ids.tolist()))
        if ids.dtype.kind == "i" or (ids.dtype.kind == "u" and ids.max(initial=0) <= _INT64.max):
            return ids.astype(np.int64, copy=False)
        if ids.dtype == object and len(ids) and isinstance(ids[0], str):
            return ids
        if ids.dtype.kind not in "mM":  # tolist() would turn times into bare integers
            ids = ids.tolist()
    values = list(ids)
    kinds = {str} if values and isinstance(values[0], str) else set(map(type, values))
    integers = all(kind is int or issubclass(kind, np.integer) for kind in kinds)
    if integers and _INT64.min <= min(values, default=0) and max(values, default=0) <= _INT64.max:
        return np.array(values, dtype=np.int64)
    return np.fromiter(values, dtype=object, count=len(values))


def _holds_plain_numbers(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def counts_rows(table: pd.DataFrame | pd.Series) -> bool:
    """Whether a table has pandas' default index. Other ranges come from slices or evenly spaced ids."""
    index = table.index
    return isinstance(index, pd.RangeIndex) and (index.start, index.step, index.name) == (0, 1, None)


def id_columns(pairs: Any, name: str = "edges") -> tuple[np.ndarray, np.ndarray]:
    """The two columns of M×2 ids."""
    if isinstance(pairs, str | bytes | dict) or not isinstance(pairs, Iterable):
        raise TypeError(f"{name} must be M×2 node ids, not {type(pairs).__name__}")
    if hasattr(pairs, "__array__"):
        table = pairs.iloc if isinstance(pairs, pd.DataFrame) else np.asarray(pairs)
        shape = pairs.shape if isinstance(pairs, pd.DataFrame) else table.shape
        if len(shape) == 2 and shape[1] == 2:
            return id_array(table[:, 0]), id_array(table[:, 1])
        if len(shape) != 1 and shape[0] != 0:
            hint = "; transpose it" if shape[0] == 2 else ""
            raise ValueError(f"{name} must be M×2 node ids, but has shape {tuple(shape)}{hint}")
        pairs = np.asarray(pairs)
    rows = list(pairs)
    for number, row in enumerate(rows):
        if isinstance(row, str | bytes) or not hasattr(row, "__len__") or len(row) != 2:
            raise ValueError(f"row {number} of {name} is not a pair of node ids: {row!r}")
    ends = list(chain.from_iterable(rows))
    return id_array(ends[0::2]), id_array(ends[1::2])


def normal_form(name: str) -> str:
    """One spelling for names that look the same: accents composed, and no-break spaces plain."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")


def case_twins(values: Iterable[Any]) -> str:
    """Two values that differ only in case, width or a full stop, or "". They may be a slip, or Aa and aa."""
    seen: dict[str, Any] = {}
    for value in values:
        if (
            first := seen.setdefault(unicodedata.normalize("NFKC", str(value)).casefold().rstrip("."), value)
        ) != value:
            return f"{first!r} and {value!r}"
    return ""


def with_side(side: int, ids: np.ndarray) -> np.ndarray:
    """Each id as `(side, id)`."""
    return np.fromiter(zip(repeat(side), ids.tolist()), dtype=object, count=len(ids))


def _sort_key(value: Any) -> tuple:
    """A total order on ids that Python cannot compare: numbers, text, tuples, sets, the rest."""
    if isinstance(value, Real):
        return 0, value
    if isinstance(value, str):
        return 1, value
    if isinstance(value, tuple):
        return 2, [_sort_key(part) for part in value]
    if isinstance(value, frozenset):
        return 3, sorted(map(_sort_key, value))
    return 4, type(value).__name__, repr(value)


def sorted_ids(ids: Iterable[Any]) -> list:
    try:
        ordered = sorted(ids)
        if all(map(operator.lt, ordered, ordered[1:])):  # sets compare, yet have no order
            return ordered
    except TypeError:
        pass
    return sorted(ids, key=_sort_key)


def check_ids(ids: np.ndarray, name: str) -> None:
    """Refuse None, NaN and what cannot be hashed."""
    if ids.dtype != object:
        return
    missing = pd.isna(ids)
    if missing.any():
        row = int(missing.argmax())
        raise ValueError(f"row {row} of {name} has no node id: {ids[row]!r}")
    if not all(issubclass(kind, Hashable) for kind in set(map(type, ids))):
        row = next(row for row, value in enumerate(ids) if not isinstance(value, Hashable))
        raise TypeError(f"row {row} of {name} has an id that is not hashable: {ids[row]!r}")


def factorize(*columns: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct ids of the columns, sorted, and each column as positions among them."""
    filled = [column for column in columns if len(column)]
    if any(column.dtype == object for column in filled):
        nodes = id_array(sorted_ids(set().union(*(column.tolist() for column in filled))))
    else:
        low = min((int(column.min()) for column in filled), default=0)
        span = max((int(column.max()) for column in filled), default=-1) - low + 1
        if span <= 4 * sum(map(len, filled)):
            return _factorize_compact(columns, low, span)
        nodes = distinct(np.concatenate([distinct(column) for column in filled]))
        return nodes.astype(np.int64, copy=False), _look_up(nodes, columns)
    index = NodeIndex(nodes)
    return nodes, [index.find(column) for column in columns]


def distinct(numbers: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose hash table is many times slower than a sort."""
    numbers = np.sort(numbers)
    return numbers[run_starts(numbers)]


def _look_up(nodes: np.ndarray, columns: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The positions of integers that are all among `nodes`.

    Each hashes to one slot, so that many reads of a large table are under way at once, where probing would
    wait for each. The few nodes that lost their slot to another are found by pandas.
    """
    bits = len(nodes).bit_length() + 2

    def slots(ids: np.ndarray) -> np.ndarray:
        mixed = ids.astype(np.uint64) * _GOLDEN
        mixed ^= mixed >> np.uint64(32)  # or evenly spaced ids may crowd into few slots
        return (mixed * _GOLDEN >> np.uint64(64 - bits)).view(np.int64)

    table, own = np.zeros(1 << bits, np.int32), np.arange(len(nodes), dtype=np.int32)
    table[slots(nodes)] = own
    losers = own[table[slots(nodes)] != own]
    index = pd.Index(nodes[losers])
    found = [np.empty(len(column), np.int32) for column in columns]
    for column, positions in zip(columns, found, strict=True):
        for start in range(0, len(column), BLOCK):
            ids, places = column[start : start + BLOCK], positions[start : start + BLOCK]
            table.take(slots(ids), out=places, mode="clip")
            missed = np.flatnonzero(nodes.take(places) != ids)
            places[missed] = losers[index.get_indexer(ids[missed])]
    return found


def _factorize_compact(
    columns: tuple[np.ndarray, ...], low: int, span: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Integers with few gaps need no hashing: a table over their range will do."""
    if 0 <= low <= span:  # a slightly longer table saves a shifted copy of each column
        low, span = 0, span + low
    offsets = [column - low if low else column for column in columns]
    present = np.zeros(span, dtype=bool)
    for offset in offsets:
        present[offset] = True
    nodes = np.flatnonzero(present) + low
    if len(nodes) == span:
        return nodes, offsets
    position = np.cumsum(present, dtype=np.int32)
    position -= 1
    return nodes, [position[offset] for offset in offsets]


class NodeIndex:
    """Finds ids in a list of nodes, comparing them as Python does."""

    def __init__(self, nodes: np.ndarray) -> None:
        self._nodes = nodes
        self._integers = None if nodes.dtype == object else pd.Index(nodes)
        self._objects: dict[Any, int] | None = None

    def _dictionary(self) -> dict[Any, int]:
        if self._objects is None:
            self._objects = dict(zip(self._nodes.tolist(), range(len(self._nodes)), strict=True))
        return self._objects

    def repeated(self) -> list:
        """The ids that are listed more than once."""
        if self._integers is not None:
            return self._nodes[self._integers.duplicated()].tolist()
        return self._nodes[self.find(self._nodes) != np.arange(len(self._nodes))].tolist()

    def find(self, ids: np.ndarray) -> np.ndarray:
        """The position of each id, or -1."""
        if self._integers is None or ids.dtype == object:
            found = map(self._dictionary().get, ids.tolist(), repeat(-1))
            return np.fromiter(found, dtype=np.int64, count=len(ids))
        n_nodes = len(self._nodes)
        if len(ids) > n_nodes and np.array_equal(self._nodes, np.arange(n_nodes)):
            inside = ids.min() >= 0 and ids.max() < n_nodes
            return ids if inside else np.where((ids >= 0) & (ids < n_nodes), ids, -1)
        return self._integers.get_indexer(ids)
