"""The objectives, straight from their formulas on dense matrices. Nothing here is shared with the package."""

from collections import Counter
from functools import cache
from itertools import pairwise
from math import log

import numpy as np
from scipy.special import gammaln, xlogy


def log_factorials(numbers):
    return gammaln(np.asarray(numbers, dtype=float) + 1).sum()


def log_multisets(n_kinds, size):
    return (gammaln(n_kinds + size) - gammaln(n_kinds) - gammaln(size + 1)).sum()


@cache
def n_partitions(total, n_parts):
    """Into at most `n_parts` parts, which is as many as into parts of at most that size."""
    ways = [1] + [0] * total
    for part in range(1, n_parts + 1):
        for reached in range(part, total + 1):
            ways[reached] += ways[reached - part]
    return ways[total]


def arcs_of(graph, values=1):
    """N×N: for an undirected graph, symmetric."""
    matrix = np.zeros((graph.n_nodes,) * 2, np.result_type(values, int))
    matrix[tuple(graph.links.T)] = values
    return matrix if graph.directed else matrix + matrix.T


def blocks_of(matrix, labels):
    members = np.eye(labels.max() + 1, dtype=int)[labels]
    return members.T @ matrix @ members


def each_once(blocks, directed):
    """The entries for pairs of different groups, and those for the inside of each group."""
    between = ~np.eye(len(blocks), dtype=bool) if directed else np.tri(len(blocks), k=-1, dtype=bool)
    return blocks[between], np.diag(blocks) / (1 if directed else 2)


def partition_prior(sizes):
    n_nodes, n_groups = sizes.sum(), len(sizes)
    return (
        log_factorials(n_nodes)
        - log_factorials(sizes)
        + log_multisets(n_groups, n_nodes - n_groups)
        + log(n_nodes)
    )


def weights_cost(counts, moments):
    """Normal values under a normal-inverse-gamma prior with κ = ν = σ = 1."""
    scatter = 1 + moments.imag - moments.real**2 / (counts + 1)
    log_evidence = gammaln((counts + 1) / 2) - gammaln(0.5) - np.log(counts + 1) / 2
    return -(log_evidence - counts / 2 * log(np.pi) - (counts + 1) / 2 * np.log(scatter)).sum()


def description_length(arcs, labels, directed, *, corrected=True, assortative=False, moments=None, flat=True):
    labels = np.unique(labels, return_inverse=True)[1]
    blocks, sizes = blocks_of(arcs, labels), np.bincount(labels)
    between, inside = each_once(blocks, directed)
    n_groups, n_links, sides = len(sizes), between.sum() + inside.sum(), (1, 0) if directed else (1,)
    total = partition_prior(sizes) + log_factorials(each_once(arcs, directed)[0])
    total -= log_factorials(inside) + (0 if directed else inside.sum() * log(2))
    for side in sides:
        volumes = blocks.sum(axis=side)
        if corrected:
            total += log_factorials(volumes) - log_factorials(arcs.sum(axis=side))
            total += sum(log(n_partitions(int(e), int(n))) for e, n in zip(volumes, sizes, strict=True))
            alike = Counter(zip(labels, arcs.sum(axis=side), strict=True))
            total += log_factorials(sizes) - log_factorials(list(alike.values()))
        else:
            total += volumes @ np.log(sizes)
    if not assortative:
        total -= log_factorials(between)
        total += log_multisets(len(between) + n_groups, n_links) if flat else 0
    elif n_groups > 1:
        n_between = between.sum()
        leaving = sum(blocks.sum(axis=side) - np.diag(blocks) for side in sides)
        total += log_multisets(n_groups, 2 * n_between) - log_factorials(leaving)
        total += np.log(np.arange(1, 2 * n_between, 2)).sum() + directed * n_between * log(2)
        total += n_between * log(1 - 1 / n_groups) + log_multisets(n_groups, inside.sum()) + log(n_links + 1)
    if moments is not None:
        sums, sums_inside = each_once(blocks_of(moments, labels), directed)
        total += weights_cost(inside, sums_inside)
        total += weights_cost(between.sum(), sums.sum()) if assortative else weights_cost(between, sums)
    return total


def upper_level_length(blocks, parents, directed):
    """A multigraph of groups, drawn evenly among those with its parents' counts."""
    sizes = np.bincount(parents)
    between, inside = each_once(blocks_of(blocks, parents), directed)
    slots_inside = sizes**2 if directed else sizes * (sizes + 1) // 2
    slots = each_once(np.outer(sizes, sizes), directed)[0]
    return log_multisets(slots, between) + log_multisets(slots_inside, inside) + partition_prior(sizes)


def nested_length(arcs, levels, directed, **options):
    """`levels` has each node's group at each level."""
    levels = [np.unique(labels, return_inverse=True)[1] for labels in levels]
    total = description_length(arcs, levels[0], directed, flat=False, **options)
    for below, above in pairwise(levels):
        parents = above[np.unique(below, return_index=True)[1]]
        total += upper_level_length(blocks_of(arcs, below), parents, directed)
    return total


def log_likelihood(arcs, labels, directed, *, corrected=True, bernoulli=False):
    """Summed pair by pair, at the best parameters. Poisson pairs include each node with itself."""
    labels = np.unique(labels, return_inverse=True)[1]
    share, blocks, pair = 1 if directed else 0.5, blocks_of(arcs, labels), np.ix_(labels, labels)
    exposure = np.outer(arcs.sum(axis=1), arcs.sum(axis=0)) if corrected else np.ones_like(arcs)
    if bernoulli:
        np.fill_diagonal(exposure, 0)
    means = exposure * (blocks / np.maximum(blocks_of(exposure, labels), 1))[pair]
    if bernoulli:
        return share * (xlogy(arcs, means) + xlogy(1 - arcs, 1 - means)).sum()
    return share * (xlogy(arcs, means) - means - gammaln(arcs + 1)).sum()
