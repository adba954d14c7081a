"""The fitted groups in a changed or grown graph: the fitted nodes are known, and the rest are labelled."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fastrel.graph import Graph
from fastrel.graph.values import Features
from fastrel.models.darm.decoder import Decoder, EncodedGraph, Request
from fastrel.models.darm.inputs.reading import weight_matrix

_N_FOLDS = 3  # A fitted node whose group is in question is labelled while the other folds are known.


def predicted_labels(
    model: Any, graph: Graph, encode: Callable[[Graph, np.random.Generator], EncodedGraph], decoder: Decoder
) -> np.ndarray:
    """One pass of the encoder, for the nodes that are new or changed and for their neighbours."""
    fitted, rng = model.graph_.positive(), np.random.default_rng(0)
    graph = _like(fitted, graph.positive())
    origins = fitted._index.find(graph.nodes)
    is_changed = _changed(fitted, graph, origins)
    if not is_changed.any() or model.n_groups_ == 1:
        return model.labels_[origins]
    if fitted.features is None and (origins < 0).all():
        raise ValueError(
            "this graph has none of the fitted graph's node ids, and the fitted groups rest on links alone; "
            "for an unrelated graph, fit again or use partition"
        )

    # Nodes that have left still show what their groups are like, and some groups may have no others.
    # Where most links have left, the whole fitted graph must show which features matter.
    staying = origins if 2 * graph.n_edges >= fitted.n_edges else origins[:0]
    gone = np.setdiff1d(np.arange(fitted.n_nodes), staying)
    encoded, origins = encode(_beside(graph, fitted, gone), rng), np.r_[origins, gone]
    labels = np.where(origins < 0, -1, model.labels_[origins])
    is_asked = np.pad(is_changed | (graph.adjacency(np.float32) @ is_changed > 0), (0, len(gone)))
    is_asked &= ~np.isin(origins, getattr(model, "_known_nodes", []))
    if fitted.features is None:
        is_asked[: graph.n_nodes] &= _reaches_another(graph, origins[: graph.n_nodes] >= 0)
    folds = np.where(is_asked, rng.integers(_N_FOLDS, size=len(labels)), -1)

    votes = sp.csr_array((len(labels), model.n_groups_))
    for fold in np.unique(folds[is_asked]):
        known = np.where(folds == fold, -1, labels)
        is_lost = np.isin(labels, np.setdiff1d(labels, known))  # a group that has no other nodes
        known[is_lost] = labels[is_lost]
        groups = decoder.decode(encoded, Request(known, model.n_groups_, model.n_pioneers), rng)
        votes += groups.memberships.multiply(((folds == fold) | (labels < 0))[:, None])
    return np.where(is_asked, votes.argmax(axis=1), labels.clip(0))[: graph.n_nodes]


def _reaches_another(graph: Graph, is_fitted: np.ndarray) -> np.ndarray:
    """Whether a node has a path to another fitted node. If not, its links say nothing of its group."""
    pieces = connected_components(graph.adjacency(), directed=False)[1]
    return np.bincount(pieces, is_fitted)[pieces] > is_fitted


def _like(fitted: Graph, graph: Graph) -> Graph:
    """`graph`, with no more than the fit could use. Features of another kind are refused."""
    graph = graph.encoded_like(fitted)
    if fitted.weights is None:
        graph = graph.plain()
    elif graph.weights is None and graph.n_edges:
        raise ValueError("the model was fitted to weighted links, but this graph has no weights")
    if fitted.features is None and graph.features is None:
        return graph
    wanted, given = (0 if side.features is None else side.features.shape[1] for side in (fitted, graph))
    if wanted != given:
        raise ValueError(f"the model was fitted to {wanted} feature columns, but this graph has {given}")
    for ours, theirs in zip(fitted.feature_names or (), graph.feature_names or (), strict=False):
        if ours != theirs:
            raise ValueError(
                f"the model was fitted with the feature {ours!r} where this graph has {theirs!r}"
            )
    return graph


def _changed(fitted: Graph, graph: Graph, origins: np.ndarray) -> np.ndarray:
    """Whether each node is new, or has other links, weights or features than it had."""
    is_changed, known = origins < 0, np.flatnonzero(origins >= 0)
    picks = sp.csr_array((np.ones(len(known)), (known, origins[known])), (graph.n_nodes, fitted.n_nodes))
    before, now = weight_matrix(fitted), weight_matrix(graph)
    is_changed |= np.diff((now != picks @ before @ picks.T).indptr) > 0
    is_changed |= np.diff(now.indptr) != np.diff(before.indptr)[origins]
    if fitted.features is not None and graph.features is not None:
        old_rows, new_rows = _stored_alike(fitted.features[origins[known]], graph.features[known])
        is_changed[known] |= (old_rows != new_rows).sum(axis=1) > 0
    return is_changed


def _stored_alike(*tables: Features) -> list[Any]:
    return [sp.csr_array(table) for table in tables] if any(map(sp.issparse, tables)) else list(tables)


def _beside(graph: Graph, fitted: Graph, nodes: np.ndarray) -> Graph:
    """`graph`, and after it these nodes of `fitted` with the links among them."""
    if not nodes.size:
        return graph
    places = np.full(fitted.n_nodes, -1)
    places[nodes] = graph.n_nodes + np.arange(len(nodes))
    is_kept = (places[fitted.links] >= 0).all(axis=1)
    weights = features = None
    if fitted.weights is not None:
        weights = np.r_[[] if graph.weights is None else graph.weights, fitted.weights[is_kept]]
    if graph.features is not None and fitted.features is not None:
        tables = _stored_alike(graph.features, fitted.features[nodes])
        features = sp.vstack(tables, "csr") if sp.issparse(tables[0]) else np.vstack(tables)
    links = np.r_[graph.links, places[fitted.links[is_kept]]]
    return Graph(links, nodes=np.arange(graph.n_nodes + len(nodes)), features=features, weights=weights)
