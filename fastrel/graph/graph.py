"""An immutable network under the user's own node ids."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fastrel.graph.events import Events
from fastrel.graph.ids import NodeIndex, check_ids, id_array, id_columns, sorted_ids, with_side
from fastrel.graph.merge import merge_rows, take_pairs
from fastrel.graph.node_data import NodeData, encode_like, match_attributes, match_features, node_data
from fastrel.graph.node_table import as_frame, is_table, join_columns
from fastrel.graph.rows import NO_EVENTS, find_ends, link_state, number_nodes
from fastrel.graph.values import Features, as_dense, checked_features

_NO_ROWS_LOST = {"n_merged": 0, "n_self_loops": 0, "n_zero_weights": 0}


class Graph:
    """Nodes, the links between them, and optionally weights, times, layers, features and attributes.

    Parameters
    ----------
    edges : M×2 node ids of any hashable kind. Repeated rows add their weights, or count once without
        weights; an undirected list with every link in both directions at equal weight counts each once.
        Self loops are dropped.
    nodes : every id, isolated ones too. It fixes the order of `features` and of results. By default,
        the ids in `edges`, sorted.
    features : what models fit. A dense or SciPy sparse matrix with one row for each node, or a table (pandas,
        Arrow, Polars) of numbers, flags, categories, free text and gaps. A table with ids is matched by id.
    attributes : a table of the same kind that only describes the nodes.
    weights : a finite number for each row of `edges`. A negative link pushes its ends apart; 0 is no link.
    times : a number or a date for each row. Repeated rows are then events.
    layers : a kind of link for each row.
    directed : whether a row runs from its first id to its second.
    bipartite : keep the two columns' ids apart, as `(0, id)` and `(1, id)`; `nodes` then lists such pairs.

    Attributes
    ----------
    nodes : the ids.
    links : M×2 int64 positions in `nodes`: each linked pair once, sorted, the smaller first when undirected.
    weights : one for each row of `links`, summed over times and layers, or None.
    events : with times or layers, the rows behind `links`, as `Events`; else None.
    layer_names : a tuple of the layers' names, sorted, or None.
    dated : whether the times were dates, and so are seconds since 1970.
    feature_names : a tuple of the feature columns' names, where their table has any, else None.
    sides : 0 or 1 for each node of a bipartite graph, else None.
    n_merged, n_self_loops, n_zero_weights : how many of the given rows were merged into others or dropped.

    Examples
    --------
    >>> Graph([("b", "a"), ("a", "b"), ("b", "c")])
    Graph(3 nodes, 2 links; 1 repeated row merged)
    """

    nodes: np.ndarray
    links: np.ndarray
    weights: np.ndarray | None
    sides: np.ndarray | None
    directed: bool
    n_merged: int
    n_self_loops: int
    n_zero_weights: int
    events: Events | None
    layer_names: tuple | None
    dated: bool
    _node_data: NodeData

    def __init__(
        self,
        edges: Any,
        *,
        nodes: Any = None,
        features: Any = None,
        attributes: Any = None,
        weights: Any = None,
        times: Any = None,
        layers: Any = None,
        directed: bool = False,
        bipartite: bool = False,
    ) -> None:
        for name, flag in (("directed", directed), ("bipartite", bipartite)):
            if flag not in (True, False):
                raise TypeError(f"{name} must be True or False, not {flag!r}")
        columns = id_columns(
            as_frame(edges) if is_table(edges) and not isinstance(edges, pd.Series) else edges
        )
        for column in columns:
            check_ids(column, "edges")
        if listed := nodes is not None:
            nodes = id_array(sorted_ids(nodes) if isinstance(nodes, set | frozenset) else nodes).copy()
            ends = find_ends(columns, nodes, bipartite)
        else:
            nodes, ends = number_nodes(columns, bipartite)
        if len(nodes) == 0:
            raise ValueError("the graph has no nodes")
        features, nodes, moved = match_features(features, nodes, bipartite, listed=listed)
        sources, targets = ends if moved is None else (moved[end] for end in ends)
        graph = Graph.from_positions(
            nodes,
            sources,
            targets,
            features=features,
            attributes=match_attributes(attributes, nodes, bipartite, listed=listed),
            weights=weights,
            times=times,
            layers=layers,
            directed=directed,
            bipartite=bipartite,
        )
        vars(self).update(vars(graph))

    @classmethod
    def from_positions(
        cls,
        nodes: np.ndarray,
        sources: np.ndarray,
        targets: np.ndarray,
        *,
        features: Any = None,
        feature_names: tuple[str, ...] | None = None,
        attributes: pd.DataFrame | None = None,
        weights: Any = None,
        times: Any = None,
        layers: Any = None,
        directed: bool = False,
        bipartite: bool = False,
    ) -> "Graph":
        """For readers and generators: takes over `nodes`, and trusts that they differ and hold the ends.

        The rows of `features` and `attributes` are in the order of `nodes`.
        """
        if len(nodes) == 0:
            raise ValueError("the graph has no nodes")
        state = link_state(len(nodes), (sources, targets), weights, times, layers, bool(directed))
        state["sides"] = np.array([side for side, _ in nodes], dtype=np.int8) if bipartite else None
        state["_node_data"] = node_data(nodes, features, feature_names, attributes)
        graph = cls.__new__(cls)
        graph.__setstate__(state | {"nodes": nodes})
        return graph

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_edges(self) -> int:
        return len(self.links)

    @property
    def bipartite(self) -> bool:
        return self.sides is not None

    @cached_property
    def signed(self) -> bool:
        """Whether any link or event has a negative weight."""
        weights = self.weights if self.events is None else self.events.weights
        return weights is not None and bool(weights.min(initial=0) < 0)

    @property
    def times(self) -> np.ndarray | None:
        """The time of each row of `events.links`, rising, or None."""
        return None if self.events is None else self.events.times

    @property
    def layers(self) -> np.ndarray | None:
        """The position in `layer_names` of each row of `events.links`, or None."""
        return None if self.events is None else self.events.layers

    @property
    def edges(self) -> np.ndarray:
        """M×2 ids: each link once, in the order of `links` and `weights`."""
        edges = self.nodes[self.links]
        edges.flags.writeable = False
        return edges

    @property
    def features(self) -> Features | None:
        """One read-only row for each node (a NumPy array or a SciPy CSR array), or None."""
        features = self._node_data.features
        # A sparse array gets a new wrapper, so that changing its structure leaves ours alone.
        return sp.csr_array(features) if isinstance(features, sp.csr_array) else features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._node_data.feature_names

    @property
    def feature_table(self) -> pd.DataFrame | None:
        """The columns behind `features`, with their gaps, where they were encoded or imputed; else None."""
        return self._by_id(self._node_data.feature_table)

    @property
    def attributes(self) -> pd.DataFrame | None:
        """A table that only describes the nodes, in their order and indexed by their ids, or None."""
        return self._by_id(self._node_data.attributes)

    def _by_id(self, table: pd.DataFrame | None) -> pd.DataFrame | None:
        index = None if table is None else pd.Index(self.nodes.copy(), name="node", tupleize_cols=False)
        return None if table is None else table.copy().set_axis(index)

    def column(self, name: str) -> pd.Series:
        """An attribute or a feature by its name, as it was given, indexed by id in the order of `nodes`."""
        features, names, table, attributes = self._node_data
        tables = [part for part in (attributes, table) if part is not None]
        found = next((part[[name]] for part in tables if name in part), None)
        if found is None and features is not None and names is not None and name in names:
            values = features[:, [names.index(name)]]
            found = pd.DataFrame(as_dense(values), columns=[name])
        if (found := self._by_id(found)) is None:
            known = [*(column for part in tables for column in part), *(names or () if table is None else ())]
            raise ValueError(f"the graph has no attribute or feature {name!r}; it has {known[:20]}")
        return found[name]

    def encoded_like(self, fitted: "Graph") -> "Graph":
        """This graph with its features encoded as `fitted`'s were, so that each column means the same."""
        features, names, table, attributes = self._node_data
        if (theirs := fitted._node_data.feature_table) is None and table is None:
            return self
        if table is None and features is not None and names is not None:
            table = pd.DataFrame(as_dense(features), columns=list(names))
        if table is None:
            return self
        if theirs is None:  # the fitted table was all numbers, and this one has gaps
            if tuple(table) != fitted.feature_names or fitted.features is None:
                return self
            means = pd.Series(fitted.features.mean(axis=0), fitted.feature_names)
            features, names = table.astype(float).fillna(means).to_numpy(), fitted.feature_names
        else:
            features, names = encode_like(join_columns(attributes, table), theirs)
        data = NodeData(checked_features(features, self.nodes), names, table, attributes)
        return self._replace(_node_data=data)

    def find(self, ids: np.ndarray) -> np.ndarray:
        """Where each id stands in `nodes`, or −1. An id that only one side has needs no side."""
        try:
            found = self._index.find(ids)
        except TypeError:
            check_ids(ids, "the query")
            raise
        if self.bipartite and (found < 0).any():
            left, right = (self._index.find(with_side(side, ids)) for side in (0, 1))
            found = np.where((found < 0) & ((left < 0) | (right < 0)), np.maximum(left, right), found)
        return found

    def positions(self, ids: Any) -> np.ndarray:
        """Where each of a list of ids stands in `nodes`. An unknown id is refused."""
        found = self.find(ids := id_array(ids))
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
        """A new symmetric 0/1 matrix of the links of `plain()`, with sorted indices.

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
        """The same nodes, with the positive links alone, and without direction, weights, times or layers."""
        if self.weights is None and not self.directed and self.events is None:
            return self
        links = self.links if self.weights is None or not self.signed else self.links[self.weights > 0]
        if self.directed:
            links, _, _ = merge_rows(links[:, 0], links[:, 1], None, self.n_nodes, directed=False)
        return self._replace(links=links, weights=None, directed=False, **NO_EVENTS)

    def positive(self) -> "Graph":
        """The same graph without its negative links and events."""
        if not self.signed or self.weights is None:
            return self
        graph = self.with_links(self.weights > 0)
        events = graph.events
        return graph if events is None or events.weights is None else graph.with_events(events.weights > 0)

    def unweighted(self) -> "Graph":
        """Every linked pair, whatever its sign, without weights, times or layers."""
        return self._replace(weights=None, **NO_EVENTS)

    def static(self) -> "Graph":
        """The same links and weights, without their times and layers."""
        return self if self.events is None else self._replace(**NO_EVENTS)

    def with_links(self, rows: Any) -> "Graph":
        """The same nodes, with only these rows of `links` (numbers or a mask) and their events."""
        kept = np.zeros(self.n_edges + 1, dtype=bool)
        kept[:-1][rows] = True
        events = None if self.events is None else self.events.take(kept[self.event_links()])
        weights = None if self.weights is None else self.weights[kept[:-1]]
        return self._replace(links=take_pairs(self.links, kept[:-1]), weights=weights, events=events)

    def with_events(self, rows: Any) -> "Graph":
        """The same nodes, with only these rows of `events` (numbers or a mask) and their links."""
        if self.events is None:
            raise ValueError("this graph has no times or layers")
        kept = np.zeros(len(self.events.links), dtype=bool)
        kept[rows] = True
        events = self.events.take(kept)
        links, weights, _ = merge_rows(
            events.links[:, 0], events.links[:, 1], events.weights, self.n_nodes, True
        )
        return self._replace(links=links, weights=weights, events=events)

    def event_links(self) -> np.ndarray:
        """Each event's row in `links`, or −1 where the weights of its pair add up to 0."""
        if self.events is None:
            raise ValueError("this graph has no times or layers")
        keys, wanted = (ends[:, 0] * self.n_nodes + ends[:, 1] for ends in (self.links, self.events.links))
        return pd.Index(keys).get_indexer(wanted)

    def _replace(self, **changes: Any) -> "Graph":
        graph = Graph.__new__(Graph)
        graph.__setstate__(self.__getstate__() | _NO_ROWS_LOST | changes)
        return graph

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.nodes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_index", "signed")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in (*state.values(), state["_node_data"].features, *(state["events"] or ())):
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
        if self.features is not None:
            facts.append(_count(self.features.shape[1], "feature"))
        if self._node_data.attributes is not None:
            facts.append(_count(self._node_data.attributes.shape[1], "attribute"))
        if self.times is not None:
            facts.append(_count(len(self.times), "event"))
        if self.layer_names is not None:
            facts.append(_count(len(self.layer_names), "layer"))
        kinds = {"weighted": self.weights is not None, "signed": self.signed}
        kinds |= {"directed": self.directed, "bipartite": self.bipartite}
        facts += [kind for kind, holds in kinds.items() if holds]
        changes = [f"{_count(self.n_merged, 'repeated row')} merged"] if self.n_merged else []
        if self.n_self_loops:
            changes.append(f"{_count(self.n_self_loops, 'self loop')} dropped")
        if self.n_zero_weights:
            changes.append(f"{_count(self.n_zero_weights, 'row')} of weight 0 dropped")
        return f"Graph({'; '.join(', '.join(part) for part in (facts, changes) if part)})"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
