"""Small, tightly linked sets of nodes, found by modularity: what a search starts from and moves."""

import numpy as np

from fastrel.models.sbm.jit import kernel, prefetch
from fastrel.models.sbm.network import (
    Network,
    Sums,
    add_count,
    collapse,
    count_of,
    look_ahead,
    neighbour,
    per_group,
    ranks,
    runs_of_nodes,
)

_RUN = 8  # nodes are shuffled in runs, which keeps most reads of memory in sequence
STALLED = 0.9  # a level that keeps this share of its nodes is the last


def _shuffled(n_nodes: int, rng: np.random.Generator) -> np.ndarray:
    run = min(_RUN, 1 + n_nodes // 4096)
    order = (rng.permutation(-(-n_nodes // run))[:, None] * run + np.arange(run)).ravel()
    return order[order < n_nodes].astype(np.uint32)


def find_clusters(
    network: Network, within: np.ndarray, prices: np.ndarray, n_sweeps: int, rng: np.random.Generator
) -> np.ndarray:
    """Move nodes, at first alone, to the cluster that gains most: its links to them, less price × volumes.

    Clusters stay inside the groups `within`, each of which has its own price.
    """
    n_nodes, volumes = network.n_nodes, network.volumes.astype(np.float64)
    labels, order = np.arange(n_nodes, dtype=np.uint32), _shuffled(n_nodes, rng)
    # A cluster's count and volume share a cache line. Without the spare row, one node would compile anew.
    table = np.zeros((n_nodes + 1, 2), np.int64)
    links = Sums(np.zeros(n_nodes + 1, np.uint32), table[:, 0], np.zeros(0, np.complex128))
    totals, waiting = table.view(np.float64)[:, 1], np.ones(n_nodes, np.bool_)
    totals[:-1] = volumes
    for _ in range(n_sweeps):
        for run in runs_of_nodes(network):
            _sweep(network, within, prices, order[run], labels, volumes, totals, waiting, links)
        if not waiting.any():
            break
    return ranks(labels)


def coarsen(
    network: Network, within: np.ndarray, prices: np.ndarray, n_sweeps: int, rng: np.random.Generator
) -> tuple[np.ndarray, Network]:
    """Find clusters, then clusters of those, while that joins many. Returns the labels and their network."""
    labels = np.arange(network.n_nodes, dtype=np.uint32)
    while True:
        clusters = find_clusters(network, within, prices, n_sweeps, rng)
        labels, within, network = clusters[labels], per_group(within, clusters), collapse(network, clusters)
        if network.n_nodes > STALLED * len(clusters):
            return labels, network


def share_inside(network: Network, clusters: np.ndarray) -> float:
    """The mean over the nodes of the share of their cluster's arcs that stay inside it."""
    inside = 2 * network.loops
    for run in runs_of_nodes(network):
        _count_inside(network, clusters, run.start, run.stop, inside)
    volumes = np.maximum(np.bincount(clusters, network.volumes), 1)
    return (np.bincount(clusters, inside) / volumes)[clusters].mean()


@kernel
def _count_inside(network: Network, clusters: np.ndarray, start: int, stop: int, inside: np.ndarray) -> None:
    last = len(network.ends) - 1
    for node in range(start, stop):
        total, own = 0, clusters[node]
        for arc in range(network.starts[node], network.starts[node + 1]):
            prefetch(clusters, neighbour(network, min(arc + 64, last)))
            total += count_of(network, arc) * (clusters[np.uint64(neighbour(network, arc))] == own)
        inside[node] += total


@kernel
def _sweep(
    network: Network,
    within: np.ndarray,
    prices: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    volumes: np.ndarray,
    totals: np.ndarray,
    waiting: np.ndarray,
    links: Sums,
) -> None:
    for position in range(len(order)):
        node = order[position]
        if not waiting[node]:
            continue
        look_ahead(network, order, position, labels, links)
        waiting[node], n_linked = False, np.int64(0)
        arcs = range(np.uint64(network.starts[node]), np.uint64(network.starts[node + 1]))
        for arc in arcs:
            cluster = np.int64(labels[np.uint64(neighbour(network, arc))])
            n_linked = add_count(links, n_linked, cluster, count_of(network, arc))
        best = home = labels[node]
        price = prices[within[node]] * volumes[node]
        totals[home] -= volumes[node]
        most = links.counts[home] - price * totals[home]
        for at in range(n_linked):
            cluster = links.keys[at]  # named after a node of its group
            gain, links.counts[cluster] = links.counts[cluster] - price * totals[cluster], 0
            if gain > most and within[cluster] == within[node]:
                best, most = cluster, gain
        labels[node] = best
        totals[best] += volumes[node]
        if best != home:
            for arc in arcs:
                other = np.uint64(neighbour(network, arc))
                waiting[other] |= labels[other] != best
