"""Node-wise cross-validation of a partition: the likelihood of held-out nodes' links under a blockmodel."""

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp

from fastrel.partition.blocks import count_blocks, links_to_groups

_CELLS_AT_A_TIME = 1 << 22


def held_out_gain(links: np.ndarray, labels: np.ndarray, new_rows: sp.csr_array) -> float:
    """The nats per link by which the groups predict new nodes' neighbours better than degrees alone do.

    `new_rows` has a row of links to the labelled nodes for each new node, whose own group is summed out.
    """
    sizes = np.bincount(labels)
    blocks = count_blocks(links, labels, len(sizes))
    blocks = sp.csr_array(blocks + blocks.T)
    volumes = blocks.sum(axis=1) + 1
    # Each group has one more link, spread over the groups by their volumes, so no block is impossible.
    blocks.data = np.log1p(blocks.data * volumes.sum() / volumes[blocks.indices])
    with np.errstate(divide="ignore"):
        log_prior = np.log(sizes / len(labels))
    counts, gain = links_to_groups(new_rows, labels, len(sizes)), 0.0
    size = max(_CELLS_AT_A_TIME // len(sizes), 1)
    for start in range(0, counts.shape[0], size):
        part = counts[start : start + size]
        by_group = (part @ blocks.T).toarray() - np.outer(part.sum(axis=1), np.log(volumes))
        gain += logsumexp(log_prior + by_group, axis=1).sum()
    return float(gain / max(counts.sum(), 1))
