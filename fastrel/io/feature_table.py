"""A table with a node's id and its features in each row."""

import re
import unicodedata
from dataclasses import replace
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from fastrel._notices import notify
from fastrel.graph.ids import NodeIndex, factorize, id_array
from fastrel.graph.values import Features
from fastrel.io import columns
from fastrel.io.cells import compact_ids, first_empty, is_missing, is_number, is_value, read_ids, typed_ids
from fastrel.io.formats import identify
from fastrel.io.records import Options, Records
from fastrel.io.source import Source
from fastrel.io.tables import Table, TextTable, column_names, open_table, sampled

# Features with fewer non-zero cells than this are kept sparse: they then take less memory, and less time.
_SPARSE_SHARE = 0.25
_TOO_MANY_FOR_CHANCE = 50  # distinct values in a sampled column that are all nodes
_OTHER_IDS = ("id", "Id", "ID")  # where nodes are matched by name, their numbers are still no feature
_SUMMARY = r"(grand )?(total|sum|average|mean)s?:?"


def add_features(records: Records, source: Source, options: Options) -> Records:
    """The records with features, matched by id. Ids that only the feature table has become nodes."""
    format = identify(source)
    if format not in ("table", "xlsx", "parquet"):
        raise ValueError(f"features must be a table with a column of node ids, not a file in {format} format")
    own_ids = id_array(node for _, node in records.nodes) if records.bipartite else records.nodes
    known = set(map(str, own_ids.tolist()))

    def is_header(cells: list[str]) -> bool:
        named = [cells[column] for column in columns.named_ids(cells)]
        return options.id_column in cells or any(name not in known for name in named)

    sheets = ("nodes", "features", "vertices")
    table = open_table(source, format, is_header, sheets, None, options.decimal)
    if isinstance(table, TextTable) and table.names is None and _starts_with_header(table, known):
        table.take_header()
    if not table.sample:
        raise ValueError("it has a header but no rows")
    source.require_memory(_reading_bytes(table))
    id_column = _id_column(table, known, options)
    simple_names = list(map(columns.simplify, table.names or []))
    side_column = simple_names.index("side") if records.bipartite and "side" in simple_names else None
    lines, ids, sides, features, names = _read_rows(table, id_column, side_column, options.fill_missing)
    records = replace(records, feature_names=None if table.names is None else names)

    if len(ids) > 1 and str(ids[-1]) not in known and re.fullmatch(_SUMMARY, str(ids[-1]), re.IGNORECASE):
        notify(f"left out the row {ids[-1]!r} at the end of the feature table")
        ids, features, sides = typed_ids(list(ids[:-1])), features[:-1], None if sides is None else sides[:-1]
    if any(isinstance(node, str) for node in (*own_ids[:1], ids[0])):  # integers only if both files' ids are
        own_ids, ids = id_array(map(str, own_ids.tolist())), _spelled_as(known, ids)
    if records.bipartite:
        own_ids = id_array(zip((side for side, _ in records.nodes), own_ids.tolist(), strict=True))
        ids = _sided(ids, sides, own_ids)
    index = NodeIndex(ids)
    if repeated := index.repeated():
        twice = [line for line, node in zip(lines, ids.tolist(), strict=True) if node == repeated[0]]
        raise ValueError(
            f"{table.unit}s {twice[0]} and {twice[1]} both have the id {repeated[0]!r}; features need "
            "a column of node ids with one row for each (id_column= names it)"
        )
    return _joined(replace(records, nodes=own_ids), ids, index, features, options.fill_missing)


def _reading_bytes(table: Table) -> float:
    """The numbers are copied a few times on their way into the graph."""
    filled = np.mean([bool(cell.strip("0.,")) for cells in table.sample for cell in cells])
    return table.working_bytes + table.n_rows * (200 + 32 * table.width * min(filled / _SPARSE_SHARE, 1))


def _starts_with_header(table: Table, known: set[str]) -> bool:
    first, *rest = table.sample
    if columns.named_ids(first) and first[0] not in known and not is_number(first[0]):
        return True
    for column, cell in enumerate(first):
        below = [cells[column] for cells in rest if column < len(cells)]
        words = not is_value(cell) and any(below) and all(map(is_value, below))
        if words and (first[0] not in known or not any(map(is_number, first[1:]))):
            return True
    counted = len(first) > 2 and all(a.isdecimal() and b == str(int(a) + 1) for a, b in pairwise(first[1:]))
    years = [all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells[1:]) for cells in table.sample]
    named = counted or (years[0] and not any(years[1:]))
    return not first[0] or (named and first[0] not in known and not is_number(first[0]))


def _id_column(table: Table, known: set[str], options: Options) -> int:
    """The chosen column, or the likeliest by name and place among those that hold the graph's ids."""
    if options.id_column is not None:
        return columns.find_column(options.id_column, column_names(table), "id_column")
    if table.names is None:
        return 0

    def n_known(column: int) -> int:
        return len(known.intersection(sampled(table, column)))

    names = [column for column in range(table.width) if not all(map(is_number, sampled(table, column)))]
    candidates = [*columns.named_ids(table.names, loosely=True), 0, *names]
    n_rows, counted = len(table.sample), list(map(str, range(len(table.sample) + 1)))
    if columns.is_row_number(table.names[0], first=True) and sampled(table, 0) in (counted[:-1], counted[1:]):
        # Row numbers match integer ids by accident, so they yield to a column that holds ids too.
        for column in (*candidates, 1):
            distinct = column > 0 and len(set(sampled(table, column))) == n_rows
            if distinct and n_known(column) >= min(max(n_known(0), 1), _TOO_MANY_FOR_CHANCE):
                return column
    return max(candidates, key=n_known)


def _read_rows(
    table: Table, id_column: int, side_column: int | None, fill_missing: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, Features, tuple[str, ...]]:
    """Each row's line, id, side and numbers, and their names. A sparse table is dense only by batches."""
    names = column_names(table)
    others = [
        column
        for column, name in enumerate(names)
        if column != id_column
        and not columns.is_row_number(name, first=column == 0)
        and name not in _OTHER_IDS
    ]
    table.numbers.learn([cells[column] for cells in table.sample for column in others if column < len(cells)])
    n_numbers, n_words = np.zeros((2, len(others)), dtype=int)
    faults: dict[int, str] = {}
    all_lines, id_chunks = [], []
    blocks: list[Features] = []
    for lines, (ids, *cells) in table.batches([id_column, *others]):
        if (row := first_empty(ids)) is not None:
            raise ValueError(f"{table.unit} {lines[row]} has no node id")
        block = np.empty((len(others), len(lines)))
        for number, column in enumerate(cells):
            block[number] = table.numbers.read(column)
            bad = ~np.isfinite(block[number])
            n_numbers[number] += len(bad) - np.count_nonzero(bad)
            if bad.any():
                block[number, bad] = 0
                words = bad & ~is_missing(column)
                n_words[number] += np.count_nonzero(words)
                for row in np.flatnonzero(words if fill_missing else bad)[:1]:
                    hint = "" if words[row] else "; fill_missing=True reads it as 0"
                    faults.setdefault(
                        number,
                        f"{table.unit} {lines[row]} (node {ids[row].as_py()!r}) has {column[row].as_py()!r} "
                        f"in the column {names[others[number]]!r}, which is not a finite number{hint}",
                    )
        all_lines.append(lines)
        id_chunks += compact_ids(ids).chunks
        blocks.append(
            sp.csr_array(block.T) if np.count_nonzero(block) < _SPARSE_SHARE * block.size else block.T
        )

    kept = (n_numbers >= n_words) & (n_numbers > 0)
    for number, fault in faults.items():
        if kept[number]:
            raise ValueError(fault)
    if text := [names[others[number]] for number in np.flatnonzero(~kept & (n_words > 0))]:
        which = f"the column{'s' * (len(text) > 1)} {columns.list_names(text)}"
        which = "the last column" if text == [table.width - 1] else which
        notify(f"left out {which} of the feature table: a text column is not a feature")

    sides = None
    if side_column in others:
        number = others.index(side_column)
        sides, kept[number] = _stacked(blocks, [number], sparse=False).ravel(), False
    if not kept.any():
        raise ValueError("it has no column of numbers to use as features")
    nodes, (positions,) = read_ids(id_chunks)
    n_filled = sum((block != 0).sum() for block in blocks)
    features = _stacked(blocks, np.flatnonzero(kept), n_filled < _SPARSE_SHARE * len(positions) * kept.sum())
    kept_names = tuple(str(names[others[number]]) for number in np.flatnonzero(kept))
    return np.concatenate(all_lines), nodes[positions], sides, features, kept_names


def _stacked(blocks: list[Features], kept: np.ndarray | list[int], sparse: bool) -> Features:
    if sparse:
        return sp.vstack([sp.csr_array(block[:, kept]) for block in blocks], format="csr")
    return np.vstack(
        [block[:, kept] if isinstance(block, np.ndarray) else block[:, kept].toarray() for block in blocks]
    )


def _spelled_as(known: set[str], ids: np.ndarray) -> np.ndarray:
    """The ids as text, with their accents in the Unicode form that the graph has."""
    spellings = {unicodedata.normalize("NFC", name): name for name in known if not name.isascii()}
    names = map(str, ids.tolist())
    return id_array(
        name if name in known else spellings.get(unicodedata.normalize("NFC", name), name) for name in names
    )


def _sided(ids: np.ndarray, sides: np.ndarray | None, nodes: np.ndarray) -> np.ndarray:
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


def _is_off_by_one(ids: np.ndarray, nodes: np.ndarray) -> bool:
    if ids.dtype == object or nodes.dtype == object:
        return False
    return {ids.min(), nodes.min()} == {0, 1} and ids.max() - nodes.max() == ids.min() - nodes.min()


def _joined(records: Records, ids: np.ndarray, index: NodeIndex, features: Features, fill: bool) -> Records:
    rows = index.find(records.nodes)
    lacking = records.nodes[rows < 0]
    if len(lacking) == len(rows) > 0:
        raise ValueError(
            f"none of its ids, such as {ids.item(0)!r}, is a node of the graph, such as {lacking.item(0)!r}; "
            "features need a column of node ids (id_column= names it)"
        )
    if len(lacking) and not fill:
        gap = f"has no row for {len(lacking):,} of the {len(rows):,} nodes, such as {lacking.item(0)!r}"
        if _is_off_by_one(ids, records.nodes):
            gap += ": one file seems to count from 0 and the other from 1"
        raise ValueError(f"it {gap}; id_column= names its ids, and fill_missing=True gives them zeros")
    if len(ids) > len(rows) - len(lacking):
        nodes, (moved, _) = factorize(records.nodes, ids)
        records = replace(
            records, nodes=nodes, sources=moved[records.sources], targets=moved[records.targets]
        )
        rows = index.find(nodes)
    if len(lacking):  # their row is −1: the last
        blank = np.zeros((1, features.shape[1]))
        features = (
            sp.vstack([features, blank], format="csr") if sp.issparse(features) else np.r_[features, blank]
        )
    return replace(records, features=features[rows])
