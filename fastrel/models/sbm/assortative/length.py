"""The description length of the microcanonical planted-partition model.

It has the general model's terms for the degrees and the partition. Of the block counts it keeps only the
links inside each group and the arcs that leave it, which are paired at random.
"""

import math

import numpy as np
from scipy.special import gammaln, xlogy

from fastrel.graph import Graph
from fastrel.graph.counting import count_ends
from fastrel.models.sbm.combinatorics import Tables, log_partitions, tables, weights_cost
from fastrel.models.sbm.terms import Terms
from fastrel.models.sbm.weights import weight_scores
from fastrel.partition import compact
from fastrel.partition.jit import kernel


def planted_length(graph: Graph, labels: np.ndarray, terms: Terms, priors: bool = True) -> float:
    """In nats. Without `priors`, it is minus the Poisson log-likelihood at its maximum."""

    def log_factorials(numbers: np.ndarray | float) -> float:
        return np.sum(gammaln(np.add(numbers, 1.0)) if priors else xlogy(numbers, numbers) - numbers)

    def log_multisets(n_kinds: float, size: float) -> float:
        return math.lgamma(n_kinds + size) - math.lgamma(n_kinds) - math.lgamma(size + 1)

    counts = graph.weights if terms.weight_model == "counts" else None
    sizes, (first, second) = np.bincount(labels), labels[graph.links.T]
    n_groups, same = len(sizes), first == second
    degrees = count_ends(graph.links, graph.n_nodes, counts)
    inside = np.bincount(first[same], None if counts is None else counts[same], n_groups)
    n_links, total = degrees.sum() / 2, 0.0 if counts is None else gammaln(counts + 1).sum()
    total -= log_factorials(inside) + (0 if graph.directed else inside.sum() * math.log(2))
    if priors:
        total += log_factorials(graph.n_nodes) - log_factorials(sizes) + math.log(graph.n_nodes)
        total += log_multisets(n_groups, graph.n_nodes - n_groups)

    for side in degrees.T if graph.directed else [degrees.sum(axis=1)]:
        volumes = np.bincount(labels, side)
        if not terms.degree_corrected:
            total += volumes @ np.log(sizes)
            continue
        total += log_factorials(volumes) - log_factorials(side)
        if priors:
            alike = np.unique(compact(side) * n_groups + labels, return_counts=True)[1]
            total += _sum_log_partitions(tables(False), volumes.astype(np.int64), sizes)
            total += log_factorials(sizes) - log_factorials(alike)

    between = n_links - inside.sum()
    if n_groups > 1:  # the pairings of the arcs that leave their groups, of which none lies within one group
        total += log_factorials(2 * between) - log_factorials(between)
        total -= log_factorials(np.bincount(labels, degrees.sum(axis=1)) - 2 * inside)
        total += between * math.log((1 - 1 / n_groups) / (1 if graph.directed else 2))
        if priors:
            total += log_multisets(n_groups, 2 * between) + log_multisets(n_groups, inside.sum())
            total += math.log(n_links + 1)
    if terms.weight_model == "real":
        blocks, scores = np.where(same, first, n_groups), weight_scores(graph, terms.degree_corrected)
        moments = np.bincount(blocks, scores.real) + 1j * np.bincount(blocks, scores.imag)
        total += sum(map(weights_cost.py_func, np.bincount(blocks).tolist(), moments.tolist()))
    return float(total)


@kernel
def _sum_log_partitions(table: Tables, totals: np.ndarray, n_parts: np.ndarray) -> float:
    total = 0.0
    for at in range(len(totals)):
        total += log_partitions(table, totals[at], n_parts[at])
    return total
