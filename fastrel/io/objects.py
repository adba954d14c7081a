"""Graphs from other libraries' objects. None of those libraries is imported: the user has done so."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, compress, count
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel._notices import notify
from fastrel.graph import Graph
from fastrel.graph.ids import id_array, id_columns
from fastrel.graph.node_table import as_frame, is_table
from fastrel.graph.times import as_dates
from fastrel.io.attributed import add_link_values, add_node_values, as_columns
from fastrel.io.frames import from_ends, from_frame, from_matrix, is_adjacency
from fastrel.io.node_data import add_node_data
from fastrel.io.read import read_graph
from fastrel.io.records import Options, Records, is_symmetric


def as_graph(x: Any, *, features: Any = None, attributes: Any = None, **options: Any) -> Graph:
    """A `Graph` from whatever holds one.

    That is a `Graph`, a path, a NetworkX or igraph graph, a PyG `Data`, an `AnnData`, a sparse, dense or
    labelled adjacency matrix, an edge table (pandas, Arrow, Polars), or a list of pairs or weighted triples.
    A matrix or a `Data` is undirected if it is symmetric.

    `features` and `attributes` are tables, in memory or in files, as for `Graph`. The `options` are those of
    `read_graph`, such as `source`, `target`, `weight`, `time`, `layer`, `directed` and `bipartite`.

    >>> as_graph(pd.DataFrame({"Target": ["a", "b"], "Source": ["b", "c"], "Weight": [2, 3]}))
    Graph(3 nodes, 2 links, weighted)
    """
    if isinstance(x, Graph) and features is None and attributes is None and not options:
        return x
    if isinstance(x, str | os.PathLike):
        return read_graph(x, features=features, attributes=attributes, **options)
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"as_graph does not take {unknown.pop()}=")
    chosen = Options(**options)
    records = _read_object(x, chosen)
    records.apply(chosen)
    add_node_data(records, features, attributes, chosen)
    return records.to_graph(chosen.directed)


def _read_object(x: Any, options: Options) -> Records:
    for module, kind, convert in (
        ("fastrel.graph", "Graph", _from_graph),
        ("networkx", "Graph", _from_networkx),
        ("igraph", "Graph", _from_igraph),
        ("torch_geometric.data", "Data", _from_pyg),
        ("anndata", "AnnData", _from_anndata),
    ):
        if is_from(x, module, kind):
            return convert(x, options)
    if is_from(x, "networkx.classes.reportviews", "OutMultiEdgeView"):  # whose third item is a key
        x = x(data=True)
    if sp.issparse(x):
        return from_matrix(x, options)
    if isinstance(x, pd.Series) and x.index.nlevels == 2:  # as a groupby over both ends gives it
        return from_frame(
            x.rename_axis(x.index.names if all(x.index.names) else ["source", "target"]).to_frame("weight"),
            options,
        )
    if is_table(x) and not isinstance(x, pd.Series):
        return from_frame(as_frame(x), options)
    if isinstance(x, dict | bytes) or hasattr(x, "edge_types") or not hasattr(x, "__iter__"):
        raise TypeError(
            f"cannot make a graph from {type(x).__name__}: pass a Graph, a path, a NetworkX or igraph graph, "
            "a PyG Data, an AnnData, a matrix, an edge table, or pairs or triples of ids"
        )
    return _from_rows(np.asarray(_from_tensor(x)) if len(getattr(x, "shape", ())) == 2 else list(x), options)


def _from_rows(rows: Any, options: Options) -> Records:
    """A dense matrix, or pairs of ids. A third item is a link's weight, or a dict of its attributes."""
    width = len(rows[0]) if len(rows) and isinstance(rows[0], tuple | list | np.ndarray) else 2
    if isinstance(rows, np.ndarray) and (is_adjacency(rows) or (options.bipartite and width > 3)):
        return from_matrix(rows, options)
    if width != 3:
        return from_ends(*(rows.T if isinstance(rows, np.ndarray) and width == 2 else id_columns(rows)))
    if not isinstance(rows, np.ndarray) and (odd := [row for row in rows if len(row) != 3]):
        raise ValueError(f"the first row is a triple, but {odd[0]!r} is not")
    *ends, values = rows.T if isinstance(rows, np.ndarray) else ([row[at] for row in rows] for at in range(3))
    records = from_ends(*ends)
    add_link_values(
        records, as_columns(values) if isinstance(values[0], Mapping) else {"weight": values}, options
    )
    return records


def is_graph_list(x: Any) -> bool:
    """Whether `x` lists several graphs. A list of pairs is one graph's links."""
    return isinstance(x, list | tuple) and not any(map(_is_link, x[:1]))


def _is_link(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 1
    if not isinstance(item, list | tuple):
        return False
    return len(item) == 2 or all(isinstance(last, Mapping) or not np.iterable(last) for last in item[-1:])


def is_from(x: Any, module: str, kind: str = "Graph") -> bool:
    """Whether `x` is of this class of a library, without loading the library."""
    return isinstance(x, getattr(sys.modules.get(module), kind, ()))


def link_columns(graph: Graph) -> tuple[np.ndarray, dict[str, Any]]:
    """A graph's links or events, with the "weight", "time" and "layer" that they have."""
    rows, names = graph.events or graph, id_array(graph.layer_names or ())
    times = as_dates(graph.times) if graph.dated and graph.times is not None else graph.times
    values = {
        "weight": rows.weights,
        "time": times,
        "layer": None if graph.layers is None else names[graph.layers],
    }
    return rows.links, {role: part for role, part in values.items() if part is not None}


def _from_graph(graph: Graph, options: Options) -> Records:
    links, values = link_columns(graph)
    records = Records(
        graph.nodes, links[:, 0], links[:, 1], None, graph.directed, graph.bipartite, not graph.directed
    )
    records.set_values(values, options)
    features, records.feature_names, table, records.attributes = graph._node_data
    records.features = features if table is None else table
    return records


def _declared(nodes: Any, sources: np.ndarray, targets: np.ndarray, directed: bool) -> Records:
    return Records(_checked_nodes(nodes), sources, targets, directed=directed, half_matrix=not directed)


def _from_networkx(graph: Any, options: Options) -> Records:
    """From the adjacency dicts, which takes no Python loop over the links."""
    rows = dict(graph.adjacency())
    positions, neighbours = dict(zip(graph, count())), [rows[node] for node in graph]
    sources = np.repeat(np.arange(len(rows)), list(map(len, neighbours)))
    targets = np.fromiter(map(positions.__getitem__, chain.from_iterable(neighbours)), int, len(sources))
    once = (sources <= targets) | graph.is_directed()
    sources, targets = sources[once], targets[once]
    data = list(compress(chain.from_iterable(row.values() for row in neighbours), once.tobytes()))
    if graph.is_multigraph():
        sources, targets = (np.repeat(ends, np.fromiter(map(len, data), int)) for ends in (sources, targets))
        data = list(chain.from_iterable(keyed.values() for keyed in data))
    records = _declared(list(graph), sources, targets, graph.is_directed())
    add_link_values(records, as_columns(data), options)
    add_node_values(records, as_columns(list(graph.nodes.values())), options)
    return records


def igraph_names(graph: Any) -> tuple[str | None, Any]:
    """The attribute that holds an igraph graph's ids, if any, and the ids."""
    key = next((name for name in ("_nx_name", "name") if name in graph.vs.attributes()), None)
    return key, graph.vs[key] if key else range(graph.vcount())


def _from_igraph(graph: Any, options: Options) -> Records:
    key, names = igraph_names(graph)
    ends = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int64).reshape(-1, 2)
    records = _declared(names, ends[:, 0], ends[:, 1], graph.is_directed())
    add_link_values(
        records, {name: graph.es[name] for name in graph.es.attributes() if name[:4] != "_nx_"}, options
    )
    add_node_values(records, {name: graph.vs[name] for name in graph.vs.attributes() if name != key}, options)
    return records


def _checked_nodes(nodes: Any) -> np.ndarray:
    return Graph([], nodes=nodes).nodes


def _from_pyg(data: Any, options: Options) -> Records:
    if data.edge_index is None and ("adj_t" in data or "adj" in data):
        raise ValueError("this Data keeps its links in a sparse matrix; give it an edge_index")
    edges = np.empty((0, 2), dtype=int) if data.edge_index is None else _from_tensor(data.edge_index).T
    nodes = np.arange(data.num_nodes or 0)
    Graph(edges, nodes=nodes)  # refuses an id that is no node

    def columns(length: int, is_wanted: Any) -> dict[str, np.ndarray]:
        arrays = {key: _from_tensor(data[key]) for key in data.keys() if key != "x" and is_wanted(key)}  # noqa: SIM118
        return {
            key: np.ravel(part) for key, part in arrays.items() if np.shape(part) in ((length,), (length, 1))
        }

    values = columns(len(edges), lambda key: key in ("weight", "time") or data.is_edge_attr(key))
    if "edge_attr" in data and options.weight is None and not {"weight", "edge_weight"} & values.keys():
        options = replace(options, weight="edge_attr") if "edge_attr" in values else options
        notify(
            "edge_attr is read as weights"
            if options.weight
            else "edge_attr has several columns, so is not read as weights"
        )
    records = Records(nodes, edges[:, 0], edges[:, 1])
    add_link_values(records, values, options)
    links = Graph(edges, nodes=nodes, weights=records.weights, directed=True)
    weights = np.ones(links.n_edges) if links.weights is None else links.weights
    if is_symmetric(sp.csr_array((weights, links.links.T), (len(nodes),) * 2)):
        records.keep_rows(edges[:, 0] <= edges[:, 1])
        records.half_matrix = True
    records.directed = not records.half_matrix
    add_node_values(
        records, columns(len(nodes), lambda key: key not in values and data.is_node_attr(key)), options
    )
    records.features = None if data.x is None else _from_tensor(data.x)
    return records


def _from_anndata(data: Any, options: Options) -> Records:
    """scanpy's neighbour graph, with the principal components as features and `obs` as attributes."""
    key = data.uns.get("neighbors", {}).get("connectivities_key", "connectivities")
    if key not in data.obsp:
        raise ValueError(f"this AnnData has no obsp[{key!r}]: run scanpy.pp.neighbors on it first")
    nodes = _checked_nodes(data.obs_names)
    records = from_matrix(data.obsp[key], replace(options, bipartite=False), (nodes, nodes))
    records.features, records.attributes = data.obsm.get("X_pca"), data.obs
    return records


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
