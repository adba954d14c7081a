"""A table with one link in each row."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastrel._notices import notify
from fastrel.graph.ids import factorize, id_array
from fastrel.graph.merge import merge_bytes
from fastrel.io import columns
from fastrel.io.cells import compact_ids, first_empty, read_ids
from fastrel.io.edge_columns import end_columns, type_column, weight_column
from fastrel.io.headers import check_first_link, counts_columns, skip_units, starts_with_header
from fastrel.io.records import Options, Records
from fastrel.io.source import Source
from fastrel.io.tables import Table, TextTable, open_table, sampled


def read_edge_table(source: Source, format: str, options: Options) -> Records:
    chosen = {columns.simplify(end) for end in (options.source, options.target) if isinstance(end, str)}
    chosen = {name for name in chosen if not name.isdecimal()}

    def is_header(cells: list[str]) -> bool:
        named = bool(chosen) and chosen <= set(map(columns.simplify, cells))
        return options.header is not False and (named or columns.surely_names_ends(cells))

    table = open_table(source, format, is_header, ("edges", "links"), options.delimiter, options.decimal)
    header = options.header
    if isinstance(table, TextTable) and table.names is None:
        if header is None:
            header = is_header(table.sample[0]) or starts_with_header(table)
        if header:  # counts, or pandas' column numbers, name nothing
            table.take_header(named=not all(map(str.isdecimal, table.sample[0])))
    if not table.sample:  # no links, though a feature table may yet bring nodes
        none = np.empty(0, dtype=np.int64)
        return Records(none, none, none)
    konect = re.match(r"%\s*(sym|asym|bip)\s+(\w+)", table.comments[0]) if table.comments else None

    ends = end_columns(table, options)
    if isinstance(table, TextTable) and table.names:
        skip_units(table, ends, options.header)
    unweighted = konect and konect[2] == "unweighted" and options.weight is None
    weight = None if unweighted else weight_column(table, ends, options.weight)
    source.require_memory(_reading_bytes(table, ends, weight is not None))
    records = _read_links(table, ends, weight)
    if header is None and table.names is None:
        if isinstance(table, TextTable) and counts_columns(table, records):
            return read_edge_table(source, format, replace(options, header=True))
        check_first_link(records)
    _merge_twin_spellings(records)
    if konect:
        records.directed = konect[1] == "asym"
        if konect[1] == "bip":
            records.split_sides()
    return records


def _reading_bytes(table: Table, ends: tuple[int, int], weighted: bool) -> float:
    """But for the names of the nodes, whose number shows only later."""
    ids = [cell for end in ends for cell in sampled(table, end)] or [""]
    if all(map(str.isdecimal, ids)):
        per_id: float = 12 if max(map(len, ids)) <= 9 else 15
    else:
        per_id = 10 + 2 * len("".join(ids).encode(errors="replace")) / len(ids)
    return (
        table.working_bytes + table.n_rows * (2 * per_id + 8 * weighted) + merge_bytes(table.n_rows, weighted)
    )


def _read_links(table: Table, ends: tuple[int, int], weight: int | None) -> Records:
    kind = type_column(table)
    if weight is not None:
        table.numbers.learn(sampled(table, weight))
    sources: list[pa.Array] = []
    targets: list[pa.Array] = []
    weights, arcs = [], []
    for lines, cells in table.batches([*ends, *(column for column in (weight, kind) if column is not None)]):
        for end, ids, kept in zip(("source", "target"), cells, (sources, targets), strict=False):
            if (row := first_empty(ids)) is not None:
                found = [column[row].as_py() for column in cells]
                raise ValueError(f"{table.unit} {lines[row]} has no {end}: {found}; a link needs two ids")
            kept += compact_ids(ids).chunks
        if weight is not None:
            weights.append(_read_weights(table, cells[2], lines))
        if kind is not None:
            arcs.append(pc.equal(pc.ascii_lower(cells[-1]), "directed").to_numpy())
    nodes, positions = read_ids(sources, targets)
    return Records(
        nodes,
        positions[0],
        positions[1],
        np.concatenate(weights) if weights else None,
        np.concatenate(arcs) if arcs else False,
    )


def _read_weights(table: Table, cells: pa.ChunkedArray, lines: np.ndarray) -> np.ndarray:
    weights = table.numbers.read(cells)
    valid = (weights >= 0) & (weights < np.inf)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"the weight in {table.unit} {lines[row]} is {cells[row].as_py()!r}, but must be a finite number "
            "that is not negative; pass weight=False to ignore the weights"
        )
    return weights


def _merge_twin_spellings(records: Records) -> None:
    """Unicode can spell an accent in two ways, which look the same: in one file they are one name."""
    if not isinstance(records.nodes[0], str) or "".join(records.nodes).isascii():
        return
    composed = [unicodedata.normalize("NFC", name) for name in records.nodes]
    if len(set(composed)) < len(composed):
        records.nodes, (moved,) = factorize(id_array(composed))
        records.sources, records.targets = moved[records.sources], moved[records.targets]
        notify("some names spell their accents in two Unicode forms; each is read in the composed form")
