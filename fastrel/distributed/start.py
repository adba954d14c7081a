"""A sharded chain's starting partition, for which no rank needs the whole graph.

The ranks join the nodes into clusters, and those into larger ones, until the links between them are few.
The first rank partitions the clusters with the blockmodel, and then all move single nodes to better groups.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastrel.distributed.clusters import move_nodes, volumes_of
from fastrel.distributed.group import GroupRanks
from fastrel.distributed.rows import Entries, Rows, deal, whole_matrix
from fastrel.models.mixed.estimators import MixedMembership
from fastrel.models.sbm.network import collapse, of_single_nodes
from fastrel.models.sbm.network import ranks as numbered
from fastrel.models.sbm.objective import make_objective
from fastrel.models.sbm.partition import Problem
from fastrel.models.sbm.search import search

MOST_GATHERED = 1_000_000  # links, whose partition takes about as much memory as loading torch
_RESOLUTION = 4.0
_STALLED = 0.9


def partition(
    estimator: MixedMembership, rows: Rows, seed: int, is_whole: bool, ranks: GroupRanks
) -> np.ndarray:
    """A group for each of this rank's rows. A whole graph, or a small one, gets its usual start."""
    if not is_whole and rows.nnz > 2 * MOST_GATHERED:
        return _in_levels(rows, estimator.n_groups, np.random.default_rng(seed), ranks)[rows.held].copy()
    ranks.require_memory(
        0 if ranks.rank else 40 * rows.nnz + 200 * rows.shape[0],
        "the starting partition",
        "give each rank a part of the links",
    )
    shares: list = [None] * ranks.size
    if (adjacency := whole_matrix(rows, ranks)) is not None:
        labels = estimator._partition(adjacency.astype(np.int8), estimator.n_groups, seed)
        shares = np.split(labels.astype(np.int32), rows.cuts[1:-1])
    return ranks.exchange(shares)[0]


def _in_levels(rows: Rows, n_groups: int | None, rng: np.random.Generator, ranks: GroupRanks) -> np.ndarray:
    level, resolution = rows, max(_RESOLUTION, n_groups or 0)
    finest = labels = np.arange(rows.shape[0], dtype=np.int32)
    while level is rows or level.nnz - level.shape[0] > 2 * MOST_GATHERED:
        clusters = np.arange(level.shape[0], dtype=np.int32)
        move_nodes(level, clusters, resolution, 5, rng, ranks)
        clusters = numbered(clusters).astype(np.int32)
        labels, finest = clusters[labels], clusters if level is rows else finest
        level = _contracted(level, clusters, ranks)
        resolution /= 2 if level.shape[0] > _STALLED * len(clusters) else 1
    blocks, degrees, seed = whole_matrix(level, ranks), volumes_of(rows, ranks), int(rng.integers(2**31))
    groups: Any = None if blocks is None else _partition_clusters(blocks, labels, degrees, n_groups, seed)
    labels = ranks.gather(groups)[0][labels]
    move_nodes(rows, labels, 1.0, 10, rng, ranks)
    labels = numbered(labels).astype(np.int32)
    return _split(labels, n_groups, finest) if n_groups and labels.max() + 1 < n_groups else labels


def _contracted(rows: Rows, clusters: np.ndarray, ranks: GroupRanks) -> Rows:
    n_clusters = int(clusters.max()) + 1
    # Clusters of any size could lie side by side, so shares go by their links.
    ends = np.r_[0, np.bincount(clusters, volumes_of(rows, ranks)).cumsum()]
    cuts = np.r_[np.searchsorted(ends, ends[-1] * np.arange(ranks.size) // ranks.size), n_clusters]

    dtype = np.int32 if ends[-1] < 2**31 else np.int64

    def summed() -> Iterator[Entries]:
        for first, second, counts in rows.entries(clusters):
            part = sp.coo_array((counts.astype(dtype), (first, second)), (n_clusters, n_clusters))
            if n_clusters < len(counts):  # or few entries repeat
                part = part.tocsr().tocoo()
            yield *part.coords, part.data

    return deal(summed(), cuts, dtype, ranks)


def _partition_clusters(
    blocks: sp.csr_array, clusters: np.ndarray, degrees: np.ndarray, n_groups: int | None, seed: int
) -> np.ndarray:
    """A group for each cluster, by the description length of the whole graph."""
    degrees = np.column_stack([degrees, np.zeros(len(degrees), np.int64)])
    nodes = of_single_nodes(np.zeros(len(degrees) + 1, np.int64), np.zeros(0, np.uint32), degrees, 0)
    objective = make_objective(nodes, assortative=True)._replace(n_arcs=int(degrees.sum()))
    inside = blocks.diagonal().astype(np.int64)
    between = blocks - sp.diags_array(inside, dtype=np.int64)
    network = collapse(nodes, clusters.view(np.uint32))._replace(
        starts=between.indptr.astype(np.int64),
        ends=between.indices.astype(np.uint32),
        counts=between.data,
        loops=inside // 2,
    )
    rng = np.random.default_rng(seed)
    best = search(Problem(network, objective, rng))
    if n_groups is not None and n_groups < best.n_groups:
        best = search(Problem(network, objective, rng, n_groups=n_groups), best.labels)
    return numbered(best.labels).astype(np.int32)


def _split(labels: np.ndarray, n_groups: int, clusters: np.ndarray) -> np.ndarray:
    """The largest groups cut into equal pieces, between their `clusters` if possible, to make `n_groups`."""
    sizes = np.bincount(labels)
    n_pieces = np.ones_like(sizes)
    for _ in range(n_groups - len(sizes)):
        n_pieces[np.argmax(sizes / n_pieces)] += 1
    lengths = [
        size * (piece + 1) // n - size * piece // n
        for size, n in zip(sizes, n_pieces, strict=True)
        for piece in range(n)
    ]
    pieces = np.empty_like(labels)
    pieces[np.lexsort((clusters, labels))] = np.arange(n_groups, dtype=np.int32).repeat(lengths)
    return pieces
