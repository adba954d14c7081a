"""What a graph knows of its nodes: the features that models fit, and the attributes that only describe."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastrel._notices import notify
from fastrel.graph import encoding
from fastrel.graph.ids import NodeIndex, factorize, sorted_ids
from fastrel.graph.node_table import (
    as_frame,
    check_overlap,
    is_table,
    join_columns,
    rows_of,
    split_ids,
    take_rows,
    typed_table,
)
from fastrel.graph.values import Features, checked_features


class NodeData(NamedTuple):
    """`feature_table` holds the columns behind `features`, where those had to be encoded or imputed."""

    features: Features | None = None
    feature_names: tuple[str, ...] | None = None
    feature_table: pd.DataFrame | None = None
    attributes: pd.DataFrame | None = None


def add_nodes(nodes: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes with the `ids` that they lack, and each old node's new position. Sorted nodes stay so."""
    check_overlap(nodes, ids)
    new = ids[NodeIndex(nodes).find(ids) < 0]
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
    ids, table = split_ids(as_frame(features), nodes, bipartite, listed=listed)
    if ids is None:
        return table, nodes, None
    grown, moved = (nodes, None) if listed else add_nodes(nodes, ids)
    return take_rows(table, rows_of(grown, ids, "features")), grown, None if grown is nodes else moved


def match_attributes(attributes: Any, nodes: np.ndarray, bipartite: bool, *, listed: bool = False) -> Any:
    """The attributes in the nodes' order. They only describe, so they add no nodes."""
    if attributes is None:
        return None
    ids, table = split_ids(as_frame(attributes), nodes, bipartite, listed=listed)
    if ids is None:
        return table
    check_overlap(nodes, ids)
    return take_rows(table, rows_of(nodes, ids, "attributes"))


def node_data(nodes: np.ndarray, features: Any, names: tuple[str, ...] | None, attributes: Any) -> NodeData:
    """Checked copies of features and attributes that are in the nodes' order."""
    for name, table in (("features", features), ("attributes", attributes)):
        if isinstance(table, pd.DataFrame) and len(table) != len(nodes):
            raise ValueError(f"{name} has {len(table)} rows, but the graph has {len(nodes)} nodes")
    data = NodeData(features, names)
    if isinstance(features, pd.DataFrame):
        data = _from_table(features, nodes)
    if attributes is not None and attributes.shape[1]:
        data = data._replace(attributes=join_columns(data.attributes, typed_table(attributes)))
    return data if features is None else data._replace(features=checked_features(data.features, nodes))


def _is_complete(table: pd.DataFrame) -> bool:
    """Whether a table is a matrix of numbers already."""
    numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes)
    return numeric and not table.isna().to_numpy().any()


def _as_matrix(table: pd.DataFrame) -> NodeData:
    dtype = np.result_type(np.float32, *set(table.dtypes))
    return NodeData(table.to_numpy(dtype), tuple(map(str, table.columns)))


def _from_table(table: pd.DataFrame, nodes: np.ndarray) -> NodeData:
    if _is_complete(table):
        return _as_matrix(table)
    table = typed_table(table)
    for name in table.select_dtypes(float):
        if (infinite := np.isinf(table[name].to_numpy())).any():
            node = nodes.item(int(infinite.argmax()))
            raise ValueError(f"features has infinity for the node {node!r} in the column {name!r}")
    encoders = encoding.fit_encoders(table)
    if not encoders:
        raise ValueError(
            "features has no column of numbers, categories or free text; attributes= takes a table of names"
        )
    if not _is_complete(table):
        notify(encoding.summarize(table, encoders))
    used, rest = table[list(encoders)], table.drop(columns=list(encoders)).dropna(axis=1, how="all")
    data = _as_matrix(used) if _is_complete(used) else NodeData(*encoding.encode(used, encoders), used)
    return data._replace(attributes=rest if rest.shape[1] else None)


def encode_like(table: pd.DataFrame, fitted: pd.DataFrame) -> tuple[np.ndarray, tuple[str, ...]]:
    """`table` as numbers, with the categories, words and means of the `fitted` table."""
    if lacking := [name for name in fitted if name not in table]:
        raise ValueError(f"the model was fitted with the feature {lacking[0]!r}, which this graph lacks")
    for name in fitted:
        if table[name].notna().any() and (table[name].dtype.kind == "O") != (fitted[name].dtype.kind == "O"):
            raise ValueError(f"the feature {name!r} holds text in one graph and numbers in the other")
    return encoding.encode(table, encoding.fit_encoders(fitted))
