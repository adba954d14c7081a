"""The assortative blockmodel's communities as a start for other models."""

import numpy as np
import scipy.sparse as sp

from fastrel._backends.threads import one_blas_thread
from fastrel.models.sbm.assortative.evidence import prune
from fastrel.models.sbm.assortative.linkage import Blocks
from fastrel.models.sbm.assortative.merges import ordered_merges
from fastrel.models.sbm.assortative.parts import whole
from fastrel.models.sbm.assortative.solver import Communities
from fastrel.models.sbm.scales import Dendrogram, joined
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import compact, per_group
from fastrel.partition.arcs import as_arcs
from fastrel.partition.jit import compile_notice
from fastrel.partition.louvain import Modularity, local_moves


def find_communities(adjacency: sp.sparray, n_groups: int | None = None, seed: int = 0) -> np.ndarray:
    """One community for each node of a symmetric matrix, in which any entry but zero is one link.

    By default they are the finest that the links support. A given `n_groups` is obeyed exactly: a few groups
    have like volumes where the links allow it, and of many, half are the graph's tightest clusters.
    """
    n_nodes, matrix = adjacency.shape[0], sp.csr_array(adjacency)
    if n_groups is not None and not 1 <= n_groups <= n_nodes:
        raise ValueError(f"n_groups must be between 1 and the {n_nodes} nodes, not {n_groups}")
    if not (matrix.has_canonical_format and matrix.data.all()) or matrix.diagonal().any():
        upper = sp.triu(matrix, 1, format="csr") != 0
        matrix = sp.csr_array(upper + upper.T)
    with one_blas_thread(), compile_notice():
        solver = Communities(whole(as_arcs(matrix, weighted=False)), seed)
        labels = solver.leaves()
        if n_groups not in (None, labels.max() + 1):
            labels = _exactly(solver, labels, n_groups or 1)
    return labels.astype(np.int64)


def _exactly(solver: Communities, leaves: np.ndarray, n_groups: int) -> np.ndarray:
    labels = leaves
    if n_groups > SETTINGS.many_groups:
        coarse = Dendrogram(solver, [leaves]).by_number(min(n_groups // 2, int(leaves.max()) + 1))
        labels = _carved(solver, solver.refine(coarse), n_groups)
    if labels.max() + 1 == n_groups:
        return labels
    merging = n_groups <= labels.max()  # groups that the links do not support would dissolve when warm
    labels = Dendrogram(solver, [labels]).by_number(n_groups)
    return solver.refine(labels, n_warm=SETTINGS.start_sweeps * merging)


def _carved(solver: Communities, labels: np.ndarray, n_groups: int) -> np.ndarray:
    """Up to `n_groups`, by taking the tightest clusters out of the groups.

    Clusters are modularity's, at the resolution of a group of average volume. The tightest are those whose
    members have most links inside, times the share that those are of their links.
    """
    graph, sizes = solver.graph, np.bincount(labels)
    prices = np.full(len(sizes), len(sizes) / max(graph.volumes.sum(), 1))
    clusters = local_moves(
        graph.arcs, Modularity(graph.volumes, labels.astype(np.int32), prices), 10, solver.seed
    )
    blocks = graph.blocks(clusters)
    tightness = blocks.inside / blocks.sizes * blocks.inside / np.maximum(blocks.volumes, 1)
    tightness[2 * blocks.sizes >= sizes[per_group(labels, clusters)]] = 0  # it would stand for its group
    places, n_taken, carved = np.argsort(np.argsort(-tightness, kind="stable")), 0, labels
    n_clusters = int(np.count_nonzero(tightness))
    while (n_lacking := n_groups - int(carved.max()) - 1) and n_taken < n_clusters:
        n_taken = min(n_taken + n_lacking, n_clusters)  # a group may have been used up
        carved = compact(np.where(places[clusters] < n_taken, len(sizes) + clusters, labels))
    return carved


def group_clusters(
    links: sp.csr_array, sizes: np.ndarray, most: int | None = None
) -> tuple[np.ndarray, float]:
    """The supported groups of clusters, at `most` so many, and the nats that they save against none.

    `links` counts the arcs between clusters of these `sizes`, and on its diagonal those inside them.
    """
    inside = links.diagonal().astype(np.float64)
    between = sp.csr_array(links - sp.diags_array(inside))
    blocks = Blocks(as_arcs(between), inside, links.sum(axis=1).astype(np.float64), sizes.astype(np.float64))
    with compile_notice():
        labels, saved = prune(blocks, np.ones(len(sizes)))
        unlinked = blocks.volumes == 0
        labels = compact(np.where(unlinked, len(labels), labels), np.int32)
        if most is not None and (n_found := int(labels.max()) + 1) > most:
            merges = ordered_merges(blocks.merged(labels), np.zeros(n_found, np.int32))
            labels = joined(labels, merges.pairs[: n_found - most])
    return labels.astype(np.int32), float(saved.sum())
