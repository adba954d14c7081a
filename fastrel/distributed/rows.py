"""A row-partitioned sparse adjacency matrix."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel.distributed.group import GroupRanks

ENTRIES_AT_A_TIME = 1 << 20
_NODE_WEIGHT = 16  # a node takes about as much time and memory as this many of its links' ends

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns and values


class Rows(NamedTuple):
    """Rank r has the rows from `cuts[r]` up to `cuts[r + 1]`."""

    own: sp.csr_array
    cuts: np.ndarray
    first: int
    nnz: int  # this and `shape` are the whole matrix's

    @property
    def shape(self) -> tuple[int, int]:
        return self.own.shape[1], self.own.shape[1]

    @property
    def held(self) -> slice:
        return slice(self.first, self.first + self.own.shape[0])

    def entries(self, numbers: np.ndarray) -> Iterator[Entries]:
        """This rank's entries, some at a time, with each node under its number in `numbers`."""
        starts = self.own.indptr
        stops = np.searchsorted(starts, np.arange(0, starts[-1], ENTRIES_AT_A_TIME)[1:]).tolist()
        for begin, end in zip([0, *stops], [*stops, len(starts) - 1], strict=True):
            rows = numbers[self.held][begin:end].repeat(np.diff(starts[begin : end + 1]))
            run = slice(starts[begin], starts[end])
            yield rows, numbers[self.own.indices[run]], self.own.data[run]


def even_cuts(ends: np.ndarray, n_nodes: int, bits: int, n_ranks: int) -> np.ndarray:
    """Shares of about equal work, made of whole runs of 2^bits nodes. `ends` counts each run's entries."""
    bounds = np.minimum(np.arange(len(ends) + 1) << bits, n_nodes)
    work = np.r_[0, ends.cumsum()] + _NODE_WEIGHT * bounds
    return bounds[np.searchsorted(work, work[-1] * np.arange(n_ranks + 1) // n_ranks)]


def scatter(batches: Iterable[Entries], cuts: np.ndarray, dtype: type, ranks: GroupRanks) -> Rows:
    """Send each entry to the rank of its row. Repeats are added up, or count once if `dtype` is bool."""
    first, last = cuts[ranks.rank : ranks.rank + 2].tolist()
    shape, batches, nothing = (last - first, int(cuts[-1])), iter(batches), np.zeros(0, np.int32)
    received: list[Entries] = [(nothing, nothing, nothing.astype(dtype))]
    while any(ranks.gather((batch := next(batches, None)) is not None)):
        rows, columns, values = batch or received[0]
        owners = np.searchsorted(cuts[1:], rows, "right").astype(np.min_scalar_type(ranks.size))
        order, stops = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=ranks.size).cumsum()
        parts: Entries = (
            (rows - cuts[owners]).astype(np.int32),
            columns.astype(np.int32),
            values.astype(dtype),
        )
        received += ranks.exchange([tuple(x[at] for x in parts) for at in np.split(order, stops[:-1])])
    rows, columns, values = map(np.concatenate, zip(*received, strict=True))
    del received
    own = sp.csr_array((values, (rows, columns)), shape)
    return Rows(own, cuts, first, ranks.sum(own.nnz))


def whole_matrix(rows: Rows, ranks: GroupRanks) -> sp.csr_array | None:
    """On the first rank."""
    shares = ranks.collect(rows.own)
    return sp.vstack(shares, format="csr") if shares else None
