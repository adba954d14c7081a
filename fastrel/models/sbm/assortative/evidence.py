"""Which splits of a tree of groups the links support: a first-moment bound on the configuration model.

A tree gives each join one density of links between its two parts, and each leaf one inside (Clauset, Moore
and Newman 2008, with degree correction). Splits stay if the log-likelihood that they gain exceeds the
logarithm of the number of ways to split their nodes. A random graph with the same degrees is then unlikely to
have any split as good. Unlike a full description length, this charges nothing for the densities themselves,
so it also accepts clear groups in small graphs.
"""

import numpy as np
from scipy.special import xlogy

from fastrel.models.sbm.assortative.linkage import Blocks, Forest, agglomerate
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import compact


def split_gains(forest: Forest, dispersions: np.ndarray) -> np.ndarray:
    """For each join, the nats that undoing it gains, net of naming its parts. `dispersions` are by leaf."""
    first, second = forest.parts.T
    joins = slice(forest.n_leaves, None)
    densities, between = forest.inside / np.maximum(forest.volumes, 1e-9) ** 2, forest.densities()
    likelihoods, names = xlogy(forest.inside / 2, densities), xlogy(forest.sizes, forest.sizes)
    gains = likelihoods[first] + likelihoods[second] + xlogy(forest.links, between) - likelihoods[joins]
    gains *= between < densities[joins]  # parts that prefer each other are no communities
    costs = names[joins] - names[first] - names[second] + SETTINGS.split_cost
    return gains / dispersions[forest.cores[joins]] - costs


def prune(blocks: Blocks, dispersions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge groups up to the best-supported subtree, by dynamic programming.

    Returns a label for each group, in the groups' order; and the nats saved, whose sum over a connected set
    of groups is what its splits gain. The pieces of a large group each fit its noise, so that often no two
    of them merge at a gain although all do.
    """
    forest = agglomerate(blocks)
    n_groups, gains = forest.n_leaves, split_gains(forest, dispersions)
    best = [0.0] * n_groups
    for first, second, gain in zip(*forest.parts.T.tolist(), gains.tolist(), strict=True):
        gain += best[first] + best[second]
        best.append(gain if gain > 0 else 0.0)
    tops = forest.tops(np.array(best[n_groups:]) == 0)
    kept = np.flatnonzero(
        (tops[n_groups:] == np.arange(n_groups, len(tops))) & (np.array(best[n_groups:]) > 0)
    )
    saved = np.bincount(forest.cores[n_groups + kept], gains[kept], n_groups)
    return compact(forest.cores[tops[:n_groups]], np.int32), saved
