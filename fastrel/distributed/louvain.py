"""Louvain's local moves in synchronous rounds, so that the result is the same on any number of ranks."""

import numpy as np

from fastrel._jit import jit
from fastrel.distributed.group import GroupRanks
from fastrel.distributed.rows import Rows

# A sweep has so many rounds, each for a random share of the nodes. Those move at the same time, unaware of
# each other; if all did, neighbours would trade places for ever.
_ROUNDS = 8
_SETTLED = 0.001  # the share by which the links inside clusters must grow in a sweep, to earn another


def volumes_of(rows: Rows, ranks: GroupRanks) -> np.ndarray:
    """Every node's links, those inside it counting twice."""
    own = np.diff(rows.own.indptr) if rows.own.dtype == bool else rows.own.sum(axis=1)
    return np.concatenate(ranks.gather(own))


def move_nodes(
    rows: Rows,
    labels: np.ndarray,
    resolution: float,
    n_sweeps: int,
    rng: np.random.Generator,
    ranks: GroupRanks,
) -> None:
    """Move each node to the cluster that gains most. Every rank changes all the `labels` alike."""
    own, volumes = rows.own, volumes_of(rows, ranks)
    totals = np.bincount(labels, volumes)  # whole numbers, so exact in any order
    scale, links = resolution / max(totals.sum(), 1), np.zeros(len(totals), np.int64)
    before = -1
    for _ in range(n_sweeps):
        rounds, inside = rng.integers(_ROUNDS, size=len(labels), dtype=np.uint8)[rows.held], 0
        for number in range(_ROUNDS):
            nodes = np.flatnonzero(rounds == number).astype(np.int32) + np.int32(rows.first)
            best = labels[nodes]
            for start in range(0, len(nodes), 1 << 16):  # so that Python sees Ctrl-C
                run, matrix = slice(start, start + (1 << 16)), (own.indptr, own.indices, own.data)
                inside += _choose(
                    *matrix, rows.first, nodes[run], labels, volumes, totals, scale, links, best[run]
                )
            moving = best != labels[nodes]
            nodes, best = np.concatenate(ranks.gather(np.stack([nodes[moving], best[moving]])), axis=1)
            np.subtract.at(totals, labels[nodes], volumes[nodes].astype(float))
            np.add.at(totals, best, volumes[nodes].astype(float))
            labels[nodes] = best
        if (inside := ranks.sum(inside)) <= before * (1 + _SETTLED):
            return
        before = inside


@jit
def _choose(
    starts: np.ndarray,
    neighbours: np.ndarray,
    counts: np.ndarray,
    first: int,
    nodes: np.ndarray,
    labels: np.ndarray,
    volumes: np.ndarray,
    totals: np.ndarray,
    scale: float,
    links: np.ndarray,
    best: np.ndarray,
) -> int:
    """Fills `best`, and counts the nodes' links to their own clusters. `links` is scratch, of zeros."""
    inside = 0
    for at, node in enumerate(nodes):
        run = slice(starts[node - first], starts[node - first + 1])
        others, home, cost = neighbours[run], labels[node], scale * volumes[node]
        clusters = labels[others]
        for other, cluster, count in zip(others, clusters, counts[run]):  # noqa: B905
            links[cluster] += count * (other != node)
        inside += links[home]
        most = links[home] - cost * (totals[home] - volumes[node])
        for cluster in clusters:
            gain, links[cluster] = links[cluster] - cost * totals[cluster], 0
            if gain > most and cluster != home and gain > 0:
                best[at], most = cluster, gain
    return inside
