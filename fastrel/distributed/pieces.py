"""Connected components by merging the ranks' forests, so that tiny ones stay out of a sharded chain."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fastrel.distributed.group import GroupRanks
from fastrel.distributed.rows import Rows, scatter
from fastrel.models.mixed.pieces import Pieces


class HeldPieces(NamedTuple):
    """A graph's pieces, and the nodes of them that this rank holds."""

    pieces: Pieces
    nodes: np.ndarray
    positions: np.ndarray  # in the whole graph
    links: np.ndarray  # 2×M such positions


def set_aside(rows: Rows, nodes: np.ndarray, ranks: GroupRanks) -> tuple[Rows, HeldPieces | None]:
    """The rows of the core, and the pieces."""
    components, degrees = _components(rows, ranks), ranks.collect(np.diff(rows.own.indptr))
    pieces = ranks.gather(None if ranks.rank else Pieces.among(components, np.concatenate(degrees)))[0]
    if pieces is None:
        return rows, None
    is_core = pieces.numbers < 0
    own = np.flatnonzero(~is_core[rows.held])
    sources, targets = rows.own[own].tocoo().coords
    positions = rows.first + own
    links = np.stack([positions[sources], targets])
    numbers = np.where(is_core, is_core.cumsum(dtype=np.int32) - 1, -1)
    batches: Any = ([part[entries[0] >= 0] for part in entries] for entries in rows.entries(numbers))
    core = scatter(batches, np.arange(ranks.size + 1) * is_core.sum() // ranks.size, bool, ranks)
    return core, HeldPieces(pieces, nodes[positions], positions, links[:, links[0] < links[1]])


def _components(rows: Rows, ranks: GroupRanks) -> np.ndarray:
    """Each node's component, on the first rank. The ranks pass on what they know along a binary tree."""
    n_nodes, own = rows.shape[0], rows.own
    starts = np.pad(own.indptr, (rows.first, n_nodes - rows.held.stop), "edge")
    labels = connected_components(sp.csr_array((own.data, own.indices, starts), rows.shape), False)[1]
    for level in range((ranks.size - 1).bit_length()):
        parent = ranks.rank - (1 << level) if ranks.rank % (2 << level) == 1 << level else None
        for other in ranks.exchange([labels if rank == parent else None for rank in range(ranks.size)]):
            if other is not None:
                ends, size = (
                    (labels, other + np.int64(labels.max() + 1)),
                    int(labels.max()) + int(other.max()) + 2,
                )
                joins = sp.csr_array((np.ones(n_nodes, bool), ends), (size, size))
                labels = connected_components(joins, False)[1][labels]
    return labels
