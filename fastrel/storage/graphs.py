"""How a model file holds its graph."""

from typing import Any

import numpy as np

from fastrel.graph import Graph
from fastrel.graph.ids import NodeIndex, check_ids
from fastrel.storage.stored import (
    Floats,
    Ids,
    Indices,
    Matrix,
    OrNone,
    Store,
    dump_fields,
    load_fields,
    require,
)

_GRAPH = {
    "nodes": Ids("N"),
    "links": Indices("M 2", "N"),
    "weights": OrNone(Floats("M")),
    "features": OrNone(Matrix("N F")),
    "feature_names": OrNone(Ids("F")),
    "directed": bool,
    "bipartite": bool,
    "n_merged": int,
    "n_self_loops": int,
}


def dump_graph(graph: Graph, store: Store) -> dict[str, Any]:
    return dump_fields(_GRAPH, graph, "graph", store)


def load_graph(entry: Any, store: Store) -> Graph:
    """Built anew from its rows, so that it keeps every promise of a Graph."""
    parts = load_fields(_GRAPH, entry, "graph", store)
    nodes, links, names = parts.pop("nodes"), parts.pop("links"), parts.pop("feature_names")
    counts = {name: parts.pop(name) for name in ("n_merged", "n_self_loops")}
    check_ids(nodes, "graph.nodes")
    require(not NodeIndex(nodes).repeated(), "graph.nodes", "lists an id twice")
    names = None if names is None else tuple(map(str, names))
    graph = Graph.from_positions(nodes, *links.T, feature_names=names, **parts)
    require(np.array_equal(graph.links, links), "graph.links", "are not sorted and distinct")
    if graph.sides is not None:
        crossing = np.isin(graph.sides, (0, 1)).all() and np.diff(graph.sides[links]).all()
        require(crossing, "graph.links", "do not all join side 0 to side 1")
    return graph._replace(**counts)
