"""The project's one partitioner for a symmetric sparse adjacency matrix."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fastrel.models.sbm.clusters import undirected_arcs
from fastrel.models.sbm.network import collapse, from_adjacency, per_group, ranks
from fastrel.models.sbm.objective import make_objective
from fastrel.models.sbm.partition import Problem
from fastrel.models.sbm.search import search
from fastrel.partition.jit import compile_notice
from fastrel.partition.louvain import Modularity, local_moves


def find_communities(
    adjacency: sp.sparray, n_groups: int | None = None, seed: int = 0, *, carve: bool = False
) -> np.ndarray:
    """One community for each node, numbered from 0, by the assortative degree-corrected blockmodel.

    Any entry but zero is one link. Noise gives one group. A given `n_groups` is obeyed exactly. If the graph
    supports fewer, the likelihood decides: the description length would give each spare group a single node.
    With `carve`, the supported groups stay, and the spare ones go to the tightest clusters inside them.
    """
    n_nodes = adjacency.shape[0]
    if n_groups is not None and not 1 <= n_groups <= n_nodes:
        raise ValueError(f"n_groups must be between 1 and the {n_nodes} nodes, not {n_groups}")
    with compile_notice():
        network = from_adjacency(adjacency)
        problem = Problem(network, make_objective(network, assortative=True), np.random.default_rng(seed))
        best = search(problem)
        labels = best.labels
        if carve and n_groups and n_groups > best.n_groups:
            labels = _carved(problem, ranks(labels), n_groups)
        if n_groups not in (None, ranks(labels).max() + 1):
            objective = make_objective(network, priors=n_groups < best.n_groups, assortative=True)
            labels = search(replace(problem, objective=objective, n_groups=n_groups), labels).labels
    return ranks(labels).astype(np.int64)


def _carved(problem: Problem, labels: np.ndarray, n_groups: int) -> np.ndarray:
    """Up to `n_groups`. The likelihood alone would halve the large groups, whether or not they have halves.

    Clusters are modularity's, at the resolution of a group of average volume. The tightest are those whose
    members have most links inside, times the share that those are of their links.
    """
    network, sizes = problem.network, np.bincount(labels)
    prices = np.full(len(sizes), len(sizes) / max(2 * problem.objective.n_links, 1))
    modularity = Modularity(network.volumes.astype(float), labels.astype(np.int32), prices)
    clusters = ranks(local_moves(undirected_arcs(network), modularity, 10, int(problem.rng.integers(2**31))))
    blocks = collapse(network, clusters)
    tightness = blocks.loops / blocks.sizes * blocks.loops / np.maximum(blocks.volumes, 1)
    tightness[2 * blocks.sizes >= sizes[per_group(labels, clusters)]] = 0  # it would stand for its group
    places, n_taken, carved = np.argsort(np.argsort(-tightness, kind="stable")), 0, labels
    n_clusters = int(np.count_nonzero(tightness))
    while (n_lacking := n_groups - int(carved.max()) - 1) and n_taken < n_clusters:
        n_taken = min(n_taken + n_lacking, n_clusters)  # a group may have been used up
        carved = ranks(np.where(places[clusters] < n_taken, len(sizes) + clusters, labels))
    return carved
