"""Average-linkage clustering of a graph's groups by nearest-neighbour chains (Paris: Bonald et al. 2018).

Two groups are as similar as their links over the product of their volumes. Ratios of that density do not
depend on the rest of the graph.
"""

from typing import NamedTuple

import numpy as np

from fastrel.partition.arcs import Arcs, quotient
from fastrel.partition.jit import inlined, kernel

_NONE = -1


class Blocks(NamedTuple):
    """The totals of a partition's groups."""

    between: Arcs
    inside: np.ndarray  # the arcs inside each group: twice its links
    volumes: np.ndarray
    sizes: np.ndarray

    def merged(self, labels: np.ndarray) -> "Blocks":
        between, inside = quotient(self.between, labels)
        inside += np.bincount(labels, self.inside)
        return Blocks(between, inside, np.bincount(labels, self.volumes), np.bincount(labels, self.sizes))


class Forest(NamedTuple):
    """A binary tree for each connected set of K groups. Branches 0 to K − 1 are the groups themselves.

    Every branch comes after its two parts.
    """

    parts: np.ndarray  # for each branch from K on, the two that it joins
    links: np.ndarray  # and the links between those two
    bridges: np.ndarray  # and a heavy arc among those links
    inside: np.ndarray  # with the next three, for every branch
    volumes: np.ndarray
    sizes: np.ndarray
    cores: np.ndarray  # the group that is reached by always taking the larger part

    @property
    def n_leaves(self) -> int:
        return len(self.volumes) - len(self.parts)

    def densities(self) -> np.ndarray:
        """For each join, its links over the product of its parts' volumes."""
        return self.links / np.maximum(self.volumes[self.parts[:, 0]] * self.volumes[self.parts[:, 1]], 1e-30)

    def tops(self, joined: np.ndarray) -> np.ndarray:
        """For every branch, the highest one above it that is `joined` (a flag for each join), or itself."""
        tops = np.arange(len(self.volumes))
        _pass_down(self.parts, joined, tops)
        return tops


class _Lists(NamedTuple):
    """The arcs of each branch, in a run of a pool. A later branch's run comes later."""

    bounds: np.ndarray  # for each branch, where its run starts and stops
    ends: np.ndarray
    weights: np.ndarray
    origins: np.ndarray  # one of the graph's arcs that each stands for


def agglomerate(blocks: Blocks, balanced: bool = False) -> Forest:
    """Join the most similar groups until no links are left between any.

    If `balanced`, similarity is also divided by the harmonic mean of the two volumes, as in Ward's method,
    so that small groups are absorbed early however few their links.
    """
    arcs, n_groups = blocks.between, len(blocks.sizes)
    totals = np.zeros((3, 2 * n_groups))
    totals[0, :n_groups], totals[1, :n_groups], totals[2, :n_groups] = blocks[1:]
    joins = np.zeros((n_groups, 2), np.int64), np.zeros(n_groups), np.zeros(n_groups, np.int64)
    forest, room = Forest._make([*joins, *totals, np.arange(2 * n_groups)]), 2 * len(arcs.ends)
    pool = np.empty(room, np.uint32), np.empty(room), np.empty(room, np.int64)
    lists = _Lists(np.zeros((2 * n_groups, 2), np.int64), *pool)
    n_joins = _follow_chains(forest, arcs, lists, np.zeros((3, 2 * n_groups), np.int64), balanced)
    return Forest(
        *(part[:n_joins] for part in forest[:3]), *(part[: n_groups + n_joins] for part in forest[3:])
    )


def recounted(forest: Forest, blocks: Blocks) -> Forest:
    """The same trees with the totals of other `blocks`, whose links each lie within one tree."""
    spare = np.zeros(len(forest.parts))
    inside, volumes = np.r_[blocks.inside, spare], np.r_[blocks.volumes, spare]
    forest, parents = forest._replace(links=spare, inside=inside, volumes=volumes), np.arange(len(inside))
    parents[forest.parts] = parents[forest.n_leaves :, None]
    _count_at_joins(forest, blocks.between, parents)
    return forest


@kernel
def _count_at_joins(forest: Forest, arcs: Arcs, parents: np.ndarray) -> None:
    n_groups = len(arcs.starts) - 1
    for group in range(n_groups):
        for arc in range(arcs.starts[group], arcs.starts[group + 1]):
            lower, upper = np.int64(group), np.int64(arcs.ends[arc])
            if lower < upper:
                while lower != upper:  # up to the join of the two
                    lower, upper = min(parents[lower], upper), max(parents[lower], upper)
                forest.links[lower - n_groups] += arcs.weights[arc]
    for join in range(len(forest.links)):
        first, second = forest.parts[join, 0], forest.parts[join, 1]
        forest.inside[n_groups + join] = forest.inside[first] + forest.inside[second] + 2 * forest.links[join]
        forest.volumes[n_groups + join] = forest.volumes[first] + forest.volumes[second]


@kernel
def _pass_down(parts: np.ndarray, joined: np.ndarray, tops: np.ndarray) -> None:
    for join in range(len(parts) - 1, -1, -1):
        branch = len(tops) - len(parts) + join
        if joined[join] or tops[branch] != branch:
            tops[parts[join, 0]] = tops[parts[join, 1]] = tops[branch]


@inlined
def _append(lists: _Lists, branch: int, free: int) -> int:
    """Copy a branch's run to `free`, and return where the copy stops."""
    for arc in range(lists.bounds[branch, 0], lists.bounds[branch, 1]):
        lists.ends[free], lists.weights[free] = lists.ends[arc], lists.weights[arc]
        lists.origins[free] = lists.origins[arc]
        free += 1
    return free


@inlined
def _tidy(lists: _Lists, branch: int, holders: np.ndarray, places: np.ndarray) -> None:
    """Drop the arcs inside a branch, and sum those to each neighbour. The caller clears `places`."""
    bounds, ends, weights, origins = lists
    free = np.uint64(bounds[branch, 0])
    for arc in range(np.uint64(bounds[branch, 0]), np.uint64(bounds[branch, 1])):
        other = np.uint64(ends[arc])
        while holders[other] != np.int64(other):
            holders[other] = holders[np.uint64(holders[other])]
            other = np.uint64(holders[other])
        if places[other]:
            place = np.uint64(places[other] - 1)
            if weights[arc] > weights[place]:
                origins[place] = origins[arc]
            weights[place] += weights[arc]
        elif np.int64(other) != branch:
            ends[free], weights[free], origins[free] = other, weights[arc], origins[arc]
            places[other] = free = free + np.uint64(1)
    bounds[branch, 1] = free


@kernel
def _follow_chains(forest: Forest, arcs: Arcs, lists: _Lists, scratch: np.ndarray, balanced: bool) -> int:
    """Step from a branch to its nearest neighbour until two are each other's, and join those."""
    (bounds, ends, weights, origins), holders, chain, places = lists, scratch[0], scratch[1], scratch[2]
    volumes, n_groups, n_joins, start, free = forest.volumes, len(forest.links), 0, 0, len(arcs.ends)
    for arc in range(free):
        ends[arc], weights[arc], origins[arc] = arcs.ends[arc], arcs.weights[arc], arc
    for group in range(n_groups):
        bounds[group, 0], bounds[group, 1] = arcs.starts[group], arcs.starts[group + 1]
        holders[group], holders[n_groups + group] = group, n_groups + group
    while start < n_groups + n_joins:
        chain[0], depth = start, np.int64(holders[start] == start)
        start += 1
        while depth:
            branch, previous = chain[depth - 1], chain[depth - 2] if depth > 1 else _NONE
            _tidy(lists, branch, holders, places)
            nearest, most, best = np.int64(_NONE), 0.0, np.int64(0)
            for at in range(np.uint64(bounds[branch, 0]), np.uint64(bounds[branch, 1])):
                other = ends[at]
                places[other], similarity = 0, weights[at] / volumes[other]
                if balanced:
                    similarity *= 1 / volumes[branch] + 1 / volumes[other]
                similarity *= 1 + 1e-5 if other == previous else 1.0  # so that rounding cannot close a loop
                if similarity > most:
                    nearest, most, best = np.int64(other), similarity, np.int64(at)
            if nearest == _NONE:
                break
            if nearest != previous:
                chain[depth], depth = nearest, depth + 1
                continue
            new, depth, links = n_groups + n_joins, depth - 2, weights[best]
            forest.bridges[n_joins] = origins[best]
            needed = bounds[branch, 1] - bounds[branch, 0] + bounds[nearest, 1] - bounds[nearest, 0]
            if free + needed > len(ends):  # close the gaps in the pool
                free = 0
                for kept in range(new):
                    if holders[kept] == kept:
                        first, free = free, _append(lists, kept, free)
                        bounds[kept, 0], bounds[kept, 1] = first, free
            bounds[new, 0], free = free, _append(lists, nearest, _append(lists, branch, free))
            bounds[new, 1], holders[branch], holders[nearest] = free, new, new
            forest.parts[n_joins, 0], forest.parts[n_joins, 1], forest.links[n_joins] = nearest, branch, links
            forest.inside[new] = forest.inside[branch] + forest.inside[nearest] + 2 * links
            forest.sizes[new] = forest.sizes[branch] + forest.sizes[nearest]
            forest.cores[new] = forest.cores[branch if volumes[branch] > volumes[nearest] else nearest]
            volumes[new], n_joins = volumes[branch] + volumes[nearest], n_joins + 1
    return n_joins
