"""Tall matrix products in fixed blocks of rows."""

import numpy as np
from numpy import ndarray as Array

from fastrel._backends.numba import blocks
from fastrel._backends.numba.multiply import multiply
from fastrel._backends.threads import map_threads
from fastrel._jit import jit

_BLOCK = 2048
_TILE = 48


def products_rows(left: Array, right: Array, add: Array | None, out: Array, **_: int) -> None:
    def multiply_block(rows: slice) -> None:
        if add is not None:
            out[rows] = add[rows]
        _multiply_rows(left[rows], right, out[rows], add is not None)

    map_threads(multiply_block, blocks(len(left), _BLOCK))


def products_outer(left: Array, right: Array, out: Array, **_: object) -> None:
    parts = blocks(len(left), max(_BLOCK, len(left) // 64))
    out[:] = sum(map_threads(lambda rows: _sum_outer(left[rows], right[rows]), parts))


@jit
def _multiply_rows(left: Array, right: Array, out: Array, add: bool) -> None:
    for row in range(0, len(left), _TILE):
        multiply(left[row : row + _TILE], right, out[row : row + _TILE], add)


@jit
def _sum_outer(left: Array, right: Array) -> Array:
    total = np.zeros((left.shape[1], right.shape[1]), np.float32)
    for row in range(0, len(left), _TILE):
        multiply(left[row : row + _TILE].T, right[row : row + _TILE], total, True)
    return total
