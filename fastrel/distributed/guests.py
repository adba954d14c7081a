"""Fetching other ranks' rows. They travel and wait without their zeros, and are spread out only for use."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numba import njit

from fastrel.distributed.group import GroupRanks

jit = njit(cache=True, nogil=True)


class Guests(NamedTuple):
    """The rows of the nodes whose bit is set in `wanted`, in their order."""

    wanted: np.ndarray
    n_before: np.ndarray  # the bits that are set before each word
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    corrections: np.ndarray


def fetch(
    partners: np.ndarray, rows: np.ndarray, corrections: np.ndarray, cuts: np.ndarray, ranks: GroupRanks
) -> Guests:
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
    return Guests(wanted, _starts(np.bitwise_count(wanted)), _starts(lengths), *parts)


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
def seat(
    guests: Guests, partners: np.ndarray, first: int, last: int, rows: np.ndarray, corrections: np.ndarray
) -> int:
    """Write out the guests among `partners` in `rows`, and return how many there are.

    Each partner's number is replaced by its place: the rank's own nodes come first, and then `rows`.
    """
    seated, n_seated = np.empty(len(partners) + 1, np.int64), 0
    for at, node in enumerate(partners):
        is_guest = (node < first) | (node >= last)
        seated[n_seated] = node
        partners[at] = last - first + n_seated if is_guest else node - first
        n_seated += is_guest
    # Each lookup has a loop of its own, so that many of them wait for memory at the same time.
    for place in range(n_seated):
        word, bit = seated[place] >> 5, seated[place] & 31
        seated[place] = guests.n_before[word] + _count_bits(guests.wanted[word] & ((1 << bit) - 1))
    stops = np.empty(n_seated, np.int64)
    for place in range(n_seated):
        guest = seated[place]
        corrections[place] = guests.corrections[guest]
        seated[place], stops[place] = guests.starts[guest], guests.starts[guest + 1]
    rows[:n_seated] = 0
    for place in range(n_seated):
        for entry in range(np.uint64(seated[place]), np.uint64(stops[place])):
            rows[place, guests.columns[entry]] = guests.values[entry]
    return n_seated


@jit
def _count_bits(word: int) -> int:
    word -= word >> 1 & 0x55555555
    word = (word & 0x33333333) + (word >> 2 & 0x33333333)
    return ((word + (word >> 4) & 0x0F0F0F0F) * 0x01010101) >> 24 & 0xFF
