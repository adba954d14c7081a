"""Sweeps of a large graph on several threads, by semi-synchronous updates.

All nodes of a batch choose their moves from the same state, and the moves are then made in order. A batch is
a sixteenth of the nodes, so few neighbours share one. The batches do not depend on the number of threads.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from fastrel._backends.threads import map_threads, n_threads
from fastrel.partition.jit import WORK_PER_CALL

_N_BATCHES = 16
# Work is counted in arcs read.
_LEAST_WORK = 2_000_000  # of a sweep; with less, the calls for its batches would add over a tenth to its time
_WORK_PER_THREAD = 20_000  # in a batch; with less, waking a thread takes longer than its work

Scratch = TypeVar("Scratch")


def is_worth_batches(work: float) -> bool:
    return work >= _LEAST_WORK


def sweep_in_batches(
    order: np.ndarray,
    run: int,
    work: float,
    new_scratch: Callable[[], Scratch],
    choose: Callable[[np.ndarray, Scratch], np.ndarray],
    move: Callable[[np.ndarray], object] | None,
) -> None:
    """`choose` returns those of its nodes that would move, and writes only what belongs to its nodes.

    The nodes of `order` are dealt to the batches a `run` at a time, so that most reads are in sequence.
    If none are to `move`, one batch will do.
    """
    n_batches = max(_N_BATCHES if move else 1, int(work // WORK_PER_CALL))
    n_shares = min(n_threads(), max(int(work // (n_batches * _WORK_PER_THREAD)), 1))
    scratches, runs = (
        [new_scratch() for _ in range(n_shares)],
        order[: len(order) // run * run].reshape(-1, run),
    )

    move = move or len

    def choose_share(batch: int, share: int) -> np.ndarray:
        return choose(runs[batch + n_batches * share :: n_batches * n_shares].flatten(), scratches[share])

    for batch in range(n_batches):
        move(np.sort(np.concatenate(map_threads(partial(choose_share, batch), range(n_shares)))))
    move(choose(order[runs.size :].copy(), scratches[0]))
