"""Features and attributes, from a file or from memory, joined to the nodes that a reader found."""

import os
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel.graph import node_table
from fastrel.graph.ids import factorize, id_array, with_side
from fastrel.graph.node_data import SPARSE_SHARE, add_nodes, beside_counts
from fastrel.io import columns
from fastrel.io.node_file import NodeRows, read_node_file
from fastrel.io.records import Options, Records
from fastrel.io.source import Source, blame


def add_node_data(records: Records, features: Any, attributes: Any, options: Options) -> None:
    """Rows are matched by id. Ids that only the features have become nodes."""
    for name, given in (("features", features), ("attributes", attributes)):
        if name == "features" and given is not None:
            records.features = records.feature_names = None
        if isinstance(given, str | os.PathLike):
            with blame(given):
                source = Source(given, options.encoding, options.max_bytes)
                own = node_table.plain_ids(records.nodes, records.bipartite)
                rows = read_node_file(source, own, options, strict=name == "features")
                if name == "features" and rows.ids is not None and rows.ids.dtype == object:
                    _name_nodes_in_text(records, own)
                _join(records, rows, name, options)
        elif name == "features" and not node_table.is_table(given):
            records.features = records.features if given is None else given
        elif given is not None:
            frame, chosen = node_table.as_frame(given), options.id_column
            if chosen is not None:
                frame = frame.set_index(frame.columns[columns.find_column(chosen, list(frame), "id_column")])
            ids, id_name, table = node_table.split_ids(frame, records.nodes, records.bipartite)
            _join(records, NodeRows(ids, table, id_name), name, options)


def _name_nodes_in_text(records: Records, own: np.ndarray) -> None:
    """Ids are integers only if those of both files are."""
    if own.dtype != object:
        names = id_array(map(str, own.tolist()))
        if records.bipartite:
            names = id_array(zip((side for side, _ in records.nodes), names.tolist(), strict=True))
        nodes, (moved,) = factorize(names)
        records.move_nodes(nodes, moved)


def _join(records: Records, rows: NodeRows, name: str, options: Options) -> None:
    ids, table, counts = rows.ids, rows.table, rows.counts
    if ids is not None:
        ends = list(map(columns.simplify, records.end_names))
        ids = node_table.spelled_as(ids, node_table.plain_ids(records.nodes, records.bipartite))
        if records.bipartite and "side" not in table and columns.simplify(rows.id_name) in ends:
            ids = with_side(ends.index(columns.simplify(rows.id_name)), ids)  # users.csv beside ratings.csv
        elif records.bipartite:
            ids, table = node_table.with_sides(ids, table, records.nodes)
        if name == "features":
            records.move_nodes(*add_nodes(records.nodes, ids))
        order = node_table.rows_of(records.nodes, ids, name)
        table, counts = node_table.take_rows(table, order), node_table.take_rows(counts, order)
    node_table.check_length(table, records.nodes, name)
    if name == "attributes":
        table = table.drop(columns="Unnamed: 0", errors="ignore")
        wide = None if counts is None else pd.DataFrame(counts.toarray(), columns=list(rows.count_names))
        records.attributes = node_table.join_columns(records.attributes, node_table.join_columns(table, wide))
    else:
        _set_features(records, rows._replace(table=table, counts=counts), options.fill_missing)


def _set_features(records: Records, rows: NodeRows, fill_missing: bool) -> None:
    table, counts, names = rows.table, rows.counts, rows.count_names
    numeric = [dtype.kind in "biuf" for dtype in table.dtypes]
    if not rows.has_header and numeric and not numeric[-1] and all(numeric[:-1]) and (names or numeric[:-1]):
        classes, table = table.iloc[:, -1:].set_axis(["class"], axis=1), table.iloc[:, :-1]  # as LINQS has it
        records.attributes = node_table.join_columns(records.attributes, classes)
    if fill_missing:
        gapped = [name for name in table if table[name].dtype.kind in "biuf" and table[name].hasnans]
        table = table.astype(dict.fromkeys(gapped, float)).fillna(dict.fromkeys(gapped, 0))
    if counts is not None:
        counts, names, described = beside_counts(counts, names, table)
        records.attributes = node_table.join_columns(records.attributes, described)
    elif table.size and node_table.is_complete(table) and not any(map(node_table.names_rows, table)):
        counts, names = table.to_numpy(np.result_type(np.float32, *set(table.dtypes))), tuple(map(str, table))
        counts = sp.csr_array(counts) if np.count_nonzero(counts) < SPARSE_SHARE * counts.size else counts
    records.features = table if counts is None else counts
    records.feature_names = names if rows.has_header and counts is not None else None
