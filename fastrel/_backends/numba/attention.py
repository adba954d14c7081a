"""Set attention, one cache-sized tile of scores at a time."""

from itertools import pairwise, product

import numpy as np
from numba import njit

from fastrel._backends.numba import blocks
from fastrel._backends.threads import map_threads

_TILE = 192


def attention_forward(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, offsets: np.ndarray | None, out: np.ndarray, **_: int
) -> None:
    tiles = _key_tiles(offsets, k.shape[1])
    out[:] = 0

    def attend(task: tuple[int, slice]) -> None:
        head, queries = task
        for run, keys in tiles:
            scores = q[head, queries] @ k[head, keys].T
            _rectify(scores.ravel())
            out[0, run, head, queries] += scores @ v[head, keys]

    map_threads(attend, product(range(len(q)), blocks(q.shape[1], _TILE)))


def attention_backward(
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    offsets: np.ndarray | None,
    grad_out: np.ndarray,
    grad_q: np.ndarray,
    grad_k: np.ndarray,
    grad_v: np.ndarray,
    **_: int,
) -> None:
    tiles = _key_tiles(offsets, k.shape[1])
    grad_q[:] = grad_k[:] = grad_v[:] = 0

    def differentiate(head: int) -> None:
        for (run, keys), queries in product(tiles, blocks(q.shape[1], _TILE)):
            scores = q[head, queries] @ k[head, keys].T
            grad_scores = grad_out[run, head, queries] @ v[head, keys].T
            _rectify_both(scores.ravel(), grad_scores.ravel())
            grad_q[0, head, queries] += grad_scores @ k[head, keys]
            grad_k[0, head, keys] += grad_scores.T @ q[head, queries]
            grad_v[0, head, keys] += scores.T @ grad_out[run, head, queries]

    map_threads(differentiate, range(len(q)))


def _key_tiles(offsets: np.ndarray | None, n_keys: int) -> list[tuple[int, slice]]:
    bounds = pairwise([0, n_keys] if offsets is None else offsets.tolist())
    return [
        (run, slice(start, min(start + _TILE, end)))
        for run, (begin, end) in enumerate(bounds)
        for start in range(begin, end, _TILE)
    ]


@njit(cache=True, nogil=True)
def _rectify(scores: np.ndarray) -> None:
    for i in range(len(scores)):
        scores[i] = np.float32(0) if scores[i] <= 0 else scores[i]


@njit(cache=True, nogil=True)
def _rectify_both(scores: np.ndarray, grad_scores: np.ndarray) -> None:
    for i in range(len(scores)):
        grad_scores[i] *= np.float32(scores[i] > 0)
        scores[i] = max(scores[i], np.float32(0))
