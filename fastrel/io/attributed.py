"""Graphs whose nodes and links carry attributes, as objects and markup files have them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph.ids import id_array
from fastrel.io.cells import cell_text
from fastrel.io.edge_columns import find_roles
from fastrel.io.layout import SAMPLE_ROWS
from fastrel.io.records import Options, Records
from fastrel.io.tables import Head

Columns = Mapping[Any, Any]


def as_columns(rows: Sequence[Mapping]) -> Columns:
    """Dicts of attributes as a column for each name, with None where a dict lacks it."""
    names = sorted(set().union(*filter(None, rows)), key=str)
    return {name: [row.get(name) for row in rows] for name in names}


def add_link_values(records: Records, values: Columns, options: Options) -> None:
    """Weights, times and layers, which are named as an edge table's columns are."""
    columns = [
        list(islice((cell for cell in part if cell is not None), SAMPLE_ROWS)) for part in values.values()
    ]
    sample = [list(map(cell_text, row)) for row in zip_longest(*columns)]
    roles = find_roles(Head(list(map(str, values)), sample, len(values)), (), options)
    taken: dict[str, Any] = {
        role: list(values.values())[at] for role, at in roles.items() if columns[at] and role != "direction"
    }
    if isinstance(weights := taken.get("weight"), list):
        try:
            taken["weight"] = _as_weights(weights)
        except (ValueError, TypeError) as error:
            name = list(values)[roles["weight"]]
            raise ValueError(f"a link's {name} is not a number ({error}); weight=False ignores it") from None
    if "sign" in taken:
        taken["sign"] = ["+" if sign is None else sign for sign in taken["sign"]]
    records.set_values(taken, replace(options, bipartite=False))


def _as_weights(values: list) -> np.ndarray:
    """As in NetworkX, a link without a weight among links with one weighs 1."""
    weights = np.array(values, float)
    weights[[row for row in np.flatnonzero(np.isnan(weights)) if values[row] is None]] = 1
    return weights


def add_node_values(records: Records, values: Columns, options: Options) -> None:
    """The attributes that hold one value for each node, and the two modes that one of them may mark."""
    table = {str(name): pd.Series(part) for name, part in values.items()}
    table = {name: column for name, column in table.items() if _holds_single_values(column)}
    # NetworkX marks the modes with `bipartite`, igraph with `type`, and our own results with `side`.
    marks = {name: table[name] for name in ("bipartite", "type", "side") if name in table}
    if "bipartite" in marks and marks["bipartite"].dtype.kind == "O":  # such as "user" and "item"
        marks["bipartite"] = pd.Series(pd.factorize(marks["bipartite"])[0])
    marks = {name: column for name, column in marks.items() if column.isin((0, 1)).all()}
    for name in marks if options.bipartite is not False else ():
        sides = marks[name].to_numpy(int)
        if len(records.sources) and (sides[records.sources] != sides[records.targets]).all():
            pairs = zip(sides.tolist(), records.nodes.tolist(), strict=True)
            records.nodes, records.bipartite = id_array(_with_side(*pair) for pair in pairs), True
            del table[name]
            break
    records.attributes = pd.DataFrame(table) if table else None


def _holds_single_values(column: pd.Series) -> bool:
    first = column.first_valid_index()
    return first is not None and pd.api.types.is_scalar(column[first]) and column.dtype.kind != "c"


def _with_side(side: int, node: Any) -> tuple:
    return node if isinstance(node, tuple) and len(node) == 2 and node[0] == side else (side, node)
