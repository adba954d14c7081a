"""The project's one partitioner for a symmetric sparse adjacency matrix."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fastrel.models.sbm.jit import compile_notice
from fastrel.models.sbm.network import from_adjacency, ranks
from fastrel.models.sbm.objective import make_objective
from fastrel.models.sbm.partition import Problem
from fastrel.models.sbm.search import search


def find_communities(adjacency: sp.sparray, n_groups: int | None = None, seed: int = 0) -> np.ndarray:
    """One community for each node, numbered from 0, by the assortative degree-corrected blockmodel.

    Any entry but zero is one link. Noise gives one group. A given `n_groups` is obeyed exactly. If the graph
    supports fewer, the likelihood decides: the description length would give each spare group a single node.
    """
    n_nodes = adjacency.shape[0]
    if n_groups is not None and not 1 <= n_groups <= n_nodes:
        raise ValueError(f"n_groups must be between 1 and the {n_nodes} nodes, not {n_groups}")
    with compile_notice():
        network = from_adjacency(adjacency)
        problem = Problem(network, make_objective(network, assortative=True), np.random.default_rng(seed))
        best = search(problem)
        if n_groups not in (None, best.n_groups):
            objective = make_objective(network, priors=n_groups < best.n_groups, assortative=True)
            best = search(replace(problem, objective=objective, n_groups=n_groups), best.labels)
    return ranks(best.labels).astype(np.int64)
