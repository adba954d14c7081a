"""Sums over a graph's links, taken in parts so that no temporary is as long as the links."""

import numpy as np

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
