"""A graph as a multiplex network: each layer, sign and class of weight is a kind of link."""

from typing import NamedTuple

import numpy as np

from fastrel._notices import notify
from fastrel.graph import Graph
from fastrel.graph.events import sort_events
from fastrel.partition import compact
from fastrel.statistics.settings import SETTINGS


class TypedLinks(NamedTuple):
    """A row for each pair in each layer. In a two-mode graph, a row starts on side 0."""

    links: np.ndarray
    weights: np.ndarray | None
    layers: np.ndarray | None
    kinds: np.ndarray  # numbered from 0 without gaps
    ordered: bool  # whether a row's two ends have different roles


def typed_links(graph: Graph) -> TypedLinks:
    """Times are left out. Within a layer and sign, the weights above the median are a kind of their own."""
    links, weights, layers = graph.links, graph.weights, None
    if graph.events is not None and 1 < len(graph.layer_names or ()) <= SETTINGS.max_layers:
        rows = graph.events._replace(times=None)
        if len(rows.links):
            links, weights, _, layers = sort_events(rows, graph.n_nodes, graph.directed)
    kinds = np.zeros(len(links), np.int32) if layers is None else 4 * layers
    if weights is not None:
        kinds += 2 * (weights < 0)
        for kind in np.flatnonzero(np.bincount(kinds)):
            sizes = np.abs(weights[kinds == kind])
            median = np.median(sizes)
            kinds[kinds == kind] += sizes > median if median < sizes.max() else sizes == median
    if graph.sides is not None and not graph.directed:
        links = np.where(graph.sides[links[:, :1]] == 0, links, links[:, ::-1])
    kinds = compact(kinds) if kinds.any() else kinds
    return TypedLinks(links, weights, layers, kinds, graph.directed or graph.bipartite)


def notify_unread(graph: Graph) -> None:
    if graph.times is not None:
        notify("the evidence leaves out the links' times: it counts each linked pair once")
    if len(graph.layer_names or ()) > SETTINGS.max_layers:
        notify(f"the evidence is for the union of the layers, since there are over {SETTINGS.max_layers}")
