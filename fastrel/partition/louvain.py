"""The Louvain method (Blondel et al. 2008): greedy modularity by local moves and aggregation.

As in Ozaki et al. (2016), a node is visited again only after a neighbour has moved. Several parts of a graph
can be divided at once, each at its own resolution. The modularity of negative links is subtracted (Gómez,
Jensen and Arenas 2009).
"""

from typing import NamedTuple

import numpy as np

from fastrel.partition.arcs import Arcs, add_links, quotient, runs
from fastrel.partition.batches import is_worth_batches, sweep_in_batches
from fastrel.partition.jit import inlined, kernel, prefetch, uniform
from fastrel.partition.labels import compact

_WORK_PER_NODE = 8  # a visit costs about as much as so many arcs
_RUN = 8  # consecutive nodes that a large graph's sweep visits together


class Modularity(NamedTuple):
    """A node gains its links to a cluster, less its part's price × its volume × the cluster's volume."""

    volumes: np.ndarray  # float64, for each node
    parts: np.ndarray  # int32, for each node; no cluster spans two parts
    prices: np.ndarray  # for each part: the resolution over the part's volume

    def of_clusters(self, clusters: np.ndarray) -> "Modularity":
        volumes = np.bincount(clusters, self.volumes)
        parts = np.empty(len(volumes), np.int32)
        parts[clusters] = self.parts
        return Modularity(volumes, parts, self.prices)


def modularity_within(
    volumes: np.ndarray, parts: np.ndarray | None = None, resolution: float = 1.0
) -> Modularity:
    """Modularity with each part taken as a graph of its own. By default the graph is one part."""
    parts = np.zeros(len(volumes), np.int32) if parts is None else parts.astype(np.int32, copy=False)
    totals = np.bincount(parts, volumes)
    return Modularity(volumes.astype(np.float64, copy=False), parts, resolution / np.where(totals, totals, 1))


class Negative(NamedTuple):
    """The links that push their ends apart, with positive weights."""

    arcs: Arcs
    modularity: Modularity


class _Clusters(NamedTuple):
    labels: np.ndarray  # int32; a cluster has the number of a node of its part
    totals: np.ndarray  # the volume of each cluster
    waiting: np.ndarray  # the nodes that are due for a visit
    sums: np.ndarray  # with `keys`, scratch for a node's links by cluster
    keys: np.ndarray


def _clusters(labels: np.ndarray, totals: np.ndarray, waiting: np.ndarray) -> _Clusters:
    return _Clusters(labels, totals, waiting, np.zeros(len(totals)), np.zeros(len(totals) + 1, np.int32))


def local_moves(
    arcs: Arcs, modularity: Modularity, n_sweeps: int, seed: int, negative: Negative | None = None
) -> np.ndarray:
    """Move nodes, at first alone, to the cluster that gains most. Returns int32 labels without gaps.

    If the parts are sorted and the graph is small, each is divided exactly as it would be by itself.
    """
    n_nodes = arcs.n_nodes
    order, nothing = np.arange(n_nodes, dtype=np.int32), np.zeros(0, np.int32)
    clusters = _clusters(order.copy(), modularity.volumes.copy(), np.ones(n_nodes, np.bool_))
    against = negative and (
        *negative,
        _clusters(clusters.labels, negative.modularity.volumes.copy(), clusters.waiting),
    )
    _shuffle(order, modularity.parts, seed, np.zeros(1, np.uint64))
    for number in range(n_sweeps):
        work = np.count_nonzero(clusters.waiting) * (len(arcs.ends) / n_nodes + _WORK_PER_NODE)
        if not work:
            break
        if against is None and is_worth_batches(work):
            _sweep_in_batches(arcs, modularity, clusters, order, work, number == 0)
            continue
        for run in runs(n_nodes, len(arcs.ends)):
            _sweep(arcs, 0, modularity, clusters, order[run], nothing, against)
    return compact(clusters.labels, np.int32)


def _sweep_in_batches(
    arcs: Arcs, modularity: Modularity, clusters: _Clusters, order: np.ndarray, work: float, is_first: bool
) -> None:
    """The first sweep moves nearly every node, so it leaves all waiting and wakes none."""
    (labels, totals, waiting), choices = clusters[:3], np.empty_like(order)

    def choose(nodes: np.ndarray, scratch: _Clusters) -> np.ndarray:
        nodes = nodes if is_first else nodes[waiting[nodes]]
        best, waiting[nodes] = np.empty_like(nodes), is_first
        _sweep(arcs, 0, modularity, scratch, nodes, best, None)
        choices[nodes] = best
        return nodes[best != labels[nodes]]

    def move(nodes: np.ndarray) -> None:
        _make_moves(arcs, modularity.volumes, clusters, nodes, choices, not is_first)

    sweep_in_batches(order, _RUN, work, lambda: _clusters(labels, totals, waiting), choose, move)


def louvain(
    arcs: Arcs, modularity: Modularity, n_sweeps: int, seed: int, negative: Negative | None = None
) -> tuple[np.ndarray, Arcs]:
    """Find clusters, then clusters of those, until none join. Returns the labels and their quotient graph."""
    labels = np.arange(arcs.n_nodes, dtype=np.int32)
    while True:
        clusters = local_moves(arcs, modularity, n_sweeps, seed, negative)
        if clusters.max() + 1 == len(clusters):
            return labels, arcs
        labels, modularity = clusters[labels], modularity.of_clusters(clusters)
        arcs = quotient(arcs, clusters)[0]
        if negative is not None:
            negative = Negative(
                quotient(negative.arcs, clusters)[0], negative.modularity.of_clusters(clusters)
            )


def best_moves(
    rows: Arcs, first: int, modularity: Modularity, labels: np.ndarray, totals: np.ndarray, nodes: np.ndarray
) -> tuple[np.ndarray, float]:
    """The best cluster for each of `nodes` if no other node moves, and their links to their present ones.

    This is the synchronous form, for a graph that is spread over processes: `rows` are those of the nodes
    from `first` on, and have no loops. `labels` and `nodes` are int32; `totals` are the clusters' volumes.
    """
    clusters, best, inside = _clusters(labels, totals, np.zeros(0, np.bool_)), labels[nodes], 0.0
    for run in runs(len(nodes), len(rows.ends)):
        inside += _sweep(rows, int(first), modularity, clusters, nodes[run], best[run], None)
    return best, inside


@kernel
def _shuffle(order: np.ndarray, parts: np.ndarray, seed: int, state: np.ndarray) -> None:
    """Fisher–Yates, within each part if they are sorted. Many nodes go in runs, to be read in sequence."""
    is_sorted, first = True, 0
    for node in range(1, len(parts)):
        is_sorted &= parts[node - 1] <= parts[node]
    for stop in range(1, len(parts) + 1):
        if stop < len(parts) and (parts[stop] == parts[first] or not is_sorted):
            continue
        size = stop - first
        run = 1 + size // 4096 if size < (_RUN - 1) * 4096 else _RUN
        state[0] = seed
        for at in range(1, size // run):
            one, other = first + at * run, first + np.int64(uniform(state) * (at + 1)) * run
            for step in range(run):
                order[one + step], order[other + step] = order[other + step], order[one + step]
        first = stop


@inlined
def _move(arcs: Arcs, clusters: _Clusters, node: int, best: np.uint32, volume: float, wakes: bool) -> None:
    labels, totals, waiting = clusters.labels, clusters.totals, clusters.waiting
    totals[np.uint32(labels[node])] -= volume
    totals[best] += volume
    labels[node] = best
    for arc in range(np.uint64(arcs.starts[node]), np.uint64(arcs.starts[node + wakes])):
        other = np.uint32(arcs.ends[arc])
        waiting[other] |= labels[other] != best


@kernel
def _make_moves(
    arcs: Arcs, volumes: np.ndarray, clusters: _Clusters, nodes: np.ndarray, choices: np.ndarray, wakes: bool
) -> None:
    """Two lone nodes that chose each other would only swap, so no node joins a cluster that has emptied."""
    for at in range(len(nodes)):
        if wakes and at + 8 < len(nodes):
            prefetch(arcs.ends, arcs.starts[nodes[at + 8]])
        node, best = np.int64(nodes[at]), np.uint32(choices[nodes[at]])
        if clusters.totals[best] > 0:
            _move(arcs, clusters, node, best, volumes[node], wakes)
        else:
            clusters.waiting[node] = True


@kernel
def _sweep(
    arcs: Arcs,
    first: int,
    modularity: Modularity,
    clusters: _Clusters,
    order: np.ndarray,
    best_of: np.ndarray,
    against: tuple[Arcs, Modularity, _Clusters] | None,
) -> float:
    """Move the waiting nodes in `order`; or, if `best_of` has room, only write there where each would go.

    Numba compiles the loop without the lines for negative links if `against` is None.
    """
    labels, totals, waiting, sums, keys = clusters
    parts, moving, inside = modularity.parts, len(best_of) == 0, 0.0
    for position in range(len(order)):
        node = np.int64(order[position])
        if moving and not waiting[node]:
            continue
        if position + 8 < len(order):
            prefetch(arcs.ends, arcs.starts[order[position + 8] - first])
        n_keys = add_links(arcs, node - first, labels, sums, keys, np.int64(0))
        best = home = np.uint32(labels[node])
        volume = modularity.volumes[node]
        price = modularity.prices[parts[node]] * volume
        most, inside = sums[home] - price * (totals[home] - volume), inside + sums[home]
        if against is not None:
            foes, foe_volume = against[2], against[1].volumes[node]
            n_foes = add_links(against[0], node, labels, foes.sums, foes.keys, np.int64(0))
            foe_price = against[1].prices[parts[node]] * foe_volume
            foes.totals[home] -= foe_volume
            most -= foes.sums[home] - foe_price * foes.totals[home]
        for at in range(n_keys):
            cluster = np.uint32(keys[at])
            gain, sums[cluster] = sums[cluster] - price * totals[cluster], 0
            if against is not None:
                gain -= foes.sums[cluster] - foe_price * foes.totals[cluster]
            if gain > most and parts[cluster] == parts[node] and (moving or gain > 0):
                best, most = cluster, gain
        if against is not None:
            foes.totals[best] += foe_volume
            for at in range(n_foes):
                foes.sums[foes.keys[at]] = 0
            for arc in range(against[0].starts[node], against[0].starts[node + (best != home)]):
                waiting[against[0].ends[arc]] = True
        if not moving:
            best_of[position] = best
            continue
        waiting[node] = False
        if best != home:
            _move(arcs, clusters, node, best, volume, np.bool_(True))
    return inside
