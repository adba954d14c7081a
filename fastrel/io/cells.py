"""The text in a table's cells as node ids and as numbers."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fastrel._memory import SMALL, require_memory
from fastrel._notices import notify
from fastrel.graph.counting import parts_of
from fastrel.graph.ids import factorize, id_array
from fastrel.graph.values import MISSING

_PLAIN_INTEGER = r"^(0|-?[1-9][0-9]{0,999})$"
# How pandas writes 2 once its column has had a gap, R writes 100000, and a spreadsheet writes 1,000.
_WHOLE_FLOAT = r"^(-?(0|[1-9][0-9]{0,14})(\.0+)?|[1-9](\.[0-9]{1,4})?e\+(0[4-9]|1[0-5]))$"
_WHOLE_FLOAT += "|^[1-9][0-9]{0,2}([,\xa0\u202f][0-9]{3}){1,4}$"
_ROUNDED_BY_EXCEL = r"^[1-9]([.,][0-9]+)?E\+[0-9]{2}$"
# False and true in turn, also as European spreadsheets save them.
_TRUTHS = re.findall(r"\w+", "false/true falsch/wahr faux/vrai falso/verdadero falso/vero onwaar/waar")
_CELLS_TO_DEAL, _HAND, _N_PILES = 1 << 22, 1 << 17, 64


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{thousands} '’{chr(0xA0)}{chr(0x202F)}][0-9]{{3}})+)"
    ending = "[eE][-+]?[0-9]+|[ \xa0]?[%€]"
    return rf"^[-+−]?[$€£]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)({ending})?$"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.match(cell))


def is_unit(cell: str) -> bool:
    """Whether a cell is spelled as one in a row of units is: in brackets, as a dash, or not at all."""
    return bool(re.fullmatch(r"[-–—=_/]*|[\[(].*[\])]", cell))


def is_value(cell: str) -> bool:
    """Whether a column of features may hold this: a number, true, false or a gap."""
    return is_number(cell) or cell in MISSING or cell.lower() in (*_TRUTHS, "inf", "-inf")


def is_text(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_string(cells.type)


def cell_text(value: Any) -> str:
    """A value as a text file would hold it. A spreadsheet's 7 may be stored as 7.0."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Numbers:
    """Reads the numbers of one table, all under the same decimal mark.

    Unless the mark is given, the first number that allows only one reading settles it.
    """

    def __init__(self, decimal: str | None, delimiter: str | None) -> None:
        self._decimal = decimal
        self._point_is_likely = (
            delimiter != ";"
        )  # semicolons come from where 1.234 may be a thousand and more

    def learn(self, cells: Sequence[str] | pa.ChunkedArray) -> None:
        if self._decimal is None:
            cells = cells if isinstance(cells, pa.ChunkedArray) else pa.array(cells, pa.string())
            point, comma = (pc.match_substring_regex(cells, _NUMBER[mark]) for mark in ".,")
            points, commas = (
                pc.sum(pc.and_not(*sides)).as_py() for sides in ((point, comma), (comma, point))
            )
            if points or commas:
                self._decimal = "." if points >= commas else ","

    def read(self, cells: pa.ChunkedArray) -> np.ndarray:
        """float64, with NaN for each cell that is not a number."""
        if not is_text(cells):
            return cells.cast(pa.float64(), safe=False).to_numpy()
        if self._decimal == "." or (self._decimal is None and self._point_is_likely):
            with suppress(pa.ArrowInvalid):
                values = _as_floats(cells)
                if self._decimal is None and (np.abs(values) > np.abs(np.trunc(values))).any():
                    self._decimal = "."
                return values
        encoded = cells.combine_chunks().dictionary_encode()
        return self._read_spelled(pa.chunked_array([encoded.dictionary]))[encoded.indices.to_numpy()]

    def _read_spelled(self, cells: pa.ChunkedArray) -> np.ndarray:
        self.learn(cells)
        if self._decimal is None:
            marks = "," if self._point_is_likely else ",."
            unclear = cells.filter(
                pc.match_substring_regex(cells, rf"^[-+−]?[0-9]+[{marks}][0-9]{{3}}( ?[%€])?$")
            )
            if len(unclear):
                raise ValueError(
                    f"{unclear[0].as_py()!r} may have a decimal mark or a thousands mark: "
                    "pass decimal=',' or decimal='.'"
                )
        decimal = self._decimal or "."
        digits = pc.replace_substring(cells, "−", "-")
        digits = pc.replace_substring(
            pc.replace_substring_regex(digits, f"[^-+0-9eE{decimal}]", ""), ",", "."
        )
        valid = pc.match_substring_regex(cells, _NUMBER[decimal])
        values = pc.if_else(valid, digits, "nan").cast(pa.float64()).to_numpy()
        truth = pc.index_in(pc.utf8_lower(cells), pa.array(_TRUTHS))
        return np.where(truth.is_valid().to_numpy(), truth.to_numpy() % 2, values)


def _as_floats(cells: pa.ChunkedArray) -> np.ndarray:
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:  # Arrow's cast takes no empty cell
        return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()).to_numpy()


def first_empty(cells: pa.ChunkedArray) -> int | None:
    empty = pc.equal(pc.binary_length(cells), 0) if is_text(cells) else pc.is_null(cells, nan_is_null=True)
    return pc.index(empty, True).as_py() if pc.any(empty).as_py() else None


def compact_ids(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Ids as integers where that is quick to see and loses nothing, and else as text."""
    if not is_text(cells):
        is_numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        try:  # pandas stores whole numbers as floats once a column has had a gap
            cells = cells.cast(pa.int64() if is_numeric else pa.string())
        except pa.ArrowInvalid:
            return cells.cast(pa.string())
        with suppress(pa.ArrowInvalid):
            return cells if is_text(cells) else cells.cast(pa.int32())
        return cells
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        return cells
    lengths = pc.binary_length(cells)
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
    digits = pc.max(lengths).as_py()
    if digits > 18 or pc.any(padded).as_py():
        return cells
    return cells.cast(pa.int32() if digits <= 9 else pa.int64())


def read_ids(*columns: list[pa.Array], gaps: bool = True) -> tuple[np.ndarray, list[np.ndarray]]:
    """The sorted distinct ids in a file's columns, each given in chunks, and the columns as positions.

    The ids are integers if every one is a whole number, and strings otherwise. Without `gaps`, a word such
    as NA among whole numbers is refused.
    """
    if all(pa.types.is_integer(chunk.type) for column in columns for chunk in column):
        return factorize(*(np.concatenate([chunk.to_numpy() for chunk in column]) for column in columns))
    names, ends = _encode([chunk.cast(pa.string()) for column in columns for chunk in column])
    if (n_bytes := 100 * len(names) + 3 * names.nbytes) > SMALL:
        require_memory(n_bytes, f"a list of {len(names):,} names", "number the nodes instead")
    others = names.filter(pc.invert(pc.match_substring_regex(names, f"{_PLAIN_INTEGER}|{_WHOLE_FLOAT}")))
    if len(others) == 0:
        numbers = (
            int(name) if name.lstrip("-").isdecimal() else int(float(re.sub(r"[,\s]", "", name)))
            for name in names.to_pylist()
        )
        nodes, (positions,) = factorize(id_array(numbers))
    else:
        _check_words(others, len(names), gaps)
        order = pc.sort_indices(names)  # UTF-8 sorts as Python's strings do
        nodes = names.take(order).to_numpy(zero_copy_only=False)
        positions = np.empty(len(nodes), dtype=np.int32)
        positions[order.to_numpy()] = np.arange(len(nodes))
    for rows in parts_of(len(ends)):
        ends[rows] = positions.take(ends[rows])
    return nodes, np.split(ends, np.cumsum([sum(map(len, column)) for column in columns[:-1]], dtype=int))


def _check_words(words: pa.Array, n_ids: int, gaps: bool) -> None:
    """Refuse the ids that are not whole numbers, if they stand for ids that were lost."""
    word = words[0].as_py()
    if (
        re.match(_ROUNDED_BY_EXCEL, word)
        and pc.all(pc.match_substring_regex(words, _ROUNDED_BY_EXCEL)).as_py()
    ):
        raise ValueError(f"a spreadsheet has rounded the id {word!r}: save the column of ids as text")
    missing = [] if gaps else words.filter(pc.is_in(words, pa.array(MISSING))).to_pylist()
    if len(missing) == len(words) < n_ids / 2:
        raise ValueError(
            f"{word!r} among whole numbers is a missing id: remove its rows, since a link needs two"
        )
    for word in missing:
        if word[0] in "#\\<":  # a program's mark, which nobody is called
            raise ValueError(f"{word!r} stands for a missing id: remove its rows, since a link needs two")
        if word in ("NA", "NULL", "NaN"):
            notify(f"read {word!r} as a node's name; if it stands for a missing id, remove its rows")


def _encode(chunks: list[pa.Array]) -> tuple[pa.Array, np.ndarray]:
    """The distinct names, and each cell's place among them.

    A hash table of millions of names waits for main memory at every cell. So many cells are first dealt
    into piles that share no name, each of which gets a small table.
    """
    n_cells = sum(map(len, chunks))
    if n_cells < _CELLS_TO_DEAL:
        encoded = pa.chunked_array(chunks, pa.string()).dictionary_encode()
        return encoded.chunks[-1].dictionary, np.concatenate([chunk.indices for chunk in encoded.chunks])
    whole = pa.chunked_array(chunks)
    dealt = [_deal(whole.slice(start, _HAND).combine_chunks()) for start in range(0, n_cells, _HAND)]
    names, codes, n_names = [], np.empty(n_cells, np.int32), 0
    for pile in range(_N_PILES):
        parts = [(hand, slice(*cuts[pile : pile + 2])) for hand, (_, _, cuts) in enumerate(dealt)]
        parts = [(hand, rows) for hand, rows in parts if rows.stop > rows.start]
        encoded = pa.chunked_array(
            [dealt[hand][0][rows] for hand, rows in parts], pa.string()
        ).dictionary_encode()
        for (hand, rows), chunk in zip(parts, encoded.chunks, strict=True):
            codes[hand * _HAND :][rows] = chunk.indices.to_numpy() + n_names
        if parts:
            names.append(encoded.chunks[-1].dictionary)
            n_names += len(names[-1])
    for hand, (_, order, _) in enumerate(dealt):
        own = codes[hand * _HAND :][:_HAND]
        own[order] = own.copy()
    return pa.concat_arrays(names), codes


def _deal(cells: pa.Array) -> tuple[pa.Array, np.ndarray, list[int]]:
    """The cells by pile, where each came from, and the piles' bounds. A few of its bytes choose a name's."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32)[cells.offset :][: len(cells) + 1]
    text, lengths = np.frombuffer(cells.buffers()[2], np.uint8), np.diff(offsets)
    piles = lengths.astype(np.uint8)
    for back in (0, np.minimum(lengths - 1, 1), lengths >> 2, lengths >> 1, lengths - 1):
        piles = piles * np.uint8(11) + text.take(offsets[1:] - 1 - back, mode="clip")
    piles = piles % _N_PILES * (lengths > 0)
    order = np.argsort(piles, kind="stable").astype(np.int32)
    return cells.take(order), order, [0, *np.bincount(piles, minlength=_N_PILES).cumsum().tolist()]


def typed_ids(names: Sequence[str] | pa.ChunkedArray) -> np.ndarray:
    """Ids from a file, in their order, typed as `read_ids` types them."""
    if len(names) == 0:
        raise ValueError("it has no nodes")
    cells = names if isinstance(names, pa.ChunkedArray) else pa.chunked_array([names], pa.string())
    nodes, (positions,) = read_ids(cells.chunks)
    return nodes[positions]
