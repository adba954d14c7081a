"""What a graph knows of its nodes: the features that models fit, and the attributes that only describe."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel._notices import notify
from fastrel.graph import encoding
from fastrel.graph.ids import NodeIndex, factorize, sorted_ids
from fastrel.graph.node_table import (
    as_frame,
    check_length,
    check_offset,
    is_complete,
    is_table,
    join_columns,
    names_rows,
    plain_ids,
    rows_of,
    spelled_as,
    split_ids,
    take_rows,
    typed_table,
    with_sides,
)
from fastrel.graph.values import Features, checked_features

# A table with more columns of numbers than this, and a smaller share of them non-zero, counts words or tags.
MOST_MEASUREMENTS, SPARSE_SHARE = 100, 0.25


class NodeData(NamedTuple):
    """`feature_table` holds the columns behind `features`, where those had to be encoded or imputed."""

    features: Features | None = None
    feature_names: tuple[str, ...] | None = None
    feature_table: pd.DataFrame | None = None
    attributes: pd.DataFrame | None = None


def add_nodes(nodes: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes with the `ids` that they lack, and each old node's new position. Sorted nodes stay so."""
    check_offset(nodes, ids)
    new = ids[NodeIndex(nodes).find(ids) < 0]
    if new.dtype == object:  # see `with_sides`
        new = new[np.array([not (isinstance(node, tuple) and node[:1] == (-1,)) for node in new], bool)]
    if len(new) == 0:
        return nodes, np.arange(len(nodes))
    if sorted_ids(nodes.tolist()) != nodes.tolist():
        return np.concatenate([nodes, factorize(new)[0]]), np.arange(len(nodes))
    nodes, (moved, _) = factorize(nodes, new)
    return nodes, moved


def match_features(
    features: Any, nodes: np.ndarray, bipartite: bool, *, listed: bool = False
) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """The features in order; the nodes, with a table's further ids unless `listed`; and where each went."""
    if not is_table(features):
        return features, nodes, None
    ids, table = _ids_and_columns(features, nodes, bipartite, listed)
    if ids is None:
        return table, nodes, None
    grown, moved = (nodes, None) if listed else add_nodes(nodes, ids)
    return take_rows(table, rows_of(grown, ids, "features")), grown, None if grown is nodes else moved


def match_attributes(attributes: Any, nodes: np.ndarray, bipartite: bool, *, listed: bool = False) -> Any:
    """The attributes in the nodes' order. They only describe, so they add no nodes."""
    if attributes is None:
        return None
    ids, table = _ids_and_columns(attributes, nodes, bipartite, listed)
    return table if ids is None else take_rows(table, rows_of(nodes, ids, "attributes"))


def _ids_and_columns(
    table: Any, nodes: np.ndarray, bipartite: bool, listed: bool
) -> tuple[Any, pd.DataFrame]:
    ids, _, table = split_ids(as_frame(table), nodes, bipartite, listed=listed)
    if ids is None:
        return None, table
    ids = spelled_as(ids, plain_ids(nodes, bipartite))
    return with_sides(ids, table, nodes) if bipartite else (ids, table)


def node_data(nodes: np.ndarray, features: Any, names: tuple[str, ...] | None, attributes: Any) -> NodeData:
    """Checked copies of features and attributes that are in the nodes' order."""
    check_length(features, nodes, "features")
    check_length(attributes, nodes, "attributes")
    data = NodeData(features, names)
    if isinstance(features, pd.DataFrame):
        data = _from_table(features, nodes)
    if attributes is not None and attributes.shape[1]:
        data = data._replace(attributes=join_columns(data.attributes, typed_table(attributes)))
    return data if features is None else data._replace(features=checked_features(data.features, nodes))


def _as_matrix(table: pd.DataFrame) -> NodeData:
    dtype = np.result_type(np.float32, *set(table.dtypes))
    return NodeData(table.to_numpy(dtype), tuple(map(str, table.columns)))


def beside_counts(
    counts: sp.csr_array, names: tuple[str, ...], table: pd.DataFrame
) -> tuple[sp.csr_array, tuple[str, ...], pd.DataFrame]:
    """Sparse counts with a table's numbers, their names, and the table's other columns, which only describe.

    An empty cell counts nothing: a node without words is one of which the words say nothing.
    """
    numbers = table[[name for name in table if table[name].dtype.kind in "biuf" and not names_rows(name)]]
    rest = table.drop(columns=numbers.columns)
    counts = sp.hstack([sp.csr_array(numbers.to_numpy(float, na_value=0)), counts], format="csr")
    counts.data[np.isnan(counts.data)] = 0
    if texts := [repr(name) for name in rest if not names_rows(name)]:
        notify(f"features: {counts.shape[1]:,} columns as counts; {', '.join(texts[:20])} only as attributes")
    return counts, (*map(str, numbers), *names), rest


def _from_table(table: pd.DataFrame, nodes: np.ndarray) -> NodeData:
    if is_complete(table) and not any(map(names_rows, table)):
        return _as_matrix(table)
    numbers = table.select_dtypes(["number", "bool"])
    if numbers.shape[1] > MOST_MEASUREMENTS and numbers.fillna(0).astype(bool).mean(axis=None) < SPARSE_SHARE:
        counts, names, rest = beside_counts(sp.csr_array((len(table), 0)), (), table)
        return NodeData(counts, names, None, typed_table(rest) if rest.shape[1] else None)
    table = typed_table(table)
    for name in table.select_dtypes(float):
        if (infinite := np.isinf(table[name].to_numpy())).any():
            node = nodes.item(int(infinite.argmax()))
            raise ValueError(f"features has infinity for the node {node!r} in the column {name!r}")
    offered = table[[name for name in table if not names_rows(name)]]
    encoders = encoding.fit_encoders(offered)
    if not encoders:
        raise ValueError(
            "features has no column of numbers, categories or free text; attributes= takes a table of names"
        )
    if not is_complete(offered):
        notify(encoding.summarize(offered, encoders))
    used, rest = table[list(encoders)], table.drop(columns=list(encoders)).dropna(axis=1, how="all")
    rest = rest.drop(columns="Unnamed: 0", errors="ignore")
    data = _as_matrix(used) if is_complete(used) else NodeData(*encoding.encode(used, encoders), used)
    return data._replace(attributes=rest if rest.shape[1] else None)


def encode_like(table: pd.DataFrame, fitted: pd.DataFrame) -> tuple[np.ndarray, tuple[str, ...]]:
    """`table` as numbers, with the categories, words and means of the `fitted` table."""
    if lacking := [name for name in fitted if name not in table]:
        raise ValueError(f"the model was fitted with the feature {lacking[0]!r}, which this graph lacks")
    for name in fitted:
        if table[name].notna().any() and (table[name].dtype.kind == "O") != (fitted[name].dtype.kind == "O"):
            raise ValueError(f"the feature {name!r} holds text in one graph and numbers in the other")
    return encoding.encode(table, encoding.fit_encoders(fitted))
