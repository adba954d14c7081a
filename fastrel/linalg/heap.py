"""A binary min-heap that keeps the k best of a node's partners."""

import numpy as np

from fastrel._jit import jit


@jit
def replace_worst(partners: np.ndarray, values: np.ndarray, partner: int, value: np.float32) -> None:
    """Put `partner` in place of the worst, which is first.

    A heap starts full, with partners of −1 and values of −∞.
    """
    place = 0
    while 2 * place + 1 < len(values):
        child = 2 * place + 1
        if child + 1 < len(values) and values[child + 1] < values[child]:
            child += 1
        if values[child] >= value:
            break
        partners[place], values[place] = partners[child], values[child]
        place = child
    partners[place], values[place] = partner, value


def empty_heaps(n_nodes: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full((n_nodes, width), -1, np.int64), np.full((n_nodes, width), -np.inf, np.float32)
