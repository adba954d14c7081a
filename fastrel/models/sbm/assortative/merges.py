"""The order in which communities merge into coarser ones: a balanced average-linkage tree."""

import heapq

import numpy as np

from fastrel.models.sbm.assortative.linkage import Blocks, agglomerate
from fastrel.models.sbm.scales import Merges
from fastrel.partition.arcs import induced

_APART = 5.0  # how far the log height of a merge of unlinked groups lies above the last linked one


def ordered_merges(blocks: Blocks, parents: np.ndarray) -> Merges:
    """The merges that join the groups of `blocks` into their `parents`.

    Linked groups are joined through a pair that is linked. Pieces with no link between them are joined
    smallest first, ahead of any linked groups that are larger. So a small number of groups goes to the main
    divisions of a graph, and not to its crumbs.
    """
    between = induced(blocks.between, np.arange(len(parents)), parents)
    forest = agglomerate(blocks._replace(between=between), balanced=True)
    reduced = 1 / (1 / forest.volumes[forest.parts]).sum(axis=1)
    heights = np.log(reduced / forest.densities())
    rows = np.arange(len(parents)).repeat(np.diff(between.starts))
    order = np.argsort(heights, kind="stable")
    pairs = np.column_stack([rows, between.ends])[forest.bridges[order]]
    heights, largest = heights[order], np.maximum.accumulate(reduced[order])

    roots = np.setdiff1d(np.arange(len(forest.volumes)), forest.parts)
    cores = forest.cores[roots]
    apart, amounts = _smallest_first(
        parents[cores], forest.volumes[roots] + 1e-3 * forest.sizes[roots], cores
    )
    places = np.searchsorted(largest, amounts)
    raised = np.r_[heights, heights.max(initial=0) + _APART][places]
    return Merges(np.insert(pairs, places, apart, axis=0), np.insert(heights, places, raised))


def _smallest_first(
    parents: np.ndarray, volumes: np.ndarray, names: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Huffman's tree of the pieces within each parent: pairs of names, and their reduced volumes, rising."""
    heap, pairs, amounts = (
        sorted(zip(parents.tolist(), volumes.tolist(), names.tolist(), strict=True)),
        [],
        [],
    )
    while len(heap) > 1:
        parent, volume, name = heapq.heappop(heap)
        if heap[0][0] == parent:
            _, other_volume, other = heap[0]
            heapq.heapreplace(heap, (parent, volume + other_volume, other))
            pairs.append((name, other))
            amounts.append(volume * other_volume / (volume + other_volume))
    order = np.argsort(amounts, kind="stable")
    return np.array(pairs, np.int64).reshape(-1, 2)[order], np.array(amounts)[order]
