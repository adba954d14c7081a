"""Doubt about a tree of communities by the Bayesian bootstrap: it is regrown from randomly weighed links.

Only the links between the tree's leaves are weighed, so a draw costs a small part of a search.
"""

import numpy as np
import scipy.sparse as sp

from fastrel._backends.threads import map_threads
from fastrel.models.sbm.assortative.parts import Parts
from fastrel.models.sbm.assortative.selection import standing_out
from fastrel.models.sbm.settings import SETTINGS
from fastrel.partition import best_matching


def staying(graph: Parts, leaves: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """For each leaf, the chance that it stays in its group, which `groups` gives."""
    blocks, parts = graph.blocks(leaves), graph.of_groups(leaves)
    between = blocks.between
    rows = np.arange(between.n_nodes).repeat(between.lengths())
    lower, upper = np.minimum(rows, between.ends), np.maximum(rows, between.ends)
    arcs = np.argsort(lower * between.n_nodes + upper).reshape(-1, 2).T  # the two of each link
    scales = graph.dispersions[parts[rows[arcs[0]]]]
    shapes = between.weights[arcs[0]] / scales

    def stays(rng: np.random.Generator) -> np.ndarray:
        weights = np.empty_like(between.weights)
        weights[arcs[0]] = weights[arcs[1]] = np.maximum(scales * rng.standard_gamma(shapes), 1e-6)
        found = standing_out(graph, leaves, blocks._replace(between=between._replace(weights=weights)))
        return best_matching(sp.coo_array((blocks.sizes, (groups, found))))[groups] == found

    votes = np.mean(map_threads(stays, np.random.default_rng(seed).spawn(SETTINGS.n_bootstraps)), axis=0)
    # A few draws may all spare one part of a group or a component that they break up elsewhere.
    kept = [
        np.bincount(sets, votes * blocks.sizes)[sets] / np.bincount(sets, blocks.sizes)[sets]
        for sets in (groups, parts)
    ]
    return votes + SETTINGS.shared_doubt * (np.min([votes, *kept], axis=0) - votes)
