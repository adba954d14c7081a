"""Sums over a graph's links, taken in parts so that no temporary is as long as the links."""

import numpy as np
import scipy.sparse as sp

_MOST_PARTS, _FEWEST_ROWS = 32, 1 << 18


def parts_of(n_rows: int) -> list[slice]:
    """At least one run of rows. They are few, so that each may cost as much as there are nodes."""
    size = max(-(-n_rows // _MOST_PARTS), _FEWEST_ROWS)
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def count_ends(links: np.ndarray, n_nodes: int, counts: np.ndarray | None = None) -> np.ndarray:
    """N×2: how many links start and end at each node, each link counted once or `counts` times."""
    totals = np.zeros((2, n_nodes), np.int64)
    for rows in parts_of(len(links)):
        for total, ends in zip(totals, links[rows].T, strict=True):
            np.add.at(total, ends, 1 if counts is None else counts[rows].astype(np.int64))
    return totals.T.copy()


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
    n_nodes = len(labels)
    index = adjacency.indices.dtype
    parts = np.ones(n_nodes), labels.astype(index), np.arange(n_nodes + 1, dtype=index)
    members = sp.csr_array(parts, (n_nodes, n_groups))
    return sp.vstack([adjacency[rows] @ members for rows in parts_of(adjacency.shape[0])], format="csr")
