"""Counts by integer key: a plain array where the keys are few, a hash table where they are not."""

from typing import NamedTuple

import numpy as np

from fastrel._memory import SMALL, require_memory
from fastrel.partition.jit import inlined

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Tally(NamedTuple):
    keys: np.ndarray  # empty for a plain array
    counts: np.ndarray
    moments: np.ndarray
    room: np.ndarray  # one number: the new keys that still fit. Keys are never removed


def empty_tally(n_keys: int, n_entries: int, limit: int, real: bool = False) -> Tally:
    """For keys below `n_keys`. It is an array up to `limit` of them, else a table for `n_entries` or more."""
    capacity = 1 << (2 * n_entries).bit_length()
    plain = n_keys <= max(limit, 2 * capacity)
    size, room = (n_keys, 2**62) if plain else (capacity, capacity * 3 // 4)
    n_bytes = 2 * size * (8 + 8 * (not plain) + 16 * real)  # as much again goes with it
    if n_bytes > SMALL:
        require_memory(
            n_bytes, "a blockmodel with this many groups", "fit fewer groups, or a part of the graph"
        )
    keys = np.full(0 if plain else size, -1)
    return Tally(
        keys, np.zeros(size, np.int64), np.zeros(size if real else 0, np.complex128), np.array([room])
    )


@inlined
def find(tally: Tally, key: int) -> np.uint64:
    """Where `key` is counted. For a new key that is an empty place, which reads as zero."""
    if len(tally.keys) == 0:
        return np.uint64(key)
    mask = np.uint64(len(tally.keys) - 1)
    at = (np.uint64(key) * _GOLDEN >> np.uint64(32)) & mask
    while tally.keys[at] != key and tally.keys[at] >= 0:
        at = (at + np.uint64(1)) & mask
    return at


@inlined
def add(tally: Tally, key: int, count: int, moments: complex) -> np.uint64:
    """Add to a key's count, and return its place."""
    at = find(tally, key)
    if len(tally.keys) and tally.keys[at] < 0:
        tally.keys[at] = key
        tally.room[0] -= 1
    tally.counts[at] += count
    if len(tally.moments):
        tally.moments[at] += moments
    return at


@inlined
def key_at(tally: Tally, place: int) -> int:
    return tally.keys[place] if len(tally.keys) else place
