"""The rows behind the links of a temporal or multilayer network."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastrel._notices import notify
from fastrel.graph.ids import case_twins, id_array, normal_form, sorted_ids
from fastrel.graph.merge import merge_rows, run_starts, take_pairs

_DAY = 86_400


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
        return Events(take_pairs(links, rows), *(None if part is None else part[rows] for part in values))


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
    if not len(times):
        return rows
    sources, targets = rows.links.T
    is_turned = np.zeros(len(sources), bool) if directed else sources > targets
    if is_turned.any():
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        rows = rows._replace(links=np.column_stack([sources, targets]))
    order = _order(times, rows.layers, sources * n_nodes + targets, rows.weights)
    rows, is_turned = rows.take(order), is_turned[order]
    if 2 * np.count_nonzero(is_turned) == len(order):
        forward, backward = rows.take(~is_turned), rows.take(is_turned)
        if all(map(np.array_equal, forward, backward)):  # type: ignore[arg-type]
            return forward  # every event was listed from both of its ends
    return rows


def _order(
    times: np.ndarray, layers: np.ndarray | None, pairs: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """`np.lexsort` with the times first, but several times faster.

    One sort of integers does most of it. Each holds a row's time, as much of its layer and pair as there is
    room for, and its number.
    """
    row_bits = len(times).bit_length()
    keys = _ticks(times, 63 - row_bits)
    for part in (pairs,) if layers is None else (layers, pairs):
        bits, room = int(part.max()).bit_length(), 63 - row_bits - int(keys.max()).bit_length()
        keys = keys << min(bits, room) | part >> max(bits - room, 0)
    keys = np.sort(keys << row_bits | np.arange(len(keys)))
    order, is_first = keys & (1 << row_bits) - 1, run_starts(keys >> row_bits)
    tied = np.flatnonzero(~(is_first & np.roll(is_first, -1)))
    rows = order[tied]
    order[tied] = rows[np.lexsort([key[rows] for key in (weights, pairs, layers, times) if key is not None])]
    return order


def _ticks(times: np.ndarray, bits: int) -> np.ndarray:
    """Small whole numbers in the order of `times`, equal where they are."""
    if np.abs(times).max() < 2 ** (bits - 1) and ((whole := times.astype(np.int64)) == times).all():
        whole -= whole.min()
        return whole if (whole % _DAY).any() else whole // _DAY
    return np.unique(times, return_inverse=True)[1]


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
