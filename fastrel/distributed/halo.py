"""Halo exchange: other ranks' rows are sent and kept in sparse form, and unpacked a chunk at a time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel._jit import jit
from fastrel.distributed.group import GroupRanks


class Halo(NamedTuple):
    """The rows of the nodes whose bit is set in `wanted`, in their order."""

    wanted: np.ndarray
    n_before: np.ndarray  # the bits that are set before each word
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    corrections: np.ndarray


def exchange_halo(
    partners: np.ndarray, rows: np.ndarray, corrections: np.ndarray, cuts: np.ndarray, ranks: GroupRanks
) -> Halo:
    """Ask for the `partners` that other ranks hold, and answer them from this rank's own `rows`."""
    first, last = cuts[ranks.rank : ranks.rank + 2].tolist()
    wanted = np.zeros(-(-cuts[-1] // 32), np.uint32)
    _mark(partners, first, last, wanted)
    asked = ranks.exchange([wanted[a // 32 : -(-b // 32)] for a, b in pairwise(cuts)])
    own, small = _without_zeros(rows), np.min_scalar_type(rows.shape[1])

    def answer(words: np.ndarray) -> tuple[np.ndarray, ...]:
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")[first % 32 :][: last - first]
        chosen = own[nodes := np.flatnonzero(bits.view(bool))]
        return (
            np.diff(chosen.indptr).astype(small),
            chosen.indices.astype(small),
            chosen.data,
            corrections[nodes],
        )

    lengths, *parts = map(np.concatenate, zip(*ranks.exchange(list(map(answer, asked))), strict=True))
    return Halo(wanted, _starts(np.bitwise_count(wanted)), _starts(lengths), *parts)


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=starts[1:])
    return starts


def _without_zeros(rows: np.ndarray) -> sp.csr_array:
    size = np.count_nonzero(rows.view(np.int32))
    index = np.int32 if size < 2**31 else np.int64
    starts, columns, values = (
        np.zeros(len(rows) + 1, index),
        np.empty(size + 1, index),
        np.empty(size + 1, np.int32),
    )
    _compress(rows.view(np.int32), starts, columns, values)
    return sp.csr_array((values[:size].view(np.float32), columns[:size], starts), rows.shape)


@jit
def _compress(rows: np.ndarray, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    size = np.uint64(0)
    for node in range(len(rows)):
        for column in range(rows.shape[1]):  # always written, since a branch here could not be predicted
            columns[size], values[size] = column, rows[node, column]
            size += np.uint64(rows[node, column] != 0)
        starts[node + 1] = size


@jit
def _mark(partners: np.ndarray, first: int, last: int, wanted: np.ndarray) -> None:
    for node in partners:
        wanted[np.uint32(node) >> 5] |= ((node < first) | (node >= last)) << (node & 31)


@jit
def unpack(
    halo: Halo, partners: np.ndarray, first: int, last: int, rows: np.ndarray, corrections: np.ndarray
) -> int:
    """Write the halo nodes among `partners` to `rows`, and return how many there are.

    Each partner's number is replaced by its place: the rank's own nodes come first, and then `rows`.
    """
    places, n_unpacked = np.empty(len(partners) + 1, np.int64), 0
    for at, node in enumerate(partners):
        is_remote = (node < first) | (node >= last)
        places[n_unpacked] = node
        partners[at] = last - first + n_unpacked if is_remote else node - first
        n_unpacked += is_remote
    # Separate loops let the cache misses of many lookups overlap.
    for place in range(n_unpacked):
        word, bit = places[place] >> 5, places[place] & 31
        places[place] = halo.n_before[word] + _count_bits(halo.wanted[word] & ((1 << bit) - 1))
    stops = np.empty(n_unpacked, np.int64)
    for place in range(n_unpacked):
        row = places[place]
        corrections[place] = halo.corrections[row]
        places[place], stops[place] = halo.starts[row], halo.starts[row + 1]
    rows[:n_unpacked] = 0
    for place in range(n_unpacked):
        for entry in range(np.uint64(places[place]), np.uint64(stops[place])):
            rows[place, halo.columns[entry]] = halo.values[entry]
    return n_unpacked


@jit
def _count_bits(word: int) -> int:
    word -= word >> 1 & 0x55555555
    word = (word & 0x33333333) + (word >> 2 & 0x33333333)
    return ((word + (word >> 4) & 0x0F0F0F0F) * 0x01010101) >> 24 & 0xFF
