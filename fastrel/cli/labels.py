"""A table of known classes: a column of node ids, and the class in the last column."""

import warnings

import numpy as np

from fastrel._notices import notify
from fastrel.graph import Graph
from fastrel.io.node_data import add_node_data
from fastrel.io.records import Options, Records


def read_labels(path: str, graph: Graph, encoding: str) -> np.ndarray:
    """A class for each of `graph.nodes`, or None where the table has none."""
    records = Records(graph.nodes, graph.links[:0, 0], graph.links[:0, 1], bipartite=graph.bipartite)
    with warnings.catch_warnings(record=True) as notices:
        warnings.filterwarnings("ignore", "attributes has no row")  # a table of classes may cover few nodes
        add_node_data(records, None, path, Options(encoding=encoding))
    for notice in notices:
        notify(str(notice.message).replace("rows of attributes", f"rows of {path}"))
    table = records.attributes
    if table is None or table.shape[1] == 0:
        raise ValueError(f"{path}: labels need two columns: the node's id first, and its class last")
    is_result = {"group", "confidence"} <= set(table)  # as `fit` writes it
    classes = table["group"] if is_result else table.iloc[:, -1]
    return classes.to_numpy(object, na_value=None)
