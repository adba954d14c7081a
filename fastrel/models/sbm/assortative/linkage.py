"""Average-linkage clustering of a graph's groups by nearest-neighbour chains (Paris: Bonald et al. 2018).

Two groups are as similar as their links over the product of their volumes. Ratios of that density do not
depend on the rest of the graph.
"""

from typing import NamedTuple

import numpy as np

from fastrel.partition.arcs import Arcs, quotient
from fastrel.partition.jit import kernel

_END = -1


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
        n_branches, numbers = len(self.volumes), np.arange(self.n_leaves, len(self.volumes))
        above, tops = np.arange(n_branches), np.arange(n_branches)
        above[self.parts] = numbers[:, None]
        marks = np.full(n_branches, -1)
        marks[numbers[joined]] = numbers[joined]
        while True:  # pointer jumping; a higher branch has a higher number
            np.maximum(marks, marks[above], out=marks)
            if np.array_equal(further := above[above], above):
                return np.maximum(tops, marks)
            above = further


class _Lists(NamedTuple):
    """A linked list of arcs for each branch. It starts at an empty entry with the branch's own number."""

    following: np.ndarray
    ends: np.ndarray
    weights: np.ndarray
    origins: np.ndarray  # one of the graph's arcs that each stands for


def agglomerate(blocks: Blocks, balanced: bool = False) -> Forest:
    """Join the most similar groups until no links are left between any.

    If `balanced`, similarity is also divided by the harmonic mean of the two volumes, as in Ward's method,
    so that small groups are absorbed early however few their links.
    """
    arcs, n_groups = blocks.between, len(blocks.sizes)
    inside, volumes, sizes = (np.concatenate([part, np.zeros(n_groups)]) for part in blocks[1:])
    forest = Forest(
        np.zeros((n_groups, 2), np.int64),
        np.zeros(n_groups),
        np.zeros(n_groups, np.int64),
        inside,
        volumes,
        sizes,
        np.arange(2 * n_groups),
    )
    shift = 2 * n_groups
    following = np.arange(1, shift + len(arcs.ends) + 1)
    following[:shift] = _END
    linked = np.flatnonzero(np.diff(arcs.starts))
    following[linked], following[shift + arcs.starts[linked + 1] - 1] = shift + arcs.starts[linked], _END
    ends, weights = (
        np.concatenate([np.zeros(shift, kind), part])
        for kind, part in ((int, arcs.ends), (float, arcs.weights))
    )
    scratch = np.zeros((3, shift), np.int64)
    scratch[0] = np.arange(shift)
    n_joins = _follow_chains(
        forest, _Lists(following, ends, weights, np.arange(-shift, len(arcs.ends))), scratch, balanced
    )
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
def _follow_chains(
    forest: Forest,
    lists: _Lists,
    scratch: np.ndarray,
    balanced: bool,
) -> int:
    """Step from a branch to its nearest neighbour until two are each other's, and join those."""
    following, ends, weights, origins = lists
    holders, chain, seen = scratch[0], scratch[1], scratch[2]
    volumes, n_groups, n_joins, start = forest.volumes, len(forest.links), 0, 0
    while start < n_groups + n_joins:
        chain[0], depth = start, np.int64(holders[start] == start)
        start += 1
        while depth:
            branch = last = chain[depth - 1]
            while following[last] != _END:  # drop the arcs inside the branch, and sum those to each neighbour
                arc = following[last]
                other = ends[arc]
                while holders[other] != other:
                    holders[other] = holders[holders[other]]
                    other = holders[other]
                if other == branch or seen[other]:
                    if weights[arc] > weights[seen[other]]:
                        origins[seen[other]] = origins[arc]
                    weights[seen[other]] += weights[arc]
                    following[last] = following[arc]
                else:
                    ends[arc], seen[other], last = other, arc, arc
            previous = chain[depth - 2] if depth > 1 else _END
            nearest, most, best, arc = _END, 0.0, 0, following[branch]
            while arc != _END:
                other = ends[arc]
                seen[other], similarity = 0, weights[arc] / (volumes[branch] * volumes[other])
                similarity *= 1 / volumes[branch] + 1 / volumes[other] if balanced else 1.0
                similarity *= 1 + 1e-5 if other == previous else 1.0  # so that rounding cannot close a loop
                if similarity > most:
                    nearest, most, best = other, similarity, arc
                arc = following[arc]
            if nearest == _END:
                break
            if nearest != previous:
                chain[depth], depth = nearest, depth + 1
                continue
            new, depth, links = n_groups + n_joins, depth - 2, weights[best]
            forest.bridges[n_joins] = origins[best]
            holders[branch] = holders[nearest] = new
            following[last], following[new] = following[nearest], following[branch]
            forest.parts[n_joins, 0], forest.parts[n_joins, 1], forest.links[n_joins] = nearest, branch, links
            forest.inside[new] = forest.inside[branch] + forest.inside[nearest] + 2 * links
            forest.sizes[new] = forest.sizes[branch] + forest.sizes[nearest]
            forest.cores[new] = forest.cores[branch if volumes[branch] > volumes[nearest] else nearest]
            volumes[new], n_joins = volumes[branch] + volumes[nearest], n_joins + 1
    return n_joins
