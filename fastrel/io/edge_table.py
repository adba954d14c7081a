"""A file with one link in each row of a table."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastrel._notices import notify
from fastrel.graph.ids import factorize, id_array, normal_form
from fastrel.graph.merge import merge_bytes
from fastrel.io import columns
from fastrel.io.cells import compact_ids, first_empty, is_number, read_ids
from fastrel.io.edge_columns import find_ends, find_roles, split_modes
from fastrel.io.headers import check_first_link, counts_columns, skip_units, starts_with_header
from fastrel.io.names import unescaped
from fastrel.io.records import Options, Records
from fastrel.io.source import Source
from fastrel.io.tables import Table, TextTable, open_table


def read_edge_table(source: Source, format: str, options: Options) -> Records:
    table, header = _open(source, format, options)
    if not table.sample:  # no links, though a feature table may yet bring nodes
        return Records(*np.empty((3, 0), dtype=np.int64))
    if konect := re.match(r"%\s*(sym|asym|bip)\s+(\w+)", "".join(table.comments)):
        options = _konect_options(options, table.width, *konect.groups())
    ends = find_ends(table, options)
    if isinstance(table, TextTable) and table.names:
        skip_units(table, ends, options.header)
    roles = find_roles(table, ends, options)
    source.require_memory(_reading_bytes(table, ends, roles))
    records, values = _read_links(table, ends, roles)
    records.directed, records.weights = bool(konect and konect[1] == "asym"), values.get("weight")
    if isinstance(table, TextTable):
        if header is None and table.names is None:
            if counts_columns(table, records):
                return read_edge_table(source, format, replace(options, header=True))
            check_first_link(records)
        if table.keeps_marked_rows and _has_comments(records):
            return read_edge_table(source, format, replace(options, comments=True))
    _respell_names(records, unescape=format == "table")
    records.set_values(values, options)
    split_modes(records, table, ends, options)
    return records


def _open(source: Source, format: str, options: Options) -> tuple[Table, bool | None]:
    """The table below its header, and whether it has one: None where only all its rows can tell."""
    chosen = {columns.simplify(end) for end in (options.source, options.target) if isinstance(end, str)}
    chosen = {name for name in chosen if not name.isdecimal()}

    def is_header(cells: list[str]) -> bool:
        named = bool(chosen) and chosen <= set(map(columns.simplify, cells))
        return options.header is not False and (named or columns.named_ends(cells) is not None)

    table, header = open_table(source, format, is_header, ("edges", "links"), options), options.header
    if isinstance(table, TextTable):
        plain_header = header is not False and (is_header(table.sample[0]) or starts_with_header(table))
        names = [] if plain_header or header is False else table.commented_header()
        spelled_out = table.delimiter != " " and (header or table.width > 3)  # any comment has blanks
        if names and (spelled_out or is_header(names) or columns.twin_names(names) is not None):
            table.names = names
        elif header := header or plain_header:  # counts, or pandas' column numbers, name nothing
            table.take_header(named=not all(map(str.isdecimal, table.sample[0])))
    return table, header


def _konect_options(options: Options, width: int, kind: str, weights: str) -> Options:
    """KONECT's first comment declares the kind of graph, and its columns are in a fixed order."""
    weight = 2 if width > 2 and weights != "unweighted" else False
    declared = {"source": 0, "target": 1, "weight": weight, "time": 3 if width > 3 else False}
    declared["bipartite"] = kind == "bip"
    unset: dict[str, Any] = {
        name: value for name, value in declared.items() if getattr(options, name) is None
    }
    return replace(options, **unset)


def _reading_bytes(table: Table, ends: tuple[int, int], roles: dict[str, int]) -> float:
    """But for the names of the nodes, whose number shows only later."""
    ids = [cell for end in ends for cell in table.column(end)] or [""]
    if all(map(str.isdecimal, ids)):
        per_id: float = 12 if max(map(len, ids)) <= 9 else 15
    else:
        per_id = 10 + 2 * len("".join(ids).encode(errors="replace")) / len(ids)
    per_row = 2 * per_id + 8 * len(roles) + 100 * ("time" in roles or "layer" in roles)
    is_weighted = "weight" in roles or "sign" in roles
    return table.working_bytes + table.n_rows * per_row + merge_bytes(table.n_rows, is_weighted)


def _read_links(table: Table, ends: tuple[int, int], roles: dict[str, int]) -> tuple[Records, dict[str, Any]]:
    """The links, and the column of each role."""
    numeric = [role for role in roles if role == "time" and any(map(is_number, table.column(roles[role])))]
    numeric += ["weight"] * ("weight" in roles)
    table.numbers.learn([cell for role in numeric for cell in table.column(roles[role])])
    parts, fault = defaultdict[str, list](list), None
    for lines, cells in table.batches([*ends, *roles.values()]):
        for end, ids in zip(("source", "target"), cells, strict=False):
            if (row := first_empty(ids)) is not None:
                found = [column[row].as_py() for column in cells]
                raise ValueError(f"{table.unit} {lines[row]} has no {end}: {found}; a link needs two ids")
            parts[end] += compact_ids(ids).chunks
        for role, column in zip(roles, cells[2:], strict=True):
            parts[role] += [table.numbers.read(column)] if role in numeric else column.chunks
            if role == "weight" and not fault and not (valid := np.isfinite(parts[role][-1])).all():
                fault = f"{table.unit} {lines[valid.argmin()]} is {column[int(valid.argmin())].as_py()!r}"
    if not parts:
        raise ValueError("no row has a link's two ids")
    nodes, (sources, targets) = read_ids(parts.pop("source"), parts.pop("target"), gaps=False)
    values = {
        role: np.concatenate(part) if role in numeric else pa.chunked_array(part).to_pandas()
        for role, part in parts.items()
    }
    if fault and (table.column(roles["weight"]) or not np.isnan(values.pop("weight")).all()):
        raise ValueError(
            f"the weight in {fault}, not a finite number; pass weight=False to ignore the weights"
        )
    if "layer" in values and all(map(str.isdecimal, table.column(roles["layer"]))):
        values["layer"] = compact_ids(pa.chunked_array(parts["layer"])).to_pandas()
    return Records(nodes, sources, targets), values


def _has_comments(records: Records) -> bool:
    """Whether the rows that start with "# " are links that were commented out, and not names."""
    names = records.nodes.tolist() if records.nodes.dtype == object else []
    marked = [name for name in names if str(name).startswith(("# ", "% "))]
    if marked and not set(names).isdisjoint(name[2:] for name in marked if name[0] == "#"):
        notify(
            "left out the rows that start with # or %, since a node's name follows; comments=False reads them"
        )
        return True
    if marked:
        notify(f"read {marked[0]!r} as a name; comments=True leaves out the rows that start with # or %")
    return False


def _respell_names(records: Records, unescape: bool) -> None:
    """One name for the two ways in which Unicode spells an accent, and for `@ann` and its escaped form."""
    names = records.nodes.tolist() if isinstance(records.nodes[0], str) else []
    text = "\n".join(["", *names])
    plain = list(map(unescaped, names)) if unescape and "\n'" in text else names
    composed = plain if text.isascii() else list(map(normal_form, plain))
    if composed != plain and len(set(composed)) < len(set(plain)):
        notify("some names have their accents or spaces in two Unicode forms; each is read as one node")
        plain = composed
    if plain != names:
        nodes, (moved,) = factorize(id_array(plain))
        records.move_nodes(nodes, moved)
