"""An immutable network under the user's own node ids."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fastrel.graph.ids import (
    NodeIndex,
    check_ids,
    counts_rows,
    factorize,
    id_array,
    id_columns,
    sorted_ids,
    with_side,
)
from fastrel.graph.merge import merge_rows
from fastrel.graph.values import Features, checked_features, checked_weights


class Graph:
    """Nodes, the links between them, and optionally weights and node features.

    Parameters
    ----------
    edges : M×2 node ids of any hashable kind. Repeated rows add their weights, or count once without
        weights; an undirected list with every link in both directions at equal weight counts each once.
        Self loops are dropped.
    nodes : every id, isolated ones too. It fixes the order of `features` and of results. By default,
        the ids in `edges`, sorted.
    features : a dense or SciPy sparse table with one row for each node.
    weights : a finite, non-negative number for each row of `edges`.
    directed : whether a row runs from its first id to its second.
    bipartite : keep the two columns' ids apart, as `(0, id)` and `(1, id)`; `nodes` then lists such pairs.

    Attributes
    ----------
    nodes : the ids.
    links : M×2 int64 positions in `nodes`, sorted, the smaller first when undirected.
    weights : one for each row of `links`, or None.
    feature_names : a tuple of the feature columns' names, where their table has any, else None.
    sides : 0 or 1 for each node of a bipartite graph, else None.
    n_merged, n_self_loops : how many of the given rows were merged into others, and how many dropped.

    Examples
    --------
    >>> Graph([("b", "a"), ("a", "b"), ("b", "c")])
    Graph(3 nodes, 2 links; 1 repeated row merged)
    """

    nodes: np.ndarray
    links: np.ndarray
    weights: np.ndarray | None
    feature_names: tuple[str, ...] | None
    sides: np.ndarray | None
    directed: bool
    n_merged: int
    n_self_loops: int
    _features: Features | None

    def __init__(
        self,
        edges: Any,
        *,
        nodes: Any = None,
        features: Any = None,
        weights: Any = None,
        directed: bool = False,
        bipartite: bool = False,
    ) -> None:
        for name, flag in (("directed", directed), ("bipartite", bipartite)):
            if flag not in (True, False):
                raise TypeError(f"{name} must be True or False, not {flag!r}")
        columns = id_columns(edges)
        for column in columns:
            check_ids(column, "edges")
        if nodes is None:
            nodes, ends = number_nodes(columns, bipartite)
            features = _in_node_order(features, nodes)
        else:
            nodes = id_array(sorted_ids(nodes) if isinstance(nodes, set | frozenset) else nodes).copy()
            ends = _find_ends(columns, nodes, bipartite)
            features = _in_node_order(features, nodes) if _is_indexed_by(features, nodes) else features
        names = tuple(map(str, features.columns)) if isinstance(features, pd.DataFrame) else None
        self._build(nodes, ends[0], ends[1], features, names, weights, directed, bipartite)

    @classmethod
    def from_positions(
        cls,
        nodes: np.ndarray,
        sources: np.ndarray,
        targets: np.ndarray,
        *,
        features: Any = None,
        feature_names: tuple[str, ...] | None = None,
        weights: Any = None,
        directed: bool = False,
        bipartite: bool = False,
    ) -> "Graph":
        """For readers and generators: takes over `nodes`, and trusts that they differ and hold the ends."""
        graph = cls.__new__(cls)
        graph._build(nodes, sources, targets, features, feature_names, weights, directed, bipartite)
        return graph

    def _build(
        self,
        nodes: np.ndarray,
        sources: np.ndarray,
        targets: np.ndarray,
        features: Any,
        feature_names: tuple[str, ...] | None,
        weights: Any,
        directed: bool,
        bipartite: bool,
    ) -> None:
        if len(nodes) == 0:
            raise ValueError("the graph has no nodes")
        if weights is not None:
            weights = checked_weights(weights, len(sources))
        links, weights, n_self_loops = merge_rows(sources, targets, weights, len(nodes), directed)
        self.__setstate__(
            {
                "nodes": nodes,
                "links": links,
                "weights": weights,
                "feature_names": feature_names,
                "sides": np.array([side for side, _ in nodes], dtype=np.int8) if bipartite else None,
                "directed": bool(directed),
                "n_merged": len(sources) - n_self_loops - len(links),
                "n_self_loops": n_self_loops,
                "_features": None if features is None else checked_features(features, nodes),
            }
        )

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_edges(self) -> int:
        return len(self.links)

    @property
    def bipartite(self) -> bool:
        return self.sides is not None

    @property
    def edges(self) -> np.ndarray:
        """M×2 ids: each link once, in the order of `links` and `weights`."""
        edges = self.nodes[self.links]
        edges.flags.writeable = False
        return edges

    @property
    def features(self) -> Features | None:
        """One read-only row for each node (a NumPy array or a SciPy CSR array), or None."""
        if isinstance(self._features, sp.csr_array):
            return sp.csr_array(self._features)  # a new wrapper: changing its structure leaves ours alone
        return self._features

    def positions(self, ids: Any) -> np.ndarray:
        """Where each of a list of ids stands in `nodes`."""
        ids = id_array(ids)
        try:
            found = self._index.find(ids)
        except TypeError:
            check_ids(ids, "the query")
            raise
        if (found < 0).any():
            check_ids(ids, "the query")
            hint = ", whose ids are (0, id) and (1, id)" if self.bipartite else ""
            raise ValueError(
                f"unknown node id {ids.item(int(found.argmin()))!r}: it is not in the graph{hint}"
            )
        return found.copy() if found is ids else found

    def pair_positions(self, pairs: Any) -> np.ndarray:
        """M×2 ids as M×2 positions in `nodes`. A table with `source` and `target` may have other columns."""
        if {"source", "target"} <= set(getattr(pairs, "columns", ())):
            ends = [id_array(pairs[name]) for name in ("source", "target")]
            if self.bipartite and "side" in pairs.columns:  # the source's side, as `top_links` gives it
                sides = np.asarray(pairs["side"], int)
                ends = [
                    id_array(zip(side.tolist(), ids.tolist(), strict=True))
                    for side, ids in zip((sides, 1 - sides), ends, strict=True)
                ]
            return np.column_stack([self.positions(ids) for ids in ends])
        return np.column_stack([self.positions(column) for column in id_columns(pairs, "pairs")])

    def adjacency(self, dtype: DTypeLike = np.float64, order: np.ndarray | None = None) -> sp.csr_array:
        """A new symmetric 0/1 matrix of the plain undirected links, with sorted indices.

        `order` lists every position in `nodes` once, and gives the order of the rows and columns.
        """
        links = self.plain().links
        if order is not None:
            if not np.array_equal(np.sort(order), np.arange(self.n_nodes)):
                raise ValueError(f"order must list each of the positions 0 to {self.n_nodes - 1} once")
            ends = np.argsort(order).astype(np.int32)[links]
            links, _, _ = merge_rows(ends[:, 0], ends[:, 1], None, self.n_nodes, directed=False)
            del ends
        index = np.int32 if 2 * len(links) < 2**31 else np.int64
        starts = np.zeros(self.n_nodes + 1, dtype=index)
        np.cumsum(np.bincount(links[:, 0], minlength=self.n_nodes), out=starts[1:])
        parts = np.ones(len(links), dtype=np.int8), links[:, 1].astype(index), starts
        del links
        upper = sp.csr_array(parts, shape=(self.n_nodes, self.n_nodes))
        matrix = upper + upper.T
        matrix.data = matrix.data.astype(dtype, copy=False)
        return matrix

    def plain(self) -> "Graph":
        """The same nodes and features, with undirected and unweighted links."""
        if self.weights is None and not self.directed:
            return self
        links = self.links
        if self.directed:
            links, _, _ = merge_rows(links[:, 0], links[:, 1], None, self.n_nodes, directed=False)
        return self._replace(links=links, weights=None, directed=False)

    def with_links(self, rows: Any) -> "Graph":
        """The same nodes and features, with only these rows of `links` (numbers or a mask)."""
        kept = np.zeros(self.n_edges, dtype=bool)
        kept[rows] = True
        return self._replace(
            links=self.links[kept], weights=None if self.weights is None else self.weights[kept]
        )

    def _replace(self, **changes: Any) -> "Graph":
        graph = Graph.__new__(Graph)
        graph.__setstate__(self.__getstate__() | {"n_merged": 0, "n_self_loops": 0} | changes)
        return graph

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.nodes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in state.values():
            for array in (value.data, value.indices, value.indptr) if sp.issparse(value) else (value,):
                if isinstance(array, np.ndarray):
                    array.flags.writeable = False
        vars(self).update(state)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a Graph is immutable: build a new one to change {name!r}")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        facts = [_count(self.n_nodes, "node"), _count(self.n_edges, "link")]
        if self._features is not None:
            facts.append(_count(self._features.shape[1], "feature"))
        kinds = {"weighted": self.weights is not None, "directed": self.directed, "bipartite": self.bipartite}
        facts += [kind for kind, holds in kinds.items() if holds]
        changes = [f"{_count(self.n_merged, 'repeated row')} merged"] if self.n_merged else []
        if self.n_self_loops:
            changes.append(f"{_count(self.n_self_loops, 'self loop')} dropped")
        return f"Graph({'; '.join(', '.join(part) for part in (facts, changes) if part)})"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def number_nodes(columns: tuple[np.ndarray, ...], bipartite: bool) -> tuple[np.ndarray, list[np.ndarray]]:
    """The sorted nodes that two columns of ids name, and both columns as positions among them."""
    if not bipartite:
        return factorize(*columns)
    (left, (sources,)), (right, (targets,)) = map(factorize, columns)
    return np.concatenate([with_side(0, left), with_side(1, right)]), [sources, targets + len(left)]


def _find_ends(columns: tuple[np.ndarray, ...], nodes: np.ndarray, bipartite: bool) -> list[np.ndarray]:
    check_ids(nodes, "nodes")
    index = NodeIndex(nodes)
    if repeated := index.repeated():
        raise ValueError(f"nodes lists the id {repeated[0]!r} more than once")
    if bipartite:
        for node in nodes.tolist():
            if not (isinstance(node, tuple) and len(node) == 2 and node[0] in (0, 1)):
                raise ValueError(f"the nodes of a bipartite graph are (0, id) or (1, id), not {node!r}")
        columns = tuple(with_side(side, column) for side, column in enumerate(columns))
    ends = [index.find(column) for column in columns]
    for column, found in zip(columns, ends, strict=True):
        if found.min(initial=0) < 0:
            row = int(found.argmin())
            raise ValueError(f"row {row} of edges has the id {column.item(row)!r}, which is not in nodes")
    return ends


def _is_indexed_by(features: Any, nodes: np.ndarray) -> bool:
    """Whether a pandas table's index holds just these ids. 0..N−1 may be a sorted table's row numbers."""
    if not isinstance(features, pd.DataFrame | pd.Series):
        return False
    return set(nodes.tolist()) == set(features.index) != set(range(len(nodes)))


def _in_node_order(features: Any, nodes: np.ndarray) -> Any:
    """A pandas table is matched by its index, unless that only counts its rows."""
    if not isinstance(features, pd.DataFrame | pd.Series) or counts_rows(features):
        return features
    index = NodeIndex(id_array(features.index))
    if len(features) != len(nodes) or index.repeated():
        raise ValueError(
            f"features must have one row for each of the {len(nodes)} nodes, but has {len(features)} rows "
            f"under {features.index.nunique()} ids; pass nodes=features.index to keep nodes without links"
        )
    rows = index.find(nodes)
    if rows.min(initial=0) < 0:
        raise ValueError(f"the index of features lacks the node {nodes.item(int(rows.argmin()))!r}")
    return features.iloc[rows]
