"""A graph's weights as the blockmodel takes them: counts of links, or real values on single links."""

import numpy as np
from scipy.special import gammaln, ndtri

from fastrel.graph import Graph
from fastrel.graph.counting import count_ends
from fastrel.graph.merge import run_starts
from fastrel.models.sbm.network import Network, from_links
from fastrel.models.sbm.partition import Partition, Problem

_MOST_LINKS = 2.0**44  # beyond this, float64 no longer resolves one nat of the log-factorials


def choose_weight_model(graph: Graph, weight_model: str) -> str | None:
    """ "counts" or "real", or None for a graph without weights."""
    if graph.weights is None:
        return None
    fractional = graph.weights % 1 != 0
    too_many = graph.weights.max(initial=0) > _MOST_LINKS or graph.weights.sum() > _MOST_LINKS
    if weight_model == "auto":
        return "real" if fractional.any() or too_many else "counts"
    if weight_model == "counts" and fractional.any():
        row = int(fractional.argmax())
        raise ValueError(
            f"weight_model='counts' needs whole numbers, but the link {tuple(graph.edges[row].tolist())} "
            f"weighs {graph.weights[row]}; use weight_model='real'"
        )
    if weight_model == "counts" and too_many:
        raise ValueError(f"the weights add up to over {_MOST_LINKS:.1e} links; use weight_model='real'")
    return weight_model


def behave_as_counts(links: np.ndarray, weights: np.ndarray) -> bool:
    """Whether positive weights bear both marks of repeated links, be they burstier than any blockmodel's.

    They vary at least as much as Poisson counts, which ratings on a short scale cannot. And they rise with
    the product of their ends' plain degrees, by a slope that saves more than the log M nats it is charged.
    """
    rates = count_ends(links, int(links.max()) + 1).sum(axis=1)[links].prod(axis=1)
    if weights.var() < weights.mean() or np.ptp(rates) == 0:
        return False
    correlation = np.corrcoef(normal_scores(weights).real, rates)[0, 1].clip(0, 1 - 1e-9)
    return -len(links) / 2 * np.log1p(-(correlation**2)) > np.log(len(links))


def loopless_length(partition: Partition) -> float:
    """The description length, less the nats that it spares for self loops, which no graph here has."""
    network, groups = partition.network, partition.groups
    if partition.problem.objective.degree_corrected:
        shares = network.degrees / np.maximum(groups.degrees, 1)[partition.labels]
        chances = np.bincount(partition.labels, shares[:, 0] * shares[:, network.directed], len(groups.sizes))
    else:
        chances = 1 / np.maximum(groups.sizes, 1)
    return partition.length - groups.inside @ chances


def noise_length(plain: Problem, weights: np.ndarray) -> float:
    """The nats of `plain`'s links without groups, and of whole `weights` dealt to them at random."""
    n_nodes = plain.network.n_nodes
    n_right = 0 if plain.sides is None else int(np.count_nonzero(plain.sides))
    n_pairs = (n_right * (n_nodes - n_right) or n_nodes * (n_nodes - 1) // 2) << plain.network.directed
    # The blockmodel's own code spares room for repeats, which is wasteful on a dense graph.
    links = min(loopless_length(Partition(plain, plain.families)), _log_choose(n_pairs, len(weights)))
    values, ties = np.unique(weights.astype(np.int64), return_counts=True)
    precisions = range(1, int(values[-1]).bit_length() + 1)
    return links + np.log(len(precisions)) + min(_binned_length(values, ties, bits) for bits in precisions)


def _binned_length(values: np.ndarray, ties: np.ndarray, bits: int) -> float:
    """Sorted `values`, `ties` times each: a histogram of their leading `bits`, their order, and the rest."""
    rest, total = np.maximum(np.frexp(values)[1].astype(np.int64) - bits, 0), ties.sum()
    bins = (rest << bits - 1) + (values >> rest)
    sizes = np.add.reduceat(ties, np.flatnonzero(run_starts(bins)))
    histogram = np.log(bins[-1]) + _log_choose(bins[-1], len(sizes))
    histogram += np.log(total) + _log_choose(total - 1, len(sizes) - 1)
    return histogram + gammaln(total + 1) - gammaln(sizes + 1).sum() + np.log(2) * (rest @ ties)


def _log_choose(n: float, k: float) -> float:
    return gammaln(n + 1.0) - gammaln(k + 1.0) - gammaln(n - k + 1.0)


def network_of(graph: Graph, weight_model: str | None) -> Network:
    if graph.weights is None or weight_model is None:
        return from_links(graph.n_nodes, graph.links, graph.directed)
    if weight_model == "real":
        return from_links(graph.n_nodes, graph.links, graph.directed, moments=normal_scores(graph.weights))
    present = graph.weights > 0
    return from_links(graph.n_nodes, graph.links[present], graph.directed, counts=graph.weights[present])


def normal_scores(weights: np.ndarray) -> np.ndarray:
    """E[z] + i E[z²] for a standard normal z within each weight's range of ranks.

    Only the order of the weights is left, so neither their unit nor a heavy tail can pass for groups. Tied
    weights keep the variance of their range, so that a block of equal weights is not infinitely likely.
    """
    _, which, ties = np.unique(weights, return_inverse=True, return_counts=True)
    shares = ties / len(weights)
    bounds = ndtri(ties.cumsum()[:-1] / len(weights))
    density = np.exp(-(bounds**2) / 2) / np.sqrt(2 * np.pi)
    mean, square = (-np.diff(values, prepend=0, append=0) / shares for values in (density, bounds * density))
    return (mean + 1j * (1 + square))[which]
