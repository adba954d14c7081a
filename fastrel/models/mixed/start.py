"""A chain's start: a blockmodel partition, and the parameters that match its block counts."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import nnls
from scipy.special import logit

from fastrel._ranks import ALONE, Ranks
from fastrel.graph import Graph
from fastrel.models.mixed.settings import SETTINGS
from fastrel.models.sbm import SBM, find_communities
from fastrel.ops.pairs import Blockmodel, State
from fastrel.partition import compact, count_blocks, links_to_groups, one_hot, per_group
from fastrel.sampling.methods import Extent

_GRAIN = 2.0**-22  # shares are rounded to multiples of this, so that their sums are exact in any order


def default_model(
    likelihood: str, n_groups: int, adjacency: Extent, sampler: str | None = None
) -> Blockmodel:
    """The likelihood with its default priors."""
    # Only "cir" leaves memberships at exactly zero, and the full model's K² strengths are dense anyway.
    is_sparse = n_groups > SETTINGS.max_dense_groups and sampler == "cir" and likelihood != "full"
    alpha, n_slots = SETTINGS.concentration / n_groups, SETTINGS.n_slots if is_sparse else 0
    if likelihood == "degree-corrected":
        return Blockmodel(
            likelihood, n_groups, alpha, strength_prior=SETTINGS.strength_scale, n_slots=n_slots
        )
    if likelihood == "assortative":
        density = (adjacency.nnz + 1) / adjacency.shape[0] ** 2
        return Blockmodel(
            likelihood, n_groups, alpha, 1.0, background=SETTINGS.background_share * density, n_slots=n_slots
        )
    # Beta(1, 1) would add a link to each of the K²/2 blocks, more than a sparse graph has.
    return Blockmodel(likelihood, n_groups, alpha, strength_prior=1 / n_groups)


def starting_partition(
    likelihood: str, adjacency: sp.csr_array, n_groups: int | None, seed: int
) -> np.ndarray:
    if n_groups and likelihood != "full":
        return find_communities(adjacency, n_groups, seed)
    # `as_graph` would hold several copies of the matrix to check it.
    graph = Graph.from_positions(np.arange(adjacency.shape[0]), *sp.triu(adjacency).coords)
    if likelihood == "full":  # its groups may avoid each other
        return SBM(n_groups, degree_corrected=False, random_state=seed, progress=False).fit_predict(graph)
    tree = SBM(assortative=True, random_state=seed, progress=False).fit(graph)
    return without_overlaps(adjacency, _finest_communities(graph.links, tree.finest_labels_, tree.labels_))


def _finest_communities(links: np.ndarray, fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Each coarse group as its fine ones, if those keep most of its links inside them, and otherwise whole.

    They are then communities in the weak sense, which the tiles of a cloud of points are not.
    """
    blocks, parents = count_blocks(links, fine, int(fine.max()) + 1), per_group(coarse, fine)
    inside = count_blocks(links, coarse, int(coarse.max()) + 1).diagonal()
    is_divided = 2 * np.bincount(parents, blocks.diagonal()) > inside
    return compact(np.where(is_divided[coarse], fine, len(parents) + coarse))


def without_overlaps(
    adjacency: sp.csr_array, labels: np.ndarray, first_node: int = 0, ranks: Ranks = ALONE
) -> np.ndarray:
    """The partition without the groups that are only the overlap of others.

    A partition has to give nodes of mixed membership a group of their own. Such a group is known by its
    links to the others: as a mix w of them, it would have wᵀBw links inside, for the block counts B.
    A group stays only if its links beyond those gain more likelihood than it costs to name its members.
    Each of the `ranks` has the rows of `adjacency` from its `first_node` on, and gets their labels.
    """
    n_groups, own = int(labels.max()) + 1, labels[first_node : first_node + adjacency.shape[0]]
    neighbours = links_to_groups(adjacency, labels, n_groups)
    blocks = sp.csr_array(ranks.sum(one_hot(own, n_groups).T @ neighbours))
    is_kept, inside = blocks.diagonal() > 0, np.maximum(blocks.diagonal(), 1)
    if not is_kept.any():
        return np.zeros_like(own)
    scale = sp.diags_array(inside**-0.5)
    blocks = (scale @ (blocks - sp.diags_array(blocks.diagonal())) @ scale).sorted_indices()
    sizes = np.bincount(labels)
    costs = sizes * np.log(len(labels) / sizes)

    def is_justified(group: int, explained: float) -> bool:
        share = np.clip(explained, 1e-12, 1)
        return inside[group] / 2 * (share - 1 - np.log(share)) >= costs[group]

    bounds = (blocks**2).sum(axis=1)  # the share that would be explained if the other groups never met
    for group in np.argsort(-bounds, kind="stable"):
        if not is_kept[group] or is_justified(group, bounds[group]):
            continue
        row = slice(blocks.indptr[group], blocks.indptr[group + 1])
        others, ties = (part[row][is_kept[blocks.indices[row]]] for part in (blocks.indices, blocks.data))
        if len(others) > 1:
            closest = np.argsort(-ties, kind="stable")[: SETTINGS.max_overlapped]
            others, ties = others[closest], ties[closest]
            among = blocks[others][:, others].toarray() + np.eye(len(others))
            is_kept[group] = is_justified(group, nnls(among, ties, maxiter=100 * len(others))[0] @ ties)
    labels, moving = np.cumsum(is_kept)[own] - 1, ~is_kept[own]
    if moving.any():
        labels[moving] = neighbours[moving][:, is_kept].argmax(axis=1)
    return labels


def start_state(
    model: Blockmodel, adjacency: sp.csr_array, labels: np.ndarray, first_node: int = 0, ranks: Ranks = ALONE
) -> State:
    """A state that explains the links about as well as the partition `labels` does.

    Each of the `ranks` has the rows of `adjacency` from its `first_node` on, and gets those of the state.
    Every sum over nodes is exact, so the state does not depend on how the rows are divided.
    """
    degrees, sizes = np.diff(adjacency.indptr), np.bincount(labels, minlength=model.n_groups)
    members = one_hot(labels[first_node : first_node + len(degrees)], model.n_groups)
    neighbours = links_to_groups(adjacency, labels, model.n_groups)
    corrections, degree_prior = np.zeros(len(degrees)), np.zeros(2)
    if model.likelihood == "full":
        blocks = ranks.sum(members.T @ neighbours).toarray()
        densities = (blocks + model.strength_prior) / (np.outer(sizes, sizes) + 1 + model.strength_prior)
        return State(members.astype(np.float32).toarray(), corrections, logit(densities), degree_prior)

    # A node's memberships follow its neighbours' groups, with half a link more for its own.
    shares = neighbours + 0.5 * members
    shares = sp.diags_array(1 / shares.sum(axis=1)) @ shares
    ends = ranks.sum(members.T @ degrees)
    if model.has_corrections:
        # e^r is proportional to degree + ½, and q then gives each community its members' links.
        scale = np.sqrt(SETTINGS.background_share / (ends + 0.5 * sizes).sum())
        strengths = np.log((ends + 1) / (scale * (ends + 0.5 * sizes) + 1e-9) ** 2).clip(
            0.1, 2 * model.strength_prior
        )
        counts = ranks.sum(np.bincount(degrees, minlength=max(ranks.gather(degrees.max(initial=0))) + 1))
        levels = np.log(scale * (np.arange(len(counts)) + 0.5))
        mean = np.average(levels, weights=counts)
        spread = np.sqrt(np.average((levels - mean) ** 2, weights=counts))
        corrections, degree_prior = levels[degrees], np.array([mean, np.log(max(spread, 0.5))])
    else:
        totals = (
            ranks.sum(np.bincount(shares.indices, np.rint(shares.data / _GRAIN), model.n_groups)) * _GRAIN
        )
        strengths = logit(np.minimum((ends + 1) / (totals**2 + 2), 0.9))
    shares = _largest(shares, model.n_slots) if model.n_slots else shares.astype(np.float32).toarray()
    return State(shares, corrections, strengths[None], degree_prior)


def _largest(shares: sp.csr_array, count: int) -> sp.csr_array:
    """Each row's `count` largest entries, scaled to sum to 1."""
    shares = shares.sorted_indices()
    for node in np.flatnonzero(np.diff(shares.indptr) > count):
        row = shares.data[shares.indptr[node] : shares.indptr[node + 1]]
        row[np.argsort(-row, kind="stable")[count:]] = 0
        row /= row.sum()
    shares.eliminate_zeros()
    return shares.astype(np.float32)
