"""Arrays whose rows are read at random."""

import math

import numpy as np

# Four cache lines. The gated layer gathers two of every four; at other offsets Zen 4 drops its prefetches.
_ALIGNMENT = 64


def empty_rows(*shape: int) -> np.ndarray:
    """A float32 array in huge pages if it is large, aligned so that a row lies on as few lines as it can."""
    cells = np.empty(math.prod(shape) + _ALIGNMENT, np.float32)
    first = -cells.ctypes.data // 4 % _ALIGNMENT
    return cells[first : first - _ALIGNMENT].reshape(shape)
