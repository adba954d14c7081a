"""A dendrogram through a fit's partitions, from one group down to single nodes, and its cuts."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fastrel._checks import check_integer
from fastrel.partition import compact, count_blocks


class Merges(NamedTuple):
    """A spanning forest of groups, whose edges are in the order in which their ends merge."""

    pairs: np.ndarray
    heights: np.ndarray  # rising, on a logarithmic scale


class Solver(Protocol):
    def afresh(self, seed: int, priors: bool = ...) -> "Solver":
        """The same solver with other random numbers. Without `priors`, small groups are not penalised."""

    def search(self, n_groups: int | None, start: np.ndarray | None = None) -> list[np.ndarray]:
        """The strata of a `Dendrogram`. `start` has earlier labels, with −1 for new nodes."""

    def merges(self, fine: np.ndarray, coarse: np.ndarray) -> Merges:
        """The merges that lead from one partition to another that holds it."""

    def finer(self, labels: np.ndarray) -> np.ndarray:
        """A partition within `labels` that has more groups."""

    def refine(self, labels: np.ndarray, fixed: np.ndarray | None = None) -> np.ndarray:
        """The same groups, once single nodes have moved."""

    def sample(
        self, labels: np.ndarray, fixed: np.ndarray | None = None, n_samples: int = ..., n_warm: int = 0
    ) -> np.ndarray:
        """`labels`, then rows from the posterior, after `n_warm` more sweeps than usual."""


class Dendrogram:
    """It passes through the `strata`: the finest supported groups, the chosen ones, and any above those.

    The rest is worked out when a cut needs it, and is the same each time.
    """

    def __init__(self, solver: Solver, strata: list[np.ndarray]) -> None:
        self.solver, self.strata = solver, [compact(labels) for labels in strata]

    def cut(
        self, links: np.ndarray, n_groups: int | None, max_size: int | None, min_size: int | None
    ) -> np.ndarray:
        """As `SBM.cut`, but a group may be left too small if `max_size` gives it nowhere to go."""
        if n_groups:
            return self.by_number(int(n_groups))
        labels = self.by_largest(max_size) if max_size else self.strata[1]
        return self.without_small(labels, links, min_size, max_size or len(labels)) if min_size else labels

    def by_number(self, n_groups: int) -> np.ndarray:
        steps = pairwise(self._downwards([*self.strata, np.zeros_like(self.strata[0])]))
        coarse, fine = next(step for step in steps if step[1].max() + 1 >= n_groups)
        n_merges = int(fine.max()) + 1 - n_groups
        return joined(fine, self.solver.merges(fine, coarse).pairs[:n_merges]) if n_merges else fine

    def by_largest(self, max_size: int) -> np.ndarray:
        """The chosen groups, with each that is too large replaced by its largest branches that are not."""
        labels = self.strata[1]
        for coarse, fine in pairwise(self._downwards(self.strata[:2])):
            too_large = (np.bincount(labels) > max_size)[labels]
            if not too_large.any():
                break
            pairs = self.solver.merges(fine, coarse).pairs
            sets, small = _Sets(np.bincount(fine)), np.zeros(len(pairs), bool)
            for at, (first, second) in enumerate(pairs.tolist()):
                small[at] = sets.join(first, second) <= max_size
            labels = compact(np.where(too_large, len(labels) + joined(fine, pairs[small]), labels))
        return labels

    def without_small(
        self, labels: np.ndarray, links: np.ndarray, min_size: int, max_size: int
    ) -> np.ndarray:
        """Each group that is too small joins its nearest in the tree, or else the nearest that has room."""
        sizes = np.bincount(labels)
        sets = _Sets(sizes)

        def absorb(pairs: Iterable) -> None:
            for first, second in pairs:
                one, other = sets.size(first), sets.size(second)
                if min(one, other) < min_size and one + other <= max_size:
                    sets.join(first, second)

        def by_size() -> list[int]:
            return sorted(
                {sets.find(group) for group in range(len(sizes))}, key=lambda one: (sets.size(one), one)
            )

        if sizes.min() < min_size:
            blocks = count_blocks(links, labels, len(sizes)).tocoo()
            pieces = connected_components(blocks, directed=False)[1]
            absorb(self.solver.merges(labels, pieces[labels]).pairs.tolist())
            densest = np.argsort(-blocks.data / (sizes[blocks.row] * sizes[blocks.col]), kind="stable")
            absorb(np.column_stack(blocks.coords)[densest].tolist())
            # What is left has no neighbour with room. It is pooled, and the rest joins the smallest group.
            absorb(pairwise(group for group in by_size() if sets.size(group) < min_size))
            absorb(pairwise(by_size()))
        return compact(np.array([sets.find(group) for group in range(len(sizes))]))[labels]

    def _downwards(self, strata: list[np.ndarray]) -> Iterator[np.ndarray]:
        yield from reversed(strata)
        labels = strata[0]
        while labels.max() + 1 < len(labels):
            labels = compact(self.solver.finer(labels))
            yield labels


def check_cut(n_nodes: int, n_groups: Any, max_size: Any, min_size: Any) -> None:
    for name, value in (("n_groups", n_groups), ("max_size", max_size), ("min_size", min_size)):
        check_integer(name, value, 1, optional=True)
        if name != "max_size" and value and value > n_nodes:
            raise ValueError(f"{name} is {value}, but the graph has only {n_nodes} nodes")
    if n_groups and (max_size or min_size):
        raise ValueError("a cut goes by n_groups or by the groups' sizes, not by both")
    if max_size and min_size and min_size > max_size:
        raise ValueError(f"min_size is {min_size}, which is above the largest size, {max_size}")


def levels_above(solver: Solver, labels: np.ndarray) -> list[np.ndarray]:
    """Coarser cuts up to one group. Each has a half to an eighth of the groups below, at the widest gap."""
    pairs, heights = solver.merges(labels, np.zeros_like(labels))
    levels, n_groups, gaps = [], len(pairs) + 1, np.r_[0, np.diff(heights), 0][::-1]
    while n_groups > 1:
        counts = np.arange(n_groups // 2, max(n_groups // 8, 1) - 1, -1)
        n_groups = int(counts[gaps[counts - 1].argmax()])
        levels.append(joined(labels, pairs[: len(pairs) + 1 - n_groups]))
    return levels


def joined(labels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    forest = sp.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (int(labels.max()) + 1,) * 2)
    return connected_components(forest, directed=False)[1].astype(np.intp)[labels]


class _Sets:
    """Union–find over groups of given sizes. SciPy's `DisjointSet` counts only the elements."""

    def __init__(self, sizes: np.ndarray) -> None:
        self.above, self.sizes = list(range(len(sizes))), sizes.tolist()

    def find(self, group: int) -> int:
        above = self.above
        while above[group] != group:
            above[group] = above[above[group]]
            group = above[group]
        return group

    def size(self, group: int) -> int:
        return self.sizes[self.find(group)]

    def join(self, first: int, second: int) -> int:
        """Returns the size of the union."""
        first, second = self.find(first), self.find(second)
        if first != second:
            self.above[first] = second
            self.sizes[second] += self.sizes[first]
        return self.sizes[second]
