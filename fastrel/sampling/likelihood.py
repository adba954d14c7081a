"""MMDCB's exact log likelihood on a small graph, and single-site Metropolis updates of r and q on it."""

import math
from typing import NamedTuple

import numpy as np

from fastrel._jit import jit

_LEAST_SHARE = 1e-4  # a smaller membership counts as background
_BLOCK, _LEAST_PROBABILITY = 32, np.float32(1e-9)  # a block's product is then within float64's range
_ONE = np.float32(1)


class Observed(NamedTuple):
    """What these updates hold fixed, laid out so that a node's pairs are computed in vector registers."""

    linked: np.ndarray  # N×N uint8
    shares: np.ndarray  # K×N float32: π, transposed


class Proposals(NamedTuple):
    """A random-walk step for each coordinate, and the log of the uniform number that tests it."""

    steps: np.ndarray
    thresholds: np.ndarray


@jit
def log_likelihood(observed: Observed, corrections: np.ndarray, strengths: np.ndarray) -> float:
    odds, boosts, scratch = _prepared(corrections, strengths)
    total = 0.0
    for node in range(len(odds)):
        total += _row(observed, node, node, odds, boosts, scratch)
    return total


@jit
def update_corrections(
    observed: Observed,
    corrections: np.ndarray,
    strengths: np.ndarray,
    prior: np.ndarray,
    proposals: Proposals,
) -> int:
    """Update each r in place, under the normal `prior` (μ, log s). Returns how many moved."""
    odds, boosts, scratch = _prepared(corrections, strengths)
    n_accepted, precision = 0, math.exp(-2 * prior[1])
    for node in range(len(odds)):
        old, new = corrections[node], corrections[node] + proposals.steps[node]
        gain = precision * ((old - prior[0]) ** 2 - (new - prior[0]) ** 2) / 2
        gain -= _row(observed, node, len(odds), odds, boosts, scratch)
        odds[node] = math.exp(new)
        gain += _row(observed, node, len(odds), odds, boosts, scratch)
        if gain > proposals.thresholds[node]:
            corrections[node], n_accepted = new, n_accepted + 1
        odds[node] = math.exp(corrections[node])
    return n_accepted


@jit
def update_strengths(
    observed: Observed, corrections: np.ndarray, strengths: np.ndarray, scale: float, proposals: Proposals
) -> np.ndarray:
    """Update each q in place, under a half-normal prior of this `scale`. Returns which moved."""
    accepted = np.zeros(len(strengths))
    for group in range(len(strengths)):
        among, own = _members(observed, corrections, group)
        old, before = strengths[group], log_likelihood(among, own, strengths)
        new = strengths[group] = abs(old + proposals.steps[group])
        gain = log_likelihood(among, own, strengths) - before + (old**2 - new**2) / (2 * scale**2)
        if gain > proposals.thresholds[group]:
            accepted[group] = 1
        else:
            strengths[group] = old
    return accepted


@jit
def _members(observed: Observed, corrections: np.ndarray, group: int) -> tuple[Observed, np.ndarray]:
    """The nodes with a share of `group`, whose pairs are the only ones that its q affects."""
    nodes, size = np.empty(len(corrections), np.uint32), 0
    for node in range(len(corrections)):
        nodes[size] = node
        size += observed.shares[group, node] > _LEAST_SHARE
    among = Observed(np.empty((size, size), np.uint8), np.empty((len(observed.shares), size), np.float32))
    own = np.empty(size)
    for row in range(size):
        own[row] = corrections[nodes[row]]
        for column in range(row):  # `log_likelihood` reads only the lower triangle
            among.linked[row, column] = observed.linked[nodes[row], nodes[column]]
        for other in range(len(among.shares)):
            among.shares[other, row] = observed.shares[other, nodes[row]]
    return among, own


@jit
def _prepared(corrections: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """e^r, e^q, and two rows of scratch."""
    odds, boosts = np.empty(len(corrections), np.float32), np.empty(len(strengths), np.float32)
    for node in range(len(odds)):
        odds[node] = math.exp(corrections[node])
    for group in range(len(boosts)):
        boosts[group] = math.exp(strengths[group])
    return odds, boosts, np.empty((2, len(odds) + _BLOCK), np.float32)


@jit(fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy")
def _row(
    observed: Observed, node: int, n_partners: int, odds: np.ndarray, boosts: np.ndarray, scratch: np.ndarray
) -> float:
    """The log likelihood of the pairs of `node` with the first `n_partners` nodes. An overflow gives NaN."""
    linked, chances, apart, own_odds = observed.linked[node], scratch[0], scratch[1], odds[node]
    for other in range(n_partners):
        chances[other], apart[other] = 0, 1
    for group in range(len(boosts)):
        share, shares, raised = observed.shares[group, node], observed.shares[group], own_odds * boosts[group]
        if share > _LEAST_SHARE:
            for other in range(n_partners):
                both, inside = share * shares[other], raised * odds[other]
                chances[other] += both * (inside if linked[other] else _ONE) / (_ONE + inside)
                apart[other] -= both
    for other in range(n_partners):
        outside = own_odds * odds[other]
        chance = chances[other] + apart[other] * (outside if linked[other] else _ONE) / (_ONE + outside)
        chances[other] = _LEAST_PROBABILITY if chance < _LEAST_PROBABILITY else chance
    chances[node] = 1
    for other in range(n_partners, n_partners + _BLOCK):
        chances[other] = 1
    total = 0.0
    for start in range(0, n_partners, _BLOCK):  # one logarithm for each block, since those are slow
        product = 1.0
        for offset in range(_BLOCK):
            product *= chances[np.uint64(start + offset)]
        total += math.log(product)
    return total
