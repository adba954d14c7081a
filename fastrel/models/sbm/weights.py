"""A graph's weights as the blockmodels take them: normal scores of their ranks, or counts of links."""

import numpy as np
from scipy.special import ndtr, ndtri

from fastrel.graph import Graph
from fastrel.graph.layers import has_layers, split_layers
from fastrel.models.sbm.settings import SETTINGS

_JACOBI_STEPS = 8
_MOST_LINKS = 2.0**44  # beyond this, float64 no longer resolves one nat of the log-factorials


def choose_weight_model(graph: Graph, weight_model: str) -> str | None:
    """Which of "counts" and "real" applies, or None for a graph without weights."""
    if graph.weights is None:
        return None
    if weight_model != "counts":
        return "real"
    for layer in split_layers(graph) if has_layers(graph) else ():
        choose_weight_model(layer.graph, weight_model)
    if (fractional := graph.weights % 1 != 0).any():
        row = int(fractional.argmax())
        raise ValueError(
            f"weight_model='counts' needs whole numbers, but the link {tuple(graph.edges[row].tolist())} "
            f"weighs {graph.weights[row]}; use weight_model='real'"
        )
    if (sizes := abs(graph.weights)).max(initial=0) > _MOST_LINKS or sizes.sum() > _MOST_LINKS:
        raise ValueError(f"the weights add up to over {_MOST_LINKS:.1e} links; use weight_model='real'")
    return weight_model


def weight_scores(graph: Graph, degree_corrected: bool) -> np.ndarray:
    """E[z] + i E[z²] for each link's normal score z. With degree correction, z is net of node effects."""
    assert graph.weights is not None
    scores = normal_scores(graph.weights)
    if not (degree_corrected and len(scores)):
        return scores
    residuals = scores.real - _node_effects(graph, scores.real)
    return residuals + 1j * (scores.imag - scores.real**2 + residuals**2)


def strengths(graph: Graph, power: float, degree_corrected: bool) -> np.ndarray:
    """A `power` of the quantile of each link's score, scaled to a mean of 1."""
    scores = weight_scores(graph, degree_corrected).real
    values = np.maximum(ndtr(scores / max(scores.std(), 1e-9)) ** power, 1e-3)
    return values / values.mean()


def magnitudes(layers: list[Graph], power: float) -> list[np.ndarray]:
    """A `power` of the weights of a signed graph's layers, scaled to a mean of 1.

    Ranks would not do: signed weights have a true zero, and a correlation near it is next to no link.
    The largest are capped, or a node's one heavy link would pass for a group.
    """
    sizes = np.concatenate([np.asarray(layer.weights) for layer in layers])
    share = min(SETTINGS.capped_links * layers[0].n_nodes / len(sizes), 0.5)
    sizes = np.clip(sizes / np.quantile(sizes, 1 - share, method="lower"), 1e-6, 1) ** power
    return np.split(sizes / sizes.mean(), np.cumsum([layer.n_edges for layer in layers])[:-1])


def _node_effects(graph: Graph, scores: np.ndarray) -> np.ndarray:
    """For each link, a_i + a_j in the random-effects model z_ij = a_i + a_j + noise.

    Busy nodes have heavy links in any group, and would otherwise seem to be a group. The effects' variance is
    the covariance of links that share an end, so where there is none, nothing is taken away.
    """
    ends, n_ends = (
        graph.links + np.array([0, graph.n_nodes * graph.directed]),
        graph.n_nodes << graph.directed,
    )

    def at_nodes(values: np.ndarray) -> np.ndarray:
        return np.bincount(ends[:, 0], values, n_ends) + np.bincount(ends[:, 1], values, n_ends)

    degrees, sums, variance = at_nodes(np.ones_like(scores)), at_nodes(scores), np.mean(scores**2)
    shared = np.sum(sums**2 - at_nodes(scores**2)) / max(np.sum(degrees * (degrees - 1)), 1)
    if shared <= 1e-9:
        return np.zeros_like(scores)
    ridge, effects = max(variance / shared - 2, 0.1), np.zeros(n_ends)
    for _ in range(_JACOBI_STEPS):  # damped, since undamped steps would swing on the constant vector
        effects += (
            0.67
            * (sums - at_nodes(effects[ends[:, 0]] + effects[ends[:, 1]]) - ridge * effects)
            / (degrees + ridge)
        )
    return effects[ends[:, 0]] + effects[ends[:, 1]]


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
