"""The groups that the links and their weights show without features."""

import numpy as np
import scipy.sparse as sp

from fastrel.models.darm.partitions.blockmodel import count_links, refined
from fastrel.models.darm.partitions.clustering import compact
from fastrel.models.darm.partitions.spectrum import faint_communities
from fastrel.models.darm.partitions.strengths import Links
from fastrel.models.sbm.communities import find_communities

_MAX_ROUNDS = 30


def communities(links: Links, n_groups: int | None, rng: np.random.Generator) -> np.ndarray:
    """The assortative blockmodel's groups, corrected by the weights if those say something of them."""
    seed = int(rng.integers(2**31))
    if n_groups == 1:
        return np.zeros(links.plain.shape[0], np.intp)
    labels = find_communities(links.plain, n_groups, seed)
    labels = labels if n_groups else _joined(links.plain, labels)
    adjacency = links.strengthened_by(labels)
    return (
        labels
        if adjacency is links.plain
        else refined(adjacency, np.zeros((len(labels), 0), np.float32), labels, rng)
    )


def communities_however_faint(links: Links, n_groups: int | None, rng: np.random.Generator) -> np.ndarray:
    """Where the blockmodel sees no groups, those that stand out of the links' or the weights' spectrum.

    A description length passes over groups that would cost more to write down than they save.
    """
    if n_groups == 1 or (n_groups and links.scores is None):
        return communities(links, n_groups, rng)
    labels = communities(links, None, rng)
    if not labels.any():
        labels = faint_communities(links, n_groups, rng)
    return labels if n_groups in (None, labels.max() + 1) else communities(links, n_groups, rng)


def _joined(adjacency: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """Groups that modularity would join are joined if they spend most of their links on each other.

    Where degrees vary widely, the blockmodel cuts one community into such pieces.
    """
    blocks = count_links(adjacency, labels)
    parents = _greedy_modularity(blocks)
    joined = count_links(blocks, parents)
    is_one = 2 * (joined.diagonal() - np.bincount(parents, blocks.diagonal())) > joined.sum(axis=1)
    first_pieces = np.unique(parents, return_index=True)[1]
    return compact(np.where(is_one[parents], first_pieces[parents], np.arange(len(parents)))[labels])


def _greedy_modularity(blocks: sp.csr_array) -> np.ndarray:
    """A parent for each group. In each round, those that gain most from each other pair off."""
    parents = np.arange(blocks.shape[0])
    for _ in range(_MAX_ROUNDS):
        gains, volumes, groups = blocks.tocoo(copy=True), blocks.sum(axis=1), np.arange(blocks.shape[0])
        excess = gains.data - volumes[gains.row] * volumes[gains.col] / max(volumes.sum(), 1)
        gains.data = np.maximum(excess, 0) * (gains.row != gains.col)
        partners = gains.tocsr().argmax(axis=1)
        joins = (
            (partners[partners] == groups)
            & (partners < groups)
            & (np.bincount(gains.row, gains.data, len(groups)) > 0)
        )
        if not joins.any():
            break
        merges = compact(np.where(joins, partners, groups))
        parents, blocks = merges[parents], count_links(blocks, merges)
    return parents
