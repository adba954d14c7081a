"""Multilevel partitioning: a sharded chain's start, for which no rank needs the whole graph.

The ranks join the nodes into clusters, and those into larger ones, until the links between them are few.
All move single nodes to better clusters, and the first rank partitions those with the blockmodel.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel.distributed.group import GroupRanks
from fastrel.distributed.louvain import move_nodes, volumes_of
from fastrel.distributed.rows import Entries, Rows, scatter, whole_matrix
from fastrel.models.mixed.start import starting_partition, without_overlaps
from fastrel.models.sbm import group_clusters
from fastrel.partition import compact

MOST_GATHERED = 1_000_000  # links, whose partition takes about as much memory as loading torch
_RESOLUTION, _LEAST_RESOLUTION = 4.0, 0.5
_STALLED = 0.9  # a level must have fewer than this share of the nodes of the one below


class _Grouping(NamedTuple):
    saved: float  # nats, against one group
    groups: np.ndarray  # for each cluster


def partition(rows: Rows, n_groups: int | None, seed: int, is_whole: bool, ranks: GroupRanks) -> np.ndarray:
    """A group for each of this rank's rows. A whole graph, or a small one, gets its usual start."""
    if not is_whole and rows.nnz > 2 * MOST_GATHERED:
        labels = _in_levels(rows, n_groups, np.random.default_rng(seed), ranks)
        return labels[rows.held].copy() if n_groups else without_overlaps(rows.own, labels, rows.first, ranks)
    ranks.require_memory(
        0 if ranks.rank else 40 * rows.nnz + 200 * rows.shape[0],
        "the starting partition",
        "give each rank a part of the links",
    )
    shares: list = [None] * ranks.size
    if (adjacency := whole_matrix(rows, ranks)) is not None:
        labels = starting_partition("assortative", adjacency.astype(np.int8), n_groups, seed)
        shares = np.split(labels.astype(np.int32), rows.cuts[1:-1])
    return ranks.exchange(shares)[0]


def _in_levels(rows: Rows, n_groups: int | None, rng: np.random.Generator, ranks: GroupRanks) -> np.ndarray:
    level, resolution = rows, max(_RESOLUTION, n_groups or 0)
    finest = clusters = np.arange(rows.shape[0], dtype=np.int32)
    while resolution >= _LEAST_RESOLUTION and (
        level is rows or level.nnz - level.shape[0] > 2 * MOST_GATHERED
    ):
        joined, resolution = _join(level, _STALLED, resolution, rng, ranks)
        clusters, finest = joined[clusters], joined if level is rows else finest
        level = _contracted(level, joined, ranks)

    # Small clusters are joined by chance links, so large ones are mixtures until single nodes sort them out.
    # Among too many clusters they cannot, so fewer are tried while that helps, or while no group shows.
    best, labels = _Grouping(-np.inf, clusters), clusters
    while True:
        clusters = _moved(rows, clusters, 1.0, 100, rng, ranks)
        level = _contracted(rows, clusters, ranks)
        found = _group_clusters(level, clusters, n_groups, ranks)
        if found.saved > best.saved:
            best, labels = found, found.groups[clusters]
        elif best.saved > 0 or n_groups == 1:
            break
        joined, resolution = _join(level, 1 / 3, resolution, rng, ranks)
        if not 1 < joined.max() + 1 < len(joined):
            break
        clusters = joined[clusters]
    labels = _moved(rows, labels, 1.0, 10, rng, ranks)
    return _split(labels, n_groups, finest) if n_groups and labels.max() + 1 < n_groups else labels


def _join(
    level: Rows, share: float, resolution: float, rng: np.random.Generator, ranks: GroupRanks
) -> tuple[np.ndarray, float]:
    """Clusters, as few as a `share` of the nodes with links, and the resolution that this took."""
    clusters = np.arange(level.shape[0], dtype=np.int32)
    n_linked = ranks.sum(np.count_nonzero(np.diff(level.own.indptr) > (level.own.diagonal(level.first) != 0)))
    while True:
        clusters = _moved(level, clusters, resolution, 5, rng, ranks)
        if len(clusters) - clusters.max() - 1 >= (1 - share) * n_linked or resolution < _LEAST_RESOLUTION:
            return clusters, resolution
        resolution *= 0.75


def _moved(
    rows: Rows,
    labels: np.ndarray,
    resolution: float,
    n_sweeps: int,
    rng: np.random.Generator,
    ranks: GroupRanks,
) -> np.ndarray:
    move_nodes(rows, labels, resolution, n_sweeps, rng, ranks)
    return compact(labels, np.int32)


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

    return scatter(summed(), cuts, dtype, ranks)


def _group_clusters(level: Rows, clusters: np.ndarray, n_groups: int | None, ranks: GroupRanks) -> _Grouping:
    n_bytes = 0 if ranks.rank else 60 * level.nnz + 300 * level.shape[0] + 80 * len(clusters)
    ranks.require_memory(n_bytes, "grouping the starting clusters", "give rank 0 more memory")
    found: Any = None
    if (blocks := whole_matrix(level, ranks)) is not None:
        groups, saved = group_clusters(blocks, np.bincount(clusters), n_groups)
        found = _Grouping(saved, groups)
    return ranks.gather(found)[0]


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
