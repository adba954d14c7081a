"""Louvain's local moves in synchronous rounds, so that the result is the same on any number of ranks."""

import numpy as np
import scipy.sparse as sp

from fastrel.distributed.group import GroupRanks
from fastrel.distributed.rows import Rows
from fastrel.partition.arcs import as_arcs
from fastrel.partition.louvain import best_moves, modularity_within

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
    volumes, loops = volumes_of(rows, ranks), rows.own.diagonal(rows.first)
    own = rows.own
    if loops.any():  # links inside a cluster move with it, so they favour no move
        own = own - sp.diags_array(loops, offsets=rows.first, shape=own.shape, dtype=own.dtype)
    arcs = as_arcs(own)
    modularity = modularity_within(volumes, None, resolution)
    totals = np.bincount(labels, volumes)  # whole numbers, so exact in any order
    before = -1.0
    for _ in range(n_sweeps):
        rounds, inside = rng.integers(_ROUNDS, size=len(labels), dtype=np.uint8)[rows.held], 0.0
        for number in range(_ROUNDS):
            nodes = np.flatnonzero(rounds == number).astype(np.int32) + np.int32(rows.first)
            best, at_home = best_moves(arcs, rows.first, modularity, labels, totals, nodes)
            inside += at_home
            moving = best != labels[nodes]
            nodes, best = np.concatenate(ranks.gather(np.stack([nodes[moving], best[moving]])), axis=1)
            np.subtract.at(totals, labels[nodes], volumes[nodes].astype(float))
            np.add.at(totals, best, volumes[nodes].astype(float))
            labels[nodes] = best
        if (inside := ranks.sum(inside)) <= before * (1 + _SETTLED):
            return
        before = inside
