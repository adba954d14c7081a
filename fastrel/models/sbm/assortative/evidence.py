"""Which splits of a tree of groups the links support: a first-moment bound on the configuration model.

A tree gives each join one density of links between its two parts, and each leaf one inside (Clauset, Moore
and Newman 2008, with degree correction). Splits stay if the log-likelihood that they gain exceeds the
logarithm of the number of ways to split their nodes. A random graph with the same degrees is then unlikely to
have any split as good. Unlike a full description length, this charges nothing for the densities themselves,
so it also accepts clear groups in small graphs. Negative links have densities of their own.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from fastrel.models.sbm.assortative.linkage import Blocks, Forest, agglomerate, recounted
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import compact
from fastrel.partition.jit import kernel


class Signs(NamedTuple):
    """What net blocks were made of."""

    positive: Blocks
    negative: Blocks
    dispersions: np.ndarray  # of the negative links, by leaf


def split_gains(forest: Forest, dispersions: np.ndarray, signs: Signs | None = None) -> np.ndarray:
    """For each join, the nats that undoing it gains, net of naming its parts. `dispersions` are by leaf."""
    first, second = forest.parts.T
    joins, names = slice(forest.n_leaves, None), xlogy(forest.sizes, forest.sizes)
    costs, cores = names[joins] - names[first] - names[second] + SETTINGS.split_cost, forest.cores[joins]
    if signs is None:
        return np.maximum(_separation(forest), 0) / dispersions[cores] - costs
    positive, negative = recounted(forest, signs.positive), recounted(forest, signs.negative)
    gains = _separation(positive) / dispersions[cores] - _separation(negative) / signs.dispersions[cores]
    gains = np.maximum(gains, 0) - costs
    # Without their negative links, like parts with no tie between them would be components, and so apart.
    smaller, larger = np.sort(positive.inside[forest.parts]).T
    apart = (positive.links == 0) & (smaller > SETTINGS.rival_share * larger)
    return np.where(apart, np.maximum(gains, 1e-3), gains)


def _separation(forest: Forest) -> np.ndarray:
    """The log-likelihood that undoing each join gains; negated if its parts prefer each other."""
    first, second = forest.parts.T
    joins = slice(forest.n_leaves, None)
    densities, between = forest.inside / np.maximum(forest.volumes, 1e-9) ** 2, forest.densities()
    likelihoods = xlogy(forest.inside / 2, densities)
    gains = likelihoods[first] + likelihoods[second] + xlogy(forest.links, between) - likelihoods[joins]
    return np.where(between < densities[joins], gains, -gains)


def prune(
    blocks: Blocks, dispersions: np.ndarray, signs: Signs | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Merge groups up to the best-supported subtree, by dynamic programming.

    Returns a label for each group, in the groups' order; and the nats saved, whose sum over a connected set
    of groups is what its splits gain. The pieces of a large group each fit its noise, so that often no two
    of them merge at a gain although all do.
    """
    forest = agglomerate(blocks)
    n_groups, gains = forest.n_leaves, split_gains(forest, dispersions, signs)
    best, saved = np.zeros(len(forest.volumes)), np.zeros(n_groups)
    _best_subtrees(forest, gains, best, saved)
    return compact(forest.cores[forest.tops(best[n_groups:] == 0)[:n_groups]], np.int32), saved


@kernel
def _best_subtrees(forest: Forest, gains: np.ndarray, best: np.ndarray, saved: np.ndarray) -> None:
    """The most that each branch can gain. A tree's is `saved` at its core."""
    n_groups = len(saved)
    for join in range(len(gains)):
        first, second = forest.parts[join, 0], forest.parts[join, 1]
        gain = gains[join] + best[first] + best[second]
        best[n_groups + join] = gain if gain > 0 else 0.0
        saved[forest.cores[first]] = saved[forest.cores[second]] = 0
        saved[forest.cores[n_groups + join]] = best[n_groups + join]
