"""The cut of a tree of communities that stands out: penalised modularity, on a plateau of the resolution.

Cutting the average-linkage tree at a density is like choosing modularity's resolution. A cut scores

    modularity − naming_cost × entropy / mean degree − instability_cost × the splitting near its resolution

The second term is the planted-partition model's prior on the labels, which weighs more where nodes have few
links. The third prefers cuts that persist over a range of resolutions (Arenas, Fernández and Gómez 2008).
Each component is cut by itself. The chosen groups are then checked for two things that modularity's
resolution limit hides: unions of leaves that have nothing in common, and groups that are like components.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from fastrel.models.sbm.assortative.linkage import Blocks, Forest, agglomerate
from fastrel.models.sbm.assortative.parts import Parts
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import compact, one_hot
from fastrel.partition.jit import kernel

_STEP = 0.05  # between the log resolutions that are tried


class _Branches(NamedTuple):
    """For every branch of a forest."""

    parents: np.ndarray  # a root is its own
    heights: np.ndarray  # the log density of links between its parts, or inside it if it is a leaf
    arbitrary: np.ndarray  # its leaves are hardly closer to each other than to the branch next to it
    isolated: np.ndarray  # few links leave it, and it is a flat set of leaves or a union of such branches


def standing_out(
    graph: Parts, leaves: np.ndarray, blocks: Blocks, earlier: np.ndarray | None = None
) -> np.ndarray:
    """A group for each leaf, from their `blocks`. Cuts like the leaves' `earlier` labels are preferred."""
    if earlier is not None:  # evolutionary clustering: leaves that were together are closer
        starts, ends, weights = blocks.between
        weights[earlier.repeat(np.diff(starts)) == earlier[ends]] *= SETTINGS.earlier_pull
    forest = agglomerate(blocks)
    n_leaves, branches = forest.n_leaves, _describe(forest, blocks.between.degrees())
    numbers = np.arange(len(branches.parents))
    is_join, is_root = numbers >= n_leaves, branches.parents == numbers
    joined, splitting, is_open = np.zeros(len(numbers), bool), np.zeros(len(numbers)), is_root & is_join
    while is_open.any():
        tops = forest.tops(is_open[n_leaves:])
        below = np.flatnonzero(is_open[tops])
        below = below[np.argsort(tops[below], kind="stable")]
        for subtree in np.split(below, np.flatnonzero(np.diff(tops[below])) + 1):
            joins = subtree[subtree >= n_leaves]
            joined[joins], splitting[joins[-1]] = _best_cut(forest, branches.heights, subtree, earlier)
        chosen = is_open[tops] & joined & ~joined[branches.parents]
        dissolved = chosen & branches.arbitrary
        joined &= ~dissolved[forest.tops(dissolved[n_leaves:])]
        is_open = chosen & branches.isolated & ~dissolved
    groups, parts = forest.cores[forest.tops(joined[n_leaves:])[:n_leaves]], graph.of_groups(leaves)

    # Where components are a division in themselves, one that is a continuum is left whole.
    volumes = np.sort(graph.sums(graph.degrees))
    if len(volumes) > 1 and volumes[-2] >= SETTINGS.rival_share * volumes[-1]:
        for core in forest.cores[is_root & (splitting > SETTINGS.continuum_splitting)]:
            first, stop = graph.bounds[parts[core] : parts[core] + 2]
            if _is_continuum(graph.only(parts[core]), compact(groups[leaves[first:stop]])):
                groups[leaves[first:stop]] = core
    return compact(groups, np.int32)


def _describe(forest: Forest, leaving: np.ndarray) -> _Branches:
    """`leaving` has the links that leave each leaf. `forest.inside` counts pulled links in excess."""
    n_leaves, volumes = forest.n_leaves, np.maximum(forest.volumes, 1e-9)
    parents = np.arange(len(volumes))
    parents[forest.parts] = parents[n_leaves:, None]
    heights = np.log(
        np.r_[np.maximum(forest.inside, 1e-9)[:n_leaves] / volumes[:n_leaves] ** 2, forest.densities()]
    )
    # Means over each branch's leaves, by volume: of their own heights, and of those at which they join.
    own, joining, outside = heights * volumes, heights[parents] * volumes, np.zeros(len(volumes))
    outside[:n_leaves], isolated = leaving, np.zeros(len(volumes), bool)
    limits = SETTINGS.flat_ratio, 1 - SETTINGS.isolated_share
    _add_up(forest, own, joining, outside, isolated, *limits)
    contrast, cohesion = own - joining, joining - heights[parents] * volumes
    return _Branches(parents, heights, contrast > SETTINGS.flat_ratio * cohesion, isolated)


@kernel
def _add_up(
    forest: Forest,
    own: np.ndarray,
    joining: np.ndarray,
    outside: np.ndarray,
    isolated: np.ndarray,
    flat_ratio: float,
    most_outside: float,
) -> None:
    """From the leaves up. A join's `own` holds at first its own log density, times its volume."""
    for join in range(len(forest.parts)):
        branch, first, second = (
            len(own) - len(forest.parts) + join,
            forest.parts[join, 0],
            forest.parts[join, 1],
        )
        floor, own[branch] = own[branch], own[first] + own[second]
        joining[branch] = joining[first] + joining[second]
        flat = own[branch] - joining[branch] > flat_ratio * (joining[branch] - floor)
        outside[branch] = outside[first] + outside[second] - 2 * forest.links[join]
        is_closed = outside[branch] <= most_outside * forest.volumes[branch]
        isolated[branch] = is_closed and (flat or (isolated[first] and isolated[second]))


def _best_cut(
    forest: Forest, heights: np.ndarray, subtree: np.ndarray, earlier: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """Which joins of a subtree to keep, and its least splitting up to resolution 1. Its root comes last."""
    leaves, joins = subtree[subtree < forest.n_leaves], subtree[subtree >= forest.n_leaves]
    if len(joins) == 1:
        return np.zeros(1, bool), 0.0
    root, pairs = joins[-1], forest.parts[joins - forest.n_leaves]
    total, n_nodes = forest.volumes[root], forest.sizes[root]

    def entropies(amounts: np.ndarray) -> np.ndarray:
        """What undoing each join adds to the entropy of the groups' shares of `amounts`."""
        parts, whole = amounts[pairs], amounts[joins]
        return (xlogy(whole, whole) - xlogy(parts, parts).sum(axis=1)) / amounts[root]

    gains = (
        2
        * (
            SETTINGS.resolution * forest.volumes[pairs].prod(axis=1) / total
            - forest.links[joins - forest.n_leaves]
        )
        / total
    )
    gains -= SETTINGS.naming_cost * entropies(forest.sizes) * n_nodes / total
    splits = entropies(forest.volumes)
    if earlier is not None:
        first, second = earlier[forest.cores[pairs]].T
        gains += SETTINGS.change_cost * splits * np.where(first == second, -1, 1)

    # A cut at step t undoes the joins of steps up to t. The last steps lie beyond every join.
    steps = ((heights[np.r_[joins, leaves]] - heights[root]).clip(0) / _STEP).astype(np.int64)
    width = SETTINGS.resolution_width / _STEP
    reach = int(4 * width)
    n_steps = steps[: len(joins)].max() + reach
    masses = np.r_[splits, SETTINGS.leaf_entropy * forest.volumes[leaves] / total]
    bell = np.exp(-((np.arange(-reach, reach + 1) / width) ** 2) / 2)
    splitting = np.convolve(np.bincount(steps, masses, n_steps), bell / (bell.sum() * _STEP))[reach:][
        :n_steps
    ]
    scores = np.bincount(steps[: len(joins)], gains, n_steps).cumsum() - SETTINGS.instability_cost * splitting
    plain = int(max(-np.log(total) - heights[root], 0) / _STEP)  # the step of resolution 1
    return steps[: len(joins)] > scores.argmax(), splitting[: plain + 1].min()


def _is_continuum(part: Parts, labels: np.ndarray) -> bool:
    """Whether a component is like a nearest-neighbour graph that the groups only tile.

    In such a graph no node has under half the mean degree, and a walk that crosses a border tends to cross
    back. The second is the Chapman–Kolmogorov test of Markov state models, on non-backtracking walks.
    """
    degrees = np.diff(part.arcs.starts)
    if degrees.min() < max(degrees.mean() / 2, 2):
        return False
    links = part.arcs._replace(weights=part.arcs.weights[:0]).matrix() @ one_hot(labels)
    blocks, total = one_hot(labels).T @ links, degrees.sum()
    volumes = blocks.sum(axis=1)
    chance = (volumes**2).sum() / total**2
    two = ((links.power(2).sum(axis=1) - degrees) / (degrees - 1)).sum() / total
    markov = (blocks.power(2).sum(axis=1) / volumes).sum() / total  # if a node's group were all that counted
    two, markov = (max(staying - chance, 1e-9) / (1 - chance) for staying in (two, markov))
    return np.log(two) > SETTINGS.sharp_ratio * np.log(markov)
