"""The rows behind the links of a temporal or multilayer network."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastrel._notices import notify
from fastrel.graph.ids import case_twins, id_array, normal_form, sorted_ids
from fastrel.graph.merge import merge_rows


class Events(NamedTuple):
    """One row for each time and layer in which a pair is linked, sorted by time, then layer, then pair.

    Attributes
    ----------
    links : E×2 int64 positions in the graph's `nodes`, the smaller first when undirected.
    weights : E non-zero numbers, or None.
    times : E float64, or None. Dates are seconds since 1970.
    layers : E positions in the graph's `layer_names`, or None.
    """

    links: np.ndarray
    weights: np.ndarray | None
    times: np.ndarray | None
    layers: np.ndarray | None

    def take(self, rows: Any) -> "Events":
        links, *values = self
        return Events(links[rows], *(None if part is None else part[rows] for part in values))


def number_layers(layers: Any) -> tuple[np.ndarray, tuple]:
    """Each row's position among the sorted names of the layers, and those names."""
    codes, found = pd.factorize(pd.Series(layers))
    if codes.min(initial=0) < 0:
        raise ValueError(f"link number {codes.argmin() + 1:,} has no layer")
    names = [name if isinstance(name, int | float | str) else str(name) for name in id_array(found).tolist()]
    names = [normal_form(name) if isinstance(name, str) else name for name in names]
    if twins := case_twins(names):
        notify(f"{twins} are taken for two layers")
    ranks = {name: rank for rank, name in enumerate(sorted_ids(set(names)))}
    return np.array([ranks[name] for name in names], dtype=np.int32)[codes], tuple(ranks)


def sort_events(rows: Events, n_nodes: int, directed: bool) -> Events:
    """The rows without self loops, in an order that their own order cannot change.

    Without times, the repeated rows of each layer are merged as those of a plain graph are.
    """
    if (loops := rows.links[:, 0] == rows.links[:, 1]).any():
        rows = rows.take(~loops)
    if (times := rows.times) is None:
        return _merge_each_layer(rows, n_nodes, directed)
    sources, targets = rows.links.T
    is_turned = np.zeros(len(sources), bool) if directed else sources > targets
    if is_turned.any():
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        rows = rows._replace(links=np.column_stack([sources, targets]))
    order = np.argsort(times, kind="stable")
    # Only the rows that share their time need the slower sort by several keys.
    same = np.diff(times[order]) == 0
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same]) if len(order) else order
    keys = rows.weights, sources * n_nodes + targets, rows.layers, rows.times
    order[tied] = order[tied][np.lexsort([key[order[tied]] for key in keys if key is not None])]
    rows, is_turned = rows.take(order), is_turned[order]
    if 2 * np.count_nonzero(is_turned) == len(order):
        forward, backward = rows.take(~is_turned), rows.take(is_turned)
        if all(map(np.array_equal, forward, backward)):  # type: ignore[arg-type]
            return forward  # every event was listed from both of its ends
    return rows


def _merge_each_layer(rows: Events, n_nodes: int, directed: bool) -> Events:
    assert rows.layers is not None
    order = np.argsort(rows.layers, kind="stable")
    parts = map(rows.take, np.split(order, np.bincount(rows.layers).cumsum()[:-1]))
    merged = [
        merge_rows(part.links[:, 0], part.links[:, 1], part.weights, n_nodes, directed) for part in parts
    ]
    links = [part[0] for part in merged]
    weights = None if rows.weights is None else np.concatenate([np.asarray(part[1]) for part in merged])
    layers = np.repeat(np.arange(len(links), dtype=np.int32), list(map(len, links)))
    return Events(np.concatenate(links), weights, None, layers)
