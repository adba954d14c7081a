"""The groups that the links and their weights show without features."""

import numpy as np
import scipy.sparse as sp

from fastrel.models.darm.partitions.blockmodel import count_links, refined
from fastrel.models.darm.partitions.clustering import compact
from fastrel.models.darm.partitions.spectrum import faint_communities
from fastrel.models.darm.partitions.strengths import Links
from fastrel.models.sbm.communities import find_communities


def communities(links: Links, n_groups: int | None, rng: np.random.Generator) -> np.ndarray:
    """The assortative blockmodel's groups, corrected by the weights if those say something of them."""
    seed = int(rng.integers(2**31))
    if n_groups == 1:
        return np.zeros(links.plain.shape[0], np.intp)
    labels = find_communities(links.plain, n_groups, seed)
    labels = labels if n_groups else _joined(links.plain, labels, seed)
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


def _joined(adjacency: sp.csr_array, labels: np.ndarray, seed: int) -> np.ndarray:
    """Groups that modularity would join are joined if they spend most of their links on each other.

    Where degrees vary widely, the blockmodel cuts one community into such pieces.
    """
    blocks = count_links(adjacency, labels)
    inside, volumes, cells = blocks.diagonal(), blocks.sum(axis=1), blocks.tocoo()
    attract = (cells.row != cells.col) & (
        cells.data * volumes.sum() > volumes[cells.row] * volumes[cells.col]
    )
    if not attract.any() or (2 * inside > volumes).all():
        return labels
    import networkx as nx  # slow to load, and seldom needed

    parents = np.arange(len(inside))
    quotient = nx.from_scipy_sparse_array(blocks - sp.diags_array(inside / 2))  # it counts a loop twice
    for pieces in map(sorted, nx.community.louvain_communities(quotient, seed=seed)):
        if 2 * (blocks[pieces][:, pieces].sum() - inside[pieces].sum()) > volumes[pieces].sum():
            parents[pieces] = pieces[0]
    return compact(parents[labels])
