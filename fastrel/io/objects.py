"""Graphs from other libraries' objects. None of those libraries is imported: the user has done so."""

import os
import sys
from collections.abc import Iterator
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel._memory import require_memory
from fastrel.graph import Graph
from fastrel.graph.ids import counts_rows, factorize, id_array
from fastrel.graph.values import checked_csr, checked_weights
from fastrel.io import columns
from fastrel.io.edge_columns import check_source, has_rival, is_matrix, likely_weight
from fastrel.io.layout import SAMPLE_ROWS
from fastrel.io.read import read_graph
from fastrel.io.records import matrix_records
from fastrel.io.tables import Head


def as_graph(x: Any) -> Graph:
    """A `Graph` from whatever holds one.

    That is a `Graph`, a path, a NetworkX or igraph graph, a PyG `Data`, a SciPy sparse adjacency matrix, a
    pandas edge table or M×2 ids. A matrix or a `Data` is undirected if it is symmetric.

    >>> as_graph(pd.DataFrame({"Target": ["a", "b"], "Source": ["b", "c"], "Weight": [2, 3]}))
    Graph(3 nodes, 2 links, weighted)
    """
    if isinstance(x, Graph):
        return x
    if isinstance(x, str | os.PathLike):
        return read_graph(x)
    if sp.issparse(x):
        return _from_matrix(x)
    if isinstance(x, pd.DataFrame):
        return _from_frame(x)
    for module, kind, convert in (
        ("networkx", "Graph", _from_networkx),
        ("igraph", "Graph", _from_igraph),
        ("torch_geometric.data", "Data", _from_pyg),
    ):
        if is_from(x, module, kind):
            return convert(x)
    shape: Any = getattr(x, "shape", ())
    if len(shape) == 2 and shape[0] == shape[1] > 2:
        raise ValueError(
            f"expected M×2 ids, not shape {tuple(shape)}; wrap an adjacency matrix in scipy.sparse.csr_array"
        )
    if isinstance(x, dict | bytes) or hasattr(x, "edge_types") or not hasattr(x, "__iter__"):
        raise TypeError(
            f"cannot make a graph from {type(x).__name__}: pass a Graph, a path, a NetworkX or igraph graph, "
            "a PyG Data, a SciPy sparse matrix, a pandas edge table or M×2 ids"
        )
    return Graph(x)


def is_graph_list(x: Any) -> bool:
    """Whether `x` lists several graphs. A list of pairs is one graph's links."""
    return isinstance(x, list | tuple) and not any(map(_is_link, x[:1]))


def _is_link(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 1
    return isinstance(item, list | tuple) and (len(item) == 2 or not any(map(np.iterable, item[-1:])))


def is_from(x: Any, module: str, kind: str = "Graph") -> bool:
    """Whether `x` is of this class of a library, without loading the library."""
    return isinstance(x, getattr(sys.modules.get(module), kind, ()))


def _from_matrix(matrix: Any) -> Graph:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"an adjacency matrix must be square, not of shape {matrix.shape}")
    require_memory(32 * matrix.shape[0], f"a graph of {matrix.shape[0]:,} nodes", "pass its links as M×2 ids")
    matrix = checked_csr(matrix, "the adjacency matrix")
    valid = (matrix.data >= 0) & np.isfinite(matrix.data)
    if not valid.all():
        entries, bad = matrix.tocoo(), valid.argmin()
        raise ValueError(
            f"the weight in row {entries.row[bad]}, column {entries.col[bad]} is {entries.data[bad]}; "
            "weights must be finite and not negative"
        )
    return matrix_records(matrix, np.arange(matrix.shape[0])).to_graph()


def _from_frame(frame: pd.DataFrame) -> Graph:
    names = list(map(str, frame.columns))
    rows = [list(map(str, row)) for row in frame.head(SAMPLE_ROWS).itertuples(index=False)]
    head = Head(None if names == ["0", "1", "2"] else names, rows, len(names))
    ends = columns.named_ends(names)
    if ends is None:
        labelled = len(names) > 2 and not counts_rows(frame) and list(frame.columns) == list(frame.index)
        if labelled or (rows and is_matrix(head)):
            raise ValueError(
                "this table looks like an adjacency matrix: wrap it in scipy.sparse.csr_array, "
                "or, if it lists links, name their ends source and target"
            )
        ends = columns.guess_ends(names)
        if ends is None or has_rival(head, ends):
            raise ValueError(
                f"which of {columns.list_names(names)} hold a link's ends? Name them source and target"
            )
    else:
        check_source(head, ends, "Pass the two columns of ids alone")
    weight = likely_weight(head, ends, "name it weight")
    links, weights = frame.iloc[:, list(ends)], None if weight is None else frame.iloc[:, weight]
    if not all(isinstance(kind, pd.StringDtype) for kind in links.dtypes) or links.isna().any(axis=None):
        return Graph(links, weights=weights)
    # Only the distinct names become Python strings.
    codes, names = pd.factorize(pd.concat([links.iloc[:, 0], links.iloc[:, 1]]))
    nodes, (positions,) = factorize(id_array(names))
    return Graph.from_positions(nodes, *positions[codes].reshape(2, -1), weights=weights)


def _given_weights(values: list) -> list | None:
    """As in NetworkX, a link without a weight among links with one weighs 1."""
    if all(value is None for value in values):
        return None
    return [1 if value is None else value for value in values]


def _from_networkx(graph: Any) -> Graph:
    positions = dict(zip(graph, count()))
    cells = list(chain.from_iterable(graph.edges(data="weight")))  # kept tuples would busy the collector
    weights = cells[2::3]
    del cells[2::3]
    return _from_ends(list(graph), map(positions.__getitem__, cells), weights, graph.is_directed())


def _from_igraph(graph: Any) -> Graph:
    nodes = graph.vs["name"] if "name" in graph.vs.attributes() else range(graph.vcount())
    weights = graph.es["weight"] if "weight" in graph.es.attributes() else []
    return _from_ends(nodes, chain.from_iterable(graph.get_edgelist()), weights, graph.is_directed())


def _from_ends(nodes: Any, ends: Iterator[int], weights: list, directed: bool) -> Graph:
    """`ends` gives each link's two positions in turn."""
    checked, (sources, targets) = Graph([], nodes=nodes).nodes, np.fromiter(ends, np.int64).reshape(-1, 2).T
    return Graph.from_positions(checked, sources, targets, weights=_given_weights(weights), directed=directed)


def _from_pyg(data: Any) -> Graph:
    if data.edge_index is None and ("adj_t" in data or "adj" in data):
        raise ValueError("this Data keeps its links in a sparse matrix; give it an edge_index")
    edges = np.empty((0, 2), dtype=int) if data.edge_index is None else _from_tensor(data.edge_index).T
    weights = (
        None if data.edge_weight is None else checked_weights(_from_tensor(data.edge_weight), len(edges))
    )
    nodes = range(data.num_nodes or 0)
    forward, backward = (
        Graph(rows, nodes=nodes, weights=weights, directed=True) for rows in (edges, edges[:, ::-1])
    )
    symmetric = all(
        np.array_equal(getattr(forward, part), getattr(backward, part)) for part in ("links", "weights")
    )
    once = edges[:, 0] <= edges[:, 1] if symmetric else slice(None)
    return Graph(
        edges[once],
        nodes=nodes,
        features=None if data.x is None else _from_tensor(data.x),
        weights=None if weights is None else weights[once],
        directed=not symmetric,
    )


def _from_tensor(tensor: Any) -> Any:
    if not hasattr(tensor, "detach"):
        return tensor
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    if tensor.layout is sys.modules["torch"].strided:
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    return sp.coo_array((tensor.values().numpy(), tuple(tensor.indices().numpy())), shape=tuple(tensor.shape))
