"""The nodes, links and attributes that the page holds, and what it has to leave out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph import Graph
from fastrel.io.names import printable
from fastrel.plot.colours import column_colours, value_codes
from fastrel.plot.layout import place_nodes, ties
from fastrel.plot.names import id_names, node_names
from fastrel.plot.per_node import column_names
from fastrel.report.packing import hex_colours, pack


@dataclass(frozen=True)
class Limits:
    """What keeps a page quick to open and small enough to send.

    Attributes
    ----------
    drawn : the nodes on the map at one time. A larger graph starts from its groups.
    nodes : the nodes in the page, the best linked first.
    links : the links in the page; of more, it holds a random sample.
    columns, cells : the attributes that are shown unasked, and their values over all nodes.
    """

    drawn: int = 20_000
    nodes: int = 1_000_000
    links: int = 1_500_000
    columns: int = 50
    cells: int = 2_000_000


LIMITS = Limits()


class PageNetwork:
    """A graph as the page numbers it: by falling degree, so that every list starts with the best linked.

    Attributes
    ----------
    names, degrees : for all of the graph's nodes, in its own order.
    order : the position in the graph of each node that the page holds.
    numbers : the page's number for each of the graph's nodes; those from `len(order)` on are left out.
    rows : the rows of `graph.links` that the page holds, in its order.
    columns : the attributes and features that the page shows, by name.
    omissions : a sentence for each thing that the page leaves out.
    """

    def __init__(self, graph: Graph, columns: Iterable[str] | None = None) -> None:
        self.graph, self.names, self.omissions = graph, node_names(graph), list[str]()
        self.degrees = np.bincount(graph.links.ravel(), minlength=graph.n_nodes)
        ranked = np.argsort(-self.degrees, kind="stable")
        self.order, self.numbers = ranked[: LIMITS.nodes], np.argsort(ranked)
        self.is_drawn_whole = graph.n_nodes <= LIMITS.drawn
        if len(self.order) < graph.n_nodes:
            self.omissions.append(f"It holds the {len(self.order):,} best linked of {graph.n_nodes:,} nodes.")
        self.rows = self._choose_links()
        self.chosen_columns = [columns] if isinstance(columns, str) else columns and list(columns)
        names = self._default_columns() if self.chosen_columns is None else self.chosen_columns
        self.columns = {name: graph.column(name).reset_index(drop=True) for name in names}

    def packed(self) -> dict[str, Any]:
        return {
            "nodes": self._packed_nodes(),
            "links": self._packed_links(),
            "columns": [
                _packed_column(name, column.iloc[self.order]) for name, column in self.columns.items()
            ],
            "mostDrawn": LIMITS.drawn,
        }

    def _choose_links(self) -> np.ndarray:
        """Rows of `graph.links`, sorted by the page's number of their first end."""
        ends = self.numbers[self.graph.links]
        rows = np.flatnonzero(ends.max(axis=1) < len(self.order))
        if len(rows) > LIMITS.links:
            rows = np.sort(np.random.default_rng(0).choice(rows, LIMITS.links, replace=False))
        if len(rows) < len(ends):
            self.omissions.append(
                f"It holds a sample of {len(rows):,} of the {len(ends):,} links, so lists of neighbours "
                "and the links between two groups fall short."
            )
        return rows[np.argsort(ends[rows, 0], kind="stable")]

    def _default_columns(self) -> list[str]:
        names = column_names(self.graph, most_features=LIMITS.columns)
        most = min(LIMITS.columns, LIMITS.cells // len(self.order))
        if len(names) > most:
            self.omissions.append(f"It shows the first {most} of the nodes' {len(names):,} attributes.")
        return names[:most]

    def _packed_nodes(self) -> dict[str, Any]:
        graph, order = self.graph, self.order.tolist()
        names = [self.names[node] for node in order]
        nodes: dict[str, Any] = {"names": names, "degrees": pack(self.degrees[self.order])}
        nodes["areNumbers"] = all(name.split(" (")[0].isdigit() for name in names[:100])
        if (ids := id_names(graph)) != self.names:
            nodes["ids"] = [ids[node] for node in order]
        if graph.sides is not None:
            nodes["sides"] = pack(graph.sides[self.order])
        if self.is_drawn_whole:
            places = place_nodes(ties(graph), graph.n_nodes)[self.order]
            nodes |= {"x": pack(places.real), "y": pack(-places.imag)}  # a canvas's y runs down
        return nodes

    def _packed_links(self) -> dict[str, Any]:
        graph = self.graph
        sources, targets = self.numbers[graph.links[self.rows]].T
        links: dict[str, Any] = {"directed": graph.directed, "signed": graph.signed}
        links |= {"counts": pack(np.bincount(sources, minlength=len(self.order))), "targets": pack(targets)}
        if graph.weights is not None:
            links["weights"] = pack(graph.weights[self.rows].clip(-3e38, 3e38))
        if graph.layers is not None and graph.layer_names is not None:
            kinds, links["layersOfKind"] = _layer_sets(graph.event_links(), graph.layers, graph.n_edges)
            links["kinds"] = pack(kinds[self.rows])
            links["layers"] = [printable(str(name)) for name in graph.layer_names]
        return links


def _layer_sets(rows: np.ndarray, layers: np.ndarray, n_links: int) -> tuple[np.ndarray, list[list[int]]]:
    """From each event's link and layer: the distinct sets of layers, and which of them each link is in."""
    kinds, sets = np.zeros(n_links, int), [list[int]()]
    for layer, members in pd.Series(rows[rows >= 0]).groupby(layers[rows >= 0]):
        codes, earlier = pd.factorize(kinds[members])
        kinds[members] = len(sets) + codes
        sets += [[*sets[kind], int(layer)] for kind in earlier]
    return kinds, sets


def _packed_column(name: str, column: pd.Series) -> dict[str, Any]:
    """`codes` give each node's text, from 1; `shades` give its colour, and `key` names the colours."""
    (codes, texts), key = value_codes(column), column_colours(column)
    return {
        "name": printable(str(name)),
        "texts": texts,
        "codes": pack(codes + 1),
        "shades": pack(key.codes),
        "used": np.flatnonzero(np.bincount(key.codes)).tolist(),
        "colours": hex_colours(key.colours),
        "key": key.texts,
        "isScale": key.is_scale,
    }
