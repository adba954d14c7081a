"""From rows of node positions to each link once, in an order that the rows' order cannot change."""

from typing import Any

import numpy as np

from fastrel._memory import SMALL, require_memory

BLOCK = 1 << 15  # temporaries of this many rows stay in the cache


def merge_bytes(n_rows: float, weighted: bool) -> float:
    return n_rows * (48 if weighted else 19)


def merge_rows(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, n_nodes: int, directed: bool
) -> tuple[np.ndarray, np.ndarray | None, int]:
    """The sorted links, their summed weights, and the number of self loops that were dropped.

    A pair whose weights add up to 0 has no link.
    """
    if (n_bytes := merge_bytes(len(sources), weights is not None)) > SMALL:
        require_memory(n_bytes, f"a graph of {len(sources):,} rows", "build it from a part of them")
    bits = n_nodes.bit_length()
    # The keys wait in the second half of the links' own memory, which is then filled from the front.
    links = np.empty((len(sources), 2), dtype=np.int64)
    spare, keys = links.reshape(2, -1)
    _pack(sources, targets, bits, directed, keys)
    n_loops = len(keys) - int(np.count_nonzero(keys))
    if weights is None:
        keys.sort()
        _unpack(keys[n_loops:], run_starts(keys[n_loops:]), bits, links)
        return links, None, n_loops

    keys, ordered = _sort_together(keys, weights, spare)
    keys, ordered = keys[n_loops:], ordered[n_loops:]
    first = run_starts(keys)
    _unpack(keys, first, bits, links)
    del keys
    totals = _sum_runs(ordered, first)
    if not directed and 0 < 2 * len(links) <= len(first):
        forward, backward = (
            merge_rows(low[rows], high[rows], weights[rows], n_nodes, directed=True)
            for low, high, rows in (
                (sources, targets, sources < targets),
                (targets, sources, sources > targets),
            )
        )
        if np.array_equal(forward[0], backward[0]) and equal_but_for_rounding(forward[1], backward[1]):
            return forward[0], forward[1], n_loops  # a symmetric matrix, written out in full
    if np.isinf(totals).any():
        raise ValueError("the weights of a repeated link add up to infinity; scale them down")
    if not totals.all():
        links, totals = links[totals != 0], totals[totals != 0]
    return links, totals, n_loops


def equal_but_for_rounding(first: Any, second: Any) -> bool:
    """Whether two arrays of weights agree to single precision, as the halves of a computed similarity do."""
    sizes = np.maximum(np.abs(first), np.abs(second))
    # A weight near 0 is a difference of larger terms, and carries their error.
    floor = 8 * np.finfo(np.result_type(first, np.float32)).eps * sizes.max(initial=0)
    return bool((np.abs(first - second) <= 1e-6 * sizes + floor).all())


def _pack(sources: np.ndarray, targets: np.ndarray, bits: int, directed: bool, keys: np.ndarray) -> None:
    """Each pair as one integer that sorts as the pair does. Self loops are 0, and so sort to the front."""
    for start in range(0, len(keys), BLOCK):
        rows = slice(start, start + BLOCK)
        first, second = sources[rows], targets[rows]
        if not directed:
            first, second = np.minimum(first, second), np.maximum(first, second)
        keys[rows] = (first.astype(np.int64) << bits | second) * (first != second)


def _unpack(keys: np.ndarray, kept: np.ndarray, bits: int, links: np.ndarray) -> None:
    """Fill `links` and cut it to length, after which no view of it may be read."""
    row = 0
    for start in range(0, len(keys), BLOCK):
        block = keys[start : start + BLOCK][kept[start : start + BLOCK]]
        links[row : row + len(block), 0] = block >> bits
        links[row : row + len(block), 1] = block & (1 << bits) - 1
        row += len(block)
    links.resize((row, 2), refcheck=False)


def take_pairs(pairs: np.ndarray, rows: Any) -> np.ndarray:
    """`pairs[rows]`, which NumPy is several times slower to index with a mask or numbers."""
    if isinstance(rows, slice):
        return pairs[rows]
    return pairs.compress(rows, axis=0) if rows.dtype == bool else pairs.take(rows, axis=0)


def run_starts(keys: np.ndarray) -> np.ndarray:
    first = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first


def _sort_together(keys: np.ndarray, weights: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorts each key with its row number in the low bits, which is several times faster than argsort."""
    row_bits = len(keys).bit_length()
    lost_bits = max(0, int(keys.max(initial=0)).bit_length() + row_bits - 63)
    for start in range(0, len(keys), BLOCK):
        block = keys[start : start + BLOCK]
        order[start : start + BLOCK] = block >> lost_bits << row_bits | np.arange(start, start + len(block))
    order.sort()
    order &= (1 << row_bits) - 1
    keys, weights = keys[order], weights[order]
    if lost_bits:  # only keys that agree in all other bits can be out of order
        tied = np.bitwise_xor(keys[1:], keys[:-1], out=order[1:]) < 1 << lost_bits
        rows = np.flatnonzero(np.r_[tied, False] | np.r_[False, tied])
        order = rows[np.argsort(keys[rows], kind="stable")]
        keys[rows], weights[rows] = keys[order], weights[order]
    return keys, weights


def _sum_runs(weights: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Rounding makes a sum depend on the order of its terms, so each run adds its own smallest first."""
    totals = weights[first]
    repeated = ~first
    repeated[:-1] |= ~first[1:]
    rows = np.flatnonzero(repeated)
    starts = np.flatnonzero(first[rows])
    lengths = np.diff(starts, append=len(rows))
    terms = weights[rows]
    long = np.flatnonzero(np.repeat(lengths > 2, lengths))  # two terms add up alike either way
    terms[long] = terms[long[np.lexsort((terms[long], first[rows].cumsum()[long]))]]
    with np.errstate(over="ignore"):
        totals[repeated[first]] = np.add.reduceat(terms, starts)
    return totals
