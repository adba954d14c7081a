"""From the rows of an edge list to a graph's nodes, links and events."""

from typing import Any

import numpy as np

from fastrel.graph.events import Events, number_layers, sort_events
from fastrel.graph.ids import NodeIndex, check_ids, factorize, with_side
from fastrel.graph.merge import merge_rows
from fastrel.graph.times import as_times
from fastrel.graph.values import checked_weights

NO_EVENTS: dict[str, Any] = {"events": None, "layer_names": None, "dated": False}


def link_state(
    n_nodes: int, ends: tuple[np.ndarray, np.ndarray], weights: Any, times: Any, layers: Any, directed: bool
) -> dict[str, Any]:
    """A graph's attributes that follow from its rows."""
    (sources, targets), state = ends, NO_EVENTS | {"directed": directed}
    n_rows = len(sources)
    if times is not None:
        times, state["dated"] = as_times(times)
    if layers is not None:
        layers, state["layer_names"] = number_layers(layers)
    for name, values in (("times", times), ("layers", layers)):
        if values is not None and len(values) != n_rows:
            raise ValueError(f"{name} has {len(values)} values, but there are {n_rows} rows of edges")
    if weights is not None and not (weights := checked_weights(weights, n_rows)).all():
        kept = weights != 0
        sources, targets, weights = sources[kept], targets[kept], weights[kept]
        times, layers = (None if values is None else values[kept] for values in (times, layers))
    if times is None and layers is None:
        links, weights, n_self_loops = merge_rows(sources, targets, weights, n_nodes, directed)
        n_kept = len(links)
    else:
        rows = Events(
            np.column_stack([sources, targets]).astype(np.int64, copy=False), weights, times, layers
        )
        state["events"] = events = sort_events(rows, n_nodes, directed)
        links, weights, _ = merge_rows(events.links[:, 0], events.links[:, 1], events.weights, n_nodes, True)
        n_kept, n_self_loops = len(events.links), int(np.count_nonzero(sources == targets))
    return state | {
        "links": links,
        "weights": weights,
        "n_merged": len(sources) - n_self_loops - n_kept,
        "n_self_loops": n_self_loops,
        "n_zero_weights": n_rows - len(sources),
    }


def number_nodes(columns: tuple[np.ndarray, ...], bipartite: bool) -> tuple[np.ndarray, list[np.ndarray]]:
    """The sorted nodes that two columns of ids name, and both columns as positions among them."""
    if not bipartite:
        return factorize(*columns)
    (left, (sources,)), (right, (targets,)) = map(factorize, columns)
    return np.concatenate([with_side(0, left), with_side(1, right)]), [sources, targets + len(left)]


def find_ends(columns: tuple[np.ndarray, ...], nodes: np.ndarray, bipartite: bool) -> list[np.ndarray]:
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
