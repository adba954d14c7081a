"""What a reader found in a file or an object, before it becomes a Graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fastrel._checks import check_choice
from fastrel._notices import notify
from fastrel.graph import Graph
from fastrel.graph.ids import with_side
from fastrel.graph.merge import equal_but_for_rounding
from fastrel.graph.node_table import take_rows
from fastrel.graph.times import as_dates, as_times
from fastrel.io.signs import signed_weights

Column = str | int | bool | None


@dataclass(frozen=True)
class Options:
    """The options of `read_graph` and `as_graph` that readers see."""

    directed: bool | None = None
    bipartite: bool | None = None
    source: str | int | None = None
    target: str | int | None = None
    weight: Column = None
    time: Column = None
    layer: Column = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    comments: bool | None = None
    day_first: bool | None = None
    encoding: str = "utf-8"
    id_column: str | int | None = None
    fill_missing: bool = False
    name_by: str | None = None
    max_bytes: int | None = None

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        for name in ("directed", "bipartite", "header", "comments", "day_first"):
            check_choice(name, getattr(self, name), (None, True, False))
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ValueError(f"delimiter must be one ASCII character, not {mark!r}")
        if (self.source is None) != (self.target is None):
            raise ValueError("pass both source= and target=, or neither")


@dataclass
class Records:
    """Rows of positions in `nodes`. `directed` holds for all rows, or is a mask of the rows that are arcs."""

    nodes: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    weights: Any = None
    directed: bool | np.ndarray = False
    bipartite: bool = False
    half_matrix: bool = False  # each row stands for both directions
    times: Any = None
    layers: Any = None
    features: Any = None
    feature_names: tuple[str, ...] | None = None
    attributes: pd.DataFrame | None = None
    end_names: tuple = ()  # of the two columns of ids

    def set_values(self, values: dict[str, Any], options: Options) -> None:
        """Take the columns that `find_roles` named. Times or layers that nobody asked for stop nothing."""
        self.weights, self.layers = values.get("weight"), values.get("layer")
        if "sign" in values:
            self.weights = signed_weights(self.weights, values["sign"])
        if "layer" in values and options.layer is None and pd.Series(self.layers).replace("", None).hasnans:
            self.layers = None
            notify("left out the layers, since some links have none")
        if "direction" in values:
            self.directed = (pd.Series(values["direction"]).str.lower() == "directed").to_numpy()
        if "side" in values and options.bipartite is not False:
            turned, ends = np.asarray(values["side"]).astype(int) == 1, (self.sources, self.targets)
            self.sources, self.targets = np.where(turned, ends[::-1], ends)
            self.split_sides()
        try:
            if "time" in values:
                times, dated = as_times(values["time"], options.day_first)
                self.times = as_dates(times) if dated else times
        except (ValueError, TypeError) as error:
            if options.time is not None:
                raise
            notify(f"left out the times, since {error}")

    def apply(self, options: Options) -> None:
        """The options that mean the same for every kind of input."""
        for role in ("weight", "time", "layer"):
            if getattr(options, role) is False:
                setattr(self, f"{role}s", None)
        if options.bipartite:
            self.split_sides()

    def keep_rows(self, rows: np.ndarray) -> None:
        for name in ("sources", "targets", "weights", "times", "layers"):
            if (part := getattr(self, name)) is not None:
                setattr(self, name, np.asarray(part)[rows])

    def split_sides(self) -> None:
        """Keep the sources' ids apart from the targets'. A node in neither column goes on side 0."""
        if self.bipartite:
            return
        right = np.zeros(len(self.nodes), dtype=bool)
        right[self.targets] = True
        left = ~right
        left[self.sources] = True
        self.sources = (left.cumsum() - 1)[self.sources]
        self.targets = (right.cumsum() - 1 + left.sum())[self.targets]
        nodes = np.concatenate([with_side(0, self.nodes[left]), with_side(1, self.nodes[right])])
        self._take_nodes(nodes, np.r_[np.flatnonzero(left), np.flatnonzero(right)])
        self.bipartite = True

    def move_nodes(self, nodes: np.ndarray, moved: np.ndarray) -> None:
        """Node i becomes `nodes[moved[i]]`."""
        if nodes is self.nodes:
            return
        self.sources, self.targets = moved[self.sources], moved[self.targets]
        rows = np.full(len(nodes), -1)
        rows[moved] = np.arange(len(moved))
        self._take_nodes(nodes, rows)

    def _take_nodes(self, nodes: np.ndarray, rows: np.ndarray) -> None:
        self.nodes = nodes
        self.features, self.attributes = (take_rows(part, rows) for part in (self.features, self.attributes))

    def to_graph(self, directed: bool | None = None) -> Graph:
        directed = bool(np.any(self.directed)) if directed is None else directed
        if directed and (self.half_matrix or np.any(self.directed) != np.all(self.directed)):
            sources, targets = self.sources, self.targets
            both_ways = np.flatnonzero(~np.broadcast_to(self.directed, len(sources)))
            self.keep_rows(np.r_[: len(sources), both_ways])
            self.sources, self.targets = (
                np.r_[sources, targets[both_ways]],
                np.r_[targets, sources[both_ways]],
            )
        graph = Graph.from_positions(
            self.nodes,
            self.sources,
            self.targets,
            features=self.features,
            feature_names=self.feature_names,
            attributes=self.attributes,
            weights=self.weights,
            times=self.times,
            layers=self.layers,
            directed=directed,
            bipartite=self.bipartite,
        )
        if graph.n_zero_weights > graph.n_edges:
            notify("most rows have the weight 0, and so are no links; weight=False reads them all")
        return graph


def is_symmetric(matrix: Any) -> bool:
    """Whether a CSR matrix with sorted indices equals its transpose, but for rounding."""
    turned = matrix.T.tocsr()
    if np.array_equal(matrix.indptr, turned.indptr) and np.array_equal(matrix.indices, turned.indices):
        return equal_but_for_rounding(
            *(part.data.astype(np.result_type(part.dtype, 1.0)) for part in (matrix, turned))
        )
    return matrix.dtype.kind == "f" and bool(abs(matrix - turned).max() <= 1e-15 * abs(matrix).max())


def matrix_records(matrix: Any, nodes: np.ndarray, columns: np.ndarray | None = None) -> Records:
    """The links of a CSR matrix without repeats: undirected if symmetric, and of two modes with `columns`."""
    entries = matrix.tocoo()
    counted = entries.data if columns is not None else entries.data[entries.row != entries.col]
    weights = None if (counted == 1).all() else entries.data
    if columns is not None:
        both = np.concatenate([with_side(0, nodes), with_side(1, columns)])
        return Records(both, entries.row, entries.col + len(nodes), weights, bipartite=True)
    symmetric = is_symmetric(matrix)
    kept = entries.row <= entries.col if symmetric else slice(None)
    weights = None if weights is None else weights[kept]
    return Records(nodes, entries.row[kept], entries.col[kept], weights, not symmetric, half_matrix=symmetric)


def check_positions(ends: np.ndarray, n_nodes: int, first: int) -> np.ndarray:
    """Node numbers that count from `first`, as positions."""
    wrong = ends[(ends < first) | (ends >= first + n_nodes)]
    if len(wrong):
        raise ValueError(
            f"a link names the node {wrong[0]}, but the nodes are {first} to {first + n_nodes - 1}"
        )
    return ends - first if first else ends
