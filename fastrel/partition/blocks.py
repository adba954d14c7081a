"""Block counts: the links between groups, and from nodes to groups."""

import numpy as np
import scipy.sparse as sp

from fastrel.graph.counting import parts_of
from fastrel.partition.labels import one_hot


def count_blocks(
    links: np.ndarray, labels: np.ndarray, n_groups: int, counts: np.ndarray | None = None
) -> sp.csr_array:
    """K×K: how many links have their first end in one group and their second in another."""
    labels = labels.astype(np.min_scalar_type(n_groups))  # the narrower, the more of them stay in the cache
    blocks = sp.csr_array((n_groups, n_groups))
    for rows in parts_of(len(links)):
        first, second = labels.take(links[rows]).T
        values = np.ones(len(first)) if counts is None else counts[rows]
        part = sp.coo_array((values, (first, second)), blocks.shape)
        blocks += sp.csr_array(part.toarray() if n_groups**2 < len(first) else part)  # sorting takes longer
    return blocks


def links_to_groups(adjacency: sp.csr_array, labels: np.ndarray, n_groups: int) -> sp.csr_array:
    """N×K float64: each node's links to each group. `adjacency` may be of any type, and is not converted."""
    members = one_hot(labels, n_groups)
    return sp.vstack([adjacency[rows] @ members for rows in parts_of(adjacency.shape[0])], format="csr")
