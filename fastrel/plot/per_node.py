"""The options of a picture that hold something for each node, put in the order of `graph.nodes`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph import Graph
from fastrel.graph.ids import NodeIndex, counts_rows, id_array
from fastrel.models.base import GroupModel
from fastrel.models.summary import confidences


def read_positions(graph: Graph, positions: Any) -> np.ndarray:
    """Complex positions from N×2 numbers, from a dict or table by id, or from two columns' names."""
    if isinstance(positions, list | tuple) and positions and all(isinstance(name, str) for name in positions):
        positions = np.column_stack([graph.column(name) for name in positions])
    elif isinstance(positions, Mapping):
        rows = _rows_by_id(graph, list(positions), "positions")
        positions = np.array([*positions.values()])[rows]
    elif isinstance(positions, pd.DataFrame) and _has_ids(graph, positions):
        positions = positions.iloc[_rows_by_id(graph, positions.index, "positions")]
    try:
        array = np.asarray(positions, float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"positions must be numbers, an x and a y for each node: {error}") from None
    if array.shape != (graph.n_nodes, 2):
        raise ValueError(
            f"positions must have an x and a y for {graph.n_nodes:,} nodes, not shape {array.shape}"
        )
    if not (is_known := np.isfinite(array).all(axis=1)).all():
        raise ValueError(f"positions has no place for the node {graph.nodes.item(int(is_known.argmin()))!r}")
    return array[:, 0] + 1j * array[:, 1]


def read_column(model: GroupModel, column: Any) -> pd.Series:
    """From a column's name, a value for each node, or a dict or Series by id, which may leave nodes out."""
    graph = model.graph_
    if isinstance(column, str):
        if column == "confidence" and column not in column_names(graph, most_features=1000):
            return pd.Series(confidences(model), name=column)
        return graph.column(column).reset_index(drop=True)
    if isinstance(column, Mapping):
        ids, column = list(column), pd.Series(list(column.values()))
    elif isinstance(column, pd.Series) and _has_ids(graph, column):
        ids = column.index
    elif np.shape(column) == (graph.n_nodes,):
        return pd.Series(column)
    else:
        raise ValueError(
            f"color_by must name a column, or have a value for each of the {graph.n_nodes:,} nodes"
        )
    rows = NodeIndex(id_array(ids)).find(graph.nodes)
    if (rows < 0).all():
        raise ValueError("color_by has none of the graph's node ids")
    return column.reset_index(drop=True).reindex(rows)


def column_names(graph: Graph, most_features: int) -> list[str]:
    """What `graph.column` takes: the attributes, then the named features unless there are too many."""
    attributes, table = graph.attributes, graph.feature_table
    features = list((graph.feature_names or ()) if table is None else table)
    names = [*(() if attributes is None else attributes), *features * (len(features) <= most_features)]
    return list(dict.fromkeys(names))


def _has_ids(graph: Graph, table: pd.DataFrame | pd.Series) -> bool:
    """An index that only counts the rows holds ids too, where the nodes are those very numbers."""
    return not counts_rows(table) or set(graph.nodes.tolist()) == set(range(len(table)))


def _rows_by_id(graph: Graph, ids: Any, name: str) -> np.ndarray:
    rows = NodeIndex(id_array(ids)).find(graph.nodes)
    if (rows < 0).any():
        raise ValueError(f"{name} has no place for the node {graph.nodes.item(int(rows.argmin()))!r}")
    return rows
