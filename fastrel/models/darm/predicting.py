"""The fitted groups in a changed or grown graph. All that this needs follows from what a model file holds."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import dijkstra

from fastrel.graph import Graph
from fastrel.graph.values import Features
from fastrel.models.darm.decoding import Decoder, members_of
from fastrel.models.darm.encoding import Reader
from fastrel.models.darm.partitions import Links, consensus
from fastrel.models.darm.partitions.blockmodel import refined
from fastrel.models.darm.partitions.clues import Clues
from fastrel.models.darm.partitions.clustering import best_group, compact, discriminant, group_means
from fastrel.models.darm.partitions.positions import starting_positions


def predicted_labels(model: Any, graph: Graph) -> np.ndarray:
    """One pass of the network, for the nodes that are new or changed and for their neighbours."""
    fitted, rng = model.graph_, np.random.default_rng(0)
    graph = _like(fitted, graph)
    origins = fitted._index.find(graph.nodes)
    is_changed = _changed(fitted, graph, origins)
    if not is_changed.any():
        return model.labels_[origins]

    # Nodes that have left still show what their groups are like, and some groups may have no others.
    # Where most links have left, the whole fitted graph must show which features matter.
    staying = origins if 2 * graph.n_edges >= fitted.n_edges else origins[:0]
    gone = np.setdiff1d(np.arange(fitted.n_nodes), staying)
    whole, all_origins = _beside(graph, fitted, gone), np.r_[origins, gone]
    links, clues = Links.of(whole), Clues(whole, rng)
    taught = consensus(np.stack([compact(labels) for labels in model.training_partitions_]))
    labels = _first_guess(
        links, clues, model.source_, np.where(all_origins < 0, -1, taught[all_origins]), len(origins)
    )
    signal = clues.signal(model.source_, int(taught.max()) + 1)
    labels = refined(clues.adjacency, signal, labels, rng, np.flatnonzero(is_changed))
    positions, _ = starting_positions(clues, model.source_, labels)

    embeddings = Reader(links, positions, torch.device("cpu")).embeddings(model._network.encoder)
    known = np.flatnonzero(all_origins >= 0)
    groups = [known[places] for places in members_of(model.labels_[all_origins[known]])]
    choices, _ = Decoder(model._network, embeddings, model.n_pioneers, rng).offer(groups)
    is_asked = is_changed | (graph.adjacency(np.float32) @ is_changed > 0)
    return np.where(is_asked, choices[: graph.n_nodes, 0], model.labels_[origins])


def _like(fitted: Graph, graph: Graph) -> Graph:
    """`graph`, with no more than the fit could use. Features of another kind are refused."""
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
    before, now = _weight_matrix(fitted), _weight_matrix(graph)
    is_changed |= np.diff((now != picks @ before @ picks.T).indptr) > 0
    is_changed |= np.diff(now.indptr) != np.diff(before.indptr)[origins]
    if fitted.features is not None and graph.features is not None:
        old_rows, new_rows = _stored_alike(fitted.features[origins[known]], graph.features[known])
        is_changed[known] |= (old_rows != new_rows).sum(axis=1) > 0
    return is_changed


def _weight_matrix(graph: Graph) -> sp.csr_array:
    """Symmetric, with no zero where there is a link."""
    if graph.weights is None:
        return graph.adjacency()
    one_way = sp.csr_array((graph.weights / 2 + np.finfo(float).tiny, graph.links.T), (graph.n_nodes,) * 2)
    return sp.csr_array(one_way + one_way.T)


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


def _first_guess(links: Links, clues: Clues, source: str, labels: np.ndarray, n_asked: int) -> np.ndarray:
    """For each label of -1: the group that the features suggest, or else that of the nearest labelled node.

    This also gives `clues` its adjacency.
    """
    known, new = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0)
    sizes = np.bincount(labels[known])
    nearest = dijkstra(links.plain, indices=known, unweighted=True, min_only=True, return_predecessors=True)[
        2
    ]
    guess = np.where(nearest >= 0, labels[np.maximum(nearest, 0)], sizes.argmax())
    clues.adjacency = links.strengthened_by(guess)
    signal = clues.signal(source, len(sizes))
    if signal.size and new.size:
        means = group_means(signal[known], labels[known])
        guess[new] = best_group(signal[new], *discriminant(signal[known], means, sizes))
    elif len(new) == n_asked and len(sizes) > 1:
        raise ValueError(
            "this graph has none of the fitted graph's node ids, and the fitted groups rest on links alone; "
            "for an unrelated graph, fit again or use partition"
        )
    return guess
