"""The priors, and a chain's first state."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import nnls
from scipy.special import logit

from fastrel._ranks import ALONE, Ranks
from fastrel.graph.counting import links_to_groups
from fastrel.models.base import one_hot
from fastrel.ops.pairs import Blockmodel, State

# Kα. Before seeing the graph, one in six of a node's links is expected outside its main community.
CONCENTRATION = 0.2
# The share of the links that owe nothing to a community: fixed in the assortative model, else only a start.
BACKGROUND_SHARE = 0.03
_GRAIN = 2.0**-22  # whole numbers of these add up exactly, over any graph


def default_model(likelihood: str, n_groups: int, adjacency: sp.csr_array) -> Blockmodel:
    alpha = CONCENTRATION / n_groups
    if likelihood == "degree-corrected":
        return Blockmodel(likelihood, n_groups, alpha, strength_prior=10.0)
    if likelihood == "assortative":
        density = (adjacency.nnz + 1) / adjacency.shape[0] ** 2
        return Blockmodel(likelihood, n_groups, alpha, 1.0, background=BACKGROUND_SHARE * density)
    # Beta(1, 1) would add a link to each of the K²/2 blocks, more than a sparse graph has.
    return Blockmodel(likelihood, n_groups, alpha, strength_prior=1 / n_groups)


def without_overlaps(adjacency: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """The partition without the groups that are only the overlap of others.

    A partition has to give nodes of mixed membership a group of their own. Such a group is known by its
    links to the others: as a mix w of them, it would have wᵀBw links inside, for the block counts B.
    A group stays only if its links beyond those gain more likelihood than it costs to name its members.
    """
    members = one_hot(labels, labels.max() + 1)
    neighbours = adjacency @ members
    blocks = (members.T @ neighbours).toarray()
    is_kept, inside = blocks.diagonal() > 0, np.maximum(blocks.diagonal(), 1)
    if not is_kept.any():
        return np.zeros_like(labels)
    blocks /= np.sqrt(np.outer(inside, inside))
    np.fill_diagonal(blocks, 0)
    sizes = np.bincount(labels)
    costs = sizes * np.log(len(labels) / sizes)

    def pays(group: int, explained: float) -> bool:
        share = np.clip(explained, 1e-12, 1)
        return inside[group] / 2 * (share - 1 - np.log(share)) >= costs[group]

    bounds = (blocks**2).sum(axis=1)  # the share that would be explained if the other groups never met
    for group in np.argsort(-bounds, kind="stable"):
        others = np.flatnonzero(is_kept & (blocks[group] > 0))
        if is_kept[group] and len(others) > 1 and not pays(group, bounds[group]):
            among = blocks[np.ix_(others, others)] + np.eye(len(others))
            mix, _ = nnls(among, blocks[group, others], maxiter=100 * len(others))
            is_kept[group] = pays(group, mix @ blocks[group, others])
    labels, moving = np.cumsum(is_kept)[labels] - 1, ~is_kept[labels]
    if moving.any():
        labels[moving] = neighbours[moving][:, is_kept].argmax(axis=1)
    return labels


def start_state(
    model: Blockmodel, adjacency: sp.csr_array, labels: np.ndarray, first_node: int = 0, ranks: Ranks = ALONE
) -> State:
    """A state that explains the links about as well as the partition `labels` does.

    Each of the `ranks` has the rows of `adjacency` from its `first_node` on, and gets those of the state.
    Every sum over nodes is exact, so it does not matter who has which.
    """
    degrees, sizes = np.diff(adjacency.indptr), np.bincount(labels, minlength=model.n_groups)
    members = one_hot(labels[first_node : first_node + len(degrees)], model.n_groups)
    neighbours = links_to_groups(adjacency, labels, model.n_groups)
    corrections, degree_prior = np.zeros(len(degrees)), np.zeros(2)
    if model.likelihood == "full":
        blocks = ranks.sum(members.T @ neighbours).toarray()
        densities = (blocks + model.strength_prior) / (np.outer(sizes, sizes) + 1 + model.strength_prior)
        return State(members.astype(np.float32).toarray(), corrections, logit(densities), degree_prior)

    # A link between two groups is put down to either end's joining the other's community.
    shares = neighbours + 0.5 * members
    shares = sp.diags_array(1 / shares.sum(axis=1)) @ shares
    ends = ranks.sum(members.T @ degrees)
    if model.has_corrections:
        # A node's e^r is its degree + ½, times a scale. A community then has its own nodes' sum of it.
        scale = np.sqrt(BACKGROUND_SHARE / (ends + 0.5 * sizes).sum())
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
    return State(shares.astype(np.float32).toarray(), corrections, strengths[None], degree_prior)
