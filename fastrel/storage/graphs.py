"""How a model file holds its graph."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph import Graph
from fastrel.graph.events import Events
from fastrel.graph.ids import NodeIndex, check_ids, id_array
from fastrel.graph.node_table import typed_table
from fastrel.storage.stored import (
    Array,
    Floats,
    Ids,
    Indices,
    Kind,
    Matrix,
    OrNone,
    Record,
    Store,
    dump_fields,
    load_fields,
    require,
)


class NodeTable(Kind):
    """A table of nodes. Text and categories are stored as their distinct values and a code for each row."""

    def dump(self, value: pd.DataFrame, where: str, store: Store) -> Any:
        return [self._dump_column(value[name], f"{where}.{place}", store) for place, name in enumerate(value)]

    def _dump_column(self, column: pd.Series, where: str, store: Store) -> dict[str, Any]:
        entry = {"name": column.name, "type": "numbers"}
        if isinstance(column.dtype, pd.CategoricalDtype):
            entry["type"], cells, values = "category", column.cat.codes.to_numpy(), column.cat.categories
        elif column.dtype.kind == "M":
            entry["type"], cells, values = "dates", column.to_numpy("datetime64[us]").view(np.int64), None
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            cells, values = column.to_numpy(), None
        else:
            entry["type"], (cells, values) = (
                "flags" if column.dtype.kind == "b" else "text",
                pd.factorize(column),
            )
        if values is not None:
            entry["values"] = Ids("*").dump(values.tolist(), f"{where}.values", store)
        return entry | {"cells": Array("N").dump(cells, f"{where}.cells", store)}

    def load(self, entry: Any, where: str, store: Store) -> pd.DataFrame:
        return typed_table(
            pd.DataFrame({part["name"]: self._load_column(part, where, store) for part in entry})
        )

    def _load_column(self, entry: Any, where: str, store: Store) -> Any:
        kind = entry["type"]
        cells = Array("N", "biuf" if kind == "numbers" else "i").load(entry["cells"], where, store)
        if kind in ("numbers", "dates"):
            return cells if kind == "numbers" else cells.astype(np.int64).view("datetime64[us]")
        column = pd.Categorical.from_codes(cells, Ids("*").load(entry["values"], where, store).tolist())
        return column.astype({"category": "category", "flags": "boolean", "text": object}[kind])


_EVENTS = Record(
    Events,
    links=Indices("E 2", "N"),
    weights=OrNone(Floats("E")),
    times=OrNone(Floats("E")),
    layers=OrNone(Indices("E", "L")),
)
_GRAPH = {
    "nodes": Ids("N"),
    "links": Indices("M 2", "N"),
    "weights": OrNone(Floats("M")),
    "features": OrNone(Matrix("N F")),
    "feature_names": OrNone(Ids("F")),
    "feature_table": OrNone(NodeTable()),
    "attributes": OrNone(NodeTable()),
    "layer_names": OrNone(Ids("L")),
    "events": OrNone(_EVENTS),
    "dated": bool,
    "directed": bool,
    "bipartite": bool,
    "n_merged": int,
    "n_self_loops": int,
    "n_zero_weights": int,
}


def dump_graph(graph: Graph, store: Store) -> dict[str, Any]:
    return dump_fields(_GRAPH, graph, "graph", store)


def load_graph(entry: Any, store: Store) -> Graph:
    """Built anew from its rows, so that it keeps every promise of a Graph."""
    parts = SimpleNamespace(**load_fields(_GRAPH, entry, "graph", store))
    nodes, links = parts.nodes, parts.links
    check_ids(nodes, "graph.nodes")
    require(not NodeIndex(nodes).repeated(), "graph.nodes", "lists an id twice")
    graph = Graph.from_positions(
        nodes,
        *links.T,
        features=parts.features,
        feature_names=None if parts.feature_names is None else tuple(map(str, parts.feature_names)),
        attributes=parts.attributes,
        directed=parts.directed,
        bipartite=parts.bipartite,
    )
    require(np.array_equal(graph.links, links), "graph.links", "are not sorted and distinct")
    if parts.events is not None:
        _check_events(graph, parts.events)
    if graph.sides is not None:
        crossing = np.isin(graph.sides, (0, 1)).all() and np.diff(graph.sides[links]).all()
        require(crossing, "graph.links", "do not all join side 0 to side 1")
    # The weights are not merged again: a version 1 model may have been fitted with links of weight 0.
    return graph._replace(
        weights=None if parts.weights is None else parts.weights.astype(np.float64, copy=False),
        layer_names=None if parts.layer_names is None else tuple(id_array(parts.layer_names).tolist()),
        _node_data=graph._node_data._replace(feature_table=parts.feature_table),
        **{
            name: vars(parts)[name]
            for name in ("events", "dated", "n_merged", "n_self_loops", "n_zero_weights")
        },
    )


def _check_events(graph: Graph, events: Events) -> None:
    sources, targets = events.links.T
    in_order = events.times is None or (np.diff(events.times) >= 0).all()
    require(in_order and events.links.dtype == np.int64, "graph.events", "are not in the order of time")
    require(
        (sources != targets if graph.directed else sources < targets).all(), "graph.events", "are no links"
    )
    rebuilt = graph._replace(events=events).with_events(slice(None))
    require(np.array_equal(rebuilt.links, graph.links), "graph.events", "do not make up graph.links")
