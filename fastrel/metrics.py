"""Measures of partitions, overlapping communities and link scores. The truth always comes first."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import entr
from sklearn.metrics import normalized_mutual_info_score, pairwise_distances_chunked, roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.utils import check_array

from fastrel._checks import check_integer
from fastrel.graph.ids import factorize, id_array
from fastrel.io import as_graph
from fastrel.partition import match_groups, one_hot, read_partition, read_partitions

__all__ = [
    "accuracy",
    "auc",
    "best_match_f1",
    "davies_bouldin",
    "hits",
    "modularity",
    "nmi",
    "overlapping_nmi",
    "perplexity",
]


def accuracy(truth: Any, labels: Any) -> float:
    """The share of nodes in the right group, under the best one-to-one matching of groups to classes.

    >>> accuracy(["a", "a", "b", "b"], [1, 1, 0, 1])
    0.75
    """
    truth, labels = read_partitions(truth=truth, labels=labels)
    return float(np.mean(match_groups(labels, truth)[labels] == truth))


def nmi(truth: Any, labels: Any) -> float:
    """Mutual information over the geometric mean of the two entropies: 1 for the same partition."""
    truth, labels = read_partitions(truth=truth, labels=labels)
    return min(1.0, float(normalized_mutual_info_score(truth, labels, average_method="geometric")))


def davies_bouldin(embeddings: Any, labels: Any) -> float:
    """The mean over groups k of the largest (spread_k + spread_j) / distance(centre_k, centre_j).

    Distance is 1 − cosine, and a spread is the mean distance to the group's centre. Lower is better.
    """
    points = check_array(embeddings, accept_sparse="csr", dtype=np.float64, input_name="embeddings")
    _, labels = read_partitions(embeddings=range(points.shape[0]), labels=labels)
    sizes = np.bincount(labels)
    if len(sizes) < 2:
        raise ValueError("the Davies-Bouldin index needs at least two groups")
    members = one_hot(labels).T.tocsr()
    centres = normalize(members @ points)
    cosines = sp.csr_array(members @ normalize(points)).multiply(centres).sum(axis=1)
    spreads = np.maximum(1 - cosines / sizes, 0)

    def worst_ratios(distances: np.ndarray, start: int) -> np.ndarray:
        rows = np.arange(len(distances))
        ratios = np.full_like(distances, np.inf)  # groups with one centre are not apart at all
        np.divide(spreads[start + rows, None] + spreads, distances, out=ratios, where=distances > 0)
        ratios[rows, start + rows] = 0
        return ratios.max(axis=1)

    chunks = pairwise_distances_chunked(centres, reduce_func=worst_ratios, metric="cosine", working_memory=64)
    return float(np.concatenate(list(chunks)).mean())


def modularity(graph: Any, labels: Any) -> float:
    """The share of link weight inside groups, less what the degrees alone would put there.

    `labels` is a partition in any form. Weights and direction count, as in NetworkX. Without links it is 0.
    Negative links count against their groups, as in the signed modularity of Gómez, Jensen and Arenas (2009).
    """
    graph = as_graph(graph)
    labels = read_partition(graph, labels, "labels").labels
    weights = np.ones(graph.n_edges) if graph.weights is None else graph.weights
    if not weights.any():
        return 0.0
    ends, total = labels[graph.links.T], 0.0
    for sign in (1, -1):
        if (part := np.maximum(sign * weights, 0)).any():
            leaving, entering = (np.bincount(groups, part, labels.max() + 1) for groups in ends)
            if not graph.directed:
                leaving = entering = (leaving + entering) / 2
            total += sign * (part[ends[0] == ends[1]].sum() - leaving @ (entering / part.sum()))
    return float(total / np.abs(weights).sum())


def auc(truth: Any, scores: Any) -> float:
    """The chance that a link (truth 1) outscores a non-link (truth 0); ties count half."""
    linked, scores = _scored_pairs(truth, scores, "scores")
    if linked.all() or not linked.any():
        raise ValueError("AUC needs both links and non-links in truth")
    return float(roc_auc_score(linked, scores))


def hits(truth: Any, scores: Any, k: int) -> float:
    """The share of links that outscore the k-th best non-link (or the worst, if there are fewer).

    >>> hits([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], 1)
    0.5
    """
    linked, scores = _scored_pairs(truth, scores, "scores")
    check_integer("k", k, 1)
    if linked.all() or not linked.any():
        raise ValueError("hits needs both links and non-links in truth")
    return float(np.mean(scores[linked] > np.sort(scores[~linked])[-k:][0]))


def perplexity(truth: Any, probabilities: Any) -> float:
    """exp(−mean log p), where p is the probability given to what happened. A coin toss scores 2."""
    linked, probabilities = _scored_pairs(truth, probabilities, "probabilities")
    if probabilities.min() < 0 or probabilities.max() > 1:
        raise ValueError("probabilities must lie between 0 and 1")
    with np.errstate(divide="ignore", over="ignore"):
        return float(np.exp(-np.where(linked, np.log(probabilities), np.log1p(-probabilities)).mean()))


def best_match_f1(truth: Iterable[Iterable], communities: Iterable[Iterable]) -> float:
    """Each set's F1 with its best match on the other side, averaged on each side and then over both."""
    sizes, other_sizes, shared, _ = _overlaps(truth, communities)
    shared.data = 2 * shared.data / (sizes[shared.row] + other_sizes[shared.col])
    return float((shared.max(axis=0).mean() + shared.max(axis=1).mean()) / 2)


def overlapping_nmi(
    truth: Iterable[Iterable], communities: Iterable[Iterable], *, n_nodes: int | None = None
) -> float:
    """The NMI of two lists of sets of ids, by McDaid, Greene and Hurley, over the larger entropy.

    `n_nodes` counts nodes that are in no set too; by default there are only those that are in one.
    """
    sizes, other_sizes, shared, n_covered = _overlaps(truth, communities)
    check_integer("n_nodes", n_nodes, n_covered, optional=True)
    n_nodes = n_nodes or n_covered
    entropies = [entr(side / n_nodes) + entr(1 - side / n_nodes) for side in (sizes, other_sizes)]
    largest = max(entropy.sum() for entropy in entropies)
    if largest == 0:  # every set holds every node
        return 1.0

    # Two disjoint sets meet the condition below only if together they hold half the nodes.
    pairs: list[Any] = [(shared.row, shared.col)]
    for row in np.flatnonzero(4 * sizes >= n_nodes):
        pairs.append(np.broadcast_arrays(row, range(len(other_sizes))))
    for column in np.flatnonzero(4 * other_sizes >= n_nodes):
        pairs.append(np.broadcast_arrays(range(len(sizes)), column))
    rows, columns = np.concatenate(pairs, axis=1)
    if len(rows) == 0:
        return 0.0
    both = shared.tocsr()[rows, columns]
    first, second = sizes[rows] - both, other_sizes[columns] - both
    agree = entr(both / n_nodes) + entr((n_nodes - both - first - second) / n_nodes)
    differ = entr(first / n_nodes) + entr(second / n_nodes)
    # A set tells nothing of another that it resembles less than its complement.
    information = np.where(agree >= differ, entropies[0][rows] + entropies[1][columns] - agree - differ, 0)
    best = [np.zeros(len(sizes)), np.zeros(len(other_sizes))]
    np.maximum.at(best[0], rows, information)
    np.maximum.at(best[1], columns, information)
    return min(1.0, float((best[0].sum() + best[1].sum()) / 2 / largest))


def _scored_pairs(truth: Any, values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    truth, values = np.asarray(truth), np.asarray(values, dtype=np.float64)
    if truth.ndim != 1 or truth.shape != values.shape or len(truth) == 0:
        raise ValueError(
            f"truth and {name} need one entry a pair, not shapes {truth.shape} and {values.shape}"
        )
    if not np.isin(truth, (0, 1)).all():
        raise ValueError("truth must be 1 for a link and 0 for a non-link")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} has NaN or infinity in row {np.isfinite(values).argmin()}")
    return truth == 1, values


def _overlaps(truth: Any, communities: Any) -> tuple[np.ndarray, np.ndarray, sp.coo_array, int]:
    """The sizes of the non-empty sets on each side, how many ids each pair shares, and the number of ids."""
    covers = []
    for name, cover in (("truth", truth), ("communities", communities)):
        cover = cover.communities() if hasattr(cover, "communities") else cover
        matrix = sp.issparse(cover) or getattr(cover, "ndim", 1) != 1
        sets = [] if matrix else list(cover)
        if matrix or any(isinstance(ids, str) or not isinstance(ids, Iterable) for ids in sets):
            raise TypeError(f"{name} must be a list of sets of node ids, as communities() returns")
        covers.append([ids for ids in map(set, sets) if ids])
        if not covers[-1]:
            raise ValueError(f"{name} holds no node")
    nodes, positions = factorize(*(id_array(chain.from_iterable(cover)) for cover in covers))
    sizes = [np.array([len(ids) for ids in cover]) for cover in covers]
    first, second = (
        sp.csr_array((np.ones(len(members)), members, np.r_[0, size.cumsum()]), (len(size), len(nodes)))
        for members, size in zip(positions, sizes, strict=True)
    )
    return sizes[0], sizes[1], (first @ second.T).tocoo(), len(nodes)
